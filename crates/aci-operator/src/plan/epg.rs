//! Plans the one request that makes an EPG as its resource asks: bridge domain, VMM domain and master.

use super::change::{EpgAction, EpgWrite};
use super::grants::tolerate_existing;
use super::wanted::Wanted;
use super::{Need, Plan, Planner, Stop};
use crate::model::fabric::{Epg, Targets};
use crate::model::mark::Mark;
use crate::model::names::{EpgDn, Name};
use crate::model::status::{Origin, RecordedEpg};
use crate::reasons::{Finding, Reason};

/// The three views of one EPG that are compared.
pub(super) struct EpgState<'a> {
    pub wanted: &'a Wanted,
    /// The EPG on the fabric, if it exists.
    pub actual: Option<&'a Epg>,
    /// Its entry in the record. There is none before the EPG is first created.
    pub recorded: Option<&'a RecordedEpg>,
}

impl EpgState<'_> {
    fn origin(&self) -> Origin {
        self.recorded
            .map_or(Origin::Created, |recorded| recorded.origin)
    }

    fn action(&self) -> EpgAction {
        match (self.actual, self.recorded) {
            (Some(_), _) => EpgAction::Update,
            (None, Some(_)) => EpgAction::Recreate,
            (None, None) => EpgAction::Create,
        }
    }
}

impl Planner<'_> {
    /// The request is empty if the EPG is right already. Warnings go into `plan`.
    pub(super) fn plan_epg(&self, state: &EpgState<'_>, plan: &mut Plan) -> Result<EpgWrite, Stop> {
        self.check_profile(state, plan)?;
        let link_master = self.master_to_link(state, plan)?;
        let set_bridge_domain = self.bridge_domain_to_set(state, plan)?;
        let bind_domain = self.domain_to_bind(state)?;
        let unlink_masters = self.masters_to_unlink(state, plan);
        let our_mark = self
            .site
            .cluster
            .mark(&self.resource.key.namespace, state.origin());
        Ok(EpgWrite {
            dn: state.wanted.epg.clone(),
            action: state.action(),
            epg_mark: self.mark_to_set(state, &our_mark),
            relation_mark: our_mark,
            set_bridge_domain,
            bind_domain,
            link_master,
            unlink_masters,
        })
    }

    fn check_profile(&self, state: &EpgState<'_>, plan: &mut Plan) -> Result<(), Stop> {
        let EpgDn {
            tenant, profile, ..
        } = &state.wanted.epg;
        let exists = state.actual.is_some();
        tolerate_existing(self.check_profile_allowed(profile), exists, plan)?;
        if exists || self.targets()?.profiles.contains(profile.as_str()) {
            return Ok(());
        }
        Err(Stop::blocked(
            Reason::MissingProfile,
            format!("the tenant {tenant} has no application profile {profile}"),
            "create it, or correct spec.applicationprofile",
        ))
    }

    fn master_to_link(
        &self,
        state: &EpgState<'_>,
        plan: &mut Plan,
    ) -> Result<Option<String>, Stop> {
        let wanted = state.wanted;
        let Some(master) = &wanted.master else {
            if state.action() == EpgAction::Create {
                return Err(Stop::blocked(
                    Reason::MissingEpg,
                    format!(
                        "{} does not exist, and without contracts its pods would reach nothing",
                        wanted.epg
                    ),
                    "create it, or set spec.epgcontractmaster",
                ));
            }
            return Ok(None);
        };
        let is_linked = state.actual.is_some_and(|epg| epg.inherits_from(master));
        tolerate_existing(self.check_master_allowed(master), is_linked, plan)?;
        // The choice of master relies on the absence of these candidates.
        for candidate in &wanted.master_candidates {
            if !self.fabric.epgs.contains_key(candidate) {
                plan.relies_on.insert(candidate.clone());
            }
        }
        self.check_master_exists(master, plan)?;
        Ok((!is_linked).then(|| master.to_string()))
    }

    fn check_master_exists(&self, master: &EpgDn, plan: &mut Plan) -> Result<(), Finding> {
        let Some(epg) = self.fabric.epg(master) else {
            return Err(Finding::new(
                Reason::MissingMaster,
                format!("spec.epgcontractmaster: {master} does not exist"),
                "create it, or name another as EPG or PROFILE|EPG",
            ));
        };
        if let Some(link) = epg.masters.first() {
            plan.findings.push(Finding::new(
                Reason::MasterInherits,
                format!(
                    "{master} inherits from {}, and does not pass those contracts on",
                    link.target
                ),
                "if the pods need them, give them to the master itself",
            ));
        }
        Ok(())
    }

    /// We remove only links that we or the predecessor made, and warn of the others.
    fn masters_to_unlink(&self, state: &EpgState<'_>, plan: &mut Plan) -> Vec<String> {
        let Some(epg) = state.actual else {
            return Vec::new();
        };
        let dn = &state.wanted.epg;
        let wanted_master = state.wanted.master.as_ref().map(EpgDn::to_string);
        let inherited_link = state
            .recorded
            .and_then(|recorded| recorded.inherited_link.as_ref());
        let mut to_unlink = Vec::new();
        for link in &epg.masters {
            let master = &link.target;
            if wanted_master.as_ref() == Some(master) {
                continue;
            }
            let has_our_mark =
                matches!(self.site.cluster.read(&link.annotation), Mark::Ours { .. });
            if has_our_mark || inherited_link == Some(master) {
                to_unlink.push(master.clone());
            } else {
                plan.findings.push(Finding::new(
                    Reason::OtherMasters,
                    format!("someone else has made {dn} inherit from {master} too"),
                    "only they can remove that",
                ));
            }
        }
        to_unlink
    }

    fn bridge_domain_to_set(
        &self,
        state: &EpgState<'_>,
        plan: &mut Plan,
    ) -> Result<Option<Name>, Stop> {
        let dn = &state.wanted.epg;
        let name = self.choose_bridge_domain(state)?;
        let is_adopted = state.origin() == Origin::Adopted;
        let is_set = state
            .actual
            .is_some_and(|epg| epg.bridge_domain == name.as_str());
        if !is_adopted {
            tolerate_existing(self.check_bridge_domain_allowed(&name), is_set, plan)?;
        }
        let is_found = is_set && state.actual.is_some_and(|epg| epg.is_bridge_domain_found);
        if !is_found && !self.targets()?.bridge_domains.contains(name.as_str()) {
            let cause = format!(
                "the bridge domain {name} is neither in the tenant {} nor in common",
                dn.tenant
            );
            let fix = if is_adopted {
                "create it, or give the adopted EPG another on the APIC"
            } else {
                "create it, or correct spec.bridgedomain"
            };
            return Err(Stop::blocked(Reason::MissingBridgeDomain, cause, fix));
        }
        if let Some(asked) = &state.wanted.bridge_domain
            && *asked != name
        {
            plan.findings.push(Finding::new(
                Reason::BridgeDomainKept,
                format!("spec.bridgedomain is {asked}, but the adopted {dn} keeps {name}"),
                "change it on the APIC, or drop the field",
            ));
        }
        Ok((!is_set).then_some(name))
    }

    /// An adopted EPG keeps its own bridge domain, also when it has to be recreated.
    fn choose_bridge_domain(&self, state: &EpgState<'_>) -> Result<Name, Finding> {
        if let Some(recorded) = state.recorded
            && recorded.origin == Origin::Adopted
        {
            if let Ok(own) = Name::bridge_domain(&recorded.bridge_domain) {
                return Ok(own);
            }
            if state.actual.is_some() {
                return Err(Finding::new(
                    Reason::MissingBridgeDomain,
                    format!("the adopted {} has no bridge domain", recorded.dn),
                    "choose one on the APIC",
                ));
            }
        }
        let asked = state.wanted.bridge_domain.as_ref();
        Ok(asked.unwrap_or(&self.site.bridge_domain).clone())
    }

    fn domain_to_bind(&self, state: &EpgState<'_>) -> Result<Option<String>, Stop> {
        let domain = &self.site.domain;
        let binding = state.actual.and_then(|epg| epg.binding(domain));
        let is_formed = binding.is_some_and(|binding| binding.is_formed);
        if !is_formed && !self.targets()?.has_domain {
            return Err(Stop::blocked(
                Reason::MissingDomain,
                format!("the VMM domain {domain} does not exist"),
                "check aci-vmm-domain and aci-vmm-type",
            ));
        }
        Ok(binding.is_none().then(|| domain.clone()))
    }

    /// Returns the annotation to put on the EPG, if it needs one.
    fn mark_to_set(&self, state: &EpgState<'_>, our_mark: &str) -> Option<String> {
        let cluster = &self.site.cluster;
        if let Some(epg) = state.actual {
            let needs_mark = match cluster.read(&epg.annotation) {
                // An earlier owner's mark would let that owner take the EPG back unasked.
                Mark::Ours { namespace, .. } => namespace != self.resource.key.namespace,
                Mark::None => state.origin() == Origin::Created,
                Mark::Ansible | Mark::Terraform | Mark::Foreign => false,
            };
            return needs_mark.then(|| our_mark.to_owned());
        }
        // Another tool's EPG stays that tool's when we recreate it.
        if let Some(recorded) = state.recorded
            && matches!(
                cluster.read(&recorded.mark),
                Mark::Ansible | Mark::Terraform
            )
        {
            return Some(recorded.mark.clone());
        }
        Some(our_mark.to_owned())
    }

    fn targets(&self) -> Result<&Targets, Need> {
        self.fabric.targets.as_ref().ok_or(Need::Targets)
    }
}
