//! What is asked for, as text. The flags and a ClusterVpc's spec are this one structure.

use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::capacity::Demand;

const WHICH: &str = "Which VPC (default: a new one)";
const NEW: &str = "New subnets";
const CLUSTER: &str = "The cluster";

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[command(about = None, long_about = None)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    /// A new VPC's range, from /16 to /24; 192.168.0.0/16 if omitted
    #[arg(long = "vpc-cidr", value_name = "CIDR", help_heading = WHICH)]
    pub cidr: Option<String>,
    /// Put new subnets into this VPC's free ranges; or "default" for the default VPC and its subnets
    #[arg(long, value_name = "ID", help_heading = WHICH)]
    pub vpc_id: Option<String>,
    /// Use the VPC of this name, and its subnets
    #[arg(long, value_name = "NAME", help_heading = WHICH)]
    pub vpc_name: Option<String>,
    /// Use the subnets of this kops cluster
    #[arg(long = "vpc-from-kops-cluster", value_name = "NAME", help_heading = WHICH)]
    pub kops_cluster: Option<String>,
    /// Use exactly these as private subnets
    #[arg(long = "vpc-private-subnets", value_name = "IDS", help_heading = WHICH)]
    pub private_subnets: Vec<String>,
    /// Use exactly these as public subnets
    #[arg(long = "vpc-public-subnets", value_name = "IDS", help_heading = WHICH)]
    pub public_subnets: Vec<String>,
    /// Add missing role and cluster tags to subnets that are not ours
    #[arg(long, help_heading = WHICH)]
    pub tag_subnets: bool,

    /// Zones by name, id or letter; the region's first three if omitted
    #[arg(long, value_name = "ZONES", help_heading = NEW)]
    pub zones: Vec<String>,
    /// Single if omitted
    #[arg(long = "vpc-nat-mode", value_name = "MODE", ignore_case = true, help_heading = NEW)]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "NatMode")]
    pub nat_mode: Option<NatMode>,
    /// Endpoints instead of public subnets, an internet gateway and NAT
    #[arg(long, help_heading = NEW)]
    pub fully_private: bool,
    /// More services for a fully private network, such as logs or autoscaling
    #[arg(long, value_name = "SERVICES", help_heading = NEW)]
    pub extra_endpoints: Vec<String>,
    /// Give an IPv4 cluster's subnets IPv6 blocks too
    #[arg(long, help_heading = NEW)]
    pub auto_allocate_ipv6: bool,

    /// The cluster's name, for the tag kubernetes.io/cluster/NAME
    #[arg(long, value_name = "NAME", help_heading = CLUSTER)]
    pub cluster: Option<String>,
    /// The AWS region; that of the zones or of the AWS settings if omitted
    #[arg(short, long, value_name = "REGION", help_heading = CLUSTER)]
    pub region: Option<String>,
    /// Nodes run in the private subnets
    #[arg(long, help_heading = CLUSTER)]
    pub node_private_networking: bool,
    /// Pods and Services use IPv6
    #[arg(long, help_heading = CLUSTER)]
    pub ipv6_family: bool,
    /// The range of Services' addresses; EKS's choice if omitted
    #[arg(long, value_name = "CIDR", help_heading = CLUSTER)]
    pub service_cidr: Option<String>,

    /// The nodes that have to fit.
    #[command(flatten)]
    pub capacity: Demand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[value(rename_all = "PascalCase")]
pub enum NatMode {
    Single,
    HighlyAvailable,
    Disable,
}
