//! Plans for a resource that is being deleted. The Namespace goes first, and the EPG once no pod is
//! left. Neither goes without the approval that it needs.

use super::approval::DeletionRequest;
use super::change::Change;
use super::users::OwnNamespace;
use super::wanted::Wanted;
use super::{Inputs, Plan, Planner, Stop};
use crate::model::cluster::{Namespace, Phase};
use crate::model::names::EpgDn;
use crate::model::resource::Resource;
use crate::model::status::{Deletion, Record};
use crate::reasons::{Finding, Reason};

/// Returns the release of a deleted resource for which nothing is to be destroyed. It needs no
/// APIC, and so it works while the APIC is down.
pub(super) fn release_without_apic(inputs: Inputs<'_>, resource: &Resource) -> Option<Change> {
    let operators_namespace = inputs.cluster.namespace(&inputs.policy.own_namespace);
    if inputs.circumstances.is_crd_deleted {
        Some(release_keeping_all("it was deleted with its CRD"))
    } else if operators_namespace.is_some_and(|namespace| namespace.phase != Phase::Active) {
        Some(release_keeping_all("the operator is being uninstalled"))
    } else if !resource.spec.is_managed {
        Some(release_keeping_all("op_managed is false"))
    } else {
        None
    }
}

fn release_keeping_all(why: &str) -> Change {
    Change::Release {
        kept: vec![format!("nothing is deleted, since {why}")],
    }
}

impl Planner<'_> {
    pub(super) fn plan_removal(&self, plan: &mut Plan) -> Result<(), Stop> {
        if self.check_unprotected().is_err() {
            plan.changes
                .push(release_keeping_all("its name is protected"));
            return Ok(());
        }
        if self.check_wins_name().is_err() {
            plan.changes
                .push(release_keeping_all("another resource has its name"));
            return Ok(());
        }
        self.check_rivals_decoded()?;
        self.check_tenant_unchanged()?;
        plan.relies_on.extend(self.known_dns());

        let mut record = self.record_of_held();
        let mut concern = None;
        if let Ok(wanted) = Wanted::parse(self.resource, self.site, self.fabric) {
            plan.relies_on.insert(wanted.epg.clone());
            if let Some(predecessors) = self.record_of_predecessors_work(&wanted) {
                record = predecessors;
                // Uninstalling the predecessor's chart deletes every resource in this way.
                concern = Some("it came before the takeover");
            }
        }
        self.delete_recorded(&record, concern, plan)?;
        let kept = self.describe_kept(&record, plan);
        plan.changes.push(Change::Release { kept });
        Ok(())
    }

    /// Returns a record of what the resource holds now.
    fn record_of_held(&self) -> Record {
        let namespace = self
            .namespace
            .filter(|namespace| self.holds_namespace(namespace));
        Record {
            epgs: self.held_epgs(),
            namespace_uid: namespace.map(|namespace| namespace.uid.clone()),
            deletion: self.resource.record().and_then(|record| record.deletion),
            retirement: None,
        }
    }

    /// Returns a record of what the predecessor made, for a resource that was deleted before we
    /// could adopt its EPG and its Namespace.
    fn record_of_predecessors_work(&self, wanted: &Wanted) -> Option<Record> {
        let dn = &wanted.epg;
        let namespace = self.namespace?;
        let epg = self.fabric.epg(dn)?;
        let points_to_epg = namespace.is_labelled && namespace.epg(self.site).as_ref() == Some(dn);
        if !self.resource.is_predecessors() || !points_to_epg || self.held_epg(dn, epg).is_some() {
            return None;
        }
        Some(Record {
            epgs: vec![self.adopt(wanted, epg).ok()?],
            namespace_uid: Some(namespace.uid.clone()),
            ..Record::default()
        })
    }

    /// Plans the deletion of the Namespace and the EPGs in `record`.
    fn delete_recorded(
        &self,
        record: &Record,
        concern: Option<&'static str>,
        plan: &mut Plan,
    ) -> Result<(), Stop> {
        let mut epgs: Vec<EpgDn> = record.epgs.iter().map(|epg| epg.dn.clone()).collect();
        epgs.retain(|dn| self.why_kept(dn).is_none());
        let namespace = if record.namespace_uid.is_some() {
            self.namespace
        } else {
            None
        };

        let deletes_namespace = namespace.is_some_and(|namespace| namespace.phase == Phase::Active);
        if deletes_namespace || !epgs.is_empty() {
            let subject = match namespace {
                None => "the EPG",
                Some(_) if epgs.is_empty() => "the Namespace",
                Some(_) => "the Namespace and the EPG",
            };
            let request = DeletionRequest {
                subject: subject.to_owned(),
                state: record.deletion,
                concern,
                outside_uses: self.outside_uses(&epgs)?,
            };
            let record_with = |state: Deletion| Record {
                deletion: Some(state),
                ..record.clone()
            };
            self.check_approved(&request, record_with, plan)?;
        }
        match namespace {
            Some(namespace) => {
                delete_namespace(namespace, plan);
                self.delete_unused(epgs, OwnNamespace::IsDeleted, plan)
            }
            None => self.delete_unused(epgs, OwnNamespace::Stays, plan),
        }
    }

    /// Says what has the resource's name and outlives it, and why.
    fn describe_kept(&self, record: &Record, plan: &Plan) -> Vec<String> {
        let name = &self.resource.key.name;
        let mut kept = Vec::new();
        for (dn, _) in self.fabric.named(name) {
            let is_held = record.epgs.iter().any(|held| held.dn == *dn);
            if is_held && let Some(why) = self.why_kept(dn) {
                kept.push(format!("{dn} stays, since {why}"));
            }
            if !is_held && plan.relies_on.contains(dn) {
                kept.push(format!("{dn} stays, since it is not this resource's"));
            }
        }
        if self.namespace.is_some() && record.namespace_uid.is_none() {
            kept.push(format!(
                "Namespace {name} stays, since it is not this resource's"
            ));
        }
        kept
    }
}

fn delete_namespace(namespace: &Namespace, plan: &mut Plan) {
    match namespace.phase {
        Phase::Active => {
            let uid = namespace.uid.clone();
            plan.changes.push(Change::DeleteNamespace { uid });
            plan.changes.push(Change::AwaitNamespace);
        }
        Phase::Terminating => {
            plan.changes.push(Change::AwaitNamespace);
            plan.findings.push(Finding::new(
                Reason::NamespaceTerminating,
                format!(
                    "waiting for Namespace {} to go, so that no pod loses its EPG",
                    namespace.name
                ),
                "if that lasts, see the Namespace's conditions",
            ));
        }
        Phase::Emptied => {}
    }
}
