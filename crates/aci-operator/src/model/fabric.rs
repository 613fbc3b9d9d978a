//! The part of the APIC's configuration that plans are made from.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::names::EpgDn;
use super::status::Contracts;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fabric {
    /// The tenant's EPGs. One that is missing here may still exist, because pages shift while they
    /// are listed. So a pass reads an EPG directly before it acts on its absence.
    pub epgs: BTreeMap<EpgDn, Rc<Epg>>,
    /// These are read only when a plan asks for them.
    pub targets: Option<Targets>,
}

impl Fabric {
    pub fn epg(&self, dn: &EpgDn) -> Option<&Epg> {
        self.epgs.get(dn).map(Rc::as_ref)
    }

    /// Returns the EPGs that inherit directly from `master`, whether or not `master` exists.
    pub fn heirs(&self, master: &EpgDn) -> impl Iterator<Item = &EpgDn> + use<'_> {
        let master = master.to_string();
        self.epgs
            .iter()
            .filter(move |(_, epg)| epg.master_link(&master).is_some())
            .map(|(dn, _)| dn)
    }

    /// Whether `heir` inherits from `master`, directly or through other EPGs.
    pub fn is_descendant(&self, heir: &EpgDn, master: &EpgDn) -> bool {
        let mut descendants = BTreeSet::new();
        let mut unvisited = vec![master];
        while let Some(next) = unvisited.pop() {
            for descendant in self.heirs(next) {
                if descendants.insert(descendant) {
                    unvisited.push(descendant);
                }
            }
        }
        descendants.contains(heir)
    }

    /// Returns the EPGs of one name, in any application profile.
    pub fn named<'f>(&'f self, name: &'f str) -> impl Iterator<Item = (&'f EpgDn, &'f Epg)> {
        self.epgs
            .range(EpgDn::lower_bound(name)..)
            .take_while(move |(dn, _)| dn.name.as_str() == name)
            .map(|(dn, epg)| (dn, epg.as_ref()))
    }
}

/// An endpoint group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Epg {
    pub annotation: String,
    pub description: String,
    pub bridge_domain: String,
    /// This is false if the APIC has not found that bridge domain, or has fallen back to the default one.
    pub is_bridge_domain_found: bool,
    /// Its bindings to VMM and physical domains.
    pub domains: Vec<Relation>,
    /// Its links to the EPGs whose contracts it inherits.
    pub masters: Vec<Relation>,
    pub contracts: Contracts,
}

/// A reference from an EPG to another object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Relation {
    /// The other object's DN.
    pub target: String,
    pub annotation: String,
    /// Whether the APIC has found the other object.
    pub is_formed: bool,
}

impl Epg {
    pub fn binding(&self, domain: &str) -> Option<&Relation> {
        self.domains.iter().find(|binding| binding.target == domain)
    }

    pub fn master_link(&self, master: &str) -> Option<&Relation> {
        self.masters.iter().find(|link| link.target == master)
    }

    pub fn inherits_from(&self, master: &EpgDn) -> bool {
        self.master_link(&master.to_string()).is_some()
    }

    /// Returns the VMM domain of another cluster whose pods may be in this EPG.
    pub fn other_cluster(&self, our_domain: &str) -> Option<&str> {
        self.domains
            .iter()
            .map(|binding| binding.target.as_str())
            .find(|domain| is_cluster_domain(domain) && *domain != our_domain)
    }
}

fn is_cluster_domain(dn: &str) -> bool {
    dn.starts_with("uni/vmmp-Kubernetes/") || dn.starts_with("uni/vmmp-OpenShift/")
}

/// Says which of the objects that an EPG can refer to exist. We have to check that ourselves,
/// because the APIC accepts a relation to an object that does not exist.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Targets {
    /// The names of the tenant's application profiles.
    pub profiles: BTreeSet<String>,
    /// The names of the bridge domains in the tenant and in `common`.
    pub bridge_domains: BTreeSet<String>,
    /// Whether the cluster's VMM domain exists.
    pub has_domain: bool,
}
