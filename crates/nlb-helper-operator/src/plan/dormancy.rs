//! Holds back dormant annotations: those that were not in force under 3scale's operator.
//!
//! The load balancer works without them, so a takeover must not wake them. They are recorded when we
//! first meet a Service that was there before us, and wait until they are edited or approved.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::{Draft, Objection};
use super::goals::Goal;
use super::intent::Intent;
use super::upstream::was_read_upstream;
use crate::model::annotation_names::{APPROVE_DORMANT, upstream_attribute};
use crate::model::attribute::Attribute;
use crate::model::record::{Record, Source};
use crate::model::resource::Reading;
use crate::model::service::Service;
use crate::model::wanted::Origin;
use crate::reasons::Reason;

/// Returns the annotations that wait unless they prove to be in force, each with its text.
pub fn possibly_dormant(service: &Service) -> BTreeMap<String, String> {
    let mut dormant = BTreeMap::new();
    // A Service without a load balancer has no traffic that a change could break.
    if service.hostname.is_none() {
        return dormant;
    }
    for (name, text) in &service.annotations {
        // 3scale's operator repaired no drift, and the backends expect the proxy protocol that they get now.
        if let Some(attribute) = upstream_attribute(name)
            && (attribute == Attribute::ProxyProtocol || !was_read_upstream(service, name, text))
        {
            dormant.insert(name.clone(), text.clone());
        }
    }
    dormant
}

pub struct Dormancy<'a> {
    intent: &'a Intent,
    /// The attributes that only dormant annotations name, and that would change somewhere.
    waiting: BTreeSet<Attribute>,
}

impl<'a> Dormancy<'a> {
    pub fn new(intent: &'a Intent, record: &Record, drafts: &[Draft<'_>]) -> Self {
        let mut waiting = BTreeSet::new();
        for &attribute in intent.wanted.upstream.keys() {
            let names = intent.service.annotations.keys();
            let mut spellings = names.filter(|name| upstream_attribute(name) == Some(attribute));
            let is_dormant = spellings.all(|name| record.dormant.contains_key(name));
            if is_dormant && !is_in_force(drafts, attribute) {
                waiting.insert(attribute);
            }
        }
        Self { intent, waiting }
    }

    pub fn review(&self, draft: &mut Draft<'_>) {
        for &attribute in &self.waiting {
            if !is_set_by_upstream(draft, attribute) || *draft.reading == Reading::Unread {
                continue;
            }
            if draft.goal(attribute) == draft.current(attribute) {
                // If we took charge here, removing the annotation would write 3scale's default.
                draft.goals.insert(attribute, Goal::Freeze);
            } else {
                let objection = Objection::new(
                    "the annotation was not in force under 3scale's operator, so it waits",
                    format!(
                        "edit or remove it, or annotate the Service with {APPROVE_DORMANT}=true"
                    ),
                );
                draft.skip(attribute, Reason::DormantAnnotation, &objection);
            }
        }
    }

    /// Whether this is one of 3scale's annotations, and its setting is free to take effect.
    pub fn is_awake(&self, annotation: &str) -> bool {
        upstream_attribute(annotation).is_some_and(|attribute| self.has_effect(attribute))
    }

    /// Returns the kind of annotation whose removal will end our setting of this attribute.
    pub fn source(&self, attribute: Attribute) -> Source {
        if self.has_effect(attribute) {
            Source::Upstream
        } else {
            Source::List
        }
    }

    fn has_effect(&self, attribute: Attribute) -> bool {
        let setting = self.intent.wanted.upstream.get(&attribute);
        setting.is_some_and(|setting| setting.value.is_some()) && !self.waiting.contains(&attribute)
    }
}

fn is_set_by_upstream(draft: &Draft<'_>, attribute: Attribute) -> bool {
    let annotation = draft.origin(attribute).and_then(Origin::annotation);
    annotation.and_then(upstream_attribute).is_some()
}

/// Whether 3scale's annotation covers some resource, and all that it covers agree with it already.
fn is_in_force(drafts: &[Draft<'_>], attribute: Attribute) -> bool {
    let mut covered = drafts
        .iter()
        .filter(|draft| is_set_by_upstream(draft, attribute))
        .peekable();
    covered.peek().is_some()
        && covered.all(|draft| draft.goal(attribute) == draft.current(attribute))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::service::tests::service;

    #[test]
    fn both_spellings_of_a_setting_are_dormant() {
        let service = service(&[
            ("~type", "nlb"),
            ("3/targetgroups-deregisration-delay", "30"),
            ("3/targetgroups-deregistration-delay", "30"),
        ]);
        assert_eq!(possibly_dormant(&service).len(), 2);
    }

    #[test]
    fn only_what_the_predecessor_read_is_awake_and_never_proxy_protocol() {
        const PROXY: &str = "3/enable-targetgroups-proxy-protocol";
        const STICK: &str = "3/enable-targetgroups-stickness";
        for (load_balancer_type, name, text, is_dormant) in [
            ("nlb", PROXY, "true", true),
            ("nlb", STICK, "true", false),
            ("nlb", STICK, "T", false),
            ("nlb", STICK, "0", false),
            (
                "nlb",
                "f/target-group-attributes",
                "stickiness.enabled=yes",
                false,
            ),
            ("nlb", STICK, "yes", true),
            ("nlb", STICK, "true ", true),
            ("nlb", STICK, "tRuE", true),
            ("nlb", "3/Enable-Targetgroups-Stickness", "true", true),
            ("nlb", "3/enable-targetgroups-stickiness", "true", true),
            ("nlb", "3/targetgroups-deregisration-delay", "1", true),
            ("external", STICK, "true", true),
        ] {
            let service = service(&[("~type", load_balancer_type), (name, text)]);
            let ignored = possibly_dormant(&service);
            assert_eq!(
                !ignored.is_empty(),
                is_dormant,
                "{load_balancer_type} {name} {text:?}"
            );
        }
    }
}
