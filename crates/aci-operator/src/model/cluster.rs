//! A snapshot of the cluster's AciNamespaces and Namespaces.

use std::collections::BTreeMap;
use std::sync::Arc;

use operator_kit::cluster::Undecodable;

use super::group::Group;
use super::names::EpgDn;
use super::resource::{Key, Resource};
use super::site::Site;

/// This annotation names the AciNamespace that a Namespace belongs to, as `NAMESPACE/NAME`.
pub const OWNER: &str = "aci.fairlead.dev/owner";
/// We label our Namespaces as the predecessor did.
pub const LABEL_KEY: &str = "controller";
pub const LABEL_VALUE: &str = "ACI-Operator";

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// Both kinds are boxed because they are large, and a map leaves up to half of its slots empty.
    pub resources: Arc<BTreeMap<Key, Box<Resource>>>,
    pub namespaces: Arc<BTreeMap<String, Box<Namespace>>>,
    /// The objects in these two maps exist, though the two maps above lack them.
    pub undecodable_resources: BTreeMap<Key, Undecodable>,
    pub undecodable_namespaces: BTreeMap<String, Undecodable>,
}

impl Cluster {
    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        self.namespaces.get(name).map(Box::as_ref)
    }

    /// Returns the AciNamespaces of one name, in any namespace.
    pub fn named<'c>(&'c self, name: &'c str) -> impl Iterator<Item = &'c Resource> {
        entries_named(&self.resources, name).map(|(_, resource)| resource.as_ref())
    }

    pub fn undecodable_named<'c>(&'c self, name: &'c str) -> impl Iterator<Item = &'c Key> {
        entries_named(&self.undecodable_resources, name).map(|(key, _)| key)
    }

    /// Returns the keys of all AciNamespaces of one name, whether or not they can be decoded.
    pub fn keys_named(&self, name: &str) -> Vec<Key> {
        let decoded = self.named(name).map(|resource| &resource.key);
        decoded
            .chain(self.undecodable_named(name))
            .cloned()
            .collect()
    }
}

fn entries_named<'m, T>(
    map: &'m BTreeMap<Key, T>,
    name: &'m str,
) -> impl Iterator<Item = (&'m Key, &'m T)> {
    let lower_bound = Key {
        name: name.to_owned(),
        namespace: String::new(),
    };
    map.range(lower_bound..)
        .take_while(move |(key, _)| key.name == name)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace {
    pub name: String,
    pub uid: String,
    /// Its `resourceVersion`.
    pub version: String,
    pub phase: Phase,
    /// Whether it has our label.
    pub is_labelled: bool,
    /// The value of the annotation [`OWNER`].
    pub owner: Option<String>,
    /// The value of its endpoint-group annotation. Without that annotation, the group is empty.
    pub group: Group,
}

impl Namespace {
    /// Returns the EPG that its annotation names. What the annotation omits comes from the CNI's default.
    pub fn epg(&self, site: &Site) -> Option<EpgDn> {
        if self.group == Group::default() {
            return None;
        }
        self.group.over(site.default_group_of(&self.name)).dn()
    }

    pub fn is_owned_by(&self, resource: &Key) -> bool {
        self.owner == Some(resource.to_string())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Active,
    Terminating,
    /// The Namespace is terminating, and only AciNamespaces are left in it. A resource that waited
    /// for it to go might be waiting for itself.
    Emptied,
}
