//! The status of each EgressAddress.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use kube::Client;
use kube::api::{Patch, PatchParams};
use operator_kit::cluster;
use operator_kit::finding::{FindingReason, Readiness, Severity};
use operator_kit::report::ReadyCondition;
use serde_json::json;

use super::ClusterReporter;
use crate::apply::{FailedWrites, KUBERNETES_WRITERS, merge_patch};
use crate::crd::{Spec, Status};
use crate::model::address_list::Ip;
use crate::model::cloud::Cloud;
use crate::model::cluster::Record;
use crate::model::kind::Kind;
use crate::observe::Object;
use crate::observe::caches::Caches;
use crate::plan::State;
use crate::plan::change::Target;
use crate::reasons::Finding;

impl ClusterReporter<'_> {
    /// Writes the statuses that differ, and returns the records of which the cache has an old version now.
    pub async fn statuses(
        &self,
        caches: &Caches,
        states: &BTreeMap<Ip, State>,
        failed_writes: &FailedWrites,
        cloud: &Cloud,
    ) -> Vec<Target> {
        // Each update is made when its turn comes, since a first pass has thousands.
        let updates = states.iter().filter_map(|(&ip, state)| {
            let records = caches.records();
            let record = records.get(&ip)?;
            let blocker = match state {
                State::Blocked(finding) => failed_writes.of_address(ip).or(Some(finding)),
                _ => failed_writes.of_address(ip),
            };
            let blocked = blocker.map(|finding| {
                State::Blocked(self.with_first_request(&record.spec.namespace, ip, finding))
            });
            Update::of(ip, record, blocked.as_ref().unwrap_or(state), cloud)
        });
        let writes = stream::iter(updates).map(|update| self.write_status(caches, update));
        let written: Vec<_> = writes.buffer_unordered(KUBERNETES_WRITERS).collect().await;
        written.into_iter().flatten().collect()
    }

    async fn write_status(&self, caches: &Caches, update: Update) -> Option<Target> {
        if !update.write(&self.context.client).await {
            return None;
        }
        let namespace = &update.record.spec.namespace;
        if let Some(weakness) = &update.weakness {
            let reason = weakness.reason;
            self.event(
                caches,
                namespace,
                reason.severity(),
                reason.name(),
                &weakness.to_string(),
            )
            .await;
        } else if let Some(message) = update.describe_move() {
            self.event(
                caches,
                namespace,
                Severity::Normal,
                "AddressMoved",
                &message,
            )
            .await;
        }
        Some(Target {
            kind: Kind::Record,
            name: update.ip.to_string(),
            version: Some(update.record.version),
        })
    }

    /// Gives a finding the id of the first request that failed in its way, so that a retry changes no status.
    fn with_first_request(&self, namespace: &str, ip: Ip, finding: &Finding) -> Finding {
        let about_address = finding.clone().about(ip);
        let mut known = self.known_findings(namespace).iter();
        let first =
            known.find(|known| known.is_same_fault(finding) || known.is_same_fault(&about_address));
        Finding {
            request_id: first.and_then(|first| first.request_id.clone()),
            ..finding.clone()
        }
    }
}

/// A status that differs from the stored one.
struct Update {
    ip: Ip,
    record: Record,
    status: Status,
    /// Why the hold on the address is weak, if it is.
    weakness: Option<Finding>,
}

impl Update {
    /// There is no update if the status is current, or if our own next steps will change it again in a moment.
    fn of(ip: Ip, record: &Record, state: &State, cloud: &Cloud) -> Option<Self> {
        let mut status = record.status.clone();
        let mut weak_hold = None;
        let condition = match state {
            State::Changing => return None,
            State::Blocked(finding) => ReadyCondition {
                readiness: finding.reason.readiness(),
                reason: finding.reason.name(),
                message: finding.to_string(),
            },
            State::Working { node } => {
                status.node = Some(node.clone());
                let namespace = &record.spec.namespace;
                ready(
                    "Working",
                    format!("namespace {namespace} leaves the cluster with this address"),
                )
            }
            State::Held { weakness } => {
                status.node = None;
                weak_hold = weakness.clone();
                ready("Held", held_message(&record.spec, weakness.as_ref()))
            }
        };
        status.observed_generation = record.generation;
        let conditions = || condition.conditions(&record.status.conditions, record.generation);
        status.conditions = conditions();
        if let Some(subnet) = cloud.subnet_of(ip) {
            status.subnet = Some(subnet.id.clone());
            status.zone = Some(subnet.zone.clone());
        }
        let status = status.without_repeats();
        (status != record.status).then(|| Self {
            ip,
            record: record.clone(),
            status: Status {
                conditions: conditions(),
                ..status
            },
            weakness: weak_hold,
        })
    }

    /// Returns whether it was written.
    async fn write(&self, client: &Client) -> bool {
        let api = Object::api(client, Kind::Record);
        let name = self.ip.to_string();
        let params = PatchParams::default();
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": self.record.version},
            "status": merge_patch(&json!(self.record.status), json!(self.status)),
        }));
        let result =
            cluster::call("update a status", api.patch_status(&name, &params, &patch)).await;
        if let Err(error) = &result
            && !error.is_outdated()
        {
            tracing::warn!("EgressAddress {name}: {error}");
        }
        result.is_ok()
    }

    /// Describes the move, if the address is on another node now.
    fn describe_move(&self) -> Option<String> {
        let old = self.record.status.node.as_ref()?;
        let new = self.status.node.as_ref()?;
        (old != new).then(|| format!("{} has moved from node {old} to node {new}", self.ip))
    }
}

fn ready(reason: &'static str, message: String) -> ReadyCondition {
    ReadyCondition {
        readiness: Readiness::Ready,
        reason,
        message,
    }
}

fn held_message(spec: &Spec, weakness: Option<&Finding>) -> String {
    if !spec.ever_worked {
        return "released, and kept for a few minutes in case a write for it lands late".to_owned();
    }
    let namespace = &spec.namespace;
    match weakness {
        None => format!("released, and kept for namespace {namespace} for --hold-released"),
        Some(weakness) => format!("released, and kept for namespace {namespace}, but {weakness}"),
    }
}
