//! Reports each namespace's findings: as Events, as its condition, and in the metrics.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use operator_kit::finding::{self, FindingReason, StoredFinding};
use operator_kit::report::{History, Reporter, Stored, Subject};

use super::findings::{self, ByNamespace};
use super::{ClusterReporter, events, namespace_condition};
use crate::apply::{FailedWrites, KUBERNETES_WRITERS};
use crate::model::cloud::Cloud;
use crate::model::cluster::Cluster;
use crate::observe::caches::Caches;
use crate::plan::{Plan, State};
use crate::reasons::{Finding, Reason};

/// A first pass has an announcement for every namespace, and all at once would take much memory.
const ANNOUNCEMENTS_PER_BATCH: usize = 64;

/// What waits for a pass to finish its reports. A flood of faults must not hold up the other tenants.
#[derive(Clone, Copy)]
pub enum Haste {
    None,
    NextStageWaits,
}

impl Haste {
    /// How many namespaces the pass tells of a new fault.
    fn max_told(self) -> usize {
        match self {
            Self::None => 32,
            // A new namespace takes six passes, and waits for the reports of each.
            Self::NextStageWaits => 2,
        }
    }
}

/// What has been reported about one namespace.
#[derive(Default)]
pub(super) struct Reported {
    history: History<Reason>,
    /// How many checks in a row have found it failing.
    failures: u32,
}

/// New findings for one namespace. It owns all that it needs, so that no cache is held while Events are sent.
struct Announcement {
    name: String,
    subject: Subject,
    stored: Vec<StoredFinding>,
    findings: Vec<Finding>,
    reported: Reported,
}

impl ClusterReporter<'_> {
    /// Whether the plan has a finding that has not been announced.
    pub fn has_new_findings(&self, cluster: &Cluster, plan: &Plan) -> bool {
        let findings = findings::of_plan(cluster, plan, &FailedWrites::default());
        findings
            .iter()
            .any(|(name, found)| found.iter().any(|finding| self.is_new(name, finding)))
    }

    /// Reports what a plan found wrong. Returns whether some namespaces have to wait for the next pass to hear it.
    pub async fn findings(
        &mut self,
        caches: &Caches,
        plan: &Plan,
        failed_writes: &FailedWrites,
        is_resync: bool,
        haste: Haste,
    ) -> bool {
        let mut findings = findings::of_plan(&caches.cluster(), plan, failed_writes);
        self.keep_during_retries(&caches.cluster(), plan, &mut findings);
        self.forget(caches, |_, name| !findings.contains_key(name))
            .await;
        let has_postponed = self.postpone_excess(&mut findings, haste.max_told());
        self.report(caches, findings, is_resync).await;
        has_postponed
    }

    /// Tells the namespaces that are waiting for something why nothing happens. The addresses that should
    /// have failed over are no longer shown as Ready.
    pub async fn standstill(&mut self, caches: &Caches, cause: Finding, is_new_check: bool) {
        let stuck = findings::stuck_addresses(&caches.cluster(), &cause);
        let findings = findings::of_standstill(&caches.cluster(), &cause, &stuck);
        let is_former = |cluster: &Cluster, name: &String| {
            let is_asking = cluster
                .namespaces
                .get(name)
                .is_some_and(|namespace| namespace.is_opted_in);
            !is_asking && !findings.contains_key(name)
        };
        self.forget(caches, is_former).await;
        self.report(caches, findings, is_new_check).await;
        if !self.context.is_dry_run {
            let states = stuck
                .into_iter()
                .map(|(ip, finding)| (ip, State::Blocked(finding)))
                .collect();
            self.statuses(caches, &states, &FailedWrites::default(), &Cloud::default())
                .await;
        }
    }

    pub(super) fn known_findings(&self, namespace: &str) -> &[Finding] {
        self.namespaces
            .get(namespace)
            .map_or(&[], |reported| reported.history.findings())
    }

    /// Whether this process has yet to report the finding.
    fn is_new(&self, namespace: &str, finding: &Finding) -> bool {
        match self.namespaces.get(namespace) {
            Some(reported) => reported.history.is_new(finding, Stored::default()),
            None => finding.reason.is_announced(),
        }
    }

    /// Another attempt is not yet a recovery, so what was reported stands while one is under way.
    fn keep_during_retries(&self, cluster: &Cluster, plan: &Plan, findings: &mut ByNamespace) {
        for (ip, state) in &plan.addresses {
            let Some(name) = cluster.owner(ip) else {
                continue;
            };
            let known = self.known_findings(name).iter();
            let kept: Vec<_> = known
                .filter(|known| outlasts(known, state))
                .cloned()
                .collect();
            if !kept.is_empty()
                && let Some(found) = findings.get_mut(name)
                && !found
                    .iter()
                    .any(|finding| finding.blocks() && finding.reason.is_announced())
            {
                found.extend(kept);
                *found = finding::in_order(std::mem::take(found));
            }
        }
    }

    /// Leaves out the namespaces with new findings that exceed `max_told`. Returns whether there were any.
    fn postpone_excess(&self, findings: &mut ByNamespace, max_told: usize) -> bool {
        let mut able_to_wait = 0;
        findings.retain(|name, found| {
            let new: Vec<_> = found
                .iter()
                .filter(|finding| self.is_new(name, finding))
                .collect();
            // What is found only once would be lost if it waited for its turn.
            if new.is_empty() || new.iter().any(|finding| finding.reason.is_found_once()) {
                return true;
            }
            able_to_wait += 1;
            able_to_wait <= max_told
        });
        able_to_wait > max_told
    }

    /// Drops the condition and the metrics of the namespaces that we have no more business with.
    async fn forget(&mut self, caches: &Caches, is_former: impl Fn(&Cluster, &String) -> bool) {
        let cluster = caches.cluster();
        for (name, _) in self
            .namespaces
            .extract_if(.., |name, _| is_former(&cluster, name))
        {
            self.gauges.set_failures(&name, None);
        }
        let mut cleared = ByNamespace::new();
        for (name, namespace) in cluster.namespaces.iter() {
            if !namespace_condition::shows(namespace, None) && is_former(&cluster, name) {
                cleared.insert(name.clone(), Vec::new());
            }
        }
        drop(cluster);
        self.write_conditions(caches, &cleared).await;
    }

    async fn write_conditions(&mut self, caches: &Caches, findings: &ByNamespace) {
        if !self.context.is_dry_run {
            let updates = self.conditions.due(&caches.cluster(), findings);
            self.conditions.send(&self.context.client, updates).await;
        }
    }

    /// Sets the conditions and the metrics of these namespaces, and announces their new findings.
    async fn report(&mut self, caches: &Caches, findings: ByNamespace, is_new_check: bool) {
        // This reads the stored findings before they are overwritten, since an earlier process has announced those.
        let mut stored = BTreeMap::new();
        for (name, namespace) in caches.namespaces().iter() {
            if let Some(finding) = &namespace.stored_finding
                && !self.namespaces.contains_key(name)
            {
                stored.insert(name.clone(), StoredFinding::clone(finding));
            }
        }
        self.write_conditions(caches, &findings).await;

        let mut announcements = Vec::new();
        for (name, mut findings) in findings {
            // What is not announced matters only by its reason, and the history would keep it for each address.
            findings.dedup_by(|a, b| a.reason == b.reason && !a.reason.is_announced());
            let mut reported = self.namespaces.remove(&name).unwrap_or_default();
            self.count(&name, &mut reported, &findings, is_new_check);
            if findings == reported.history.findings() {
                self.namespaces.insert(name, reported);
                continue;
            }
            announcements.push(Announcement {
                subject: events::subject(&name, caches.namespaces().get(&name).map(Box::as_ref)),
                stored: Vec::from_iter(stored.remove(&name)),
                name,
                findings,
                reported,
            });
            if announcements.len() == ANNOUNCEMENTS_PER_BATCH {
                self.announce(std::mem::take(&mut announcements)).await;
            }
        }
        self.announce(announcements).await;
    }

    async fn announce(&mut self, announcements: Vec<Announcement>) {
        let announced =
            stream::iter(announcements).map(|announcement| announcement.send(&self.reporter));
        let announced: Vec<_> = announced
            .buffer_unordered(KUBERNETES_WRITERS)
            .collect()
            .await;
        for announcement in announced {
            self.namespaces
                .insert(announcement.name, announcement.reported);
        }
    }

    /// Updates the metrics of one namespace.
    fn count(&self, name: &str, reported: &mut Reported, findings: &[Finding], is_new_check: bool) {
        let blocking = findings.iter().filter(|finding| finding.blocks());
        // A pause must not hide an outage, so it comes last.
        let not_ready = blocking
            .map(|finding| finding.reason)
            .min_by_key(|reason| *reason == Reason::Paused);
        let in_a_row = reported.failures.saturating_add(is_new_check.into());
        reported.failures = match not_ready {
            None | Some(Reason::Paused) => 0,
            // Waiting counts only when a whole check finds the namespace still waiting.
            Some(Reason::WaitingForOpenShift) => in_a_row,
            Some(_) => in_a_row.max(1),
        };
        self.gauges.set_failures(name, Some(reported.failures));
        self.reporter
            .count(&mut reported.history, not_ready.map(Reason::name));
    }
}

impl Announcement {
    async fn send(mut self, reporter: &Reporter) -> Self {
        let stored = Stored {
            findings: &self.stored,
            message: "",
        };
        reporter
            .findings(
                &self.subject,
                &mut self.reported.history,
                stored,
                &self.findings,
            )
            .await;
        self
    }
}

/// Whether a finding that was reported still stands while an address of its namespace is in this state.
fn outlasts(known: &Finding, state: &State) -> bool {
    match state {
        State::Changing => true,
        State::Blocked(finding) if finding.reason == Reason::WaitingForOpenShift => {
            matches!(
                known.reason,
                Reason::AddressTaken | Reason::CloudAssignmentFailed | Reason::InterfacesFull
            )
        }
        _ => false,
    }
}
