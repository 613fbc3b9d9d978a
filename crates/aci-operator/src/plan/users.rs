//! Finds who depends on an EPG that is to be deleted: machines on the fabric, pods, and the EPGs
//! that inherit from it, which are its heirs.

use std::fmt;

use super::change::Change;
use super::{Need, Plan, Planner, Stop};
use crate::model::cluster::{Namespace, Phase};
use crate::model::group::Group;
use crate::model::names::EpgDn;
use crate::model::resource::Resource;
use crate::model::usage::{Level, Workload, Workloads};
use crate::reasons::Reason;

/// What happens to the Namespace of the resource's name before the EPG is deleted.
#[derive(Clone, Copy)]
pub(super) enum OwnNamespace<'a> {
    Stays,
    IsDeleted,
    MovesTo(&'a EpgDn),
}

/// Something outside this cluster that a deletion would cut off. Its text completes "since …".
pub(super) enum OutsideUse {
    Domain { epg: EpgDn, domain: String },
    StaticPath { epg: EpgDn, path: String },
    Endpoints(EpgDn),
}

impl fmt::Display for OutsideUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Domain { epg, domain } => write!(f, "{epg} is bound to {domain}"),
            Self::StaticPath { epg, path } => write!(f, "{epg} has static paths, such as {path}"),
            Self::Endpoints(epg) => write!(
                f,
                "{epg} has live endpoints, though this cluster has no pod in it"
            ),
        }
    }
}

/// A Namespace whose pods join the EPG: all of them, or those of one workload.
struct User<'a> {
    namespace: &'a Namespace,
    workload: Option<&'a Workload>,
}

impl fmt::Display for User<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.workload {
            Some(workload) => write!(f, "{workload} in Namespace {}", self.namespace.name),
            None => write!(f, "Namespace {}", self.namespace.name),
        }
    }
}

impl<'a> Planner<'a> {
    /// Says why the EPG is never deleted, if that is so. The words complete "since …".
    pub(super) fn why_kept(&self, dn: &EpgDn) -> Option<String> {
        let epg = self.fabric.epg(dn)?;
        if epg.other_cluster(&self.site.domain).is_some() {
            return Some("another cluster uses it".to_owned());
        }
        let tool = self.managing_tool(epg)?;
        Some(format!("{tool} manages it"))
    }

    pub(super) fn outside_uses(&self, epgs: &[EpgDn]) -> Result<Vec<OutsideUse>, Need> {
        let mut uses = Vec::new();
        for dn in epgs {
            uses.extend(self.outside_uses_of(dn)?);
        }
        Ok(uses)
    }

    fn outside_uses_of(&self, dn: &EpgDn) -> Result<Vec<OutsideUse>, Need> {
        let Some(attachments) = self.inputs.usage.attachments.get(dn) else {
            return Err(Need::Attachments(dn.clone()));
        };
        let mut uses = Vec::new();
        if let Some(epg) = self.fabric.epg(dn) {
            for binding in &epg.domains {
                if binding.target != self.site.domain {
                    uses.push(OutsideUse::Domain {
                        epg: dn.clone(),
                        domain: binding.target.clone(),
                    });
                }
            }
        }
        if let Some(path) = attachments.static_paths.first() {
            uses.push(OutsideUse::StaticPath {
                epg: dn.clone(),
                path: path.clone(),
            });
        }
        // Pods are endpoints too, so an endpoint points to another machine only once no pod is left.
        if attachments.has_endpoints && !self.may_have_pods(dn)? {
            uses.push(OutsideUse::Endpoints(dn.clone()));
        }
        Ok(uses)
    }

    /// Plans the deletion of each EPG, and stops at the first that pods or heirs still depend on.
    pub(super) fn delete_unused(
        &self,
        epgs: Vec<EpgDn>,
        own: OwnNamespace<'_>,
        plan: &mut Plan,
    ) -> Result<(), Stop> {
        for dn in epgs {
            for heir in self.fabric.heirs(&dn) {
                if self.is_in_cycle_with(heir, &dn) {
                    plan.relies_on.insert(heir.clone());
                }
            }
            self.check_no_pods(&dn, own)?;
            self.check_no_heirs(&dn)?;
            plan.changes.push(Change::DeleteEpg(dn));
        }
        Ok(())
    }

    fn check_no_pods(&self, dn: &EpgDn, own: OwnNamespace<'_>) -> Result<(), Stop> {
        // A Namespace that we cannot read may have its pods in this EPG.
        if let Some(namespace) = self.inputs.cluster.undecodable_namespaces.values().next() {
            return Err(namespace.finding(Reason::Undecodable).into());
        }
        match self.users(dn, own)?.first() {
            Some(user) => Err(in_use(
                format!("{user} has its pods in {dn} too"),
                "change its annotation",
            )),
            None => Ok(()),
        }
    }

    fn check_no_heirs(&self, dn: &EpgDn) -> Result<(), Stop> {
        if let Some(heir) = self
            .fabric
            .heirs(dn)
            .find(|heir| self.deleter(heir).is_none())
        {
            return Err(in_use(
                format!("{heir} inherits from {dn}"),
                "give it another master",
            ));
        }
        // Every heir is being deleted. Such a deletion may still be held or called off, so the
        // master outlasts its heirs.
        for heir in self.fabric.heirs(dn) {
            // EPGs that inherit from each other would wait for each other for ever.
            if self.is_in_cycle_with(heir, dn) && self.is_vacated(heir)? {
                continue;
            }
            return Err(Stop::blocked(
                Reason::HeirTerminating,
                format!("waiting for {heir} to be deleted, since it inherits from {dn}"),
                format!("if that lasts, see AciNamespace {}", heir.name),
            ));
        }
        Ok(())
    }

    /// Whether `master` in turn inherits from its `heir`.
    fn is_in_cycle_with(&self, heir: &EpgDn, master: &EpgDn) -> bool {
        self.fabric.is_descendant(master, heir)
    }

    /// Whether an EPG that is being deleted has nothing left that needs its contracts.
    fn is_vacated(&self, dn: &'a EpgDn) -> Result<bool, Need> {
        if !self.users(dn, OwnNamespace::Stays)?.is_empty() {
            return Ok(false);
        }
        let is_approved = self.deleter(dn).is_some_and(|deleter| deleter.is_approved);
        Ok(is_approved || self.outside_uses_of(dn)?.is_empty())
    }

    /// Returns the resource that has started to delete this EPG.
    fn deleter(&self, dn: &'a EpgDn) -> Option<&'a Resource> {
        if self.why_kept(dn).is_some() {
            return None;
        }
        let mut resources = self.inputs.cluster.named(dn.name.as_str());
        resources.find(|resource| resource.is_deleting(dn))
    }

    fn may_have_pods(&self, dn: &EpgDn) -> Result<bool, Need> {
        let with_pods = &self.workloads()?.namespaces_with_pods;
        for User { namespace, .. } in self.users(dn, OwnNamespace::Stays)? {
            // The endpoints of a terminating Namespace may outlast its pods by a moment.
            if namespace.phase == Phase::Terminating || with_pods.contains(&namespace.name) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn users(&self, dn: &EpgDn, own: OwnNamespace<'_>) -> Result<Vec<User<'a>>, Need> {
        let workloads = self.workloads()?;
        let mut users = Vec::new();
        for namespace in self.inputs.cluster.namespaces.values() {
            let Some(group) = self.future_group(namespace, own) else {
                continue;
            };
            if group.dn().as_ref() == Some(dn) {
                users.push(User {
                    namespace,
                    workload: None,
                });
            }
            let annotated = workloads.annotated_in(&namespace.name);
            for workload in annotated {
                if may_join(workload, annotated, &group, dn) {
                    users.push(User {
                        namespace,
                        workload: Some(workload),
                    });
                }
            }
        }
        Ok(users)
    }

    /// Returns the group that a Namespace will have when the EPG is deleted, or `None` if it will
    /// have no pods by then.
    fn future_group(&self, namespace: &Namespace, own: OwnNamespace<'_>) -> Option<Group> {
        if namespace.phase == Phase::Emptied {
            return None;
        }
        let is_own = namespace.name == self.resource.key.name;
        match own {
            OwnNamespace::IsDeleted if is_own => None,
            OwnNamespace::MovesTo(new) if is_own => Some(Group::from(new)),
            _ => Some(
                namespace
                    .group
                    .over(self.site.default_group_of(&namespace.name)),
            ),
        }
    }

    fn workloads(&self) -> Result<&'a Workloads, Need> {
        self.inputs.usage.workloads.as_ref().ok_or(Need::Workloads)
    }
}

fn in_use(cause: String, fix: &str) -> Stop {
    let fix = format!("{fix}, or set spec.op_managed to false to keep the EPG");
    Stop::blocked(Reason::EpgInUse, cause, fix)
}

/// Whether the workload's pods may join `dn`. We do not match selectors. Instead we assume that a
/// pod may have no parent, or any parent among its `neighbours` in the namespace.
fn may_join(
    workload: &Workload,
    neighbours: &[Workload],
    namespace_group: &Group,
    dn: &EpgDn,
) -> bool {
    let joins_over = |base: &Group| workload.group.over(base).dn().as_ref() == Some(dn);
    if joins_over(namespace_group) {
        return true;
    }
    let mut parents = neighbours
        .iter()
        .filter(|neighbour| neighbour.level == Level::Parent);
    workload.level == Level::Pod
        && parents.any(|parent| joins_over(&parent.group.over(namespace_group)))
}
