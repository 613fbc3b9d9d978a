//! A cluster and a fabric in memory. Every change is checked against the planner's promises before
//! it takes effect.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use crate::model::cluster::{Cluster, Namespace, Phase};
use crate::model::fabric::{Epg, Fabric, Relation, Targets};
use crate::model::group::Group;
use crate::model::mark::{ClusterId, OUR_DESCRIPTION};
use crate::model::names::{EpgDn, Name};
use crate::model::policy::{Allowed, Policy};
use crate::model::resource::{FINALIZER, Key, Resource, Spec};
use crate::model::site::Site;
use crate::model::status::Status;
use crate::model::usage::{Attachments, Usage, Workloads};
use crate::plan::{self, Change, Circumstances, EpgWrite, Inputs, Plan};

const DOMAIN: &str = "uni/vmmp-Kubernetes/dom-kube";
/// Resources in this namespace may adopt.
pub const TRUSTED: &str = "default";
pub const UNTRUSTED: &str = "team";
/// The first name is free. The second has someone's Namespace and unmarked EPG, the third has
/// Terraform's EPG, and the last is the system's.
pub const NAMES: [&str; 4] = ["new", "existing", "terraformed", "kube-default"];
pub const PROFILES: [&str; 2] = ["a", "b"];
/// Someone has linked the EPG `existing` to this master by hand.
pub const FOREIGN_MASTER: &str = "someone's";

#[derive(Clone, Debug)]
pub enum Step {
    /// A user creates or edits a resource.
    Write { key: Key, spec: Spec },
    /// A user deletes a resource.
    Delete(Key),
    /// A resource loses its status, as in a restore from a backup.
    LoseStatus(Key),
    /// Someone deletes an EPG on the APIC.
    DeleteEpg(EpgDn),
    /// Kubernetes removes the terminating Namespaces.
    FinishNamespaces,
    /// The operator makes a plan, and dies after `max_changes` of its changes.
    Pass { key: Key, max_changes: usize },
}

pub fn dn(profile: &str, name: &str) -> EpgDn {
    EpgDn::from_parts("t", profile, name).unwrap()
}

pub struct Simulation {
    pub policy: Policy,
    pub site: Site,
    pub cluster: Cluster,
    pub fabric: Fabric,
    pub usage: Usage,
    pub circumstances: Circumstances,
    last_uid: usize,
}

impl Simulation {
    pub fn new() -> Self {
        let mut simulation = Self {
            policy: Policy {
                adopt_from: vec![Allowed::One(TRUSTED.into())],
                allowed_profiles: vec![Allowed::Any],
                ..Policy::default()
            },
            site: site(),
            cluster: Cluster::default(),
            fabric: initial_fabric(),
            usage: nothing_in_use(),
            circumstances: Circumstances::default(),
            last_uid: 0,
        };
        simulation.add_namespace("existing");
        simulation
    }

    pub fn inputs(&self) -> Inputs<'_> {
        Inputs {
            policy: &self.policy,
            cluster: &self.cluster,
            backend: Ok((&self.site, &self.fabric)),
            usage: &self.usage,
            has_projects: None,
            circumstances: self.circumstances,
        }
    }

    pub fn plan(&self, key: &Key) -> Plan {
        match self.cluster.resources.get(key) {
            Some(resource) => plan::plan(self.inputs(), resource).unwrap(),
            None => Plan::default(),
        }
    }

    /// Returns the Namespace, and creates it first if there is none.
    pub fn add_namespace(&mut self, name: &str) -> &mut Namespace {
        self.last_uid += 1;
        let new = Namespace {
            name: name.into(),
            uid: self.last_uid.to_string(),
            ..Namespace::default()
        };
        self.namespaces_mut()
            .entry(name.into())
            .or_insert(Box::new(new))
    }

    pub fn epg_mut(&mut self, dn: &EpgDn) -> &mut Epg {
        Rc::make_mut(self.fabric.epgs.get_mut(dn).unwrap())
    }

    pub fn namespaces_mut(&mut self) -> &mut BTreeMap<String, Box<Namespace>> {
        Arc::make_mut(&mut self.cluster.namespaces)
    }

    fn resources_mut(&mut self) -> &mut BTreeMap<Key, Box<Resource>> {
        Arc::make_mut(&mut self.cluster.resources)
    }

    pub fn resource_mut(&mut self, key: &Key) -> &mut Resource {
        self.resources_mut().get_mut(key).unwrap()
    }

    pub fn take(&mut self, step: Step) {
        let resources = self.resources_mut();
        match step {
            Step::Write { key, spec } => {
                let resource = resources.entry(key.clone()).or_default();
                resource.key = key;
                resource.spec = spec;
            }
            Step::Delete(key) => {
                if let Some(resource) = resources.get_mut(&key) {
                    resource.deleted_at = Some(Time(Timestamp::UNIX_EPOCH));
                }
            }
            Step::LoseStatus(key) => {
                if let Some(resource) = resources.get_mut(&key) {
                    resource.status = Status::default();
                }
            }
            Step::DeleteEpg(dn) => {
                self.fabric.epgs.remove(&dn);
            }
            Step::FinishNamespaces => {
                self.namespaces_mut()
                    .retain(|_, namespace| namespace.phase == Phase::Active);
            }
            Step::Pass { key, max_changes } => {
                for change in self.plan(&key).due().iter().take(max_changes) {
                    self.check(&key, change);
                    self.apply(&key, change);
                }
            }
        }
        self.resources_mut()
            .retain(|_, resource| !resource.is_deleted() || resource.has_finalizer());
    }

    /// Gives every resource more whole passes than it should need.
    pub fn settle(&mut self) {
        for _ in 0..8 {
            let keys: Vec<Key> = self.cluster.resources.keys().cloned().collect();
            for key in keys {
                self.take(Step::Pass {
                    key,
                    max_changes: usize::MAX,
                });
            }
            self.take(Step::FinishNamespaces);
        }
    }

    fn check(&self, key: &Key, change: &Change) {
        let resource = &self.cluster.resources[key];
        match change {
            Change::WriteEpg(write) => {
                self.check_may_touch_epg(resource, &write.dn);
                self.check_write(key, write);
            }
            Change::CreateNamespace { epg, .. } => self.check_may_send_pods(resource, epg),
            Change::AnnotateNamespace(update) => self.check_may_send_pods(resource, &update.to),
            Change::DeleteNamespace { .. } => {
                self.check_may_touch_namespace(resource);
                assert!(resource.is_deleted());
                assert!(resource.spec.is_managed);
            }
            Change::DeleteEpg(dn) => {
                self.check_may_touch_epg(resource, dn);
                assert!(resource.spec.is_managed);
                for namespace in self.cluster.namespaces.values() {
                    assert_ne!(namespace.epg(&self.site).as_ref(), Some(dn), "it has pods");
                }
            }
            _ => {}
        }
    }

    fn check_may_touch_epg(&self, resource: &Resource, dn: &EpgDn) {
        let our_suffix = format!(":{}", resource.key.namespace);
        let epg = self.fabric.epg(dn);
        check_may_touch(
            resource,
            epg.is_some_and(|epg| !epg.annotation.ends_with(&our_suffix)),
        );
    }

    fn check_may_touch_namespace(&self, resource: &Resource) {
        let namespace = self.cluster.namespace(&resource.key.name);
        check_may_touch(
            resource,
            namespace.is_some_and(|namespace| !namespace.is_owned_by(&resource.key)),
        );
    }

    fn check_may_send_pods(&self, resource: &Resource, dn: &EpgDn) {
        self.check_may_touch_namespace(resource);
        let binding = self.fabric.epgs[dn].binding(DOMAIN);
        assert!(
            binding.is_some(),
            "pods are sent to an EPG that cannot take them"
        );
    }

    fn check_write(&self, key: &Key, write: &EpgWrite) {
        let existing = self.fabric.epg(&write.dn);
        let is_untrusted = key.namespace == UNTRUSTED;
        assert_eq!(write.is_new(), existing.is_none());
        assert!(!write.unlink_masters.contains(&FOREIGN_MASTER.to_owned()));
        if let Some(master) = &write.link_master {
            assert!(!master.ends_with("missing"));
            if is_untrusted {
                assert_eq!(*master, self.site.default_epg.to_string());
            }
        }
        if let Some(bridge_domain) = &write.set_bridge_domain {
            assert_ne!(bridge_domain.as_str(), "missing");
            let is_unmarked = existing.is_some_and(|epg| epg.annotation.is_empty());
            assert!(!is_unmarked, "an adopted EPG is moved");
            if is_untrusted {
                assert_eq!(*bridge_domain, self.site.bridge_domain);
            }
        }
    }

    fn apply(&mut self, key: &Key, change: &Change) {
        match change {
            Change::AskBrake | Change::AwaitNamespace => {}
            Change::DropApproval => self.resource_mut(key).is_approved = false,
            Change::Record(record) => self.resource_mut(key).status.record = Some(record.clone()),
            Change::AddFinalizer => self.resource_mut(key).finalizers.push(FINALIZER.into()),
            Change::Release { .. } => self.resource_mut(key).finalizers.clear(),
            Change::WriteEpg(write) => self.write_epg(write),
            Change::CreateNamespace { epg, .. } => self.send_pods(key, epg),
            Change::AnnotateNamespace(update) => self.send_pods(key, &update.to),
            Change::DeleteNamespace { .. } => {
                let namespace = self.namespaces_mut().get_mut(&key.name).unwrap();
                namespace.phase = Phase::Terminating;
            }
            Change::DeleteEpg(dn) => {
                self.fabric.epgs.remove(dn);
            }
        }
    }

    fn send_pods(&mut self, owner: &Key, epg: &EpgDn) {
        let namespace = self.add_namespace(&owner.name);
        namespace.is_labelled = true;
        namespace.owner = Some(owner.to_string());
        namespace.group = Group::from(epg);
    }

    fn write_epg(&mut self, write: &EpgWrite) {
        let new = Epg {
            description: OUR_DESCRIPTION.into(),
            is_bridge_domain_found: true,
            ..Epg::default()
        };
        let relation_to = |target: &str| Relation {
            target: target.into(),
            annotation: write.relation_mark.clone(),
            is_formed: true,
        };
        let entry = self.fabric.epgs.entry(write.dn.clone());
        let epg = Rc::make_mut(entry.or_insert(Rc::new(new)));
        if let Some(mark) = &write.epg_mark {
            epg.annotation = mark.clone();
        }
        if let Some(name) = &write.set_bridge_domain {
            epg.bridge_domain = name.to_string();
        }
        if let Some(domain) = &write.bind_domain {
            epg.domains.push(relation_to(domain));
        }
        epg.masters
            .retain(|link| !write.unlink_masters.contains(&link.target));
        if let Some(master) = &write.link_master {
            epg.masters.push(relation_to(master));
        }
    }
}

/// `is_someone_elses` says that the object exists and does not carry this resource's mark.
fn check_may_touch(resource: &Resource, is_someone_elses: bool) {
    let key = &resource.key;
    assert!(resource.has_finalizer(), "{key} acts without a finalizer");
    assert_ne!(key.name, "kube-default", "the system's name is used");
    if is_someone_elses {
        assert_eq!(key.namespace, TRUSTED, "{key} adopts");
    }
}

fn site() -> Site {
    let name = |text| Name::new(text).unwrap();
    Site {
        tenant: name("t"),
        domain: DOMAIN.into(),
        cluster: ClusterId::of(&name("kube")),
        profile: name("a"),
        bridge_domain: name("pods"),
        system_namespaces: BTreeSet::new(),
        system_epgs: BTreeSet::new(),
        default_epg: dn("a", "kube-default"),
        default_group: Group::default(),
        namespace_groups: Default::default(),
        is_chained: false,
    }
}

fn initial_fabric() -> Fabric {
    let unmarked = Epg {
        bridge_domain: "other".into(),
        is_bridge_domain_found: true,
        ..Epg::default()
    };
    let mut hand_made = unmarked.clone();
    hand_made.masters.push(Relation {
        target: FOREIGN_MASTER.into(),
        ..Relation::default()
    });
    let terraformed = Epg {
        annotation: "orchestrator:terraform".into(),
        ..unmarked.clone()
    };
    let epgs = [
        (dn("a", "existing"), hand_made),
        (dn("a", "terraformed"), terraformed),
        (dn("a", "kube-default"), unmarked.clone()),
        (dn("a", "gold"), unmarked),
    ];
    let targets = Targets {
        profiles: PROFILES.map(String::from).into(),
        bridge_domains: ["pods", "other"].map(String::from).into(),
        has_domain: true,
    };
    Fabric {
        epgs: epgs.map(|(dn, epg)| (dn, Rc::new(epg))).into(),
        targets: Some(targets),
    }
}

fn nothing_in_use() -> Usage {
    let mut usage = Usage {
        workloads: Some(Workloads::default()),
        ..Usage::default()
    };
    for profile in PROFILES {
        for name in NAMES {
            usage
                .attachments
                .insert(dn(profile, name), Attachments::default());
        }
    }
    usage
}
