//! Which addresses each namespace has: from its annotation, its records, and what is live.
//!
//! Nothing is given up for being absent. A restore brings objects in any order and with new UIDs,
//! so only a Namespace that is being deleted, or the very one that asked, can end a claim.

mod adopt;
mod allocate;
mod follow;
mod leave;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::State;
use super::draft::Draft;
use super::hold::{self, Protection};
use super::survey::{Holder, Survey};
use crate::crd::Spec;
use crate::model::address_list::{self, Ip};
use crate::model::cluster::Namespace;
use crate::model::names::NAMESPACE_FINALIZER;
use crate::reasons::{Finding, Reason, paused};

/// A namespace's claim to its egress addresses.
#[derive(Clone, Debug, Default)]
pub(super) struct Claim {
    pub phase: Phase,
    /// The addresses to host and publish.
    pub wanted: Vec<Ip>,
    /// The addresses that were removed from the annotation. They are kept until `wanted` works.
    pub dropped: Vec<Ip>,
    /// The addresses that are neither asked for nor given up. They are kept as they are, and reported.
    pub unclaimed: Vec<Ip>,
    /// What a valid annotation lists.
    pub annotated: Vec<Ip>,
    pub needs_finalizer: bool,
}

impl Claim {
    /// All its addresses that are not released.
    pub fn addresses(&self) -> impl Iterator<Item = &Ip> {
        self.wanted
            .iter()
            .chain(&self.dropped)
            .chain(&self.unclaimed)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    /// `wanted` has exactly the addresses that the namespace should have.
    Settled,
    /// The annotation cannot be followed; the namespace keeps what it has.
    Frozen,
    /// The namespace is being deleted. It keeps what it has while its pods may still run.
    Draining,
    /// The namespace has opted out, or is deleted and empty.
    Leaving,
    /// It is paused, or one of its objects cannot be decoded. Nothing is done for it, not even a failover.
    LeftAlone,
    /// There is no such Namespace, or it has never asked.
    #[default]
    Absent,
}

/// Decides on each namespace's claim, and drafts its records accordingly.
pub(super) fn settle(draft: &mut Draft<'_>) -> BTreeMap<String, Claim> {
    release_for_vanished_namespaces(draft);
    let mut recorded = draft.recorded_by_namespace();

    let mut namespaces: Vec<_> = draft.survey.cluster.namespaces.iter().collect();
    namespaces.retain(|(name, namespace)| is_marked(namespace) || recorded.contains_key(*name));
    // Of two namespaces that ask for one address, the older gets it.
    namespaces.sort_by_key(|(_, namespace)| namespace.created);

    let mut claims = BTreeMap::new();
    for (name, namespace) in namespaces {
        let own = recorded.remove(name).unwrap_or_default();
        let claim = match why_left_alone(draft, name) {
            Some(why) => leave_alone(draft, name, &own, why),
            None => Claimant {
                draft,
                name,
                namespace,
                own,
            }
            .settle(),
        };
        claims.insert(name.clone(), claim);
    }
    // The remaining records name a Namespace that is missing or cannot be decoded.
    for (name, mut own) in recorded {
        let claim = match why_left_alone(draft, &name) {
            Some(why) => leave_alone(draft, &name, &own, why),
            None => {
                own.retain(|ip| draft.record_is(*ip, Spec::is_claimed));
                Claim {
                    unclaimed: own,
                    ..Claim::default()
                }
            }
        };
        claims.insert(name, claim);
    }
    claims
}

/// Whether the Namespace has one of our annotations, or our finalizer.
fn is_marked(namespace: &Namespace) -> bool {
    namespace.is_opted_in
        || namespace.addresses.is_some()
        || namespace.meta.has(NAMESPACE_FINALIZER)
}

fn release_for_vanished_namespaces(draft: &mut Draft<'_>) {
    let survey = &draft.survey;
    for spec in draft.records.values_mut() {
        if !spec.namespace_deleted
            || survey
                .undecodable
                .namespaces
                .contains_key(spec.namespace.as_str())
        {
            continue;
        }
        let namespace = survey.cluster.namespaces.get(&spec.namespace);
        let is_still_terminating = namespace.is_some_and(|namespace| namespace.meta.is_terminating);
        if !is_still_terminating {
            let spec = Arc::make_mut(spec);
            spec.namespace_deleted = false;
            spec.release.get_or_insert_default();
        }
    }
}

fn why_left_alone(draft: &Draft<'_>, name: &str) -> Option<Finding> {
    if draft.survey.cluster.is_paused(name) {
        return Some(paused());
    }
    draft
        .survey
        .undecodable
        .namespaces
        .get(name)
        .copied()
        .cloned()
}

/// Changes nothing for a namespace, and reports where its addresses stand.
fn leave_alone(draft: &mut Draft<'_>, name: &str, own: &[Ip], why: Finding) -> Claim {
    for &ip in own {
        if let Some(spec) = draft.records.get(&ip) {
            let state = state_while_left_alone(&draft.survey, ip, spec, &why);
            draft.plan.addresses.insert(ip, state);
        }
    }
    draft.report(name, why);
    Claim {
        phase: Phase::LeftAlone,
        ..Claim::default()
    }
}

fn state_while_left_alone(survey: &Survey<'_>, ip: Ip, spec: &Spec, why: &Finding) -> State {
    if spec.is_held() {
        let weakness = match hold::protection(survey, ip, spec) {
            Protection::Weak(finding) => Some(finding),
            Protection::Enough | Protection::Due(_) => None,
        };
        return State::Held { weakness };
    }
    match survey.holder_of_record(ip, spec) {
        Holder::Host(host, _) if host.is_down() => {
            let cause = format!("{ip} is on {}, which is down; {}", host.name(), why.cause);
            State::Blocked(Finding::new(Reason::NodeDown, cause, why.fix.clone()))
        }
        _ => State::Blocked(why.clone()),
    }
}

/// Works out the claim of one Namespace.
struct Claimant<'d, 'a> {
    draft: &'d mut Draft<'a>,
    name: &'d str,
    namespace: &'d Namespace,
    /// Every address with a record for this namespace, released ones included.
    own: Vec<Ip>,
}

impl Claimant<'_, '_> {
    fn settle(mut self) -> Claim {
        let asked = address_list::parse(self.namespace.addresses.as_deref().unwrap_or_default());
        let is_asking = self.namespace.is_opted_in && !self.namespace.meta.is_terminating;
        self.adopt(asked.as_deref().ok(), is_asking);

        let lists_nothing = asked.as_ref().is_ok_and(Vec::is_empty);
        if is_asking && self.withdraw_premature_claims(lists_nothing) {
            // The restored records keep their old UID until that is done, so a crash repeats it.
            return Claim {
                needs_finalizer: true,
                ..self.keep(Phase::Frozen)
            };
        }
        if self.awaits_edit() {
            let claim = self.keep_until_edited();
            return self.bind(claim);
        }
        if self.has_lost_opt_in() {
            // The finalizer returns only once this is stored. Until then it would look like an opt-out.
            return self.keep_until_edited();
        }
        if !is_asking {
            return self.leave(asked.as_deref().unwrap_or_default());
        }
        let mut claim = match asked {
            Ok(asked) if asked.is_empty() => self.allocate(),
            Ok(asked) => self.follow(asked),
            Err(invalid) => {
                self.report(invalid);
                self.keep(Phase::Frozen)
            }
        };
        if claim.phase == Phase::Settled {
            self.replace_taken(&mut claim);
            for ip in &self.own {
                self.draft.edit(*ip, |spec| spec.adopted_despite = None);
            }
        }
        self.bind(claim)
    }

    /// Ties the wanted addresses to this very Namespace, by its UID and by our finalizer.
    fn bind(&mut self, mut claim: Claim) -> Claim {
        for ip in &claim.wanted {
            self.draft.edit(*ip, |spec| {
                spec.namespace_uid.clone_from(&self.namespace.uid)
            });
        }
        claim.needs_finalizer = !claim.wanted.is_empty();
        // A record without the finalizer could outlive its namespace unseen.
        if !self.namespace.meta.has(NAMESPACE_FINALIZER) {
            for &ip in &self.own {
                if !self.draft.exists(ip) {
                    self.draft.withheld.insert(ip);
                }
            }
        }
        claim
    }

    /// A claim to the addresses that the namespace has now.
    fn keep(&self, phase: Phase) -> Claim {
        Claim {
            phase,
            wanted: self.claimed(),
            ..Claim::default()
        }
    }

    fn create(&mut self, ip: Ip, spec: Spec) {
        self.draft.records.insert(
            ip,
            Arc::new(Spec {
                namespace: self.name.to_owned(),
                namespace_uid: self.namespace.uid.clone(),
                ..spec
            }),
        );
        self.own.push(ip);
        if let Some(unavailable) = &mut self.draft.unavailable {
            unavailable.insert(ip);
        }
    }

    fn specs(&self) -> impl Iterator<Item = (Ip, &Spec)> {
        self.own
            .iter()
            .filter_map(|ip| Some((*ip, self.draft.records.get(ip)?.as_ref())))
    }

    fn claimed(&self) -> Vec<Ip> {
        self.specs()
            .filter(|(_, spec)| spec.is_claimed())
            .map(|(ip, _)| ip)
            .collect()
    }

    fn report(&mut self, finding: Finding) {
        self.draft.report(self.name, finding);
    }
}
