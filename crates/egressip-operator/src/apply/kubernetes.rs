//! The writes to Kubernetes, each conditional on the version that the plan saw.

use std::time::Instant;

use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use operator_kit::cluster::{self, KubeError, KubeErrorKind};
use serde_json::{Value, json};

use super::Applier;
use crate::crd::Spec;
use crate::model::address_list::Ip;
use crate::model::cluster::{EgressIp, HostSubnet};
use crate::model::names;
use crate::observe::Object;
use crate::plan::change::{Change, Target};
use crate::reasons::{Finding, Reason};

impl<'plan> Applier<'_, 'plan> {
    pub(super) async fn kubernetes(&self, change: &'plan Change) {
        let Some(target) = change.target() else {
            return;
        };
        match write(&self.context.client, &target, body(change)).await {
            // Repeating it at once would be a busy loop, and the watch will never show it.
            Ok(version) if version.is_some() && version == target.version => {
                let cause = format!("{change} has no effect");
                let fix = "look for a finalizer or an admission webhook that stands in the way";
                self.failed(
                    change,
                    Finding::new(Reason::KubernetesUnavailable, cause, fix),
                );
            }
            Ok(_) => {
                self.failed_writes.borrow_mut().forget(change);
                let mut applied = self.applied.borrow_mut();
                applied.outdated.push(target);
                applied.done.to_kubernetes.push(change);
            }
            // Someone else was first. The next plan sees what they wrote.
            Err(error)
                if error.kind == KubeErrorKind::Conflict
                    || (error.kind == KubeErrorKind::NotFound && target.version.is_some()) =>
            {
                tracing::debug!("{change}: {error}");
                self.applied.borrow_mut().outdated.push(target);
            }
            Err(error) => {
                if error.kind == KubeErrorKind::Unavailable {
                    let tracker = &mut self.observer.borrow_mut().tracker;
                    tracker.got_no_answer(change.listed_after().iter().copied(), Instant::now());
                }
                let (kind, name) = change.object();
                self.failed(
                    change,
                    Finding::from(error).about(format_args!("{kind} {name}")),
                );
            }
        }
    }
}

/// Creates, patches or, without a body, deletes. Returns the version of what is there afterwards.
async fn write(
    client: &Client,
    target: &Target,
    body: Option<Value>,
) -> Result<Option<String>, KubeError> {
    let api = Object::api(client, target.kind);
    match (&target.version, body) {
        (None, body) => create(client, target, body.unwrap_or_default()).await,
        (Some(version), Some(body)) => patch(&api, &target.name, version, body).await,
        (Some(version), None) => delete(&api, &target.name, version).await,
    }
}

async fn create(
    client: &Client,
    target: &Target,
    body: Value,
) -> Result<Option<String>, KubeError> {
    let resource = target.kind.resource();
    let api = cluster::api(client, None, &resource);
    let object = DynamicObject::new(&target.name, &resource);
    let mut object = object.data(json!({"spec": body["spec"]}));
    object.metadata.labels =
        serde_json::from_value(body["metadata"]["labels"].clone()).unwrap_or_default();
    let created = cluster::call("create it", api.create(&PostParams::default(), &object)).await?;
    Ok(created.metadata.resource_version)
}

/// Merge patches work on every Kubernetes version, and leave alone the fields that OpenShift owns.
async fn patch(
    api: &Api<Object>,
    name: &str,
    version: &str,
    mut body: Value,
) -> Result<Option<String>, KubeError> {
    body["metadata"]["resourceVersion"] = json!(version);
    let has_no_finalizer = body["metadata"]["finalizers"] == json!([]);
    let params = PatchParams::default();
    let updated = cluster::call("update it", api.patch(name, &params, &Patch::Merge(body))).await?;
    // Removing the last finalizer deletes the object, and the reply has its old version.
    if has_no_finalizer && updated.metadata.deletion_timestamp.is_some() {
        return Ok(None);
    }
    Ok(updated.metadata.resource_version)
}

async fn delete(api: &Api<Object>, name: &str, version: &str) -> Result<Option<String>, KubeError> {
    let if_unchanged = DeleteParams::default().preconditions(Preconditions {
        uid: None,
        resource_version: Some(version.to_owned()),
    });
    let reply = cluster::call("delete it", api.delete(name, &if_unchanged)).await?;
    // The object stays for as long as it has finalizers.
    match reply.left() {
        Some(object) if !object.finalizers().is_empty() => Ok(object.metadata.resource_version),
        _ => Ok(None),
    }
}

/// `to`, with a null for each field of `from` that it lacks: a merge patch that makes one the other.
pub fn merge_patch(from: &Value, mut to: Value) -> Value {
    if let (Some(from), Some(to)) = (from.as_object(), to.as_object_mut()) {
        for (key, old) in from {
            let new = to
                .remove(key)
                .map_or(Value::Null, |new| merge_patch(old, new));
            to.insert(key.clone(), new);
        }
    }
    to
}

/// The fields that a change sets. A deletion has none.
fn body(change: &Change) -> Option<Value> {
    match change {
        Change::Assign { .. }
        | Change::Unassign { .. }
        | Change::Reserve { .. }
        | Change::Unreserve { .. } => None,
        Change::Record(edit) => Some(record_body(edit.from.as_deref(), edit.to.as_ref()?)),
        Change::Namespace(edit) => Some(json!({
            "metadata": {
                "annotations": {names::ADDRESSES: edit.to.addresses},
                "finalizers": edit.to.meta.finalizers,
            },
        })),
        Change::NetNamespace(edit) => Some(json!({
            "metadata": {
                "annotations": {names::ADDRESSES: edit.to.addresses, names::WRITTEN_AFTER: edit.to.written_after},
                "finalizers": edit.to.meta.finalizers,
            },
            "egressIPs": edit.to.ips,
        })),
        Change::HostSubnet(edit) => Some(json!({
            "metadata": {
                "annotations": merge_patch(&owner_annotations(&edit.from), owner_annotations(&edit.to)),
                "finalizers": edit.to.meta.finalizers,
            },
            "egressIPs": edit.to.ips,
        })),
        Change::EgressIp(edit) => Some(egress_ip_body(
            &edit.name,
            edit.from.as_ref(),
            edit.to.as_ref()?,
        )),
    }
}

fn record_body(from: Option<&Spec>, to: &Spec) -> Value {
    json!({"spec": merge_patch(&json!(from), json!(to))})
}

fn owner_annotations(host_subnet: &HostSubnet) -> Value {
    let annotation =
        |(ip, namespace): (&Ip, &String)| (format!("{}{ip}", names::PREFIX), namespace.clone());
    host_subnet.owners.iter().map(annotation).collect()
}

/// The body also removes any selector that someone else has added.
fn egress_ip_body(name: &str, from: Option<&EgressIp>, to: &EgressIp) -> Value {
    let namespace = name.strip_prefix(names::EGRESS_IP_PREFIX);
    let spec = json!({
        "egressIPs": to.ips,
        "namespaceSelector": {"matchLabels": {names::NAME_LABEL: namespace}},
    });
    let other_selectors = json!(from.map(|object| &object.other_selectors));
    let (label, value) = names::MANAGED_BY;
    json!({
        "metadata": {"labels": {label: value}},
        "spec": merge_patch(&other_selectors, spec),
    })
}
