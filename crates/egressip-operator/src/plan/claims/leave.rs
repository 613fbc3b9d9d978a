//! A namespace that no longer asks for its addresses: whether it means it, and when they go.

use operator_kit::text::shortened;

use super::{Claim, Claimant, Phase};
use crate::crd::{Release, Spec};
use crate::model::address_list::{Ip, join};
use crate::model::cluster::Record;
use crate::model::names::{NAMESPACE_FINALIZER, OPT_IN};
use crate::plan::survey::Holder;
use crate::reasons::{Finding, Reason};

/// The annotations in the form of `adoptedDespite`.
fn stored_form(is_opted_in: bool, list: &str) -> String {
    shortened(&format!("egressipam={is_opted_in} egressips={list}"), 2000)
}

impl Claimant<'_, '_> {
    pub(super) fn annotations(&self) -> String {
        let list = self.namespace.addresses.as_deref().unwrap_or_default();
        stored_form(self.namespace.is_opted_in, list)
    }

    /// Whether the address is kept against the annotations that the namespace still has.
    pub(super) fn is_disputed(&self, spec: &Spec) -> bool {
        spec.adopted_despite
            .as_ref()
            .is_some_and(|then| *then == self.annotations())
    }

    /// Whether any address is kept that way, so that only an edit of the annotations changes anything.
    pub(super) fn awaits_edit(&self) -> bool {
        !self.namespace.meta.is_terminating
            && self
                .specs()
                .any(|(_, spec)| spec.is_claimed() && self.is_disputed(spec))
    }

    /// Whether the opt-in is missing by accident. Whoever opts out removes the annotation and leaves
    /// our finalizer; `kubectl replace` with a manifest that knows of neither removes both.
    pub(super) fn has_lost_opt_in(&self) -> bool {
        let namespace = self.namespace;
        if namespace.is_opted_in || namespace.meta.is_terminating {
            return false;
        }
        let live = self.draft.survey.live(self.name);
        let mut in_use = self.specs().filter(|(ip, spec)| {
            let is_own = spec.is_claimed() && spec.namespace_uid == namespace.uid;
            is_own && (spec.ever_worked || live.contains(ip))
        });
        if !namespace.meta.has(NAMESPACE_FINALIZER) {
            return in_use.next().is_some();
        }
        // Nor is it an opt-out to edit the list while the opt-in is still missing.
        let without_opt_in = stored_form(false, "");
        let was_missing = |then: &String| then.starts_with(&without_opt_in);
        let has_list = namespace
            .addresses
            .as_ref()
            .is_some_and(|list| !list.is_empty());
        has_list && in_use.any(|(_, spec)| spec.adopted_despite.as_ref().is_some_and(was_missing))
    }

    pub(super) fn keep_until_edited(&mut self) -> Claim {
        let claimed = self.claimed();
        let annotations = self.annotations();
        for ip in &claimed {
            self.draft
                .edit(*ip, |spec| spec.adopted_despite = Some(annotations.clone()));
        }
        let kept = join(&claimed);
        let finding = if self.namespace.is_opted_in {
            let cause = format!("the annotations do not match the addresses found in use, {kept}");
            Finding::new(
                Reason::AnnotationDisagrees,
                cause,
                "these are kept until an annotation is edited",
            )
        } else {
            let cause = format!(
                "the annotation {OPT_IN} is missing but was not removed on its own, so {kept} stay in use"
            );
            let fix = "add it to the namespace and its manifest, and remove it again if you mean to release them";
            Finding::new(Reason::AnnotationDisagrees, cause, fix)
        };
        self.report(finding);
        self.keep(Phase::Frozen)
    }

    /// Releases the addresses of a namespace that has opted out or is being deleted.
    pub(super) fn leave(mut self, annotated: &[Ip]) -> Claim {
        let namespace = self.namespace;
        let has_finalizer = namespace.meta.has(NAMESPACE_FINALIZER);
        let has_asked = |spec: &Spec| {
            namespace.meta.is_terminating || has_finalizer || spec.namespace_uid == namespace.uid
        };
        let is_leaving = has_finalizer
            || self
                .specs()
                .any(|(_, spec)| !spec.is_held() && has_asked(spec));
        // Pods run on through their grace period, and may still need to reach a firewalled host.
        let may_have_pods = namespace.meta.is_terminating && !namespace.is_emptied;
        let live = self.draft.survey.live(self.name);

        let mut claim = Claim::default();
        for ip in self.claimed() {
            if may_have_pods && live.contains(&ip) {
                claim.wanted.push(ip);
                // Without the finalizer, the Namespace vanishes as soon as it is empty.
                self.draft
                    .edit(ip, |spec| spec.namespace_deleted |= !has_finalizer);
            } else if self.draft.record_is(ip, has_asked) {
                self.remember_if_told(ip, annotated);
                self.draft
                    .edit(ip, |spec| spec.release = Some(Release::default()));
            } else {
                claim.unclaimed.push(ip);
            }
        }
        if !claim.wanted.is_empty() {
            let cause = "the namespace is being deleted";
            let fix = "its addresses go once it is empty";
            self.report(Finding::new(Reason::WaitingForPods, cause, fix));
            claim.annotated = annotated.to_vec();
            claim.phase = Phase::Draining;
        } else if is_leaving {
            claim.phase = Phase::Leaving;
        }
        claim
    }

    /// The annotation and the status tell of a working address one pass before its record does. If it
    /// is given up in between, it must still be held: it may be in a firewall already.
    pub(super) fn remember_if_told(&mut self, ip: Ip, annotated: &[Ip]) {
        let survey = &self.draft.survey;
        let Some(Record { spec, status, .. }) = survey.cluster.records.get(&ip).map(Box::as_ref)
        else {
            return;
        };
        let was_told = status.is_ready() || (spec.is_tentative() && annotated.contains(&ip));
        if was_told && !matches!(survey.holder_of_record(ip, spec), Holder::Stranger(_)) {
            self.draft.edit(ip, |spec| spec.ever_worked = true);
        }
    }
}
