//! Decides what to do for one AciNamespace. Nothing here does I/O or reads a clock.
//!
//! [`upkeep`] plans for a live resource, with the help of [`epg`] and [`retirement`], and [`removal`]
//! plans for a deleted one. They ask [`rivals`] who owns the name, [`ownership`] what the resource
//! may touch, and [`grants`] what it may name. Before an EPG is deleted, [`users`] finds who depends
//! on it, and [`approval`] decides whether a person has to agree.

mod approval;
mod change;
mod epg;
mod grants;
mod ownership;
mod removal;
mod retirement;
mod rivals;
#[cfg(test)]
mod tests;
mod upkeep;
mod users;
mod wanted;

use std::collections::BTreeSet;

use operator_kit::{controls, finding};

pub use self::change::{Change, EpgWrite, EventReason, NamespaceUpdate, Summary};
pub use self::wanted::Wanted;
use crate::model::cluster::{Cluster, Namespace};
use crate::model::fabric::Fabric;
use crate::model::names::EpgDn;
use crate::model::policy::Policy;
use crate::model::resource::Resource;
use crate::model::site::Site;
use crate::model::usage::Usage;
use crate::reasons::{Finding, Reason};

/// Everything that a plan is made from. Any of it may be stale.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub policy: &'a Policy,
    pub cluster: &'a Cluster,
    /// The error says why the APIC cannot be read.
    pub backend: Result<(&'a Site, &'a Fabric), &'a Finding>,
    pub usage: &'a Usage,
    /// Whether OpenShift's Project API is served. It is `None` until a plan has needed to know.
    pub has_projects: Option<bool>,
    pub circumstances: Circumstances,
}

/// What a pass has learned about one resource's deletion.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    /// Whether the resource was deleted only because its CRD was.
    pub is_crd_deleted: bool,
    /// Whether the brake has refused the deletion.
    pub is_braked: bool,
    /// Whether the deletion has waited for longer than the endpoints of departed pods should last.
    pub are_endpoints_overdue: bool,
}

/// Something costly that has to be read before there can be a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    Targets,
    ProjectApi,
    Attachments(EpgDn),
    Workloads,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The changes are made in this order, and it is safe to stop after any of them.
    pub changes: Vec<Change>,
    pub findings: Vec<Finding>,
    /// These EPGs have to be read afresh before the plan is acted on.
    pub relies_on: BTreeSet<EpgDn>,
}

impl Plan {
    pub fn blocked_by(finding: Finding) -> Self {
        Self {
            findings: vec![finding],
            ..Self::default()
        }
    }

    /// Returns the changes that can be made now, without waiting for the Namespace.
    pub fn due(&self) -> &[Change] {
        match self
            .changes
            .iter()
            .position(|change| *change == Change::AwaitNamespace)
        {
            Some(wait) => &self.changes[..wait],
            None => &self.changes,
        }
    }

    pub fn reports(&self, reason: Reason) -> bool {
        self.findings.iter().any(|finding| finding.reason == reason)
    }

    /// Describes all its changes, also those that are not due yet.
    pub fn summaries(&self, resource: &Resource) -> Vec<Summary> {
        self.changes
            .iter()
            .flat_map(|change| change.summaries(resource))
            .collect()
    }
}

pub fn plan(inputs: Inputs<'_>, resource: &Resource) -> Result<Plan, Need> {
    let mut plan = Plan::default();
    match fill(&mut plan, inputs, resource) {
        Ok(()) => {}
        Err(Stop::Blocked(findings)) => plan.findings.extend(findings),
        Err(Stop::Needs(need)) => return Err(need),
    }
    plan.findings = finding::in_order(plan.findings);
    Ok(plan)
}

/// What was planned before a stop stays in the plan.
fn fill(plan: &mut Plan, inputs: Inputs<'_>, resource: &Resource) -> Result<(), Stop> {
    if resource.is_deleted() && !resource.has_finalizer() {
        return Ok(());
    }
    // A pause would make the deletion of the CRD hang, and that deletion changes nothing on the APIC.
    if resource.controls.is_paused && !inputs.circumstances.is_crd_deleted {
        return Err(controls::paused(Reason::Paused).into());
    }
    if resource.is_deleted()
        && let Some(release) = removal::release_without_apic(inputs, resource)
    {
        plan.changes.push(release);
        return Ok(());
    }
    let name = &resource.key.name;
    if let Some(namespace) = inputs.cluster.undecodable_namespaces.get(name) {
        return Err(namespace.finding(Reason::Undecodable).into());
    }
    let (site, fabric) = inputs.backend.map_err(Finding::clone)?;
    let planner = Planner {
        inputs,
        site,
        fabric,
        resource,
        namespace: inputs.cluster.namespace(name),
    };
    if resource.is_deleted() {
        planner.plan_removal(plan)
    } else {
        planner.plan_upkeep(plan)
    }
}

/// Plans for one resource while the APIC can be read.
#[derive(Clone, Copy)]
struct Planner<'a> {
    inputs: Inputs<'a>,
    site: &'a Site,
    fabric: &'a Fabric,
    resource: &'a Resource,
    /// The Namespace that has the resource's name. It may belong to someone else.
    namespace: Option<&'a Namespace>,
}

/// Why planning ends early.
enum Stop {
    Needs(Need),
    Blocked(Vec<Finding>),
}

impl Stop {
    fn blocked(reason: Reason, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Finding::new(reason, cause, fix).into()
    }
}

impl From<Finding> for Stop {
    fn from(finding: Finding) -> Self {
        Self::Blocked(vec![finding])
    }
}

impl From<Need> for Stop {
    fn from(need: Need) -> Self {
        Self::Needs(need)
    }
}
