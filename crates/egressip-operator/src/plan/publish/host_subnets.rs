//! The HostSubnets, which tell SDN the node of each address. An address without a record is left where it is.

use std::collections::BTreeMap;

use super::Placements;
use crate::model::address_list::Ip;
use crate::model::cluster::HostSubnet;
use crate::model::mode::Mode;
use crate::model::names::HOST_SUBNET_FINALIZER;
use crate::plan::State;
use crate::plan::change::Change;
use crate::plan::draft::Draft;
use crate::plan::hosting::Publish;
use crate::plan::survey::Survey;

pub(super) fn propose(draft: &mut Draft<'_>, placements: &Placements) {
    let mut by_node = BTreeMap::<&String, Vec<Ip>>::new();
    for ip in placements.keys() {
        if let Publish::OnNode(node) = destination(&draft.survey, placements, *ip) {
            by_node.entry(node).or_default().push(*ip);
        }
    }
    for (name, from) in draft.survey.cluster.host_subnets.iter() {
        let mut to = from.clone();
        if !from.is_automatic {
            remove_departed(&draft.survey, placements, name, &mut to);
            add_placed(
                &draft.survey,
                &by_node.remove(name).unwrap_or_default(),
                &mut to,
            );
        }
        if let Some(is_wanted) = wants_finalizer(&draft.survey, placements, from, &to) {
            to.meta.set(HOST_SUBNET_FINALIZER, is_wanted);
        }
        draft.propose(name, from, to, Change::HostSubnet);
    }
}

/// Where an address should be listed.
fn destination<'p>(survey: &Survey<'_>, placements: &'p Placements, ip: Ip) -> &'p Publish {
    if survey.mode == Mode::Ovn {
        return &Publish::Unchanged;
    }
    let Some(record) = survey.cluster.records.get(&ip) else {
        return &Publish::Unchanged;
    };
    if let Some(placement) = placements.get(&ip) {
        return &placement.publish;
    }
    let namespace = &record.spec.namespace;
    // Taking an address off its node while it is still in use would drop the namespace's traffic.
    let is_unused = record.spec.is_releasing() && !survey.live(namespace).contains(&ip);
    if is_unused && !survey.is_left_alone(namespace) {
        &Publish::Nowhere
    } else {
        &Publish::Unchanged
    }
}

fn remove_departed(
    survey: &Survey<'_>,
    placements: &Placements,
    name: &str,
    host_subnet: &mut HostSubnet,
) {
    let stays = |ip: &Ip| match destination(survey, placements, *ip) {
        Publish::OnNode(node) => node == name,
        Publish::Unchanged => true,
        Publish::InEgressIp | Publish::Nowhere => false,
    };
    host_subnet.ips.retain(stays);
    host_subnet.owners.retain(|ip, _| stays(ip));
}

/// Adds those of the node's addresses that no HostSubnet lists any more, and annotates their owners.
fn add_placed(survey: &Survey<'_>, placed: &[Ip], host_subnet: &mut HostSubnet) {
    for &ip in placed {
        if survey.host_subnets_with(ip).is_empty() {
            host_subnet.ips.push(ip);
        }
        if host_subnet.ips.contains(&ip)
            && let Some(owner) = survey.cluster.owner(&ip)
        {
            host_subnet.owners.insert(ip, owner.to_owned());
        }
    }
}

/// Whether the HostSubnet should have our finalizer. There is no answer for one without addresses of ours.
fn wants_finalizer(
    survey: &Survey<'_>,
    placements: &Placements,
    from: &HostSubnet,
    to: &HostSubnet,
) -> Option<bool> {
    let is_moving = |ip: &Ip| {
        let state = placements.get(ip).map(|placement| &placement.state);
        survey.mode == Mode::Sdn && state == Some(&State::Changing)
    };
    let is_free_to_go = from.meta.is_terminating && !to.ips.iter().any(is_moving);
    if survey.mode == Mode::Ovn || is_free_to_go {
        return Some(false);
    }
    let is_ours = |ip: &Ip| {
        survey.cluster.records.contains_key(ip) || survey.undecodable.addresses.contains_key(ip)
    };
    if to.ips.iter().any(is_ours) {
        Some(true)
    } else if from.ips.iter().any(is_ours) {
        Some(false)
    } else {
        None
    }
}
