//! Writes the nodes' `NetworkUnavailable`, and deletes the pods of agents that cannot recover.

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client};
use operator_kit::cluster::{self, KubeError};
use serde_json::json;

use crate::model::id::NAMESPACE;
use crate::model::node::NETWORK_UNAVAILABLE;
use crate::observe::{NodeCaches, NodeObject, PodObject};
use crate::plan::availability::{Availability, ConditionChange};

const WRITES_AT_A_TIME: usize = 8;
const POD_GRACE_SECONDS: u32 = 60;

/// Writes the conditions, logs each failure, and says whether all were written.
pub async fn write_conditions(
    client: &Client,
    caches: &NodeCaches,
    changes: &[ConditionChange],
) -> bool {
    let mut are_all_written = true;
    // Nodes are opened before others are closed, so that a rollout never shows two closed nodes.
    for availability in [Availability::Available, Availability::Unavailable] {
        let mut writes = stream::iter(changes.iter().filter(|change| change.to == availability))
            .map(async |change| (change, write_condition(client, caches, change).await))
            .buffer_unordered(WRITES_AT_A_TIME);
        while let Some((change, result)) = writes.next().await {
            if let Err(error) = result {
                tracing::warn!(node = change.node, "{error}");
                are_all_written = false;
            }
        }
    }
    are_all_written
}

async fn write_condition(
    client: &Client,
    caches: &NodeCaches,
    change: &ConditionChange,
) -> Result<(), KubeError> {
    let now = Time(Timestamp::now());
    let condition = json!({
        "type": NETWORK_UNAVAILABLE,
        "status": change.to.status(),
        "reason": change.to.reason(),
        "message": change.to.message(),
        "lastTransitionTime": now,
        "lastHeartbeatTime": now,
    });
    // A strategic merge leaves the kubelet's conditions alone.
    let patch = Patch::Strategic(json!({"status": {"conditions": [condition]}}));
    let api = Api::<NodeObject>::all(client.clone());
    let params = PatchParams::default();
    let request = api.patch_status(&change.node, &params, &patch);
    if let Some(node) = cluster::find("set a Node's condition", request).await? {
        tracing::info!(
            node = change.node,
            reason = change.to.reason(),
            "{}",
            change.summary()
        );
        caches.keep_node(node);
    }
    Ok(())
}

/// Deletes an agent's pod, unless another pod has taken its name.
pub async fn delete_agent(client: &Client, name: &str, uid: &str) -> Result<(), KubeError> {
    let this_pod = Preconditions {
        uid: Some(uid.to_owned()),
        resource_version: None,
    };
    let params = DeleteParams::default()
        .grace_period(POD_GRACE_SECONDS)
        .preconditions(this_pod);
    let api = Api::<PodObject>::namespaced(client.clone(), NAMESPACE);
    cluster::find("delete a crashed agent's pod", api.delete(name, &params)).await?;
    Ok(())
}
