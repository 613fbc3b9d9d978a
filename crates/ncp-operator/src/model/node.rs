//! The nodes and their agents' pods, trimmed to what the operator needs of them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

/// The node condition that keeps pods off a node.
pub const NETWORK_UNAVAILABLE: &str = "NetworkUnavailable";

pub const CONTROL_PLANE_TAINTS: [&str; 2] = [
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/control-plane",
];
/// A node has the first of these until its agent has brought the network up.
pub const STARTUP_TAINTS: [&str; 2] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
];

/// All nodes and all agents' pods at one moment, each by name.
#[derive(Default)]
pub struct Nodes {
    pub nodes: Arc<BTreeMap<String, Node>>,
    pub agents: Arc<BTreeMap<String, AgentPod>>,
    /// Some agent's pod cannot be read. It may be on any node that seems to have no agent.
    pub has_undecodable_agent: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub machine: Machine,
    pub os_image: String,
    pub network_unavailable: Option<NodeCondition>,
    /// It has a taint that keeps out an agent which lacks the default tolerations.
    pub needs_default_tolerations: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeCondition {
    pub status: String,
    pub reason: String,
}

/// What identifies a node in NSX.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    pub provider_id: String,
    pub addresses: BTreeSet<IpAddr>,
}

/// The machines whose ports a sweep checks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machines {
    pub by_node: BTreeMap<String, Machine>,
    /// The names of the Nodes that cannot be read. Their ports must stay as they are.
    pub undecodable: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentPod {
    pub uid: String,
    pub node: Option<String>,
    pub created: Option<Timestamp>,
    pub is_terminating: bool,
    /// When the last of its containers started, if all of them run.
    pub running_since: Option<Timestamp>,
    /// How often the agent has restarted, while it is in a crash loop.
    pub crashes: Option<i32>,
}
