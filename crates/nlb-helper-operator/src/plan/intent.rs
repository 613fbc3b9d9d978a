//! What the planner is asked to do: our settings, beside those of the load balancer's owner.

use std::collections::BTreeMap;

use super::upstream::was_read_upstream;
use crate::model::attribute::{Attribute, Kind};
use crate::model::layers::Layers;
use crate::model::load_balancer::Arn;
use crate::model::owner::Owner;
use crate::model::owner::enforced::{Enforced, enforced_by, stated_values};
use crate::model::record::{Notes, Record, Source};
use crate::model::resource::Resource;
use crate::model::service::Service;
use crate::model::wanted::{UnsetSettings, Wanted};

#[derive(Clone, Debug)]
pub struct Intent {
    pub wanted: Wanted,
    pub owner: Owner,
    pub(super) service: Service,
    /// The values that the owner enforces.
    pub(super) enforced: Layers<Enforced>,
    /// The values in the annotations for any owner, whether this one reads them or not.
    pub(super) stated: Layers<Enforced>,
    /// Those of 3scale's four attributes that were never named get their defaults.
    pub(super) sets_defaults: bool,
    notes: BTreeMap<Arn, Notes>,
}

impl Intent {
    pub fn new(
        service: &Service,
        wanted: Wanted,
        owner: Owner,
        unset: UnsetSettings,
        record: &Record,
    ) -> Self {
        let mut dormant = record.dormant.iter();
        let has_ignored = dormant.any(|(name, text)| !was_read_upstream(service, name, text));
        Self {
            wanted,
            owner,
            service: service.clone(),
            enforced: enforced_by(owner, service),
            stated: stated_values(service),
            // An annotation that 3scale's operator ignored must not act through the defaults that it brings along.
            sets_defaults: unset == UnsetSettings::Default && !has_ignored,
            notes: record.notes.clone(),
        }
    }

    /// Takes the values that a Gateway's owner enforces, which no annotation states.
    pub fn leave_to_owner(&mut self, configured: Layers<Enforced>) {
        self.stated = configured.clone();
        self.enforced = configured;
    }

    /// Whether the plan depends on the listeners, or on which port a target group serves.
    pub fn needs_listeners(&self, record: &Record) -> bool {
        let depends_on_listeners = |&attribute: &Attribute| {
            self.manages(attribute, record.remembers(attribute))
                && (attribute.kind() == Kind::Listener || self.varies_by_port(attribute))
        };
        let mut compared = self.wanted.compared.iter();
        if compared.any(|attribute| attribute.kind() == Kind::Listener) {
            return true;
        }
        // Access logs cover only TLS listeners, and a finding says so if there is none.
        self.wanted.switches_on(Attribute::AccessLogs)
            || Attribute::ALL.iter().any(depends_on_listeners)
    }

    /// Returns the kind of annotation that last named the attribute on this resource.
    pub(super) fn last_named_by(&self, arn: &Arn, attribute: Attribute) -> Option<Source> {
        self.notes.get(arn)?.named_by.get(&attribute).copied()
    }

    /// Whether the owner enforces some value of the attribute on this resource.
    pub(super) fn is_enforced(&self, attribute: Attribute, resource: &Resource) -> bool {
        let is_enforced_on = |port| self.enforced.get(attribute, port).is_some();
        is_enforced_on(None)
            || resource
                .ports
                .iter()
                .any(|&port| is_enforced_on(Some(port)))
    }

    /// Whether an annotation, ours or the owner's, decides the attribute on this resource.
    pub(super) fn is_annotated(&self, attribute: Attribute, resource: &Resource) -> bool {
        let is_annotated_on = |port| {
            let setting = self.wanted.settings.get(attribute, port);
            let enforced = self.enforced.get(attribute, port);
            setting.is_some_and(|setting| setting.origin.annotation().is_some())
                || enforced.is_some_and(|enforced| enforced.is_annotated)
        };
        let mut ports = resource.ports.iter();
        is_annotated_on(None) || ports.any(|&port| is_annotated_on(Some(port)))
    }

    /// Whether the attribute is to be set, given its default, or restored.
    pub(super) fn manages(&self, attribute: Attribute, has_earlier_value: bool) -> bool {
        let gets_default = self.sets_defaults && self.wanted.upstream_default(attribute).is_some();
        has_earlier_value || gets_default || self.wanted.settings.contains(attribute)
    }

    pub fn varies_by_port(&self, attribute: Attribute) -> bool {
        self.wanted.settings.varies_by_port(attribute) || self.enforced.varies_by_port(attribute)
    }
}
