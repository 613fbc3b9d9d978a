//! Plans the deletion of former EPGs: those that a change of application profile has left behind.

use super::approval::DeletionRequest;
use super::change::Change;
use super::users::OwnNamespace;
use super::{Plan, Planner, Stop};
use crate::model::names::EpgDn;
use crate::model::status::{Deletion, Record, RecordedEpg};
use crate::reasons::{Finding, Reason};

impl Planner<'_> {
    /// `current` is the EPG that replaces the `former` ones.
    pub(super) fn plan_retirement(
        &self,
        former: &[RecordedEpg],
        current: &EpgDn,
        record: &Record,
        plan: &mut Plan,
    ) -> Result<(), Stop> {
        let epgs = self.deletable(former, plan);
        let Some(last) = epgs.last() else {
            return Ok(());
        };
        let has_contracts = epgs.iter().any(|dn| self.has_own_contracts(dn));
        let request = DeletionRequest {
            subject: format!("the former {last}"),
            state: record.retirement,
            concern: has_contracts
                .then_some("it has contracts of its own, which are not carried over"),
            outside_uses: self.outside_uses(&epgs)?,
        };
        let record_with = |state: Deletion| Record {
            retirement: Some(state),
            ..record.clone()
        };
        self.check_approved(&request, record_with, plan)?;

        // While pods are in the former EPG, their endpoints hide those of other machines. So the
        // deletion waits for a plan that is made after the pods have moved.
        if plan
            .changes
            .iter()
            .any(|change| matches!(change, Change::AnnotateNamespace(_)))
        {
            plan.changes.push(Change::AwaitNamespace);
        }
        self.delete_unused(epgs, OwnNamespace::MovesTo(current), plan)?;
        // The resource lives on, and this approval must not cover its next deletion.
        if self.resource.is_approved && !plan.changes.contains(&Change::DropApproval) {
            plan.changes.push(Change::DropApproval);
        }
        Ok(())
    }

    /// Returns the former EPGs that may be deleted, and warns of the others.
    fn deletable(&self, former: &[RecordedEpg], plan: &mut Plan) -> Vec<EpgDn> {
        let mut deletable = Vec::new();
        for RecordedEpg { dn, .. } in former {
            let why_kept = if self.resource.spec.is_managed {
                self.why_kept(dn)
            } else {
                Some("op_managed is false".to_owned())
            };
            match why_kept {
                Some(why) => plan.findings.push(Finding::new(
                    Reason::FormerEpgKept,
                    format!("the former {dn} stays, since {why}"),
                    "delete it yourself once nothing needs it",
                )),
                None => deletable.push(dn.clone()),
            }
        }
        deletable
    }

    fn has_own_contracts(&self, dn: &EpgDn) -> bool {
        self.fabric
            .epg(dn)
            .is_some_and(|epg| !epg.contracts.is_empty())
    }
}
