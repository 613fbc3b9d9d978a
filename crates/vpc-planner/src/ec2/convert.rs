//! The SDK's types as ours.

use aws_sdk_ec2::types as sdk;

use crate::model::account::*;
use crate::model::instance::InstanceType;

fn text(value: Option<impl AsRef<str>>) -> String {
    value.map(|it| it.as_ref().to_owned()).unwrap_or_default()
}

pub fn each<A, B>(items: Option<Vec<A>>, convert: impl Fn(A) -> B) -> Vec<B> {
    items.into_iter().flatten().map(convert).collect()
}

fn ip(text: Option<String>) -> Option<std::net::Ipv4Addr> {
    text?.parse().ok()
}

fn tags(tags: Option<Vec<sdk::Tag>>) -> Tags {
    tags.into_iter()
        .flatten()
        .map(|tag| (text(tag.key), text(tag.value)))
        .collect()
}

fn attachments(all: Option<Vec<sdk::InternetGatewayAttachment>>) -> Vec<Attachment> {
    each(all, |it| Attachment {
        vpc_id: text(it.vpc_id),
    })
}

fn group_ref(id: Option<String>) -> GroupRef {
    GroupRef {
        group_id: text(id),
        description: None,
    }
}

pub fn zone(it: sdk::AvailabilityZone) -> Zone {
    Zone {
        zone_name: text(it.zone_name),
        zone_id: text(it.zone_id),
        state: text(it.state),
        zone_type: it.zone_type,
    }
}

pub fn vpc(it: sdk::Vpc) -> Vpc {
    let state = |it: Option<sdk::VpcCidrBlockState>| State {
        state: text(it.and_then(|it| it.state)),
    };
    Vpc {
        vpc_id: text(it.vpc_id),
        cidr_block: text(it.cidr_block),
        is_default: it.is_default == Some(true),
        tags: tags(it.tags),
        cidr_block_association_set: each(it.cidr_block_association_set, |it| Block {
            association_id: text(it.association_id),
            cidr_block: text(it.cidr_block),
            cidr_block_state: state(it.cidr_block_state),
        }),
        ipv6_cidr_block_association_set: each(it.ipv6_cidr_block_association_set, |it| Ipv6Block {
            ipv6_cidr_block: text(it.ipv6_cidr_block),
            ipv6_pool: it.ipv6_pool,
            ipv6_cidr_block_state: state(it.ipv6_cidr_block_state),
        }),
    }
}

pub fn subnet(it: sdk::Subnet) -> Subnet {
    let state = |it: Option<sdk::SubnetCidrBlockState>| State {
        state: text(it.and_then(|it| it.state)),
    };
    let hostname_type = it
        .private_dns_name_options_on_launch
        .and_then(|it| it.hostname_type)
        .map(|it| it.as_str().to_owned());
    Subnet {
        subnet_id: text(it.subnet_id),
        vpc_id: text(it.vpc_id),
        cidr_block: it.cidr_block,
        tags: tags(it.tags),
        availability_zone: text(it.availability_zone),
        availability_zone_id: it.availability_zone_id,
        outpost_arn: it.outpost_arn,
        available_ip_address_count: it.available_ip_address_count.map(i64::from),
        map_public_ip_on_launch: it.map_public_ip_on_launch,
        assign_ipv6_address_on_creation: it.assign_ipv6_address_on_creation,
        ipv6_cidr_block_association_set: each(it.ipv6_cidr_block_association_set, |it| Ipv6Block {
            ipv6_cidr_block: text(it.ipv6_cidr_block),
            ipv6_pool: None,
            ipv6_cidr_block_state: state(it.ipv6_cidr_block_state),
        }),
        private_dns_name_options_on_launch: Hostnames { hostname_type },
    }
}

pub fn route_table(it: sdk::RouteTable) -> RouteTable {
    let association = |it: sdk::RouteTableAssociation| Association {
        route_table_association_id: text(it.route_table_association_id),
        subnet_id: it.subnet_id,
        main: it.main == Some(true),
    };
    let route = |it: sdk::Route| Route {
        destination_cidr_block: it.destination_cidr_block,
        destination_ipv6_cidr_block: it.destination_ipv6_cidr_block,
        state: text(it.state),
        gateway_id: it.gateway_id,
        nat_gateway_id: it.nat_gateway_id,
        egress_only_internet_gateway_id: it.egress_only_internet_gateway_id,
        transit_gateway_id: it.transit_gateway_id,
        vpc_peering_connection_id: it.vpc_peering_connection_id,
        network_interface_id: it.network_interface_id,
        instance_id: it.instance_id,
        carrier_gateway_id: it.carrier_gateway_id,
        destination_prefix_list_id: it.destination_prefix_list_id,
        core_network_arn: it.core_network_arn,
        local_gateway_id: it.local_gateway_id,
    };
    RouteTable {
        route_table_id: text(it.route_table_id),
        vpc_id: text(it.vpc_id),
        tags: tags(it.tags),
        associations: each(it.associations, association),
        routes: each(it.routes, route),
    }
}

pub fn acl(it: sdk::NetworkAcl) -> NetworkAcl {
    let entry = |it: sdk::NetworkAclEntry| AclEntry {
        rule_number: it.rule_number.unwrap_or(i32::MAX),
        egress: it.egress == Some(true),
        protocol: text(it.protocol),
        rule_action: text(it.rule_action),
        cidr_block: it.cidr_block,
        port_range: it.port_range.and_then(|it| {
            Some(PortRange {
                from: it.from?,
                to: it.to?,
            })
        }),
    };
    NetworkAcl {
        network_acl_id: text(it.network_acl_id),
        vpc_id: text(it.vpc_id),
        is_default: it.is_default == Some(true),
        associations: each(it.associations, |it| AclAssociation {
            subnet_id: text(it.subnet_id),
        }),
        entries: each(it.entries, entry),
    }
}

pub fn internet_gateway(it: sdk::InternetGateway) -> InternetGateway {
    InternetGateway {
        internet_gateway_id: text(it.internet_gateway_id),
        attachments: attachments(it.attachments),
        tags: tags(it.tags),
    }
}

pub fn egress_only_gateway(it: sdk::EgressOnlyInternetGateway) -> EgressOnlyGateway {
    EgressOnlyGateway {
        egress_only_internet_gateway_id: text(it.egress_only_internet_gateway_id),
        attachments: attachments(it.attachments),
        tags: tags(it.tags),
    }
}

pub fn nat_gateway(it: sdk::NatGateway) -> NatGateway {
    NatGateway {
        nat_gateway_id: text(it.nat_gateway_id),
        vpc_id: text(it.vpc_id),
        subnet_id: it.subnet_id,
        state: text(it.state),
        tags: tags(it.tags),
        connectivity_type: it.connectivity_type.map(|it| it.as_str().to_owned()),
        failure_message: it.failure_message,
        nat_gateway_addresses: each(it.nat_gateway_addresses, |it| NatAddress {
            allocation_id: it.allocation_id,
            network_interface_id: it.network_interface_id,
            public_ip: ip(it.public_ip),
        }),
    }
}

pub fn address(it: sdk::Address) -> Address {
    let association_id = it.association_id.filter(|id| !id.is_empty());
    Address {
        allocation_id: text(it.allocation_id),
        association_id,
        public_ip: ip(it.public_ip),
        network_interface_id: it.network_interface_id,
        tags: tags(it.tags),
    }
}

pub fn endpoint(it: sdk::VpcEndpoint) -> Endpoint {
    Endpoint {
        vpc_endpoint_id: text(it.vpc_endpoint_id),
        vpc_id: text(it.vpc_id),
        service_name: text(it.service_name),
        vpc_endpoint_type: text(it.vpc_endpoint_type),
        state: text(it.state),
        tags: tags(it.tags),
        private_dns_enabled: it.private_dns_enabled == Some(true),
        route_table_ids: it.route_table_ids.unwrap_or_default(),
        subnet_ids: it.subnet_ids.unwrap_or_default(),
        dns_options: it.dns_options.map(|it| DnsOptions {
            private_dns_only_for_inbound_resolver_endpoint: it
                .private_dns_only_for_inbound_resolver_endpoint,
        }),
        policy_document: it.policy_document,
        network_interface_ids: it.network_interface_ids.unwrap_or_default(),
        groups: each(it.groups, |it| group_ref(it.group_id)),
    }
}

pub fn group(it: sdk::SecurityGroup) -> Group {
    let permission = |it: sdk::IpPermission| Permission {
        ip_protocol: text(it.ip_protocol),
        from_port: it.from_port,
        to_port: it.to_port,
        ip_ranges: each(it.ip_ranges, |it| Range {
            cidr_ip: text(it.cidr_ip),
            description: it.description,
        }),
        ipv6_ranges: each(it.ipv6_ranges, |it| Ipv6Range {
            cidr_ipv6: text(it.cidr_ipv6),
            description: it.description,
        }),
        prefix_list_ids: each(it.prefix_list_ids, |it| PrefixList {
            prefix_list_id: text(it.prefix_list_id),
        }),
        user_id_group_pairs: each(it.user_id_group_pairs, |it| GroupRef {
            group_id: text(it.group_id),
            description: it.description,
        }),
    };
    Group {
        group_id: text(it.group_id),
        group_name: text(it.group_name),
        vpc_id: text(it.vpc_id),
        tags: tags(it.tags),
        ip_permissions: each(it.ip_permissions, permission),
        ip_permissions_egress: each(it.ip_permissions_egress, permission),
    }
}

pub fn interface(it: sdk::NetworkInterface) -> Interface {
    Interface {
        network_interface_id: text(it.network_interface_id),
        subnet_id: text(it.subnet_id),
        description: it.description,
        attachment: it.attachment.map(|it| InstanceAttachment {
            instance_id: it.instance_id,
            device_index: it.device_index,
        }),
        source_dest_check: it.source_dest_check,
        status: it
            .status
            .map(|it| it.as_str().parse().unwrap_or(InterfaceStatus::Other)),
        interface_type: it
            .interface_type
            .map(|it| it.as_str().parse().unwrap_or(InterfaceType::Other)),
        tag_set: tags(it.tag_set),
        groups: each(it.groups, |it| group_ref(it.group_id)).into(),
        private_ip_address: ip(it.private_ip_address),
        private_ip_addresses: each(it.private_ip_addresses, |it| PrivateAddress {
            private_ip_address: ip(it.private_ip_address),
        }),
        ipv4_prefixes: each(it.ipv4_prefixes, |it| Prefix {
            ipv4_prefix: text(it.ipv4_prefix),
        }),
    }
}

pub fn peering(it: sdk::VpcPeeringConnection) -> Peering {
    let peer = |it: sdk::VpcPeeringConnectionVpcInfo| Peer {
        vpc_id: text(it.vpc_id),
        cidr_block: it.cidr_block,
        cidr_block_set: each(it.cidr_block_set, |it| Block {
            cidr_block: text(it.cidr_block),
            ..Block::default()
        }),
    };
    Peering {
        vpc_peering_connection_id: text(it.vpc_peering_connection_id),
        status: PeeringStatus {
            code: text(it.status.and_then(|it| it.code)),
        },
        requester_vpc_info: it.requester_vpc_info.map(peer).unwrap_or_default(),
        accepter_vpc_info: it.accepter_vpc_info.map(peer).unwrap_or_default(),
    }
}

pub fn reservation(it: sdk::SubnetCidrReservation) -> Reservation {
    Reservation {
        subnet_cidr_reservation_id: text(it.subnet_cidr_reservation_id),
        subnet_id: text(it.subnet_id),
        cidr: text(it.cidr),
        reservation_type: text(it.reservation_type),
    }
}

/// An instance type, and a zone that has it.
pub fn offering(it: sdk::InstanceTypeOffering) -> (String, String) {
    (text(it.instance_type), text(it.location))
}

pub fn instance_type(it: sdk::InstanceTypeInfo) -> Option<(String, InstanceType)> {
    let network = it.network_info?;
    let number = |value: Option<i32>| u32::try_from(value?).ok();
    let card = network
        .network_cards()
        .iter()
        .find(|card| card.network_card_index == network.default_network_card_index)?;
    let limits = InstanceType {
        interfaces: number(card.maximum_network_interfaces)?,
        addresses_per_interface: number(network.ipv4_addresses_per_interface)?,
        vcpus: number(it.v_cpu_info?.default_v_cpus)?,
        takes_prefixes: text(it.hypervisor) == "nitro" || it.bare_metal == Some(true),
    };
    Some((text(it.instance_type), limits))
}

pub fn vpn_gateway(it: sdk::VpnGateway) -> VpnGateway {
    VpnGateway {
        vpn_gateway_id: text(it.vpn_gateway_id),
        vpc_attachments: each(it.vpc_attachments, |it| VpnAttachment {
            vpc_id: text(it.vpc_id),
            state: text(it.state),
        }),
    }
}

pub fn transit_gateway(it: sdk::TransitGateway) -> TransitGateway {
    TransitGateway {
        transit_gateway_id: text(it.transit_gateway_id),
        state: text(it.state),
    }
}

pub fn transit_attachment(it: sdk::TransitGatewayVpcAttachment) -> TransitAttachment {
    TransitAttachment {
        transit_gateway_attachment_id: text(it.transit_gateway_attachment_id),
        transit_gateway_id: text(it.transit_gateway_id),
        vpc_id: text(it.vpc_id),
        subnet_ids: it.subnet_ids.unwrap_or_default(),
        state: text(it.state),
        tags: tags(it.tags),
        options: it.options.map(transit_options).unwrap_or_default(),
    }
}

fn transit_options(it: sdk::TransitGatewayVpcAttachmentOptions) -> TransitOptions {
    TransitOptions {
        appliance_mode_support: it.appliance_mode_support.map(|it| it.to_string()),
        dns_support: it.dns_support.map(|it| it.to_string()),
        ipv6_support: it.ipv6_support.map(|it| it.to_string()),
    }
}

/// One for each type of endpoint that the service has.
pub fn endpoint_services(it: sdk::ServiceDetail) -> Vec<EndpointService> {
    let service = |kind: &sdk::ServiceTypeDetail| EndpointService {
        name: text(it.service_name()),
        is_gateway: kind.service_type() == Some(&sdk::ServiceType::Gateway),
        has_private_dns: it.private_dns_name().is_some() || !it.private_dns_names().is_empty(),
        zones: it.availability_zones().to_vec(),
    };
    it.service_type().iter().map(service).collect()
}
