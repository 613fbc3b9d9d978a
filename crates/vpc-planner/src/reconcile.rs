//! One pass over one ClusterVpc: observe, plan, apply, report.

use std::rc::Rc;

use anyhow::{Result, ensure};
use kube::{Client, ResourceExt};
use operator_kit::aws::{Caller, SdkConfig};
use operator_kit::cluster::{self, KubeError};
use operator_kit::controls;
use tokio::sync::Mutex;

use crate::apply;
use crate::crd::{ClusterVpc, DeletionPolicy};
use crate::ec2::Ec2;
use crate::flags::Flags;
use crate::model::check_result::CheckStatus;
use crate::model::network::NEW_VPC;
use crate::model::summary::Summary;
use crate::observe::{Observer, cluster_vpcs};
use crate::plan::change::Change;
use crate::plan::ownership::ForeignNetwork;
use crate::reasons::{Finding, Reason};
use crate::report::{Reported, StatusReporter, findings};
use crate::summarize::summarize;

pub struct Reconciler<'a> {
    pub flags: &'a Flags,
    pub client: Client,
    pub aws_config: SdkConfig,
    /// All networks share one rate limit.
    pub caller: Rc<Caller>,
    pub reporter: StatusReporter,
    /// A pass holds this while it creates a VPC whose range it chooses, so that no other pass chooses the same.
    pub range_choice: Mutex<()>,
}

/// How a pass has left its resource.
pub enum Outcome {
    Ready,
    NotReady(Reason),
    /// The resource is gone, or no longer waits for us.
    Gone,
    /// The resource changed during the pass, so the watch has queued another.
    Superseded,
}

/// What a pass has done about the network.
enum Work {
    /// The finding is the first failed check that the spec does not ignore.
    Converged(Box<Summary>, Option<Finding>),
    Deleted,
    /// A dry run has only planned these changes.
    Planned(Vec<Change>),
    /// The resource is paused, or the work has failed.
    Halted(Finding),
}

/// Ends a pass whose resource no longer asks for what it is doing.
#[derive(Debug, thiserror::Error)]
#[error("the ClusterVpc has changed")]
struct Superseded;

impl Reconciler<'_> {
    pub async fn pass(&self, name: &str, reported: &mut Reported) -> Result<Outcome, KubeError> {
        let mut resource = match cluster_vpcs(&self.client).get(name).await? {
            Some(Ok(resource)) => resource,
            Some(Err(undecodable)) => {
                self.reporter.undecodable(&undecodable, reported).await;
                return Ok(Outcome::NotReady(Reason::Undecodable));
            }
            None => return Ok(Outcome::Gone),
        };
        if resource.is_deleted() && !self.must_delete_network(&resource).await? {
            return self.release(&mut resource).await;
        }
        if resource.is_paused() {
            let work = Work::Halted(controls::paused(Reason::Paused));
            return self.conclude(resource, reported, work).await;
        }
        let needs_finalizer = resource.spec.deletion_policy == DeletionPolicy::Delete;
        self.set_finalizer(&mut resource, needs_finalizer).await?;
        let work = match self.work(&resource, reported).await {
            Ok(work) => work,
            Err(error) if error.is::<Superseded>() => return Ok(Outcome::Superseded),
            Err(error) => Work::Halted(findings::of_error(error)),
        };
        self.conclude(resource, reported, work).await
    }

    /// Whether a deleted resource takes its network with it.
    async fn must_delete_network(&self, resource: &ClusterVpc) -> Result<bool, KubeError> {
        let Some(deleted_at) = &resource.metadata.deletion_timestamp else {
            return Ok(false);
        };
        let asks_for_it =
            resource.spec.deletion_policy == DeletionPolicy::Delete && resource.has_finalizer();
        // The region is recorded before the first write, so without it nothing was made for this resource.
        if !asks_for_it || resource.applied_in().is_none() {
            return Ok(false);
        }
        let went_with_crd =
            cluster::is_deleted_with_crd::<ClusterVpc>(&self.client, deleted_at).await?;
        Ok(!went_with_crd)
    }

    async fn work(&self, resource: &ClusterVpc, reported: &mut Reported) -> Result<Work> {
        let cluster_id = self.flags.cluster_id(&self.client).await?;
        let spec = resource.network(cluster_id)?;
        let ec2 = Ec2::new(
            &self.aws_config,
            spec.region.as_deref().or(resource.applied_in()),
            self.caller.clone(),
        );
        let observer = Observer { ec2, spec: &spec };
        if self.flags.common.dry_run {
            plan_only(resource, &observer).await
        } else if resource.is_deleted() {
            self.delete(resource, &observer).await
        } else {
            self.create(resource, &observer, reported).await
        }
    }

    async fn create(
        &self,
        resource: &ClusterVpc,
        observer: &Observer<'_>,
        reported: &mut Reported,
    ) -> Result<Work> {
        let observation = observer.observe().await?;
        if resource.applied_in().is_none() {
            // The region is recorded first, so that a later edit cannot strand what a failed pass has made.
            let summary = Summary {
                region: observation.account.region.clone(),
                ..Summary::default()
            };
            let begun = Finding::new(
                Reason::Creating,
                "the first pass has begun",
                "wait for it, which can take minutes",
            );
            self.reporter
                .status(resource, reported, Some(summary), &[begun])
                .await?;
        }
        let is_new = observation.plan.network.vpc.as_deref() == Some(NEW_VPC);
        let range_choice = if is_new && observer.spec.chooses_range {
            Some(self.range_choice.lock().await)
        } else {
            None
        };
        let guard = async || self.ensure_unchanged(resource).await;
        let created = apply::create(
            observer,
            observation,
            self.flags.pace(),
            range_choice,
            guard,
        )
        .await?;
        self.reporter.changes(resource, &created.changes).await;

        let mut summary = summarize(&created.observation.account, &created.observation.plan);
        summary.checks.retain(|it| it.status != CheckStatus::Pass);
        let failure = summary
            .blocking(observer.spec)
            .next()
            .map(findings::of_check);
        Ok(Work::Converged(Box::new(summary), failure))
    }

    async fn delete(&self, resource: &ClusterVpc, observer: &Observer<'_>) -> Result<Work> {
        let name = resource.name_any();
        let guard = async || self.ensure_unchanged(resource).await;
        match apply::delete(observer, &name, self.flags.pace(), guard).await {
            Ok(changes) => self.reporter.changes(resource, &changes).await,
            Err(error) if error.is::<ForeignNetwork>() => {
                tracing::warn!(name, "nothing is deleted: {error}")
            }
            Err(error) => return Err(error),
        }
        Ok(Work::Deleted)
    }

    /// Reads the resource again, so that a pause or another deletion policy stops the very next write.
    async fn ensure_unchanged(&self, planned_for: &ClusterVpc) -> Result<()> {
        let name = planned_for.name_any();
        let Some(Ok(current)) = cluster_vpcs(&self.client).get(&name).await? else {
            return Err(Superseded.into());
        };
        let is_same = current.uid() == planned_for.uid()
            && current.metadata.generation == planned_for.metadata.generation;
        ensure!(is_same && !current.is_paused(), Superseded);
        Ok(())
    }

    /// Reports the work, or lets the resource go if its network is deleted.
    async fn conclude(
        &self,
        mut resource: ClusterVpc,
        reported: &mut Reported,
        work: Work,
    ) -> Result<Outcome, KubeError> {
        let (summary, finding) = match work {
            Work::Deleted => return self.release(&mut resource).await,
            Work::Planned(changes) => {
                self.reporter.dry_run(&resource, reported, &changes, &[]);
                return Ok(Outcome::Ready);
            }
            Work::Converged(summary, failure) => (Some(*summary), failure),
            Work::Halted(finding) => (None, Some(finding)),
        };
        if self.flags.common.dry_run {
            self.reporter
                .dry_run(&resource, reported, &[], finding.as_slice());
        } else {
            self.reporter
                .status(&resource, reported, summary, finding.as_slice())
                .await?;
        }
        Ok(finding.map_or(Outcome::Ready, |it| Outcome::NotReady(it.reason)))
    }

    async fn release(&self, resource: &mut ClusterVpc) -> Result<Outcome, KubeError> {
        self.set_finalizer(resource, false).await?;
        Ok(Outcome::Gone)
    }

    async fn set_finalizer(
        &self,
        resource: &mut ClusterVpc,
        is_wanted: bool,
    ) -> Result<(), KubeError> {
        if self.flags.common.dry_run {
            return Ok(());
        }
        apply::set_finalizer(&self.client, resource, is_wanted).await
    }
}

async fn plan_only(resource: &ClusterVpc, observer: &Observer<'_>) -> Result<Work> {
    let changes = if resource.is_deleted() {
        observer.teardown(&resource.name_any()).await?.changes
    } else {
        observer.observe().await?.plan.changes
    };
    Ok(Work::Planned(changes))
}
