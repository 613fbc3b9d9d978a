//! Parses a spec into the EPG, master and bridge domain that it asks for.

use operator_kit::{names, text};

use crate::model::fabric::Fabric;
use crate::model::names::{EpgDn, InvalidName, Master, Name};
use crate::model::resource::{NO_MASTER, Resource};
use crate::model::site::Site;
use crate::reasons::{Finding, Reason};

/// What a spec asks for, with the CNI's defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub epg: EpgDn,
    /// The candidate that was chosen as the master. It need not exist.
    pub master: Option<EpgDn>,
    /// The EPGs that the master's name can mean, in order of preference.
    pub master_candidates: Vec<EpgDn>,
    /// This is set only if the spec names a bridge domain.
    pub bridge_domain: Option<Name>,
}

impl Wanted {
    /// The error has one finding for each field that is wrong.
    pub fn parse(resource: &Resource, site: &Site, fabric: &Fabric) -> Result<Self, Vec<Finding>> {
        let spec = &resource.spec;
        let mut fields = FieldParser::default();
        let name = fields.parse("metadata.name", Some(&resource.key.name), namespace_name);
        let profile = fields.parse(
            "spec.applicationprofile",
            spec.profile.as_deref(),
            Name::new,
        );
        let bridge_domain = fields.parse(
            "spec.bridgedomain",
            spec.bridge_domain.as_deref(),
            Name::bridge_domain,
        );
        let master = if text::trim(&spec.master).eq_ignore_ascii_case(NO_MASTER) {
            None
        } else {
            fields.parse(
                "spec.epgcontractmaster",
                Some(&spec.master),
                str::parse::<Master>,
            )
        };
        let name = match name {
            Some(name) if fields.findings.is_empty() => name,
            _ => return Err(fields.findings),
        };

        let epg = EpgDn {
            name,
            profile: profile.unwrap_or_else(|| site.profile.clone()),
            tenant: site.tenant.clone(),
        };
        let master_candidates = match &master {
            Some(master) => master_candidates(master, &epg, site),
            None => Vec::new(),
        };
        if master.is_some() && master_candidates.is_empty() {
            let cause = format!("spec.epgcontractmaster: {epg} cannot be its own master");
            return Err(vec![Finding::new(
                Reason::InvalidSpec,
                cause,
                "name another EPG",
            )]);
        }
        Ok(Self {
            master: choose_master(&master_candidates, &epg, resource, fabric).cloned(),
            master_candidates,
            epg,
            bridge_domain,
        })
    }
}

/// Parses one field after another, and collects a finding for each that is wrong.
#[derive(Default)]
struct FieldParser {
    findings: Vec<Finding>,
}

impl FieldParser {
    /// Returns `None` for a field that is absent, blank or wrong.
    fn parse<T>(
        &mut self,
        path: &str,
        value: Option<&str>,
        parse: fn(&str) -> Result<T, InvalidName>,
    ) -> Option<T> {
        let value = value.filter(|value| !text::trim(value).is_empty())?;
        match parse(value) {
            Ok(parsed) => Some(parsed),
            Err(InvalidName { cause, fix }) => {
                let finding = Finding::new(Reason::InvalidSpec, format!("{path}: {cause}"), fix);
                self.findings.push(finding);
                None
            }
        }
    }
}

/// A resource's name has to suit both an EPG and a Namespace.
fn namespace_name(text: &str) -> Result<Name, InvalidName> {
    match names::namespace(text) {
        Ok(name) => Name::new(&name),
        Err(_) => Err(InvalidName {
            cause: format!("{} cannot name a Namespace", text::quoted(text)),
            fix: "use up to 63 lower-case letters, digits and dashes".to_owned(),
        }),
    }
}

/// A master without a profile may lie in the EPG's own profile. It may also lie in the default
/// profile, where the predecessor looked for every master.
fn master_candidates(master: &Master, epg: &EpgDn, site: &Site) -> Vec<EpgDn> {
    let mut profiles = match &master.profile {
        Some(profile) => vec![profile],
        None => vec![&epg.profile, &site.profile],
    };
    profiles.dedup();
    let in_profile = |profile: &Name| EpgDn {
        name: master.name.clone(),
        profile: profile.clone(),
        tenant: epg.tenant.clone(),
    };
    profiles
        .into_iter()
        .map(in_profile)
        .filter(|dn| dn != epg)
        .collect()
}

/// Chooses the candidate that the status names, else one that the EPG inherits from, else one that
/// exists, else the first. Preferring the master in use keeps the contracts as they are when an EPG
/// of the same name appears or disappears in the other profile.
fn choose_master<'c>(
    candidates: &'c [EpgDn],
    epg: &EpgDn,
    resource: &Resource,
    fabric: &Fabric,
) -> Option<&'c EpgDn> {
    let facts = &resource.status.facts;
    // While the EPG is missing from the fabric, the status names no EPG, but its master still counts.
    let is_same_epg = facts.epg.is_none() || facts.epg == Some(epg.to_string());
    if is_same_epg
        && let Some(stored) = candidates
            .iter()
            .find(|dn| facts.master == Some(dn.to_string()))
    {
        return Some(stored);
    }
    if let Some(epg) = fabric.epg(epg)
        && let Some(linked) = candidates.iter().find(|dn| epg.inherits_from(dn))
    {
        return Some(linked);
    }
    let existing = candidates.iter().find(|dn| fabric.epgs.contains_key(dn));
    existing.or(candidates.first())
}
