//! One pass over one AciNamespace. It goes in rounds: plan, read afresh what the plan relies on,
//! apply, and plan again. When nothing is left to do, it reports.

use std::time::{Duration, Instant};

use operator_kit::cluster::{Lookup, Undecodable};
use operator_kit::controls::Controls;
use operator_kit::metrics::Metrics;
use operator_kit::report::{History, ReadyCondition, Reporter, Stored};

use crate::apply::{Applier, Failure};
use crate::model::resource::{Key, Resource};
use crate::model::status::Record;
use crate::observe::{Confirmation, Observer, Reread, Verdict};
use crate::plan::{self, Change, Circumstances, Plan};
use crate::reasons::{Finding, Reason};
use crate::report;

/// A pass needs about six rounds. If it needs more than this, something keeps undoing our work.
const MAX_ROUNDS: usize = 12;
/// A deletion waits for endpoints for this many resync intervals, but no longer than
/// [`MAX_ENDPOINT_WAIT`]. Then it asks for approval.
const ENDPOINT_INTERVALS: u32 = 18;
const MAX_ENDPOINT_WAIT: Duration = Duration::from_mins(3);

/// What all passes share.
pub struct Reconciler<'a> {
    pub observer: &'a Observer,
    pub applier: Applier<'a>,
    pub reporter: Reporter,
    pub metrics: Metrics,
    pub is_dry_run: bool,
    pub resync_interval: Duration,
}

/// What is kept about one resource from pass to pass.
#[derive(Default)]
pub struct ResourceState {
    /// The number of passes in a row that have ended in a failed call.
    pub failures: u32,
    history: History<Reason>,
    /// The time at which a deletion began to wait for nothing but endpoints.
    awaits_endpoints_since: Option<Instant>,
    last_controls: Option<Controls>,
}

impl Reconciler<'_> {
    pub async fn reconcile(&self, key: &Key, state: &mut ResourceState) {
        let began = Instant::now();
        let mut pass = Pass::new(self, key, state);
        let findings = match pass.run().await {
            Ok(findings) => {
                state.note_success(&findings, began);
                findings
            }
            Err(failure) => {
                pass.report_failure(&failure).await;
                state.failures = state.failures.saturating_add(1);
                vec![failure]
            }
        };
        let not_ready = ReadyCondition::of(&findings, "").not_ready();
        self.metrics.reconciled(began.elapsed(), not_ready);
        self.reporter.count(&mut state.history, not_ready);
    }

    /// Whether a pass would do nothing. This makes no call, so it cannot tell for a deleted resource,
    /// whose plan depends on the CRD.
    pub fn is_settled(&self, resource: &Resource) -> bool {
        if resource.is_deleted() {
            return false;
        }
        self.observer
            .with_inputs(Circumstances::default(), |inputs| {
                let Ok(plan) = plan::plan(inputs, resource) else {
                    return false;
                };
                let status = report::status(inputs, resource, resource.record(), &plan.findings);
                plan.due().is_empty()
                    && !plan.reports(Reason::EndpointsRemain)
                    && resource.status.is_equivalent_to(&status)
            })
    }
}

impl ResourceState {
    pub fn is_reported_undecodable(&self) -> bool {
        let mut reported = self.history.findings().iter();
        reported.any(|finding| finding.reason == Reason::Undecodable)
    }

    fn note_success(&mut self, findings: &[Finding], pass_began: Instant) {
        self.failures = 0;
        if findings
            .iter()
            .any(|finding| finding.reason == Reason::EndpointsRemain)
        {
            self.awaits_endpoints_since.get_or_insert(pass_began);
        } else {
            self.awaits_endpoints_since = None;
        }
    }

    fn are_endpoints_overdue(&self, resync_interval: Duration) -> bool {
        let wait = resync_interval
            .saturating_mul(ENDPOINT_INTERVALS)
            .min(MAX_ENDPOINT_WAIT);
        self.awaits_endpoints_since
            .is_some_and(|since| since.elapsed() >= wait)
    }

    /// Notes the annotations that pause and nudge, and says whether they have changed. The first sight
    /// of them is no change, since everything has just been listed then.
    fn note_controls(&mut self, controls: &Controls) -> bool {
        let last = self.last_controls.replace(controls.clone());
        last.is_some_and(|last| last != *controls)
    }
}

struct Pass<'a> {
    reconciler: &'a Reconciler<'a>,
    key: &'a Key,
    state: &'a mut ResourceState,
    circumstances: Circumstances,
    has_read_crd: bool,
    confirmation: Confirmation<'a>,
    applied: Vec<Change>,
}

/// How a round ends.
enum Next {
    PlanAgain,
    Finish(Vec<Finding>),
}

impl<'a> Pass<'a> {
    fn new(reconciler: &'a Reconciler<'a>, key: &'a Key, state: &'a mut ResourceState) -> Self {
        let circumstances = Circumstances {
            are_endpoints_overdue: state.are_endpoints_overdue(reconciler.resync_interval),
            ..Circumstances::default()
        };
        Self {
            reconciler,
            key,
            state,
            circumstances,
            has_read_crd: false,
            confirmation: Confirmation::begin(reconciler.observer, key),
            applied: Vec::new(),
        }
    }

    /// Returns the findings of the last plan, or the failure that ended the pass.
    async fn run(&mut self) -> Result<Vec<Finding>, Finding> {
        let mut why_unfinished = Finding::new(
            Reason::KubernetesUnavailable,
            "something keeps changing it, so its pass was given up",
            "if it lasts, look for another writer",
        );
        for _ in 0..MAX_ROUNDS {
            match self.round().await {
                Ok(Next::Finish(findings)) => return Ok(findings),
                Ok(Next::PlanAgain) => {}
                Err(Failure::Braked) => self.circumstances.is_braked = true,
                Err(Failure::Outdated(finding)) => {
                    why_unfinished = finding;
                    self.confirmation.invalidate();
                    if self.reconciler.observer.cluster.reread(self.key).await? == Reread::Lost {
                        return Ok(Vec::new());
                    }
                }
                Err(Failure::Failed(finding)) => return Err(finding),
            }
        }
        Err(why_unfinished)
    }

    async fn round(&mut self) -> Result<Next, Failure> {
        let mut resource = match self.look_up() {
            Lookup::Found(resource) => resource,
            Lookup::Undecodable(resource) => return Ok(self.report_undecodable(&resource).await),
            Lookup::Absent => return Ok(Next::Finish(Vec::new())),
        };
        let plan = self.plan(&resource).await?;

        let is_nudged = self.state.note_controls(&resource.controls);
        if is_nudged || self.has_consequences(&plan, &resource) {
            match self.confirmation.confirm(&plan, self.circumstances).await? {
                Verdict::Confirmed => {}
                Verdict::PlanAgain => return Ok(Next::PlanAgain),
                Verdict::ResourceLost => return Ok(Next::Finish(Vec::new())),
            }
        }

        if self.reconciler.is_dry_run {
            self.log_dry_run(&resource, &plan);
            return Ok(Next::Finish(plan.findings));
        }
        if resource.is_deleted() && !resource.has_finalizer() {
            return Ok(Next::Finish(plan.findings));
        }
        let before = resource.clone();
        match plan.due() {
            [] => {
                self.report(&mut resource, before.record(), &plan.findings)
                    .await?
            }
            // If only the record is left to write, it goes out with the final status.
            [change @ Change::Record(record)] => {
                self.report(&mut resource, Some(record), &plan.findings)
                    .await?;
                report::announce(&self.reconciler.reporter, &before, change).await;
            }
            _ => return self.apply(&mut resource, &plan).await,
        }
        Ok(Next::Finish(plan.findings))
    }

    fn look_up(&self) -> Lookup<Box<Resource>> {
        self.reconciler.observer.cluster.resources.get(self.key)
    }

    async fn plan(&mut self, resource: &Resource) -> Result<Plan, Failure> {
        let observer = self.reconciler.observer;
        if resource.is_deleted() && !self.has_read_crd {
            self.circumstances.is_crd_deleted = observer.is_deleted_with_crd(resource).await?;
            self.has_read_crd = true;
        }
        Ok(observer.plan(resource, self.circumstances).await?)
    }

    /// Whether acting on stale reads could do harm, or raise a false alarm.
    fn has_consequences(&self, plan: &Plan, resource: &Resource) -> bool {
        if self.reconciler.is_dry_run {
            return false;
        }
        let is_new_blocker = |finding: &Finding| {
            finding.blocks()
                && self
                    .state
                    .history
                    .is_new(finding, resource.status.reported())
        };
        let raises_alarm = !plan.relies_on.is_empty() && plan.findings.iter().any(is_new_blocker);
        // The APIC announces no change of endpoints, so every pass has to look.
        let awaits_endpoints = plan.reports(Reason::EndpointsRemain);
        let acts = plan
            .due()
            .iter()
            .any(|change| !is_bookkeeping(change, resource));
        raises_alarm || awaits_endpoints || acts
    }

    async fn apply(&mut self, resource: &mut Resource, plan: &Plan) -> Result<Next, Failure> {
        for change in plan.due() {
            self.check_not_repeated(change)?;
            let is_release = matches!(change, Change::Release { .. });
            // A release that relies on no EPG leaves them all as they are.
            if is_release && !plan.relies_on.is_empty() {
                self.reconciler
                    .applier
                    .unanswered
                    .check_settled(&self.key.name)?;
            }
            let before = resource.clone();
            self.reconciler.applier.apply(resource, change).await?;
            self.applied.push(change.clone());
            report::announce(&self.reconciler.reporter, &before, change).await;
            if is_release {
                return Ok(Next::Finish(Vec::new()));
            }
            // If the spec has changed meanwhile, the rest of the plan may delete what is now to be kept.
            let is_same_spec = matches!(self.look_up(), Lookup::Found(now) if now.generation == resource.generation);
            if !is_same_spec {
                break;
            }
        }
        Ok(Next::PlanAgain)
    }

    /// If a write was accepted and is planned again, it has not taken effect. Repeating it at once would not help.
    fn check_not_repeated(&self, change: &Change) -> Result<(), Finding> {
        if !self.applied.contains(change) {
            return Ok(());
        }
        match change {
            Change::WriteEpg(_) | Change::DeleteEpg(_) => Err(Finding::new(
                Reason::ApicUnavailable,
                "the APIC has accepted a change, but does not show it yet",
                "if it lasts, look for another writer in the APIC's audit log",
            )),
            Change::CreateNamespace { .. } => Err(Finding::new(
                Reason::KubernetesUnavailable,
                "the Namespace was created, but is not there yet",
                "if it lasts, check the API server",
            )),
            _ => Ok(()),
        }
    }

    /// Writes the status if it has changed, and then announces the new findings. In the other order,
    /// a write that keeps failing would have them announced again in every pass.
    async fn report(
        &mut self,
        resource: &mut Resource,
        record: Option<&Record>,
        findings: &[Finding],
    ) -> Result<(), Failure> {
        let before = resource.clone();
        let make_status =
            |inputs: plan::Inputs<'_>| report::status(inputs, &before, record, findings);
        let status = self
            .reconciler
            .observer
            .with_inputs(self.circumstances, make_status);
        if !before.status.is_equivalent_to(&status) {
            self.reconciler
                .applier
                .write_status(resource, &status)
                .await?;
        }
        self.announce(&before.uid, before.status.reported(), findings)
            .await;
        Ok(())
    }

    /// If the status cannot hold the failure, it is only announced.
    async fn report_failure(&mut self, failure: &Finding) {
        let Lookup::Found(before) = self.look_up() else {
            return;
        };
        if self.reconciler.is_dry_run {
            self.log_dry_run(&before, &Plan::blocked_by(failure.clone()));
            return;
        }
        let findings = [failure.clone()];
        let is_stored = failure.reason != Reason::OutdatedCrd
            && self
                .report(&mut before.clone(), before.record(), &findings)
                .await
                .is_ok();
        if !is_stored {
            self.announce(&before.uid, before.status.reported(), &findings)
                .await;
        }
    }

    /// We write no status here, because that would replace a record which we cannot read.
    async fn report_undecodable(&mut self, resource: &Undecodable) -> Next {
        let findings = vec![resource.finding(Reason::Undecodable)];
        self.announce(&resource.metadata.uid, Stored::default(), &findings)
            .await;
        Next::Finish(findings)
    }

    async fn announce(&mut self, uid: &str, reported: Stored<'_>, findings: &[Finding]) {
        let subject = report::subject(self.key, uid);
        let history = &mut self.state.history;
        self.reconciler
            .reporter
            .findings(&subject, history, reported, findings)
            .await;
    }

    fn log_dry_run(&mut self, resource: &Resource, plan: &Plan) {
        let subject = report::subject(self.key, &resource.uid);
        let history = &mut self.state.history;
        self.reconciler.reporter.dry_run(
            &subject,
            history,
            plan.summaries(resource),
            &plan.findings,
        );
    }
}

/// Storing a record is harmless, unless it forgets an EPG or is a step of a deletion.
fn is_bookkeeping(change: &Change, resource: &Resource) -> bool {
    let Change::Record(new) = change else {
        return false;
    };
    let mut old_epgs = resource.recorded_epgs().iter();
    let keeps_all_epgs = old_epgs.all(|old| new.epgs.iter().any(|epg| epg.dn == old.dn));
    keeps_all_epgs && !resource.is_deleted()
}
