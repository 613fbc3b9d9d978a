//! For each kind of resource: the command that lists it, and what tells two entries apart.

use std::borrow::Cow;

use crate::model::account::*;

pub trait Listed {
    /// The subcommand of `aws ec2`.
    const COMMAND: &str;

    fn id(&self) -> Cow<'_, str>;
}

impl Listed for Vpc {
    const COMMAND: &str = "describe-vpcs";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.vpc_id)
    }
}

impl Listed for Subnet {
    const COMMAND: &str = "describe-subnets";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.subnet_id)
    }
}

impl Listed for Interface {
    const COMMAND: &str = "describe-network-interfaces";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.network_interface_id)
    }
}

impl Listed for Zone {
    const COMMAND: &str = "describe-availability-zones";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.zone_name)
    }
}

impl Listed for RouteTable {
    const COMMAND: &str = "describe-route-tables";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.route_table_id)
    }
}

impl Listed for InternetGateway {
    const COMMAND: &str = "describe-internet-gateways";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.internet_gateway_id)
    }
}

impl Listed for EgressOnlyGateway {
    const COMMAND: &str = "describe-egress-only-internet-gateways";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.egress_only_internet_gateway_id)
    }
}

impl Listed for TransitAttachment {
    const COMMAND: &str = "describe-transit-gateway-vpc-attachments";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.transit_gateway_attachment_id)
    }
}

impl Listed for NatGateway {
    const COMMAND: &str = "describe-nat-gateways";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.nat_gateway_id)
    }
}

impl Listed for Address {
    const COMMAND: &str = "describe-addresses";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.allocation_id)
    }
}

impl Listed for Endpoint {
    const COMMAND: &str = "describe-vpc-endpoints";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.vpc_endpoint_id)
    }
}

impl Listed for Group {
    const COMMAND: &str = "describe-security-groups";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.group_id)
    }
}

impl Listed for NetworkAcl {
    const COMMAND: &str = "describe-network-acls";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.network_acl_id)
    }
}

impl Listed for Peering {
    const COMMAND: &str = "describe-vpc-peering-connections";

    fn id(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.vpc_peering_connection_id)
    }
}

impl Listed for Reservation {
    const COMMAND: &str = "get-subnet-cidr-reservations";

    fn id(&self) -> Cow<'_, str> {
        Cow::Owned(format!("{} {}", self.subnet_id, self.cidr))
    }
}
