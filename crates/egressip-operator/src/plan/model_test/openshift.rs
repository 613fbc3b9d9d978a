//! OpenShift in the model: SDN, OVN and cloud-network-config-controller, one round at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::aws::{Aws, LIMIT};
use crate::model::address_list::Ip;
use crate::model::cloud::Refusal;
use crate::model::cluster::{CloudConfig, CloudFailure, CloudIp, Cluster, HostSubnet, Node};
use crate::model::mode::Mode;
use crate::plan::tracker::Answer;

/// cloud-network-config-controller gives up after so many.
const TRIES: u8 = 15;

#[derive(Default)]
pub struct OpenShift {
    /// The addresses that SDN has asked a CloudPrivateIPConfig for, with their nodes.
    requested: BTreeMap<Ip, String>,
    tries: BTreeMap<Ip, u8>,
}

pub fn join(mode: Mode, cluster: &mut Cluster, name: &str) {
    let cloud_config = CloudConfig {
        capacity: Some(LIMIT - 1),
        ..CloudConfig::default()
    };
    let node = Node {
        instance: Some(name.into()),
        is_ready: true,
        is_assignable: true,
        cloud_config: (mode != Mode::Sdn).then_some(cloud_config),
        ..Node::default()
    };
    Arc::make_mut(&mut cluster.nodes).insert(name.into(), node);
    if mode != Mode::Ovn {
        Arc::make_mut(&mut cluster.host_subnets).insert(name.into(), HostSubnet::default());
    }
}

pub fn leave(cluster: &mut Cluster, name: &str) {
    Arc::make_mut(&mut cluster.nodes).remove(name);
    if let Some(host_subnet) = Arc::make_mut(&mut cluster.host_subnets).get_mut(name) {
        host_subnet.meta.is_terminating = true;
    }
}

/// The release is skipped if the Node is gone.
pub fn delete_config(cluster: &mut Cluster, aws: &mut Aws, ip: Ip) {
    let config = Arc::make_mut(&mut cluster.cloud_ips)
        .remove(&ip)
        .unwrap_or_default();
    if config.is_assigned && cluster.nodes.contains_key(&config.node) {
        aws.unassign(&config.node, ip);
    }
}

impl OpenShift {
    /// SDN sees every write, also one that is undone before its next round.
    pub fn notice(&mut self, cluster: &Cluster) {
        self.requested.retain(|ip, node| {
            let host_subnet = cluster.host_subnets.get(node);
            host_subnet.is_some_and(|host_subnet| host_subnet.ips.contains(ip))
        });
    }

    pub fn act(&mut self, mode: Mode, cluster: &mut Cluster, aws: &mut Aws, now: Timestamp) {
        tend_namespaces(mode, cluster);
        let wanted = match mode {
            Mode::Sdn => return,
            Mode::SdnCloud => sdn(cluster),
            Mode::Ovn => ovn(cluster, aws),
        };
        for (ip, config) in BTreeMap::clone(&cluster.cloud_ips) {
            if wanted.get(&ip) != Some(&config.node) {
                delete_config(cluster, aws, ip);
            }
        }
        for (ip, node) in &wanted {
            let was_requested = mode == Mode::SdnCloud && self.requested.get(ip) == Some(node);
            if !was_requested && !cluster.cloud_ips.contains_key(ip) {
                let config = CloudIp {
                    node: node.clone(),
                    ..CloudIp::default()
                };
                Arc::make_mut(&mut cluster.cloud_ips).insert(*ip, config);
                self.tries.insert(*ip, 0);
            }
        }
        self.requested = wanted;
        for (ip, config) in Arc::make_mut(&mut cluster.cloud_ips) {
            let tries = self.tries.entry(*ip).or_default();
            if !config.is_assigned && *tries < TRIES {
                *tries += 1;
                assign(aws, *ip, config, now);
            }
        }
        report_to_egress_ips(cluster);
    }
}

fn assign(aws: &mut Aws, ip: Ip, config: &mut CloudIp, now: Timestamp) {
    let answer = aws.assign(&config.node, ip, false);
    config.is_assigned = answer == Answer::Done;
    config.failure = (!config.is_assigned).then(|| {
        Box::new(CloudFailure {
            refusal: match answer {
                Answer::InUse => Some(Refusal::InUse),
                Answer::InterfaceFull => Some(Refusal::InterfaceFull),
                _ => None,
            },
            message: "refused".into(),
            at: now,
        })
    });
}

fn tend_namespaces(mode: Mode, cluster: &mut Cluster) {
    let namespaces = Arc::make_mut(&mut cluster.namespaces);
    namespaces.retain(|_, namespace| !namespace.meta.is_gone() || !namespace.is_emptied);
    for (name, namespace) in namespaces {
        namespace.is_emptied = namespace.meta.is_terminating;
        if mode != Mode::Ovn {
            Arc::make_mut(&mut cluster.net_namespaces)
                .entry(name.clone())
                .or_default();
        }
    }
    Arc::make_mut(&mut cluster.host_subnets).retain(|_, host_subnet| !host_subnet.meta.is_gone());
}

fn report_to_egress_ips(cluster: &mut Cluster) {
    for object in Arc::make_mut(&mut cluster.egress_ips).values_mut() {
        object.nodes.clear();
        for ip in &object.ips {
            if let Some(config) = cluster.cloud_ips.get(ip)
                && config.is_assigned
            {
                object.nodes.insert(*ip, config.node.clone());
            }
        }
    }
}

/// The node on which SDN wants each address.
fn sdn(cluster: &Cluster) -> BTreeMap<Ip, String> {
    let is_live = |ip: &Ip| {
        cluster
            .net_namespaces
            .values()
            .any(|object| object.ips.contains(ip))
    };
    let mut wanted = BTreeMap::new();
    for (node, host_subnet) in cluster.host_subnets.iter() {
        if !cluster.nodes.contains_key(node) {
            continue;
        }
        assert!(
            host_subnet.ips.len() < LIMIT,
            "SDN ignores {node}, which lists more than its capacity"
        );
        for ip in host_subnet.ips.iter().filter(|ip| is_live(ip)) {
            wanted.insert(*ip, node.clone());
        }
    }
    wanted
}

/// The node on which OVN wants each address. One that is on a Ready node chooses first, and prefers to stay.
fn ovn(cluster: &Cluster, aws: &Aws) -> BTreeMap<Ip, String> {
    let current_node = |ip: &Ip| cluster.cloud_ips.get(ip).map(|config| &config.node);
    let mut addresses = Vec::new();
    for object in cluster.egress_ips.values() {
        addresses.extend(object.ips.iter().map(|ip| (ip, &object.ips)));
    }
    addresses
        .sort_by_key(|(ip, _)| !current_node(ip).is_some_and(|node| cluster.is_node_ready(node)));

    let mut wanted = BTreeMap::<Ip, String>::new();
    for (ip, siblings) in addresses {
        let fits = |(name, node): &(&String, &Node)| {
            let is_in_subnet = aws
                .subnet_of(name)
                .is_some_and(|subnet| subnet.cidr.contains(ip));
            let has_room = wanted.values().filter(|chosen| chosen == name).count() < LIMIT - 1;
            let has_sibling = siblings
                .iter()
                .any(|sibling| wanted.get(sibling) == Some(name));
            node.is_ready && node.is_assignable && is_in_subnet && has_room && !has_sibling
        };
        let candidates = cluster.nodes.iter().filter(fits);
        if let Some((name, _)) = candidates.min_by_key(|(name, _)| current_node(ip) != Some(name)) {
            wanted.insert(*ip, name.clone());
        }
    }
    wanted
}
