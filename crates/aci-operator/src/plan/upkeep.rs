//! Plans for a resource that is not being deleted. The EPG comes first, then the Namespace that
//! points to it, and last the deletion of any EPG that a change of profile has left behind.

use super::change::{Change, NamespaceUpdate};
use super::epg::EpgState;
use super::wanted::Wanted;
use super::{Need, Plan, Planner, Stop};
use crate::model::cluster::{Namespace, Phase};
use crate::model::names::EpgDn;
use crate::model::status::{Record, RecordedEpg};
use crate::reasons::{self, Reason};

impl Planner<'_> {
    pub(super) fn plan_upkeep(&self, plan: &mut Plan) -> Result<(), Stop> {
        let outcome = self.converge(plan);
        if outcome.is_err()
            && plan.changes.is_empty()
            && let Some(change) = self.restore_annotation()
        {
            plan.changes.push(change);
        }
        outcome
    }

    /// Everything that can block the EPG or the Namespace is checked before the first change is planned.
    fn converge(&self, plan: &mut Plan) -> Result<(), Stop> {
        if self.site.is_chained {
            return Err(reasons::chained_mode().into());
        }
        let wanted = Wanted::parse(self.resource, self.site, self.fabric).map_err(Stop::Blocked)?;
        self.check_unprotected()?;
        self.check_wins_name()?;
        self.check_rivals_decoded()?;
        self.check_tenant_unchanged()?;
        plan.relies_on.extend(self.known_dns());
        plan.relies_on.insert(wanted.epg.clone());

        let entry = self.entry_for(&wanted)?;
        let namespace_change = self.namespace_change(&wanted.epg)?;
        let state = EpgState {
            wanted: &wanted,
            actual: self.fabric.epg(&wanted.epg),
            recorded: entry.as_ref(),
        };
        let write = self.plan_epg(&state, plan)?;
        let mut former = self.held_epgs();
        former.retain(|held| held.dn != wanted.epg);
        let record = self.next_record(&former, entry);

        if self.resource.record() != Some(&record) {
            plan.changes.push(Change::Record(record.clone()));
        }
        if !self.resource.has_finalizer() {
            plan.changes.push(Change::AddFinalizer);
        }
        if !write.is_empty() {
            plan.changes.push(Change::WriteEpg(Box::new(write)));
        }
        if let Some(change) = namespace_change {
            plan.changes.push(change);
        }
        self.plan_retirement(&former, &wanted.epg, &record, plan)
    }

    /// Returns the record's entry for the wanted EPG, adopting the EPG if need be. An EPG that is
    /// still to be created for the first time has no entry.
    fn entry_for(&self, wanted: &Wanted) -> Result<Option<RecordedEpg>, Stop> {
        let dn = &wanted.epg;
        if let Some(epg) = self.fabric.epg(dn) {
            return match self.held_epg(dn, epg) {
                Some(held) => Ok(Some(held)),
                None => Ok(Some(self.adopt(wanted, epg)?)),
            };
        }
        if let Some(vanished) = self.resource.recorded_epg(dn) {
            return Ok(Some(vanished.clone()));
        }
        self.check_may_create(dn)?;
        Ok(None)
    }

    fn next_record(&self, former: &[RecordedEpg], current: Option<RecordedEpg>) -> Record {
        let retirement = match self.resource.record() {
            Some(record) if !former.is_empty() => record.retirement,
            _ => None,
        };
        Record {
            epgs: former.iter().cloned().chain(current).collect(),
            namespace_uid: self.namespace.map(|namespace| namespace.uid.clone()),
            deletion: None,
            retirement,
        }
    }

    /// Returns the change that puts the Namespace's pods into `epg`, unless they are there.
    fn namespace_change(&self, epg: &EpgDn) -> Result<Option<Change>, Stop> {
        match self.namespace {
            Some(namespace) => self.update_namespace(namespace, epg),
            None => self.create_namespace(epg).map(Some),
        }
    }

    fn create_namespace(&self, epg: &EpgDn) -> Result<Change, Stop> {
        let as_project = self.resource.spec.as_project;
        if as_project {
            let has_projects = self.inputs.has_projects.ok_or(Need::ProjectApi)?;
            if !has_projects {
                return Err(Stop::blocked(
                    Reason::NoProjectApi,
                    "spec.openshiftproject is true, but this cluster has no Projects",
                    "set it to false",
                ));
            }
        }
        Ok(Change::CreateNamespace {
            epg: epg.clone(),
            as_project,
        })
    }

    fn update_namespace(&self, namespace: &Namespace, epg: &EpgDn) -> Result<Option<Change>, Stop> {
        let name = &namespace.name;
        if namespace.phase != Phase::Active {
            return Err(Stop::blocked(
                Reason::NamespaceTerminating,
                format!("Namespace {name} is being deleted"),
                "it is created again once it is gone",
            ));
        }
        if !self.holds_namespace(namespace) {
            self.check_may_adopt(format!(
                "Namespace {name} exists and is not this resource's"
            ))?;
        }
        let update = NamespaceUpdate {
            version: namespace.version.clone(),
            from: namespace.epg(self.site),
            to: epg.clone(),
            is_adoption: !namespace.is_owned_by(&self.resource.key),
        };
        if namespace.is_labelled && !update.is_adoption && !update.moves_pods() {
            return Ok(None);
        }
        Ok(Some(Change::AnnotateNamespace(update)))
    }

    /// A Namespace that loses its annotation drops its pods into the default EPG. So even a blocked
    /// resource points its Namespace back at the EPG that it last recorded.
    fn restore_annotation(&self) -> Option<Change> {
        let namespace = self.namespace?;
        if namespace.epg(self.site).is_some() {
            return None;
        }
        let dn = &self.resource.recorded_epgs().last()?.dn;
        let epg = self.fabric.epg(dn)?;
        let takes_pods = epg.binding(&self.site.domain).is_some();
        let holds_both = self.held_epg(dn, epg).is_some() && self.holds_namespace(namespace);
        let owns_name = self.check_unprotected().is_ok()
            && self.check_wins_name().is_ok()
            && self.check_rivals_decoded().is_ok();
        if !(takes_pods && holds_both && owns_name && self.resource.has_finalizer()) {
            return None;
        }
        self.update_namespace(namespace, dn).ok()?
    }
}
