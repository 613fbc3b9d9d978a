//! The Namespace itself: the annotation that lists its addresses, and our finalizer.

use super::Publisher;
use crate::crd::Spec;
use crate::model::address_list::{Ip, join};
use crate::model::names::NAMESPACE_FINALIZER;
use crate::plan::State;
use crate::plan::change::Change;
use crate::plan::claims::Phase;
use crate::reasons::Reason;

/// For this long the annotation waits for all of a new namespace's addresses, so that whoever
/// copies it into a firewall rarely sees a part.
const ANNOTATION_PATIENCE_SECONDS: i64 = 30;

impl Publisher<'_, '_> {
    /// `is_network_current` says that the NetNamespace or EgressIP needs no further write.
    pub(super) fn propose_namespace(&mut self, is_network_current: bool) {
        let Some(from) = self.draft.survey.cluster.namespaces.get(self.name) else {
            return;
        };
        let from = from.as_ref();
        let mut to = from.clone();
        let is_recorded = self.own.iter().all(|ip| self.draft.is_stored(*ip));
        match self.claim.phase {
            Phase::Settled if is_recorded => {
                if let Some(annotation) = self.extended_annotation() {
                    to.addresses = Some(annotation);
                }
            }
            Phase::Leaving if is_recorded => {
                if !self.own.is_empty() && !from.meta.is_terminating {
                    to.addresses = None;
                }
                let are_all_held = self
                    .own
                    .iter()
                    .all(|ip| self.draft.record_is(*ip, Spec::is_held));
                if are_all_held && is_network_current {
                    to.meta.set(NAMESPACE_FINALIZER, false);
                }
            }
            _ => {}
        }
        if self.claim.needs_finalizer {
            to.meta.set(NAMESPACE_FINALIZER, true);
        }
        self.draft.propose(self.name, from, to, Change::Namespace);
    }

    /// The annotation's new text, if it lacks an address that works or that a user once supplied.
    fn extended_annotation(&self) -> Option<String> {
        let mut added = Vec::new();
        for &ip in &self.claim.wanted {
            if self.claim.annotated.contains(&ip) {
                continue;
            }
            if !self.is_tentative(ip) || self.is_hosted(ip) {
                added.push(ip);
            } else if self.is_about_to_work(ip) {
                return None;
            }
        }
        if added.is_empty() {
            return None;
        }
        added.sort();
        Some(join(self.claim.annotated.iter().chain(&added)))
    }

    fn is_about_to_work(&self, ip: Ip) -> bool {
        let survey = &self.draft.survey;
        let Some(record) = survey.cluster.records.get(&ip) else {
            return false;
        };
        let is_under_way = match self.hosting_state(ip) {
            Some(State::Changing) => true,
            Some(State::Blocked(finding)) => finding.reason == Reason::WaitingForOpenShift,
            _ => false,
        };
        is_under_way && survey.now.as_second() - record.created < ANNOTATION_PATIENCE_SECONDS
    }
}
