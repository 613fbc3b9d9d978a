//! The Kubernetes objects that the planner needs, reduced to the fields that it needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::core::Selector;
use operator_kit::controls::Controls;
use operator_kit::finding::StoredFinding;

use crate::crd::{Spec, Status};
use crate::model::address_list::Ip;
use crate::model::cloud::Refusal;
use crate::model::kind::Kind;
use crate::model::names;
use crate::reasons::Finding;

/// The maps are shared with the caches, so a clone copies no object. What is both large and numerous is
/// boxed, since a map leaves up to half of its slots empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    pub namespaces: Arc<BTreeMap<String, Box<Namespace>>>,
    pub nodes: Arc<BTreeMap<String, Node>>,
    pub records: Arc<BTreeMap<Ip, Box<Record>>>,
    pub net_namespaces: Arc<BTreeMap<String, NetNamespace>>,
    pub host_subnets: Arc<BTreeMap<String, HostSubnet>>,
    pub egress_ips: Arc<BTreeMap<String, Box<EgressIp>>>,
    pub cloud_ips: Arc<BTreeMap<Ip, CloudIp>>,
    pub network: NetworkConfig,
    /// The network type that OpenShift is migrating to.
    pub migrating_to: Option<String>,
    /// The objects that exist but cannot be decoded, by kind and name. None of them is in the maps
    /// above, and none may be taken for absent.
    pub undecodable: BTreeMap<Kind, BTreeMap<String, Finding>>,
}

/// What OpenShift's `Network` object says of the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NetworkConfig {
    pub network_type: Option<String>,
    /// Whether pods have IPv6 addresses. It is unknown if the object lists no ranges.
    pub has_ipv6_pods: Option<bool>,
}

/// What a conditional write needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meta {
    pub version: String,
    pub finalizers: Vec<String>,
    pub is_terminating: bool,
}

impl Meta {
    pub fn has(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|present| present == finalizer)
    }

    /// Whether the API server deletes the object now, since no finalizer holds it any more.
    pub fn is_gone(&self) -> bool {
        self.is_terminating && self.finalizers.is_empty()
    }

    /// Adds or removes a finalizer. An object that is being deleted takes no new one.
    pub fn set(&mut self, finalizer: &str, is_wanted: bool) {
        if !is_wanted {
            self.finalizers.retain(|present| present != finalizer);
        } else if !self.has(finalizer) && !self.is_terminating {
            self.finalizers.push(finalizer.to_owned());
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    pub meta: Meta,
    pub uid: String,
    /// When it was created, in seconds since 1970. Of two that ask for one address, the older gets it.
    pub created: i64,
    /// It is being deleted, and Kubernetes has removed all that was in it, so no pod is left.
    pub is_emptied: bool,
    /// The labels are kept only if the namespace opts in or has our finalizer. Its planned versions share them.
    pub labels: Arc<[(String, String)]>,
    pub is_opted_in: bool,
    /// The `egressips` annotation, as written.
    pub addresses: Option<String>,
    pub controls: Controls,
    /// Our condition on it, which is present only while the namespace is held up.
    pub condition: Option<Box<NamespaceCondition>>,
    /// The finding behind that condition, from the annotation [`names::FINDING`].
    pub stored_finding: Option<Box<StoredFinding>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamespaceCondition {
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub instance: Option<String>,
    pub zone: Option<String>,
    pub is_ready: bool,
    /// It is not reserved for the control plane.
    pub is_worker: bool,
    /// It is cordoned, or the autoscaler is removing it.
    pub is_retiring: bool,
    /// OVN may put egress addresses on it.
    pub is_assignable: bool,
    /// This is present where cloud-network-config-controller does the assigning.
    pub cloud_config: Option<CloudConfig>,
}

/// What cloud-network-config-controller says of a node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CloudConfig {
    /// The interface that it assigns to.
    pub interface: Option<String>,
    /// How many egress addresses the node may have, unless the annotation is unreadable.
    pub capacity: Option<usize>,
    pub has_ipv6: bool,
}

/// An EgressAddress.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub version: String,
    pub generation: Option<i64>,
    /// Seconds since 1970.
    pub created: i64,
    /// Drafts and plans share it, as long as they leave it as it is.
    pub spec: Arc<Spec>,
    /// It is kept [without repeats](Status::without_repeats).
    pub status: Status,
    /// Why the spec cannot be decoded. If this is set, `spec` names the namespace and says nothing else.
    pub undecodable: Option<Box<Finding>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NetNamespace {
    pub meta: Meta,
    pub ips: Vec<Ip>,
    /// Projects that are joined have the same netid.
    pub netid: Option<u64>,
    /// The annotation [`WRITTEN_AFTER`](crate::model::names::WRITTEN_AFTER).
    pub written_after: Option<String>,
    /// A copy of the Namespace's annotation.
    pub addresses: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostSubnet {
    pub meta: Meta,
    pub ips: Vec<Ip>,
    /// It has `egressCIDRs`, so SDN fills `ips` itself.
    pub is_automatic: bool,
    /// The annotations that name each address's namespace. aws-egressip-operator leaves stale ones.
    pub owners: BTreeMap<Ip, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EgressIp {
    pub meta: Meta,
    /// Seconds since 1970.
    pub created: i64,
    pub ips: Vec<Ip>,
    pub selects: Selects,
    /// The selectors as they are written, unless they are just what we write.
    pub other_selectors: Option<serde_json::Value>,
    pub is_labelled_ours: bool,
    /// The node that OVN reports for each address.
    pub nodes: BTreeMap<Ip, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selects {
    /// Every pod of this namespace, with IPv4 addresses only.
    Namespace(String),
    /// The pods of the namespaces with these labels: all of them, or those that a pod selector matches.
    Labels {
        namespaces: Selector,
        is_every_pod: bool,
    },
    /// Its selector is invalid.
    Nothing,
}

/// A CloudPrivateIPConfig.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CloudIp {
    pub node: String,
    pub is_assigned: bool,
    pub failure: Option<Box<CloudFailure>>,
}

/// cloud-network-config-controller's last try to assign an address, if it failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CloudFailure {
    pub refusal: Option<Refusal>,
    pub message: String,
    pub at: Timestamp,
}

impl CloudIp {
    pub fn was_refused(&self, refusal: Refusal) -> bool {
        let failure = self.failure.as_ref();
        failure.is_some_and(|failure| failure.refusal == Some(refusal))
    }
}

impl Cluster {
    /// The EgressIP that is, or can become, ours for this namespace.
    pub fn own_egress_ip(&self, namespace: &str) -> Option<&EgressIp> {
        let found = self.egress_ips.get(&names::egress_ip(namespace))?;
        let selects_it =
            matches!(&found.selects, Selects::Namespace(selected) if selected == namespace);
        (found.is_labelled_ours || selects_it).then_some(found.as_ref())
    }

    /// Whether cloud-network-config-controller has annotated any node.
    pub fn has_cloud_nodes(&self) -> bool {
        self.nodes.values().any(|node| node.cloud_config.is_some())
    }

    pub fn is_dual_stack(&self) -> bool {
        self.network.has_ipv6_pods.unwrap_or_else(|| {
            let mut configs = self.nodes.values().flat_map(|node| &node.cloud_config);
            configs.any(|config| config.has_ipv6)
        })
    }

    pub fn is_node_ready(&self, name: &str) -> bool {
        self.nodes.get(name).is_some_and(|node| node.is_ready)
    }

    /// Whether the Node is missing or not Ready. One that cannot be decoded is neither.
    pub fn is_node_down(&self, name: &str) -> bool {
        !self.is_node_ready(name) && self.why_undecodable(Kind::Node, name).is_none()
    }

    pub fn is_paused(&self, name: &str) -> bool {
        let namespace = self.namespaces.get(name);
        namespace.is_some_and(|namespace| namespace.controls.is_paused)
    }

    /// Whether there is such a Node, even one that cannot be decoded.
    pub fn has_node(&self, name: &str) -> bool {
        self.nodes.contains_key(name) || self.why_undecodable(Kind::Node, name).is_some()
    }

    pub fn why_undecodable(&self, kind: Kind, name: &str) -> Option<&Finding> {
        self.undecodable.get(&kind)?.get(name)
    }

    /// Why the Node or the HostSubnet of this name cannot be decoded.
    pub fn why_node_undecodable(&self, name: &str) -> Option<&Finding> {
        self.why_undecodable(Kind::Node, name)
            .or_else(|| self.why_undecodable(Kind::HostSubnet, name))
    }

    /// One finding for each object that cannot be decoded.
    pub fn undecodable_findings(&self) -> impl Iterator<Item = &Finding> {
        let objects = self.undecodable.values().flat_map(BTreeMap::values);
        let records = self
            .records
            .values()
            .filter_map(|record| record.undecodable.as_deref());
        objects.chain(records)
    }

    /// The namespace that an address is recorded for.
    pub fn owner(&self, ip: &Ip) -> Option<&str> {
        self.records
            .get(ip)
            .map(|record| record.spec.namespace.as_str())
    }
}
