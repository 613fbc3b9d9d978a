//! Nodes and agents' pods as we decode them, and how they are trimmed for the caches.
//!
//! Most of a Node is its list of images, and most of a pod is its spec. Skipping those saves time, and an odd value in
//! a field that we skip cannot hold up a node.

use std::collections::BTreeSet;
use std::net::IpAddr;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use operator_kit::cluster::{Trimmed, used_metadata};
use operator_kit::names::ObjectKey;
use serde::Deserialize;

use crate::model::node::{
    AgentPod, CONTROL_PLANE_TAINTS, Machine, NETWORK_UNAVAILABLE, Node, NodeCondition,
    STARTUP_TAINTS,
};
use crate::model::workload::Workload;

#[derive(Clone, Debug, Default, Deserialize, kube::Resource)]
#[resource(inherit = core::Node)]
#[serde(default)]
pub struct NodeObject {
    #[serde(deserialize_with = "used_metadata")]
    metadata: ObjectMeta,
    spec: core::NodeSpec,
    status: NodeStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    addresses: Vec<core::NodeAddress>,
    conditions: Vec<Condition>,
    node_info: NodeInfo,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    os_image: String,
}

#[derive(Clone, Debug, Default, Deserialize, kube::Resource)]
#[resource(inherit = core::Pod)]
#[serde(default)]
pub struct PodObject {
    #[serde(deserialize_with = "used_metadata")]
    metadata: ObjectMeta,
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: Option<String>,
    containers: Vec<Container>,
}

#[derive(Clone, Debug, Deserialize)]
struct Container {
    name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    restart_count: i32,
    state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct ContainerState {
    running: Option<core::ContainerStateRunning>,
    waiting: Option<core::ContainerStateWaiting>,
}

impl Trimmed<NodeObject> for Node {
    type Key = String;

    fn key(key: ObjectKey) -> Option<String> {
        Some(key.name)
    }

    fn trim(node: &NodeObject) -> Result<Option<Self>, String> {
        let NodeObject { spec, status, .. } = node;
        Ok(Some(Self {
            machine: Machine {
                provider_id: spec.provider_id.clone().unwrap_or_default(),
                addresses: status.ip_addresses(),
            },
            os_image: status.node_info.os_image.clone(),
            network_unavailable: status.network_unavailable(),
            needs_default_tolerations: spec.taints.iter().flatten().any(is_tolerated_by_default),
        }))
    }
}

impl NodeStatus {
    fn ip_addresses(&self) -> BTreeSet<IpAddr> {
        self.addresses
            .iter()
            .filter(|address| address.type_ != "Hostname")
            .filter_map(|address| address.address.parse().ok())
            .collect()
    }

    fn network_unavailable(&self) -> Option<NodeCondition> {
        let mut conditions = self.conditions.iter();
        let condition = conditions.find(|condition| condition.r#type == NETWORK_UNAVAILABLE)?;
        Some(NodeCondition {
            status: condition.status.clone(),
            reason: condition.reason.clone(),
        })
    }
}

fn is_tolerated_by_default(taint: &core::Taint) -> bool {
    let key = taint.key.as_str();
    CONTROL_PLANE_TAINTS.contains(&key) || STARTUP_TAINTS.contains(&key)
}

impl Trimmed<PodObject> for AgentPod {
    type Key = String;

    fn key(key: ObjectKey) -> Option<String> {
        Some(key.name)
    }

    fn trim(pod: &PodObject) -> Result<Option<Self>, String> {
        Ok(Some(Self {
            uid: pod.metadata.uid.clone().unwrap_or_default(),
            node: pod.spec.node_name.clone(),
            created: pod.metadata.creation_timestamp.as_ref().map(|time| time.0),
            is_terminating: pod.metadata.deletion_timestamp.is_some(),
            running_since: pod.running_since(),
            crashes: pod.crashes(),
        }))
    }
}

impl PodObject {
    fn running_since(&self) -> Option<Timestamp> {
        let mut latest = None;
        for container in &self.spec.containers {
            let state = &self.container_status(&container.name)?.state;
            let Time(started_at) = state.running.as_ref()?.started_at.as_ref()?;
            latest = latest.max(Some(*started_at));
        }
        latest
    }

    fn crashes(&self) -> Option<i32> {
        let agent = self.container_status(Workload::Agent.name())?;
        let waiting = agent.state.waiting.as_ref()?;
        let is_in_crash_loop = waiting.reason.as_deref() == Some("CrashLoopBackOff");
        is_in_crash_loop.then_some(agent.restart_count)
    }

    fn container_status(&self, name: &str) -> Option<&ContainerStatus> {
        let statuses = &self.status.container_statuses;
        statuses.iter().find(|status| status.name == name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kubelet_with_a_wrong_clock_does_not_hide_its_node() {
        let never = "9999-12-31T23:59:59Z";
        let condition =
            json!({"type": NETWORK_UNAVAILABLE, "status": "True", "lastHeartbeatTime": never});
        let object: NodeObject = serde_json::from_value(json!({
            "metadata": {"name": "a", "managedFields": [{"time": never}]},
            "spec": {"providerID": "vsphere://a"},
            "status": {"conditions": [condition]},
        }))
        .unwrap();
        let node = Node::trim(&object).unwrap().unwrap();
        assert_eq!(node.machine.provider_id, "vsphere://a");
        assert_eq!(node.network_unavailable.unwrap().status, "True");
    }
}
