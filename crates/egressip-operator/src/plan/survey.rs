//! Who holds and who lists each address.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Deref;

use ipnet::Ipv4Net;

use super::Inputs;
use crate::crd::Spec;
use crate::model::address_list::Ip;
use crate::model::cloud::Refusal;
use crate::model::cloud::{InterfaceId, Subnet};
use crate::model::kind::Kind;
use crate::model::mode::Mode;
use crate::model::names;
use crate::plan::hosts::{self, Host};
use crate::plan::undecodable::Affected;
use crate::reasons::Finding;

/// The inputs, indexed.
pub struct Survey<'a> {
    inputs: Inputs<'a>,
    /// The hosts, by instance id.
    pub hosts: BTreeMap<String, Host>,
    /// The zones that have a worker Node.
    pub worker_zones: BTreeSet<&'a str>,
    /// On OVN, nothing would assign addresses in EC2.
    pub lacks_cloud_controller: bool,
    pub is_dual_stack: bool,
    instances_by_node: BTreeMap<String, String>,
    /// The subnets that have a host, and whether any of their hosts is eligible.
    subnets_with_hosts: BTreeMap<String, bool>,
    /// The interfaces that have each address. In the middle of a reassignment, a listing may show two.
    interfaces: BTreeMap<Ip, Vec<&'a InterfaceId>>,
    /// The delegated prefixes, each under its first address.
    prefixes: BTreeMap<Ip, (Ipv4Net, &'a InterfaceId)>,
    /// The NetNamespaces and EgressIPs that list each address.
    listers: BTreeMap<Ip, Vec<Lister<'a>>>,
    /// The names of the HostSubnets that list each address.
    host_subnets: BTreeMap<Ip, Vec<&'a String>>,
    pub undecodable: Affected<'a>,
    /// For each subnet that has any, one node whose Node or HostSubnet cannot be decoded.
    pub undecodable_nodes: BTreeMap<String, String>,
}

/// A NetNamespace or an EgressIP that lists an address.
pub struct Lister<'a> {
    /// The namespace whose own object it is, if it is any namespace's.
    namespace: Option<&'a str>,
    kind: Kind,
    name: &'a str,
}

impl fmt::Display for Lister<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.resource().kind, self.name)
    }
}

/// Nearly every address has one entry in an index, and `push` alone would make room for four.
fn add_to<T>(index: &mut BTreeMap<Ip, Vec<T>>, ip: Ip, entry: T) {
    let entries = index.entry(ip).or_insert_with(|| Vec::with_capacity(1));
    entries.push(entry);
}

/// Where EC2 has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder<'s> {
    Nobody,
    /// It is a secondary address of one of the cluster's hosts. That alone does not make it ours.
    Host(&'s Host, &'s InterfaceId),
    Stranger(&'s str),
}

impl<'a> Deref for Survey<'a> {
    type Target = Inputs<'a>;

    fn deref(&self) -> &Inputs<'a> {
        &self.inputs
    }
}

impl<'a> Survey<'a> {
    pub fn new(inputs: Inputs<'a>) -> Self {
        let cluster = inputs.cluster;
        let workers = cluster.nodes.values().filter(|node| node.is_worker);
        let mut survey = Self {
            inputs,
            hosts: hosts::hosts(inputs.mode, cluster, inputs.cloud, inputs.learned),
            worker_zones: workers.filter_map(|node| node.zone.as_deref()).collect(),
            lacks_cloud_controller: inputs.mode == Mode::Ovn && !cluster.has_cloud_nodes(),
            is_dual_stack: cluster.is_dual_stack(),
            instances_by_node: BTreeMap::new(),
            subnets_with_hosts: BTreeMap::new(),
            interfaces: BTreeMap::new(),
            prefixes: BTreeMap::new(),
            listers: BTreeMap::new(),
            host_subnets: BTreeMap::new(),
            undecodable: Affected::new(cluster),
            undecodable_nodes: BTreeMap::new(),
        };
        survey.index_hosts();
        survey.index_interfaces();
        survey.index_lists();
        survey
    }

    fn index_hosts(&mut self) {
        for host in self.hosts.values() {
            if let Some(node) = &host.node {
                self.instances_by_node
                    .insert(node.clone(), host.instance.clone());
            }
            if host.is_undecodable {
                self.undecodable_nodes
                    .insert(host.subnet.clone(), host.name().to_owned());
            }
            let has_eligible_host = self
                .subnets_with_hosts
                .entry(host.subnet.clone())
                .or_default();
            *has_eligible_host |= host.is_eligible;
        }
    }

    fn index_interfaces(&mut self) {
        for (id, interface) in &self.inputs.cloud.interfaces {
            for ip in interface.addresses() {
                add_to(&mut self.interfaces, ip, id);
            }
            for prefix in &interface.prefixes {
                self.prefixes.insert(prefix.network(), (*prefix, id));
            }
        }
    }

    fn index_lists(&mut self) {
        let cluster = self.inputs.cluster;
        for (name, object) in cluster.net_namespaces.iter() {
            for ip in &object.ips {
                let lister = Lister {
                    namespace: Some(name),
                    kind: Kind::NetNamespace,
                    name,
                };
                add_to(&mut self.listers, *ip, lister);
            }
        }
        for (name, object) in cluster.egress_ips.iter() {
            let namespace = name
                .strip_prefix(names::EGRESS_IP_PREFIX)
                .filter(|namespace| cluster.own_egress_ip(namespace).is_some());
            for ip in &object.ips {
                let lister = Lister {
                    namespace,
                    kind: Kind::EgressIp,
                    name,
                };
                add_to(&mut self.listers, *ip, lister);
            }
        }
        for (name, object) in cluster.host_subnets.iter() {
            for ip in &object.ips {
                add_to(&mut self.host_subnets, *ip, name);
            }
        }
    }

    pub fn has_host(&self, subnet: &Subnet) -> bool {
        self.subnets_with_hosts.contains_key(&subnet.id)
    }

    pub fn has_eligible_host(&self, subnet: &Subnet) -> bool {
        self.subnets_with_hosts.get(&subnet.id) == Some(&true)
    }

    pub fn host_of_node(&self, node: &str) -> Option<&Host> {
        self.hosts.get(self.instances_by_node.get(node)?)
    }

    pub fn hosts_in<'s>(&'s self, subnet: &'s str) -> impl Iterator<Item = &'s Host> {
        self.hosts
            .values()
            .filter(move |host| host.subnet == subnet)
    }

    /// Where EC2 has an address. If the listing shows it on two interfaces, `expected` wins.
    pub fn holder(&self, ip: Ip, expected: Option<&InterfaceId>) -> Holder<'_> {
        let Some(id) = self.interface_with(ip, expected) else {
            return Holder::Nobody;
        };
        let instance = self.instance_with_secondary(id, ip);
        match instance.and_then(|instance| self.hosts.get(instance)) {
            Some(host) => Holder::Host(host, id),
            None => Holder::Stranger(id),
        }
    }

    fn interface_with(&self, ip: Ip, expected: Option<&InterfaceId>) -> Option<&'a InterfaceId> {
        if let Some(ids) = self.interfaces.get(&ip) {
            let preferred = ids.iter().find(|id| Some(**id) == expected);
            return preferred.or(ids.first()).copied();
        }
        let (_, (prefix, id)) = self.prefixes.range(..=ip).next_back()?;
        prefix.contains(&ip).then_some(*id)
    }

    /// The instance that an interface is attached to, if `ip` is one of its secondary addresses.
    fn instance_with_secondary(&self, interface: &str, ip: Ip) -> Option<&'a String> {
        let interface = self.inputs.cloud.interfaces.get(interface)?;
        if !interface.secondaries.contains(&ip) {
            return None;
        }
        interface.instance.as_ref()
    }

    /// Why we cannot tell who has an address. A failed listing of instances can make one of our nodes
    /// look like a stranger.
    pub fn why_holder_unknown(&self, ip: Ip) -> Option<&'a Finding> {
        let unread = &self.inputs.cloud.subnet_of(ip)?.unread;
        if let Some(failure) = &unread.interfaces {
            return Some(failure);
        }
        let failure = unread.instances.as_ref()?;
        match self.holder(ip, None) {
            Holder::Stranger(id) if self.instance_with_secondary(id, ip).is_some() => Some(failure),
            _ => None,
        }
    }

    /// Why the Node or the HostSubnet that an address is on cannot be decoded.
    pub fn why_node_undecodable(&self, ip: Ip) -> Option<&'a Finding> {
        let cluster = self.inputs.cluster;
        if cluster.undecodable.is_empty() {
            return None;
        }
        let mut nodes = self.host_subnets_with(ip).to_vec();
        if let Some(config) = cluster.cloud_ips.get(&ip) {
            nodes.push(&config.node);
        }
        if let Holder::Host(host, _) = self.holder(ip, None) {
            // A host without a name may be the node that the address was last seen on.
            let last_seen = cluster
                .records
                .get(&ip)
                .and_then(|record| record.status.node.as_ref());
            nodes.extend(host.node.as_ref().or(last_seen));
        }
        nodes
            .into_iter()
            .find_map(|node| cluster.why_node_undecodable(node))
    }

    /// Whether nothing may be written for a namespace, not even to fail over.
    pub fn is_left_alone(&self, namespace: &str) -> bool {
        self.cluster.is_paused(namespace) || self.undecodable.namespaces.contains_key(namespace)
    }

    /// Like [`Self::holder`], but `Host` only where the address is there on our account.
    pub fn holder_of_record(&self, ip: Ip, spec: &Spec) -> Holder<'_> {
        match self.holder(ip, spec.interfaces.first()) {
            Holder::Host(host, interface)
                if !spec.ever_worked && !spec.interfaces.contains(interface) =>
            {
                let config = self.cluster.cloud_ips.get(&ip);
                let was_refused = config.is_some_and(|config| {
                    config.failure.is_some() && host.node.as_ref() != Some(&config.node)
                });
                if self.mode == Mode::Sdn || was_refused {
                    Holder::Stranger(interface)
                } else {
                    Holder::Host(host, interface)
                }
            }
            Holder::Nobody if !spec.ever_worked && self.is_in_use_unseen(ip, spec) => {
                Holder::Stranger("an interface that this account cannot see")
            }
            holder => holder,
        }
    }

    /// Whether EC2 has refused the address as being in use, to us or to OpenShift.
    fn is_in_use_unseen(&self, ip: Ip, spec: &Spec) -> bool {
        let learned = self.learned;
        let was_refused = learned.in_use.contains(&ip) && !learned.in_flight.contains_key(&ip);
        if self.mode == Mode::Sdn {
            // We asked for one interface only, so the refusal cannot be about an earlier call of ours.
            return was_refused && spec.interfaces.len() == 1;
        }
        let config = self.cluster.cloud_ips.get(&ip);
        // After a request to unassign it, the refusal is about the interface that it has just left.
        spec.unassign_from.is_none()
            && (was_refused || config.is_some_and(|config| config.was_refused(Refusal::InUse)))
    }

    /// Whether a held address is back on an interface that we had asked EC2 to put it on.
    pub fn has_landed_late(&self, ip: Ip, spec: &Spec) -> bool {
        let Holder::Host(_, interface) = self.holder(ip, None) else {
            return false;
        };
        self.mode == Mode::Sdn && spec.interfaces.contains(interface)
    }

    /// The addresses that the network is told to use for a namespace.
    pub fn live(&self, namespace: &str) -> &'a [Ip] {
        let cluster = self.inputs.cluster;
        match self.mode {
            Mode::Sdn | Mode::SdnCloud => cluster
                .net_namespaces
                .get(namespace)
                .map_or(&[], |object| &object.ips),
            Mode::Ovn => cluster
                .own_egress_ip(namespace)
                .map_or(&[], |object| &object.ips),
        }
    }

    pub fn is_listed_for(&self, ip: Ip, namespace: &str) -> bool {
        let mut listers = self.listers.get(&ip).into_iter().flatten();
        listers.any(|lister| lister.namespace == Some(namespace))
    }

    /// An object that lists the address for anyone else.
    pub fn rival(&self, ip: Ip, namespace: &str) -> Option<&Lister<'a>> {
        let mut listers = self.listers.get(&ip)?.iter();
        listers.find(|lister| lister.namespace != Some(namespace))
    }

    pub fn host_subnets_with(&self, ip: Ip) -> &[&'a String] {
        self.host_subnets.get(&ip).map_or(&[], Vec::as_slice)
    }

    /// Every address in one of OpenShift's objects.
    pub fn listed(&self) -> impl Iterator<Item = &Ip> {
        let configured = self.listers.keys().chain(self.cluster.cloud_ips.keys());
        configured.chain(self.host_subnets.keys())
    }

    /// Whether any namespace's NetNamespace, any EgressIP or a CloudPrivateIPConfig has it.
    pub fn is_configured(&self, ip: Ip) -> bool {
        self.listers.contains_key(&ip) || self.cluster.cloud_ips.contains_key(&ip)
    }
}
