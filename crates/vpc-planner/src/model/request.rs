//! What is asked for, as text. The flags and a ClusterVpc's spec are this one structure.

use std::collections::BTreeMap;

use clap::{Args, ValueEnum};
use operator_kit::flags::switch;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pool::Pool;
use super::refusal::stated;
use super::topology::TopologyRequest;

pub const WHICH: &str = "Which VPC (default: a new one)";
pub const NEW_SUBNETS: &str = "New subnets";
pub const CLUSTER: &str = "The cluster";
pub const CAPACITY: &str = "Capacity";

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[command(about = None, long_about = None)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    /// The range of a new VPC, from /16 to /24. The default is 192.168.0.0/16. The value "auto" chooses the lowest free private range that holds the cluster.
    #[arg(long = "vpc-cidr", value_name = "CIDR", help_heading = WHICH)]
    pub cidr: Option<String>,
    /// Create subnets in the free ranges of this VPC. The value "default" uses the default VPC and its subnets instead.
    #[arg(long, value_name = "ID", help_heading = WHICH)]
    pub vpc_id: Option<String>,
    /// Use the VPC of this name, and its subnets.
    #[arg(long, value_name = "NAME", help_heading = WHICH)]
    pub vpc_name: Option<String>,
    /// Use the subnets of this kops cluster.
    #[arg(long = "vpc-from-kops-cluster", value_name = "NAME", help_heading = WHICH)]
    pub kops_cluster: Option<String>,
    /// Use exactly these existing subnets as the private ones.
    #[arg(long = "vpc-private-subnets", value_name = "IDS", help_heading = WHICH)]
    pub private_subnets: Vec<String>,
    /// Use exactly these existing subnets as the public ones.
    #[arg(long = "vpc-public-subnets", value_name = "IDS", help_heading = WHICH)]
    pub public_subnets: Vec<String>,
    /// Add missing role and cluster tags to existing subnets.
    #[arg(long, help_heading = WHICH)]
    pub tag_subnets: bool,

    /// The zones for new subnets, each given by its name, id or letter. The default is the first three that offer EKS and the instance types, or two in us-east-1.
    #[arg(long, value_name = "ZONES", help_heading = NEW_SUBNETS)]
    pub zones: Vec<String>,
    /// Create one NAT gateway, one in each zone, or none. A new network gets Single by default.
    #[arg(long = "vpc-nat-mode", value_name = "MODE", ignore_case = true, help_heading = NEW_SUBNETS)]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "NatMode")]
    pub nat_mode: Option<NatMode>,
    /// Create VPC endpoints instead of public subnets, an internet gateway and NAT gateways.
    #[arg(long, help_heading = NEW_SUBNETS)]
    pub fully_private: bool,
    /// Give a fully private network endpoints for these services too, such as logs or autoscaling.
    #[arg(long, value_name = "SERVICES", help_heading = NEW_SUBNETS)]
    pub extra_endpoints: Vec<String>,
    /// Give the subnets of an IPv4 cluster IPv6 blocks too.
    #[arg(long, help_heading = NEW_SUBNETS)]
    pub auto_allocate_ipv6: bool,
    /// Attach an internet gateway to an existing VPC that has none.
    #[arg(long, help_heading = NEW_SUBNETS)]
    pub attach_internet_gateway: bool,
    /// Allow a change of NAT mode to delete the gateways that it no longer needs, and to release their Elastic IPs.
    #[arg(long, help_heading = NEW_SUBNETS)]
    pub release_addresses: bool,
    /// Create the network even if these checks fail. For example, ignore egress if you add the routes later.
    #[arg(long, value_name = "CHECKS", help_heading = NEW_SUBNETS)]
    pub ignore_checks: Vec<String>,

    /// The AWS region. By default it comes from the names of the zones, or else from the AWS settings.
    #[arg(short, long, value_name = "REGION", help_heading = None)]
    pub region: Option<String>,
    /// Pods and Services use IPv6.
    #[arg(long, help_heading = CLUSTER)]
    pub ipv6_family: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub description: Description,
}

impl Request {
    /// Whether it leaves the choice of the VPC's range to the planner.
    pub fn chooses_range(&self) -> bool {
        stated(&self.cidr).is_some_and(|it| it.eq_ignore_ascii_case("auto"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[value(rename_all = "PascalCase")]
pub enum NatMode {
    Single,
    HighlyAvailable,
    Disable,
}

impl NatMode {
    /// Returns the name under which the mode is stored in a subnet's tags.
    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "Single",
            Self::HighlyAvailable => "HighlyAvailable",
            Self::Disable => "Disable",
        }
    }
}

/// The cluster that is to run in the network. `create` stores it as JSON in tags, so its names are fixed.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = CLUSTER, about = None, long_about = None)]
#[serde(default, rename_all = "camelCase")]
pub struct Description {
    /// The cluster's name. It is used in the tag kubernetes.io/cluster/NAME, and to recognise running nodes.
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// Nodes run in the private subnets.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    pub node_private_networking: Option<bool>,
    /// The nodes carry these security groups in addition to the cluster's own.
    #[arg(long, value_name = "IDS")]
    pub node_security_groups: Vec<String>,
    /// The range from which Services get their addresses. By default EKS chooses it.
    #[arg(long, value_name = "CIDR")]
    pub service_cidr: Option<String>,
    /// The control plane puts its interfaces into these subnets. By default it uses all of the cluster's.
    #[arg(long, value_name = "IDS")]
    pub control_plane_subnets: Vec<String>,
    /// The control plane uses only the private subnets.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    pub control_plane_on_private_subnets: Option<bool>,
    /// The control plane runs on an Outpost.
    #[arg(skip)]
    pub control_plane_on_outpost: Option<bool>,
    /// The Kubernetes API has a private endpoint. This is the default in a fully private network.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    pub private_access: Option<bool>,
    /// Only these ranges may reach the public endpoint of the Kubernetes API. By default all may.
    #[arg(long, value_name = "CIDRS")]
    pub public_access_cidrs: Vec<String>,
    /// The control plane uses these existing security groups. By default one is created.
    #[arg(skip)]
    pub control_plane_security_groups: Vec<String>,
    /// Self-managed nodes share this existing security group. By default one is created.
    #[arg(skip)]
    pub shared_node_security_group: Option<String>,
    /// Add rules so that the shared security group and the one that EKS creates admit each other. The default is true.
    #[arg(skip)]
    pub manage_shared_node_security_group_rules: Option<bool>,
    /// Hybrid nodes, which run outside AWS, have addresses in these ranges.
    #[arg(long, value_name = "CIDRS")]
    pub remote_node_networks: Vec<String>,
    /// The pods on hybrid nodes have addresses in these ranges.
    #[arg(long, value_name = "CIDRS")]
    pub remote_pod_networks: Vec<String>,
    /// The transit or virtual private gateway that leads to the hybrid nodes. New subnets get routes to it.
    #[arg(long, value_name = "ID")]
    pub remote_gateway: Option<String>,
    /// These tags are put on everything that is created.
    #[arg(skip)]
    pub tags: BTreeMap<String, String>,
    /// The cluster's groups of nodes. A group takes the values that it omits from capacity and nodePrivateNetworking.
    #[arg(skip)]
    pub node_groups: Vec<GroupRequest>,
    /// The nodes that have to fit, and the VPC CNI's settings.
    #[command(flatten)]
    pub capacity: Demand,
    #[command(flatten)]
    #[serde(flatten)]
    pub topology: TopologyRequest,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupRequest {
    /// The group's name, by which its running nodes are recognised.
    pub name: String,
    /// The kind of compute that runs the nodes. The default is Managed.
    pub kind: Compute,
    /// The instance types that may run. The one that takes the most addresses is planned for. The default is m5.large.
    pub instance_types: Vec<String>,
    /// If no instance types are listed, any type with this many vCPUs may run.
    pub vcpus: Option<u32>,
    /// The instance type is unknown, for example because a launch template chooses it.
    pub unknown_type: Option<bool>,
    /// The most nodes that the group may have.
    pub nodes: Option<u32>,
    /// The kubelet's limit on the pods of one node.
    pub max_pods: Option<u32>,
    /// The nodes run a custom image, so EKS does not lower the kubelet's limit on pods.
    pub custom_image: Option<bool>,
    /// The nodes run Windows, whose pods use only the first interface.
    pub windows: Option<bool>,
    /// The nodes run in the private subnets.
    pub private: Option<bool>,
    /// The nodes run only in these zones.
    pub zones: Vec<String>,
    /// The nodes run only in these subnets, each given by its id, its range or its zone.
    pub subnets: Vec<String>,
    /// The nodes carry these security groups in addition to the cluster's own.
    pub security_groups: Vec<String>,
    /// Self-managed nodes carry the shared security group. The default is true.
    pub with_shared_group: Option<bool>,
    /// Self-managed nodes get a security group of their own. The default is true.
    pub with_own_group: Option<bool>,
    /// The group's own security group admits SSH from the VPC.
    pub ssh: Option<bool>,
    /// The group is a NodePool of Karpenter or Auto Mode, which chooses its instance types, its subnets and its size.
    pub pool: Option<Pool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Compute {
    #[default]
    Managed,
    SelfManaged,
    Fargate,
    AutoMode,
    Karpenter,
}

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = CAPACITY, about = None, long_about = None)]
#[serde(default, rename_all = "camelCase")]
pub struct Demand {
    /// The instance type of the nodes. The default is m5.large.
    #[arg(long, alias = "node-type", value_name = "TYPE")]
    pub instance_type: Option<String>,
    /// This many nodes must fit in all. Several groups share them in proportion to their sizes.
    #[arg(long, value_name = "COUNT")]
    pub nodes: Option<u32>,
    /// This many pods must fit in all, not counting those on the host's network.
    #[arg(long, value_name = "COUNT")]
    pub pods: Option<u32>,
    /// Each node runs this many pods. By default it runs as many as it can hold.
    #[arg(long, value_name = "COUNT")]
    pub pods_per_node: Option<u32>,
    /// The kubelet's limit on the pods of one node. In a managed nodegroup, the default is at most 110, or 250 from 30 vCPUs.
    #[arg(long, value_name = "COUNT")]
    pub max_pods: Option<u32>,
    /// The VPC CNI gives nodes /28 prefixes instead of single addresses (ENABLE_PREFIX_DELEGATION).
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    pub prefix_delegation: Option<bool>,
    /// The VPC CNI uses custom networking, so pods do not use a node's first interface.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    pub custom_networking: Option<bool>,
    /// Custom networking puts pods into these subnets. The default is those tagged kubernetes.io/role/cni, or else those in 100.64.0.0/10.
    #[arg(long, value_name = "IDS")]
    pub pod_subnets: Vec<String>,
    /// Pods also use the subnets tagged kubernetes.io/role/cni (ENABLE_SUBNET_DISCOVERY). The default is true.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    pub subnet_discovery: Option<bool>,
    /// Pods leave the VPC by their own subnet's routes, not by their node's (AWS_VPC_K8S_CNI_EXTERNALSNAT).
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    pub external_snat: Option<bool>,
    /// Each node keeps this many spare interfaces (WARM_ENI_TARGET). The default is 1.
    #[arg(long, value_name = "COUNT")]
    pub warm_eni_target: Option<u16>,
    /// Each node keeps this many spare addresses (WARM_IP_TARGET).
    #[arg(long, value_name = "COUNT")]
    pub warm_ip_target: Option<u16>,
    /// Each node holds at least this many addresses (MINIMUM_IP_TARGET).
    #[arg(long, value_name = "COUNT")]
    pub minimum_ip_target: Option<u16>,
    /// Each node keeps this many spare prefixes (WARM_PREFIX_TARGET). The default is 1.
    #[arg(long, value_name = "COUNT")]
    pub warm_prefix_target: Option<u16>,
    /// A node has at most this many interfaces (MAX_ENI).
    #[arg(long, value_name = "COUNT")]
    pub max_eni: Option<u16>,
    /// Keep this many addresses free in each subnet, for EKS and load balancers. The default is 12.
    #[arg(long, value_name = "COUNT")]
    pub headroom: Option<u32>,
}
