//! Our condition on a Namespace that is held up. Its records cannot say why it has none, as when a subnet is full.
//!
//! A Namespace's status has no field for the finding behind the condition. So the same patch of `/status`
//! stores that in an annotation, which the API server accepts there.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Client;
use kube::api::{Patch, PatchParams};
use operator_kit::cluster::{self, KubeErrorKind};
use operator_kit::finding::{FindingReason, StoredFinding};
use operator_kit::report;
use serde_json::{Value, json};

use super::findings::ByNamespace;
use crate::apply::KUBERNETES_WRITERS;
use crate::model::cluster::{Cluster, Namespace};
use crate::model::kind::Kind;
use crate::model::names::{CONDITION, FINDING};
use crate::observe::Object;
use crate::reasons::Finding;

/// What a namespace's condition should say. Without a finding, the condition is removed.
pub struct Update {
    namespace: String,
    finding: Option<Finding>,
}

#[derive(Default)]
pub struct NamespaceConditions {
    /// What was last sent to each namespace that does not show it yet. It may never show it: older roles do not
    /// allow the write, and before Kubernetes 1.16 a Namespace has no conditions.
    sent: BTreeMap<String, Option<Finding>>,
}

impl NamespaceConditions {
    /// The updates that these namespaces need, given their findings. Each update is returned only once.
    pub fn due(&mut self, cluster: &Cluster, namespaces: &ByNamespace) -> Vec<Update> {
        self.sent
            .retain(|name, _| cluster.namespaces.contains_key(name));
        let mut due = Vec::new();
        for (name, findings) in namespaces {
            let Some(namespace) = cluster.namespaces.get(name) else {
                continue;
            };
            let wanted = findings
                .iter()
                .find(|finding| finding.blocks() && finding.reason.is_announced());
            if shows(namespace, wanted) {
                self.sent.remove(name);
            } else if !self.was_sent(name, wanted) {
                self.sent.insert(name.clone(), wanted.cloned());
                due.push(Update {
                    namespace: name.clone(),
                    finding: wanted.cloned(),
                });
            }
        }
        due
    }

    fn was_sent(&self, name: &str, wanted: Option<&Finding>) -> bool {
        match (self.sent.get(name), wanted) {
            (Some(Some(sent)), Some(wanted)) => sent.is_same_fault(wanted),
            (Some(None), None) => true,
            _ => false,
        }
    }

    /// Sends the updates. One that fails is due again in the next pass, unless it was denied.
    pub async fn send(&mut self, client: &Client, updates: Vec<Update>) {
        let api = Object::api(client, Kind::Namespace);
        let send = async |Update { namespace, finding }| {
            let params = PatchParams::default();
            let patch = Patch::Strategic(patch(finding.as_ref()));
            let request = api.patch_status(&namespace, &params, &patch);
            let result = cluster::find("set a Namespace's condition", request).await;
            (namespace, result)
        };
        let mut results = stream::iter(updates)
            .map(send)
            .buffer_unordered(KUBERNETES_WRITERS);
        while let Some((namespace, result)) = results.next().await {
            let Err(error) = result else { continue };
            tracing::warn!(namespace, "{error}");
            if error.kind != KubeErrorKind::Denied {
                self.sent.remove(&namespace);
            }
        }
    }
}

/// Whether both the condition and the annotation are as wanted.
pub fn shows(namespace: &Namespace, wanted: Option<&Finding>) -> bool {
    match (wanted, &namespace.condition, &namespace.stored_finding) {
        (Some(wanted), Some(condition), Some(stored)) => {
            condition.reason == stored.reason && stored.records(wanted)
        }
        (None, None, None) => true,
        _ => false,
    }
}

fn patch(finding: Option<&Finding>) -> Value {
    let Some(finding) = finding else {
        return json!({
            "metadata": {"annotations": {FINDING: null}},
            "status": {"conditions": [{"type": CONDITION, "$patch": "delete"}]},
        });
    };
    let condition = json!({
        "type": CONDITION,
        "status": "False",
        "reason": finding.reason.name(),
        "message": finding.to_string(),
        "lastTransitionTime": Time(report::now()),
    });
    json!({
        "metadata": {"annotations": {FINDING: json!(StoredFinding::from(finding)).to_string()}},
        "status": {"conditions": [condition]},
    })
}
