//! Makes the changes of a plan. Each write to Kubernetes holds only for the version that the plan
//! was made from, and each result goes into the caches, so that the next plan sees it.

mod brake;
mod namespace;
mod resource;
mod unanswered;

use std::cell::Cell;
use std::time::{Duration, Instant};

use operator_kit::cluster::KubeError;
use operator_kit::rest::{RestError, RestErrorKind};

pub use self::brake::{Brake, Ledger};
use self::unanswered::UnansweredCreations;
use crate::model::resource::Resource;
use crate::observe::Observer;
use crate::plan::Change;
use crate::reasons::Finding;
use crate::report;

pub enum Failure {
    /// Something has changed since the plan was made, so the pass should look again. The finding is
    /// reported only if that keeps happening.
    Outdated(Finding),
    /// The brake has no room for this deletion.
    Braked,
    Failed(Finding),
}

impl From<Finding> for Failure {
    fn from(finding: Finding) -> Self {
        Self::Failed(finding)
    }
}

impl From<KubeError> for Failure {
    fn from(error: KubeError) -> Self {
        if error.is_outdated() {
            Self::Outdated(error.into())
        } else {
            Self::Failed(error.into())
        }
    }
}

impl From<RestError> for Failure {
    fn from(error: RestError) -> Self {
        if error.kind == RestErrorKind::Conflict {
            Self::Outdated(error.into())
        } else {
            Self::Failed(error.into())
        }
    }
}

pub struct Applier<'a> {
    observer: &'a Observer,
    brake: Brake,
    pub unanswered: UnansweredCreations,
    /// Whether the API server dropped our fields from the last status that we wrote.
    was_status_pruned: Cell<bool>,
}

impl<'a> Applier<'a> {
    pub fn new(observer: &'a Observer, brake: Brake, settle_time: Duration) -> Self {
        Self {
            observer,
            brake,
            unanswered: UnansweredCreations::new(settle_time),
            was_status_pruned: Cell::new(false),
        }
    }

    /// Makes one change. If that writes to the resource, `resource` becomes the new version.
    pub async fn apply(&self, resource: &mut Resource, change: &Change) -> Result<(), Failure> {
        let fabric = &self.observer.fabric;
        match change {
            Change::Record(record) => {
                let status = report::status_in_progress(resource, record);
                self.write_status(resource, &status).await?;
            }
            Change::AddFinalizer => self.add_finalizer(resource).await?,
            Change::Release { .. } => self.remove_finalizer(resource).await?,
            Change::DropApproval => self.remove_approval(resource).await?,
            Change::AskBrake => {
                if !self.brake.admit(resource).await? {
                    return Err(Failure::Braked);
                }
            }
            Change::CreateNamespace { epg, as_project } => {
                self.create_namespace(&resource.key, epg, *as_project)
                    .await?;
            }
            Change::AnnotateNamespace(update) => {
                self.annotate_namespace(&resource.key, update).await?
            }
            Change::DeleteNamespace { uid } => {
                self.delete_namespace(&resource.key.name, uid).await?
            }
            Change::AwaitNamespace => {}
            Change::WriteEpg(write) => {
                let on_unanswered = || {
                    if write.is_new() {
                        self.unanswered.note(&write.dn);
                    }
                };
                fabric
                    .connection()?
                    .apic
                    .write(write, on_unanswered)
                    .await?;
                fabric.read_epg(&write.dn, Instant::now()).await?;
            }
            Change::DeleteEpg(dn) => {
                fabric.connection()?.apic.delete(dn).await?;
                fabric.read_epg(dn, Instant::now()).await?;
            }
        }
        Ok(())
    }
}
