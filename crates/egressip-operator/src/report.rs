//! Tells people what happened: logs, Events in the tenant's namespace, the records' conditions and
//! the metrics. Each thing is told once, so an idle pass is silent.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{Patch, PatchParams};
use operator_kit::cluster::{self, KubeErrorKind};
use operator_kit::conditions::{Standing, conditions};
use operator_kit::events::Severity;
use operator_kit::metrics::CountedObject;
use serde_json::json;

use crate::address_list::Ip;
use crate::apply::{KUBERNETES_WRITERS, Setbacks, Subject, merge_patch};
use crate::change::{Change, Edit, Target};
use crate::cloud::Cloud;
use crate::cluster::watch::{Cache, api};
use crate::cluster::{Cluster, Kind, Record};
use crate::context::Context;
use crate::finding::{self, Finding, Reason};
use crate::gauges::Gauges;
use crate::plan::{Plan, State};
use crate::record::Status;
use crate::standing::Standings;

/// Keeps one namespace from flooding the Events.
const MAX_FINDINGS: usize = 10;
/// Namespaces that are told of a new fault in one pass. A flood of them must not hold up the others' stages.
const MOST_TOLD_AT_ONCE: usize = 32;

pub struct Reporter<'a> {
    cx: &'a Context,
    pub gauges: &'a Gauges,
    namespaces: BTreeMap<String, Told>,
    /// What a dry run logged last.
    rehearsed: BTreeSet<String>,
    standings: Standings,
}

#[derive(Default)]
struct Told {
    findings: Vec<Finding>,
    failures: u32,
    _counted: Option<CountedObject>,
}

/// An Event to publish.
struct Notice {
    namespace: String,
    severity: Severity,
    reason: &'static str,
    message: String,
}

/// Everything that is wrong, by namespace, the most pressing first.
pub fn findings(cluster: &Cluster, plan: &Plan, setbacks: &Setbacks) -> BTreeMap<String, Vec<Finding>> {
    let mut findings = plan.namespaces.clone();
    let mut add = |namespace: Option<&str>, finding: Finding| match namespace.and_then(|name| findings.get_mut(name)) {
        Some(known) => known.push(finding),
        None => tracing::debug!("{finding}"),
    };
    let owner = |ip: &Ip| cluster.owner(ip);
    for (ip, state) in &plan.addresses {
        if let State::Blocked(finding) = state {
            add(owner(ip), finding.clone());
        }
    }
    for change in plan.changes.iter().filter(|_| !setbacks.0.is_empty()) {
        let Some(setback) = change.target().and_then(|it| setbacks.0.get(&Subject::Object(it.kind, it.name))) else {
            continue;
        };
        change.namespaces(owner).into_iter().for_each(|namespace| add(Some(namespace), setback.finding.clone()));
    }
    for (subject, setback) in &setbacks.0 {
        if let Subject::Address(ip) = subject {
            add(owner(ip), setback.finding.clone().about(ip));
        }
    }
    findings
        .into_iter()
        .map(|(name, found)| (name, finding::in_order(found).into_iter().take(MAX_FINDINGS).collect()))
        .collect()
}

impl<'a> Reporter<'a> {
    pub fn new(cx: &'a Context, gauges: &'a Gauges) -> Self {
        Self { cx, gauges, namespaces: BTreeMap::new(), rehearsed: BTreeSet::new(), standings: Standings::default() }
    }

    /// Whether the plan has a finding that has not been told.
    pub fn has_news(&self, cluster: &Cluster, plan: &Plan) -> bool {
        findings(cluster, plan, &Setbacks::default()).iter().any(|(name, found)| !self.untold(name, found).is_empty())
    }

    fn untold<'f>(&self, namespace: &str, findings: &'f [Finding]) -> Vec<&'f Finding> {
        let told = self.namespaces.get(namespace).map_or(&[][..], |told| &told.findings);
        let is_told =
            |finding: &Finding| told.iter().any(|it| it.reason == finding.reason && it.message == finding.message);
        findings.iter().filter(|finding| finding.reason.is_told() && !is_told(finding)).collect()
    }

    /// Tells what a plan found wrong, and in a dry run what it would change. Returns whether there is more to tell.
    pub async fn observe(&mut self, cache: &Cache, plan: &Plan, setbacks: &Setbacks, is_resync: bool) -> bool {
        if self.cx.is_dry_run {
            let lines: Vec<_> =
                plan.changes.iter().filter(|change| !change.summary().is_empty()).map(Change::to_string).collect();
            lines
                .iter()
                .filter(|line| !self.rehearsed.contains(*line))
                .for_each(|line| tracing::info!("dry run: would change {line}"));
            self.rehearsed = lines.into_iter().collect();
        }
        let mut findings = findings(&cache.cluster(), plan, setbacks);
        for (name, _) in self.namespaces.extract_if(.., |name, _| !findings.contains_key(name)) {
            self.gauges.set_failures(&name, None);
        }
        // Another attempt is not yet a recovery.
        for (ip, _) in plan.addresses.iter().filter(|(_, state)| **state == State::Changing) {
            let Some(name) = cache.cluster().records.get(ip).map(|it| it.spec.namespace.clone()) else { continue };
            if let (Some(found), Some(told)) = (findings.get_mut(&name), self.namespaces.get(&name))
                && !found.iter().any(Finding::blocks)
            {
                *found = finding::in_order([&found[..], &told.findings].concat());
            }
        }
        // Those that we have no more business with lose their condition too.
        let stated = cache
            .cluster()
            .namespaces
            .iter()
            .filter(|(_, it)| it.stated.is_some())
            .map(|(name, _)| name.clone())
            .collect::<Vec<_>>();
        let former: BTreeMap<_, _> =
            stated.into_iter().filter(|name| !findings.contains_key(name)).map(|name| (name, Vec::new())).collect();
        self.standings.state(self.cx, cache, &former).await;
        let untold = findings.extract_if(.., |name, found| !self.untold(name, found).is_empty());
        let mut untold: Vec<_> = untold.collect();
        let has_more = untold.len() > MOST_TOLD_AT_ONCE;
        untold.truncate(MOST_TOLD_AT_ONCE);
        findings.extend(untold);
        self.tell_findings(cache, findings, is_resync).await;
        has_more
    }

    /// Tells the namespaces that are waiting for something why nothing happens.
    pub async fn standstill(&mut self, cache: &Cache, finding: Finding) {
        let waiting = waiting_namespaces(&cache.cluster());
        self.tell_findings(cache, waiting.into_iter().map(|name| (name, vec![finding.clone()])).collect(), true).await;
    }

    async fn tell_findings(&mut self, cache: &Cache, findings: BTreeMap<String, Vec<Finding>>, is_new_check: bool) {
        self.standings.state(self.cx, cache, &findings).await;
        let mut notices = Vec::new();
        for (name, findings) in findings {
            notices.extend(self.untold(&name, &findings).into_iter().map(|finding| Notice {
                namespace: name.clone(),
                severity: finding.reason.severity(),
                reason: finding.reason.name(),
                message: finding.to_string(),
            }));
            // A pause must not hide an outage.
            let blocking = findings.iter().filter(|finding| finding.blocks()).map(|finding| finding.reason);
            let not_ready = blocking.min_by_key(|reason| *reason == Reason::Paused);
            let earlier = self.namespaces.get(&name).map_or(0, |told| told.failures);
            let failures = match not_ready {
                None | Some(Reason::Paused) => 0,
                // It counts only when a whole check finds it still waiting.
                Some(Reason::WaitingForOpenShift) => earlier.saturating_add(is_new_check.into()),
                Some(_) => earlier.saturating_add(is_new_check.into()).max(1),
            };
            self.gauges.set_failures(&name, Some(failures));
            let _counted = Some(self.cx.metrics.count_object(not_ready.map(Reason::name)));
            self.namespaces.insert(name, Told { findings, failures, _counted });
        }
        self.publish(cache, notices).await;
    }

    pub async fn changes(&self, cache: &Cache, done: &[Change]) {
        let mut notices = Vec::new();
        for change in done.iter().filter(|change| !change.summary().is_empty()) {
            tracing::info!("{change}");
            let (namespace, reason, message) = match change {
                Change::Namespace(Edit { name, from, to: crate::cluster::Namespace { addresses: Some(list), .. } })
                    if from.addresses.as_ref() != Some(list) =>
                {
                    (name, "AddressesAssigned", format!("the namespace's egress addresses are {list}"))
                }
                Change::Record(edit) => match (&edit.from, &edit.to) {
                    (Some(from), Some(to)) if to.spec.is_held() && !from.spec.is_held() => {
                        (&to.spec.namespace, "AddressReleased", format!("{} is released", edit.name))
                    }
                    _ => continue,
                },
                _ => continue,
            };
            notices.push(Notice { namespace: namespace.clone(), severity: Severity::Normal, reason, message });
        }
        self.publish(cache, notices).await;
    }

    /// Writes the statuses that differ, and returns the records that the cache has yet to see so.
    pub async fn statuses(&self, cache: &Cache, plan: &Plan, setbacks: &Setbacks, cloud: &Cloud) -> Vec<Target> {
        let outdated = |(ip, state): (&Ip, &State)| {
            let cluster = cache.cluster();
            let record = cluster.records.get(ip)?;
            let status =
                status(*ip, record, state, setbacks.0.get(&Subject::Address(*ip)).map(|it| &it.finding), cloud)?;
            (status != record.status).then(|| (*ip, record.clone(), status))
        };
        let writes: Vec<_> = plan.addresses.iter().filter_map(outdated).collect();
        let api = api(&self.cx.client, Kind::Record);
        let write = async |(ip, record, status): (Ip, Record, Status)| {
            let patch = json!({"metadata": {"resourceVersion": record.version}, "status": merge_patch(&json!(record.status), json!(status))});
            let name = ip.to_string();
            match cluster::call(
                "update a status",
                api.patch_status(&name, &PatchParams::default(), &Patch::Merge(patch)),
            )
            .await
            {
                Ok(_) => {}
                Err(error) if matches!(error.kind, KubeErrorKind::Conflict | KubeErrorKind::NotFound) => return None,
                Err(error) => {
                    tracing::warn!("EgressAddress {ip}: {error}");
                    return None;
                }
            }
            if let Some((old, new)) = record.status.node.zip(status.node).filter(|(old, new)| old != new) {
                let message = format!("{ip} has moved from node {old} to node {new}");
                self.publish(
                    cache,
                    vec![Notice {
                        namespace: record.spec.namespace,
                        severity: Severity::Normal,
                        reason: "AddressMoved",
                        message,
                    }],
                )
                .await;
            }
            Some(Target { kind: Kind::Record, name, version: Some(record.version) })
        };
        stream::iter(writes)
            .map(write)
            .buffer_unordered(KUBERNETES_WRITERS)
            .filter_map(async |target| target)
            .collect()
            .await
    }

    async fn publish(&self, cache: &Cache, notices: Vec<Notice>) {
        let publish = async |Notice { namespace, severity, reason, message }| {
            match severity {
                Severity::Normal => tracing::info!(namespace, reason, "{message}"),
                Severity::Warning => tracing::warn!(namespace, reason, "{message}"),
            }
            // A namespace that is being deleted takes no new objects.
            let uid = cache
                .cluster()
                .namespaces
                .get(&namespace)
                .filter(|it| !it.meta.is_terminating)
                .map(|it| it.uid.clone());
            if uid.is_some() && !self.cx.is_dry_run {
                // An Event lives where its object does. Left empty, that is `default`, out of the tenant's sight.
                let name = Some(namespace);
                let (api_version, kind) = (Some("v1".to_owned()), Some("Namespace".to_owned()));
                let object = ObjectReference {
                    api_version,
                    kind,
                    namespace: name.clone(),
                    name,
                    uid,
                    ..ObjectReference::default()
                };
                self.cx.events.publish(object, severity, reason, &message).await;
            }
        };
        stream::iter(notices).for_each_concurrent(KUBERNETES_WRITERS, publish).await;
    }
}

impl Drop for Reporter<'_> {
    fn drop(&mut self) {
        self.gauges.clear();
    }
}

/// Those that ask for addresses and lack working ones, or are leaving and still have some.
fn waiting_namespaces(cluster: &Cluster) -> BTreeSet<String> {
    let is_asking =
        |name: &String| cluster.namespaces.get(name).is_some_and(|it| it.is_opted_in && !it.meta.is_terminating);
    let active = || cluster.records.values().filter(|record| !record.spec.is_held());
    let served: BTreeSet<_> = active().map(|record| &record.spec.namespace).collect();
    let unfinished =
        active().filter(|it| !it.status.is_ready() || !is_asking(&it.spec.namespace)).map(|it| &it.spec.namespace);
    cluster
        .namespaces
        .keys()
        .filter(|name| is_asking(name) && !served.contains(name))
        .chain(unfinished)
        .cloned()
        .collect()
}

/// `None` while our own next steps will change it again in a moment.
fn status(ip: Ip, record: &Record, state: &State, setback: Option<&Finding>, cloud: &Cloud) -> Option<Status> {
    let old = &record.status;
    let (mut node, subnet) = (old.node.clone(), cloud.subnet_of(ip));
    let (standing, reason, message) = match (setback, state) {
        (Some(finding), _) | (None, State::Blocked(finding)) => {
            // The first request that failed stands for the rest, so that a retry changes nothing.
            let told = old.conditions.first().filter(|it| it.message.starts_with(&finding.message));
            (
                finding.reason.standing(),
                finding.reason.name(),
                told.map_or(finding.to_string(), |it| it.message.clone()),
            )
        }
        (None, State::Working { node: current }) => {
            node = Some(current.clone());
            (
                Standing::Ready,
                "Working",
                format!("namespace {} leaves the cluster with this address", record.spec.namespace),
            )
        }
        (None, State::Held) => {
            node = None;
            (
                Standing::Ready,
                "Held",
                format!("released, and kept for namespace {} for --hold-released", record.spec.namespace),
            )
        }
        (None, State::Changing) => return None,
    };
    Some(Status {
        observed_generation: record.generation,
        conditions: conditions(&old.conditions, standing, reason, &message, record.generation),
        subnet: subnet.map(|it| it.id.clone()).or(old.subnet.clone()),
        zone: subnet.map(|it| it.zone.clone()).or(old.zone.clone()),
        node,
    })
}
