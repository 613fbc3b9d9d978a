//! One pass over the whole cluster: observe, plan, apply, report.
//!
//! The pass covers every namespace at once, because their addresses compete for room on the nodes.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use operator_kit::finding::FindingReason;
use tokio::task::spawn_blocking;

use crate::apply::{self, FailedWrites};
use crate::context::Context;
use crate::model::cloud::Cloud;
use crate::model::kind::Kind;
use crate::model::mode::Mode;
use crate::observe::Ec2Observer;
use crate::observe::caches::Caches;
use crate::observe::snapshot::Snapshot;
use crate::plan::change::Writes;
use crate::plan::hosts::hosts;
use crate::plan::{self, Plan, State};
use crate::reasons::{Finding, Reason};
use crate::report::{ClusterReporter, Haste};

/// While an address is changing, the next pass comes after this long at the latest.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(5);
/// One stage for this many namespaces and records is planned long before a Lease or a probe is due.
/// Another thread would cost memory, since glibc gives each a heap of its own.
const MAX_PLANNED_IN_PLACE: usize = 10_000;

/// What one pass leaves for the next.
pub struct Reconciler<'a> {
    context: &'a Context,
    pub observer: Ec2Observer,
    pub reporter: ClusterReporter<'a>,
    pub failed_writes: FailedWrites,
    /// The last pass wrote something, so a next stage is likely.
    is_under_way: bool,
}

/// A plan, and what applying it needs.
struct Planned {
    plan: Plan,
    cloud: Arc<Cloud>,
    /// When the next grace period ends.
    failover_at: Option<Instant>,
}

impl<'a> Reconciler<'a> {
    pub fn new(context: &'a Context, reporter: ClusterReporter<'a>) -> Self {
        Self {
            context,
            observer: Ec2Observer::default(),
            reporter,
            failed_writes: FailedWrites::default(),
            is_under_way: false,
        }
    }

    /// Returns when the next pass is due even if nothing changes. It fails if nothing is known of EC2.
    pub async fn pass(
        &mut self,
        caches: &Caches,
        is_resync: bool,
    ) -> Result<Option<Instant>, Finding> {
        let began = Instant::now();
        if let Err(cause) = self.mode(caches) {
            self.reporter.standstill(caches, cause, is_resync).await;
            return Ok(None);
        }
        if is_resync || self.observer.needs_listing() {
            self.observer.list(self.context, is_resync).await?;
        }
        let Some(planned) = self.plan_on_fresh_listing(caches).await? else {
            return Ok(None);
        };
        let plan = &planned.plan;
        if self.context.is_dry_run {
            self.reporter.dry_run(&plan.changes);
            let has_more = self
                .reporter
                .findings(caches, plan, &self.failed_writes, is_resync, Haste::None)
                .await;
            return Ok(has_more.then(Instant::now).or(planned.failover_at));
        }

        let has_more = self.apply_and_report(caches, &planned, is_resync).await;
        let failure = self.failed_writes.most_pressing_reason().map(Reason::name);
        self.context.metrics.reconciled(began.elapsed(), failure);
        if has_more {
            return Ok(Some(Instant::now()));
        }
        Ok(self.next_timer(&planned, began))
    }

    /// Returns whether another pass should follow at once.
    async fn apply_and_report(
        &mut self,
        caches: &Caches,
        planned: &Planned,
        is_resync: bool,
    ) -> bool {
        let Planned { plan, cloud, .. } = planned;
        let due = self.due(plan);
        let has_writes = !due.is_empty();
        let applied = apply::apply(
            self.context,
            due,
            cloud,
            &mut self.observer,
            &mut self.failed_writes,
        )
        .await;
        self.is_under_way = !applied.done.is_empty();

        self.reporter.changes(caches, &applied.done).await;
        let haste = if self.is_under_way {
            Haste::NextStageWaits
        } else {
            Haste::None
        };
        let has_postponed = self
            .reporter
            .findings(caches, plan, &self.failed_writes, is_resync, haste)
            .await;
        let restated = self
            .reporter
            .statuses(caches, &plan.addresses, &self.failed_writes, cloud)
            .await;
        caches
            .catch_up(applied.outdated.iter().chain(&restated))
            .await;
        has_writes || has_postponed
    }

    /// The mode to work in, or why nothing may be changed.
    fn mode(&mut self, caches: &Caches) -> Result<Mode, Finding> {
        let mode = if caches.served.has(Kind::Record) || self.context.is_dry_run {
            Mode::detect(self.context.backend, &caches.served, &caches.cluster())
        } else {
            let fix = "install it with: egressip-operator crds | kubectl apply -f -";
            Err(Finding::new(
                Reason::MissingCrd,
                "the EgressAddress CRD is missing",
                fix,
            ))
        };
        self.reporter.mode(&mode);
        mode
    }

    /// Most changes in the cluster are none of our business. So an old listing is planned on first,
    /// and EC2 is called only if that plan has work.
    async fn plan_on_fresh_listing(&mut self, caches: &Caches) -> Result<Option<Planned>, Finding> {
        if self.observer.is_fresh() {
            return Ok(self.plan(caches).await);
        }
        if !self.is_under_way {
            match self.plan(caches).await {
                Some(planned) if self.has_work(caches, &planned.plan) => {}
                idle => return Ok(idle),
            }
        }
        self.observer.list(self.context, false).await?;
        Ok(self.plan(caches).await)
    }

    /// There is no plan if the mode or a watch was lost while EC2 was being listed.
    async fn plan(&mut self, caches: &Caches) -> Option<Planned> {
        let mode = self.mode(caches).ok()?;
        if !caches.is_fresh() {
            return None;
        }
        let cluster = caches.cluster();
        let cloud = self.observer.cloud()?;
        let tracker = &mut self.observer.tracker;
        let learned = tracker.learned();
        let hosts = hosts(mode, &cluster, &cloud, &learned);
        self.reporter.gauges.set_hosts(&hosts);
        let outages = tracker.time_outages(&hosts, self.context.failover_after, Instant::now());
        let snapshot = Snapshot {
            mode,
            cluster_name: self.context.cluster_name.clone(),
            hold_released: self.context.hold_released,
            cluster,
            cloud: cloud.clone(),
            learned,
            failed: outages.failed,
        };
        let is_dry_run = self.context.is_dry_run;
        let objects = snapshot.cluster.namespaces.len() + snapshot.cluster.records.len();
        let plan = if is_dry_run || objects > MAX_PLANNED_IN_PLACE {
            let planning = plan_on_another_thread(snapshot, is_dry_run);
            caches.pause_during(planning).await?
        } else {
            make_plan(&snapshot, is_dry_run)
        };
        tracker.learn(&plan.noticed, Instant::now());
        Some(Planned {
            plan,
            cloud,
            failover_at: outages.next_failover_at,
        })
    }

    /// The plan's changes, except those that wait after a failure.
    fn due<'plan>(&mut self, plan: &'plan Plan) -> Writes<'plan> {
        let is_in_flight = |ip: &_| self.observer.tracker.is_in_flight(ip);
        self.failed_writes
            .retain_planned(&plan.changes, is_in_flight);
        self.failed_writes.due(&plan.changes, Instant::now())
    }

    fn has_work(&mut self, caches: &Caches, plan: &Plan) -> bool {
        let has_writes = !self.context.is_dry_run && !self.due(plan).is_empty();
        has_writes || self.reporter.has_new_findings(&caches.cluster(), plan)
    }

    fn next_timer(&self, planned: &Planned, pass_began: Instant) -> Option<Instant> {
        let is_changing = planned
            .plan
            .addresses
            .values()
            .any(|state| *state == State::Changing);
        let timers = [
            planned.failover_at,
            self.failed_writes.next_retry_after(pass_began),
            is_changing.then(|| Instant::now() + LOOK_AGAIN_AFTER),
            self.observer.poll_at(),
        ];
        timers.into_iter().flatten().min()
    }
}

/// A dry run gets the changes of all stages, since it will never reach the later ones.
fn make_plan(snapshot: &Snapshot, is_dry_run: bool) -> Plan {
    if is_dry_run {
        let plan::Prediction { changes, rest, .. } = plan::predict(snapshot.inputs());
        Plan { changes, ..rest }
    } else {
        plan::plan(snapshot.inputs())
    }
}

/// This thread must go on renewing the Lease and answering the probes, however long planning takes.
async fn plan_on_another_thread(snapshot: Snapshot, is_dry_run: bool) -> Option<Plan> {
    match spawn_blocking(move || make_plan(&snapshot, is_dry_run)).await {
        Ok(plan) => Some(plan),
        Err(failure) => resume_unwind(failure.try_into_panic().ok()?),
    }
}
