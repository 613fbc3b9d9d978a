//! EC2's resources, in the shape that `aws ec2 describe-*` prints, and with only the fields that we use.

use std::net::Ipv4Addr;

use ipnet::{Ipv4Net, Ipv6Net};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::interface_use::{InterfaceStatus, InterfaceType};
use crate::model::tags::{self, Role};

macro_rules! shapes {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "PascalCase")]
        pub struct $name { $(pub $field: $type),* }
    )*};
}

shapes! {
    Tag { key: String, value: String }
    State { state: String }
    Zone { zone_name: String, zone_id: String, state: String, zone_type: Option<String> }
    Vpc {
        vpc_id: String, cidr_block: String, is_default: bool, tags: Tags,
        cidr_block_association_set: Vec<Block>, ipv6_cidr_block_association_set: Vec<Ipv6Block>,
    }
    Block { association_id: String, cidr_block: String, cidr_block_state: State }
    Ipv6Block { ipv6_cidr_block: String, ipv6_pool: Option<String>, ipv6_cidr_block_state: State }
    Subnet {
        subnet_id: String, vpc_id: String, cidr_block: Option<String>, tags: Tags,
        availability_zone: String, availability_zone_id: Option<String>, outpost_arn: Option<String>,
        available_ip_address_count: Option<i64>, map_public_ip_on_launch: Option<bool>,
        assign_ipv6_address_on_creation: Option<bool>, ipv6_cidr_block_association_set: Vec<Ipv6Block>,
        private_dns_name_options_on_launch: Hostnames,
    }
    Hostnames { hostname_type: Option<String> }
    RouteTable { route_table_id: String, vpc_id: String, tags: Tags, associations: Vec<Association>, routes: Vec<Route> }
    Association { route_table_association_id: String, subnet_id: Option<String>, main: bool }
    Route {
        destination_cidr_block: Option<String>, destination_ipv6_cidr_block: Option<String>, state: String,
        gateway_id: Option<String>, nat_gateway_id: Option<String>, egress_only_internet_gateway_id: Option<String>,
        transit_gateway_id: Option<String>, vpc_peering_connection_id: Option<String>,
        network_interface_id: Option<String>, core_network_arn: Option<String>, local_gateway_id: Option<String>,
        destination_prefix_list_id: Option<String>, instance_id: Option<String>, carrier_gateway_id: Option<String>,
    }
    NetworkAcl { network_acl_id: String, vpc_id: String, is_default: bool, associations: Vec<AclAssociation>, entries: Vec<AclEntry> }
    AclAssociation { subnet_id: String }
    AclEntry {
        rule_number: i32, egress: bool, protocol: String, rule_action: String,
        cidr_block: Option<String>, port_range: Option<PortRange>,
    }
    PortRange { from: i32, to: i32 }
    Attachment { vpc_id: String }
    VpnGateway { vpn_gateway_id: String, vpc_attachments: Vec<VpnAttachment> }
    VpnAttachment { vpc_id: String, state: String }
    TransitGateway { transit_gateway_id: String, state: String }
    TransitAttachment {
        transit_gateway_attachment_id: String, transit_gateway_id: String, vpc_id: String, state: String, tags: Tags,
        subnet_ids: Vec<String>, options: TransitOptions,
    }
    TransitOptions { appliance_mode_support: Option<String>, dns_support: Option<String>, ipv6_support: Option<String> }
    InternetGateway { internet_gateway_id: String, attachments: Vec<Attachment>, tags: Tags }
    EgressOnlyGateway { egress_only_internet_gateway_id: String, attachments: Vec<Attachment>, tags: Tags }
    NatGateway {
        nat_gateway_id: String, vpc_id: String, subnet_id: Option<String>, state: String, tags: Tags,
        connectivity_type: Option<String>, failure_message: Option<String>, nat_gateway_addresses: Vec<NatAddress>,
    }
    NatAddress { allocation_id: Option<String>, network_interface_id: Option<String>, public_ip: Option<Ipv4Addr> }
    Address {
        allocation_id: String, association_id: Option<String>, network_interface_id: Option<String>,
        public_ip: Option<Ipv4Addr>, tags: Tags,
    }
    Endpoint {
        vpc_endpoint_id: String, vpc_id: String, service_name: String, vpc_endpoint_type: String, state: String, tags: Tags,
        private_dns_enabled: bool, route_table_ids: Vec<String>, subnet_ids: Vec<String>,
        network_interface_ids: Vec<String>, groups: Vec<GroupRef>, dns_options: Option<DnsOptions>,
        policy_document: Option<String>,
    }
    DnsOptions { private_dns_only_for_inbound_resolver_endpoint: Option<bool> }
    GroupRef { group_id: String, description: Option<String> }
    Group {
        group_id: String, group_name: String, vpc_id: String, tags: Tags,
        ip_permissions: Vec<Permission>, ip_permissions_egress: Vec<Permission>,
    }
    Permission {
        ip_protocol: String, from_port: Option<i32>, to_port: Option<i32>,
        ip_ranges: Vec<Range>, ipv6_ranges: Vec<Ipv6Range>, user_id_group_pairs: Vec<GroupRef>,
        prefix_list_ids: Vec<PrefixList>,
    }
    PrefixList { prefix_list_id: String }
    Range { cidr_ip: String, description: Option<String> }
    Ipv6Range { cidr_ipv6: String, description: Option<String> }
    Interface {
        network_interface_id: String, subnet_id: String, description: Option<String>, groups: Box<[GroupRef]>,
        private_ip_address: Option<Ipv4Addr>, private_ip_addresses: Vec<PrivateAddress>, ipv4_prefixes: Vec<Prefix>,
        attachment: Option<InstanceAttachment>, source_dest_check: Option<bool>, tag_set: Tags,
        status: Option<InterfaceStatus>, interface_type: Option<InterfaceType>,
    }
    InstanceAttachment { instance_id: Option<String>, device_index: Option<i32> }
    PrivateAddress { private_ip_address: Option<Ipv4Addr> }
    Prefix { ipv4_prefix: String }
    Peering { vpc_peering_connection_id: String, status: PeeringStatus, requester_vpc_info: Peer, accepter_vpc_info: Peer }
    PeeringStatus { code: String }
    Peer { vpc_id: String, cidr_block: Option<String>, cidr_block_set: Vec<Block> }
    Reservation { subnet_cidr_reservation_id: String, subnet_id: String, cidr: String, reservation_type: String }
    Flag { value: bool }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Option<Vec<Tag>>")]
pub struct Tags(pub Vec<Tag>);

impl From<Option<Vec<Tag>>> for Tags {
    fn from(tags: Option<Vec<Tag>>) -> Self {
        // Each of tens of thousands of interfaces would keep room for four.
        let mut tags = tags.unwrap_or_default();
        tags.shrink_to_fit();
        Self(tags)
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Tags {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(key, value)| Tag {
                    key: key.into(),
                    value: value.into(),
                })
                .collect(),
        )
    }
}

impl Tags {
    pub fn single(key: &str, value: &str) -> Self {
        Self::from_iter([(key, value)])
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|tag| tag.key == key)
            .map(|tag| tag.value.as_str())
    }

    /// Returns which part of the named network the resource is, or `None` if it is not that network's.
    pub fn part_of(&self, name: &str) -> Option<&str> {
        if self.get(tags::OWNER) != Some(name) {
            return None;
        }
        self.get(tags::PART)
    }

    /// The clusters that Kubernetes, EKS, eksctl or Karpenter have named in these tags.
    pub fn clusters(&self) -> impl Iterator<Item = &str> {
        let by_value = tags::NAMING_A_CLUSTER
            .into_iter()
            .filter_map(|key| self.get(key));
        by_value.chain(self.under(tags::CLUSTER).map(|(name, _)| name))
    }

    /// Whether the load balancer controller finds a subnet for this role.
    pub fn has_role(&self, role: Role) -> bool {
        matches!(self.get(role.tag()), Some("1" | ""))
    }

    /// Lists the tags whose keys begin with `prefix`, each as the rest of its key and its value.
    pub fn under<'t>(&'t self, prefix: &'t str) -> impl Iterator<Item = (&'t str, &'t str)> {
        self.0
            .iter()
            .filter_map(move |tag| Some((tag.key.strip_prefix(prefix)?, tag.value.as_str())))
    }
}

impl State {
    pub fn is_in_use(&self) -> bool {
        !self.state.starts_with("disassociat") && !self.state.starts_with("fail")
    }
}

fn ipv6(blocks: &[Ipv6Block]) -> Option<Ipv6Net> {
    blocks
        .iter()
        .filter(|it| it.ipv6_cidr_block_state.is_in_use())
        .find_map(|it| it.ipv6_cidr_block.parse().ok())
}

fn has_asked(blocks: &[Ipv6Block]) -> bool {
    blocks.iter().any(|it| it.ipv6_cidr_block_state.is_in_use())
}

fn has_associated(blocks: &[Ipv6Block]) -> bool {
    let states = blocks.iter().map(|it| &it.ipv6_cidr_block_state);
    states
        .filter(|it| it.is_in_use())
        .any(|it| it.state != "associating")
}

impl Vpc {
    /// Whether the range lies in a secondary block whose association is complete.
    pub fn takes_subnets_in(&self, range: Ipv4Net) -> bool {
        self.cidr_block_association_set.iter().any(|block| {
            let state = &block.cidr_block_state;
            let parsed = block.cidr_block.parse::<Ipv4Net>();
            let is_associated = state.is_in_use() && state.state != "associating";
            is_associated && parsed.is_ok_and(|it| it.contains(&range))
        })
    }

    pub fn has_associated_ipv6(&self) -> bool {
        has_associated(&self.ipv6_cidr_block_association_set)
    }

    /// Returns the VPC's IPv4 ranges, with the primary one first.
    pub fn blocks(&self) -> Vec<Ipv4Net> {
        let others = self
            .cidr_block_association_set
            .iter()
            .filter(|it| it.cidr_block_state.is_in_use() && it.cidr_block != self.cidr_block);
        let all = [&self.cidr_block]
            .into_iter()
            .chain(others.map(|it| &it.cidr_block));
        all.filter_map(|text| text.parse().ok())
            .map(|net: Ipv4Net| net.trunc())
            .collect()
    }

    pub fn has_asked_for_ipv6(&self) -> bool {
        has_asked(&self.ipv6_cidr_block_association_set)
    }

    pub fn ipv6(&self) -> Option<Ipv6Net> {
        ipv6(&self.ipv6_cidr_block_association_set)
    }
}

impl Subnet {
    pub fn names_hosts_by_resource(&self) -> bool {
        let options = &self.private_dns_name_options_on_launch;
        options.hostname_type.as_deref() == Some("resource-name")
    }

    pub fn has_associated_ipv6(&self) -> bool {
        has_associated(&self.ipv6_cidr_block_association_set)
    }

    /// Returns `None` for an IPv6-only subnet, and for a size that EC2 does not allow.
    pub fn cidr(&self) -> Option<Ipv4Net> {
        let range: Ipv4Net = self.cidr_block.as_ref()?.parse().ok()?;
        (range.prefix_len() >= 16).then(|| range.trunc())
    }

    pub fn has_asked_for_ipv6(&self) -> bool {
        has_asked(&self.ipv6_cidr_block_association_set)
    }

    pub fn ipv6(&self) -> Option<Ipv6Net> {
        ipv6(&self.ipv6_cidr_block_association_set)
    }
}

impl VpnGateway {
    /// Returns the current attachment. EC2 goes on listing those that have ended.
    pub fn attachment(&self) -> Option<&VpnAttachment> {
        self.vpc_attachments
            .iter()
            .find(|it| it.state != "detached")
    }
}

impl TransitAttachment {
    pub fn is_alive(&self) -> bool {
        matches!(
            self.state.as_str(),
            "initiating"
                | "initiatingRequest"
                | "pendingAcceptance"
                | "pending"
                | "available"
                | "modifying"
        )
    }
}

impl Peering {
    /// Whether it is active, or may become so.
    pub fn is_alive(&self) -> bool {
        matches!(
            self.status.code.as_str(),
            "initiating-request" | "pending-acceptance" | "provisioning" | "active"
        )
    }
}

impl Peer {
    pub fn blocks(&self) -> impl Iterator<Item = Ipv4Net> {
        let secondary = self.cidr_block_set.iter().map(|it| &it.cidr_block);
        let all = self.cidr_block.iter().chain(secondary);
        all.filter_map(|it| it.parse().ok())
    }
}

impl Permission {
    /// Returns the first and the last port, or `None` for a rule about all traffic.
    pub fn ports(&self) -> Option<(i32, i32)> {
        if self.ip_protocol == "-1" {
            return None;
        }
        self.from_port.zip(self.to_port)
    }

    /// The outbound rule that every new security group has.
    pub fn anywhere() -> Self {
        Self {
            ip_protocol: "-1".to_owned(),
            ip_ranges: vec![Range {
                cidr_ip: super::ANY_IPV4.to_owned(),
                description: None,
            }],
            ..Self::default()
        }
    }
}

impl NatGateway {
    pub fn is_public(&self) -> bool {
        self.connectivity_type.as_deref() != Some("private")
    }

    /// A failed or deleted one stays listed for an hour.
    pub fn is_alive(&self) -> bool {
        matches!(self.state.as_str(), "pending" | "available")
    }

    pub fn interfaces(&self) -> impl Iterator<Item = &String> {
        self.nat_gateway_addresses
            .iter()
            .filter_map(|it| it.network_interface_id.as_ref())
    }
}

impl Endpoint {
    pub fn is(&self, state: &str) -> bool {
        self.state.eq_ignore_ascii_case(state)
    }

    pub fn is_alive(&self) -> bool {
        self.is("available") || self.is("pending")
    }

    /// Returns the short name, such as `sts` for `com.amazonaws.eu-west-1.sts`.
    pub fn service(&self) -> Option<&str> {
        super::short_service_name(&self.service_name)
    }

    pub fn serves(&self, service: &str) -> bool {
        self.service() == Some(service)
    }

    /// Whether its service's name resolves to it, everywhere in the VPC.
    pub fn captures_name(&self) -> bool {
        let options = self.dns_options.as_ref();
        let is_inbound_only =
            options.and_then(|it| it.private_dns_only_for_inbound_resolver_endpoint);
        self.is_alive()
            && !self.is_gateway()
            && self.private_dns_enabled
            && is_inbound_only != Some(true)
    }

    /// Whether its policy may deny a request. The default policy allows everything, and so does having none.
    pub fn has_restrictive_policy(&self) -> bool {
        let Some(text) = self.policy_document.as_deref().filter(|it| !it.is_empty()) else {
            return false;
        };
        let policy: Value = serde_json::from_str(text).unwrap_or_default();
        let statements = match &policy["Statement"] {
            Value::Array(several) => several,
            one => std::slice::from_ref(one),
        };
        let is_any = |value: &Value| value == "*" || value[0] == "*";
        let covers_all = |it: &Value| {
            (is_any(&it["Principal"]) || is_any(&it["Principal"]["AWS"]))
                && is_any(&it["Action"])
                && is_any(&it["Resource"])
                && it["Condition"].is_null()
        };
        statements.iter().any(|it| it["Effect"] != "Allow") || !statements.iter().any(covers_all)
    }

    pub fn is_firewall(&self) -> bool {
        self.vpc_endpoint_type
            .eq_ignore_ascii_case("GatewayLoadBalancer")
    }

    pub fn is_gateway(&self) -> bool {
        self.vpc_endpoint_type.is_empty() || self.vpc_endpoint_type.eq_ignore_ascii_case("gateway")
    }
}
