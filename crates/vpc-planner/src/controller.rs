//! Keeps each ClusterVpc's network as planned. A pass reads its resource afresh, so the watch only says when.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::pin;
use std::rc::Rc;
use std::time::Instant;

use futures::StreamExt;
use futures::future::join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::watcher::Event;
use kube::{Api, CustomResourceExt, Resource, ResourceExt};
use operator_kit::aws::{self, Caller, SdkConfig};
use operator_kit::backoff;
use operator_kit::cli::Exit;
use operator_kit::cluster::{self, KubeError};
use operator_kit::conditions::{Standing, conditions};
use operator_kit::controls::{Controls, WHILE_PAUSED};
use operator_kit::events::{Events, Severity};
use operator_kit::metrics::CountedObject;
use operator_kit::process::Process;
use operator_kit::queue::WorkQueue;
use serde_json::json;

use crate::Flags;
use crate::change::Change;
use crate::commands::FALLBACK_REGION;
use crate::ec2::Ec2;
use crate::finding::{Finding, Reason};
use crate::plan::claim::Foreign;
use crate::report::{self, Checks, Report};
use crate::resource::{ClusterVpc, DeletionPolicy, FINALIZER, Status};
use crate::session::Session;

pub const LEASE: &str = "vpc-planner.fairlead.dev";
/// A pass may wait minutes for a NAT gateway.
const WORKERS: usize = 8;

struct Controller<'a> {
    flags: &'a Flags,
    process: &'a Process,
    config: SdkConfig,
    caller: Rc<Caller>,
    api: Api<ClusterVpc>,
    events: Events,
    queue: WorkQueue<String>,
    /// Each resource's failures in a row, and its share of the gauges.
    known: RefCell<BTreeMap<String, (u32, CountedObject)>>,
}

pub async fn run(flags: &Flags) -> anyhow::Result<Exit> {
    let process = Process::start(&flags.common, |_| {}).await?;
    let (config, caller) = (
        aws::config(None, FALLBACK_REGION).await,
        Rc::new(Caller::new(flags.common.api_rate_limit, process.metrics.clone())),
    );
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting");
    let controller = async || {
        let (api, events) =
            (Api::all(process.client.clone()), Events::new(process.client.clone(), env!("CARGO_PKG_NAME")));
        let (config, caller) = (config.clone(), caller.clone());
        let controller = Controller {
            flags,
            process: &process,
            config,
            caller,
            api,
            events,
            queue: WorkQueue::default(),
            known: RefCell::default(),
        };
        tokio::join!(controller.watch(), join_all((0..WORKERS).map(|_| controller.work())));
    };
    process.run(LEASE, controller).await.map(|()| Exit::Clean)
}

impl Controller<'_> {
    async fn watch(&self) {
        let mut events = pin!(cluster::watch(self.api.clone(), "ClusterVpcs".into()));
        // Our own status is no news. A deletion raises the generation too.
        let mut seen = BTreeMap::new();
        while let Some(event) = events.next().await {
            match event {
                None | Some(Event::Init) => self.process.readiness.set(false),
                Some(Event::InitDone) => self.process.readiness.set(true),
                Some(Event::InitApply(it) | Event::Apply(it)) => {
                    let asked = (it.uid(), it.metadata.generation, Controls::of(it.annotations()));
                    if seen.insert(it.name_any(), asked.clone()) != Some(asked) {
                        self.queue.changed(it.name_any());
                    }
                }
                Some(Event::Delete(it)) => {
                    seen.remove(&it.name_any());
                    self.queue.changed(it.name_any());
                }
            }
        }
    }

    async fn work(&self) {
        loop {
            let claim = self.queue.next().await;
            let (name, began, metrics) = (claim.key().clone(), Instant::now(), &self.process.metrics);
            let outcome = Box::pin(self.pass(&name)).await.unwrap_or_else(|error| {
                tracing::warn!(name, "{error}");
                Some(Some(Reason::KubernetesUnavailable))
            });
            let failures = self.known.borrow_mut().remove(&name).map_or(0, |(failures, _)| failures);
            let Some(not_ready) = outcome else { continue };
            let failures = if not_ready.is_some_and(|it| it.standing() == Standing::Reconciling && it != Reason::Paused)
            {
                failures + 1
            } else {
                0
            };
            self.known.borrow_mut().insert(name, (failures, metrics.count_object(not_ready.map(Reason::name))));
            metrics.reconciled(began.elapsed(), not_ready.map(Reason::name));
            metrics.swept(began.elapsed());
            let interval = self.flags.common.resync_interval;
            claim.retry_after(if failures > 0 { backoff::delay(failures).min(interval) } else { interval });
        }
    }

    /// Why the resource is not ready, if it is not; nothing if it is gone.
    async fn pass(&self, name: &str) -> Result<Option<Option<Reason>>, KubeError> {
        let Some(mut resource) = cluster::find("read the ClusterVpc", self.api.get(name)).await? else {
            return Ok(None);
        };
        let (is_deleted, is_dry_run) = (resource.metadata.deletion_timestamp.is_some(), self.flags.common.dry_run);
        let deletes =
            resource.spec.deletion_policy == DeletionPolicy::Delete && !(is_deleted && self.is_crd_deleted().await?);
        let has_finalizer = resource.finalizers().iter().any(|it| it == FINALIZER);
        if is_deleted && !(deletes && has_finalizer) {
            return self.set_finalizer(&mut resource, false).await.map(|()| None);
        }
        let outcome = if Controls::of(resource.annotations()).is_paused {
            Err(Finding::new(Reason::Paused, WHILE_PAUSED))
        } else {
            self.set_finalizer(&mut resource, deletes).await?;
            self.act(&resource).await.map_err(Finding::from)
        };
        let (report, problem) = match outcome {
            Ok(None) => return self.set_finalizer(&mut resource, false).await.map(|()| None),
            Ok(Some(report)) => {
                let failure = report.first_failure().map(Finding::from);
                (Some(report), failure)
            }
            Err(finding) => (None, Some(finding)),
        };
        if is_dry_run {
            problem.iter().for_each(|problem| tracing::warn!(name, "{problem}"));
        } else {
            self.write_status(name, &resource, report, problem.as_ref()).await?;
        }
        Ok(Some(problem.map(|it| it.reason)))
    }

    /// Nothing once the network has been deleted.
    async fn act(&self, resource: &ClusterVpc) -> anyhow::Result<Option<Report>> {
        let (name, is_deleted) = (resource.name_any(), resource.metadata.deletion_timestamp.is_some());
        let spec = resource.network(self.flags.cluster_id(&self.process.client).await?)?;
        let applied_in = resource.applied_in();
        let ec2 = Ec2::new(&self.config, spec.region.as_deref().or(applied_in), self.caller.clone());
        let session = Session { ec2, spec: &spec, pace: self.flags.pace() };
        if self.flags.common.dry_run {
            let changes =
                if is_deleted { session.teardown(&name).await?.changes } else { session.plan().await?.1.changes };
            report::changes(&changes).iter().for_each(|it| tracing::info!(name, "dry run: {}: {}", it.part, it.change));
            return Ok(Some(Report::default()));
        }
        if is_deleted {
            match session.delete(&name).await {
                Err(error) if error.is::<Foreign>() => tracing::warn!(name, "nothing is deleted: {error}"),
                deleted => self.announce(resource, &deleted?).await,
            }
            return Ok(None);
        }
        if applied_in.is_none() {
            // Before the first write, so that a later edit cannot strand what a failed pass has made.
            let (region, begun) =
                (session.plan().await?.0.region, Finding::new(Reason::Creating, "the first pass has begun"));
            self.write_status(&name, resource, Some(Report { region, ..Report::default() }), Some(&begun)).await?;
        }
        let (account, plan, made) = session.create().await?;
        self.announce(resource, &made).await;
        let mut report = Report::new(&spec, &account, &plan, Checks::All);
        report.findings.retain(|finding| finding.status != crate::check::Status::Pass);
        Ok(Some(report))
    }

    async fn announce(&self, resource: &ClusterVpc, made: &[Change]) {
        let lines: Vec<_> = report::changes(made).into_iter().map(|it| format!("{}: {}", it.part, it.change)).collect();
        if !lines.is_empty() {
            self.events.publish(resource.object_ref(&()), Severity::Normal, "Changed", &lines.join("; ")).await;
        }
    }

    /// Without a report, the last one stays.
    async fn write_status(
        &self,
        name: &str,
        planned_for: &ClusterVpc,
        report: Option<Report>,
        problem: Option<&Finding>,
    ) -> Result<(), KubeError> {
        let Some(mut resource) = cluster::find("read the ClusterVpc", self.api.get(name)).await? else { return Ok(()) };
        let (old, generation) = (resource.status.take().unwrap_or_default(), planned_for.metadata.generation);
        // The first request that failed stands for the rest, so that a retry changes nothing.
        let told = problem.and_then(|it| old.conditions.iter().find(|old| old.message.starts_with(&it.message)));
        let message = told.map(|old| old.message.clone()).or(problem.map(Finding::to_string)).unwrap_or_default();
        let (standing, reason) =
            problem.map_or((Standing::Ready, "Converged"), |it| (it.reason.standing(), it.reason.name()));
        let conditions = conditions(&old.conditions, standing, reason, &message, generation);
        let status = Status {
            report: report.unwrap_or_else(|| old.report.clone()),
            observed_generation: generation,
            conditions,
        };
        if status == old || resource.uid() != planned_for.uid() {
            return Ok(());
        }
        resource.status = Some(status);
        cluster::call("write the status", self.api.replace_status(name, &PostParams::default(), &resource)).await?;
        if let Some(problem) = problem.filter(|_| told.is_none()) {
            tracing::info!(name, reason, "{problem}");
            self.events
                .publish(resource.object_ref(&()), problem.reason.severity(), reason, &problem.to_string())
                .await;
        }
        Ok(())
    }

    async fn set_finalizer(&self, resource: &mut ClusterVpc, is_wanted: bool) -> Result<(), KubeError> {
        let mut finalizers: Vec<_> =
            resource.finalizers().iter().filter(|it| *it != FINALIZER).map(String::as_str).collect();
        finalizers.extend(is_wanted.then_some(FINALIZER));
        if finalizers.len() != resource.finalizers().len() && !self.flags.common.dry_run {
            let patch = Patch::Merge(
                json!({"metadata": {"resourceVersion": resource.resource_version(), "finalizers": finalizers}}),
            );
            *resource = cluster::call(
                "set the finalizer",
                self.api.patch(&resource.name_any(), &PatchParams::default(), &patch),
            )
            .await?;
        }
        Ok(())
    }

    async fn is_crd_deleted(&self) -> Result<bool, KubeError> {
        let api = Api::<CustomResourceDefinition>::all(self.process.client.clone());
        let crd = cluster::find("read the CRD", api.get_metadata(ClusterVpc::crd_name())).await?;
        Ok(crd.is_none_or(|crd| crd.metadata.deletion_timestamp.is_some()))
    }
}
