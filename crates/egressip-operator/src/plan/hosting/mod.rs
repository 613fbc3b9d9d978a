//! Where each claimed address runs. One that works stays where it is; the rest go to the host of
//! their subnet that has the fewest.

mod assign;
mod openshift;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(super) use self::openshift::{RESTART_CLOUD_CONTROLLER, has_given_up, how_to_unassign};
use super::State;
use super::claims::Claim;
use super::draft::Draft;
use super::neighbours::Neighbours;
use super::survey::Holder;
use super::zones::how_to_add_a_node;
use crate::crd::Spec;
use crate::model::address_list::Ip;
use crate::model::cloud::Refusal;
use crate::model::cloud::{InterfaceId, Subnet};
use crate::model::mode::Mode;
use crate::plan::hosts::Host;
use crate::plan::learned::Doubt;
use crate::reasons::{Finding, Reason, holding_up_failover};

/// Where an address should be listed, and how it is doing there.
#[derive(Clone, Debug)]
pub(super) struct Placement {
    pub publish: Publish,
    /// `Working` here means that EC2 has it on that node; publishing may be still to do.
    pub state: State,
}

/// Where the network should list an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Publish {
    /// In this node's HostSubnet.
    OnNode(String),
    /// In its namespace's EgressIP, for OVN to choose the node.
    InEgressIp,
    Nowhere,
    /// Wherever it is listed now.
    Unchanged,
}

pub(super) fn place(
    draft: &mut Draft<'_>,
    claims: &BTreeMap<String, Claim>,
    neighbours: &Neighbours<'_>,
) -> BTreeMap<Ip, Placement> {
    let obstacles = judge_neighbours(draft, claims, neighbours);
    let mut addresses = Vec::new();
    for claim in claims.values() {
        for &ip in claim.addresses() {
            if let Some(spec) = draft.records.get(&ip).cloned() {
                addresses.push(Address { ip, spec, claim });
            }
        }
    }
    let mut placer = Placer {
        draft,
        places: BTreeMap::new(),
        surplus: BTreeSet::new(),
    };
    // Where room is short, an address that firewalls know goes first, then one that was promised a place.
    addresses.sort_by_cached_key(|address| {
        let is_new = !address.spec.ever_worked;
        let lacks_promise = address.spec.interfaces.is_empty();
        (is_new, lacks_promise, !placer.is_live(address.ip))
    });
    for address in &addresses {
        if let Some(instance) = placer.current_instance(address) {
            placer.places.insert(address.ip, instance);
        }
    }
    placer.surplus = placer.find_surplus(&addresses);

    let mut placements = BTreeMap::new();
    for address in &addresses {
        let placement = match obstacles.get(address.spec.namespace.as_str()) {
            None => placer.place(address),
            Some(obstacle) => placer.place_despite(address, obstacle),
        };
        placements.insert(address.ip, placement);
    }
    placements
}

/// Reports the warnings, and returns the namespaces whose addresses would not be used, with why.
fn judge_neighbours<'c>(
    draft: &mut Draft<'_>,
    claims: &'c BTreeMap<String, Claim>,
    neighbours: &Neighbours<'_>,
) -> BTreeMap<&'c str, Finding> {
    let mut obstacles = BTreeMap::new();
    for (name, _) in claims.iter().filter(|(_, claim)| !claim.wanted.is_empty()) {
        for finding in neighbours.findings(&draft.survey, name, claims) {
            if finding.blocks() {
                obstacles.entry(name.as_str()).or_insert(finding);
            } else {
                draft.report(name, finding);
            }
        }
    }
    obstacles
}

/// An address that needs a place.
struct Address<'c> {
    ip: Ip,
    spec: Arc<Spec>,
    claim: &'c Claim,
}

/// The host that EC2 has an address on, and the interface.
type Hosted = Option<(Host, InterfaceId)>;

struct Placer<'d, 'a> {
    draft: &'d mut Draft<'a>,
    /// The instance that each address is on, or is going to.
    places: BTreeMap<Ip, String>,
    /// The addresses that must leave a HostSubnet, because it lists more than its node advertises.
    surplus: BTreeSet<Ip>,
}

impl Placement {
    fn blocked_by(publish: Publish, finding: Finding) -> Self {
        Self {
            publish,
            state: State::Blocked(finding),
        }
    }
}

fn blocked(publish: Publish, reason: Reason, cause: String, fix: &str) -> Placement {
    Placement::blocked_by(publish, Finding::new(reason, cause, fix))
}

fn changing(publish: Publish) -> Placement {
    Placement {
        publish,
        state: State::Changing,
    }
}

impl Placer<'_, '_> {
    /// The instance that an address is on, or is going to.
    fn current_instance(&self, address: &Address<'_>) -> Option<String> {
        let survey = &self.draft.survey;
        let ip = address.ip;
        let host = match survey.mode {
            Mode::Sdn => {
                if let Some(instance) = self.destination_in_flight(ip) {
                    return Some(instance.clone());
                }
                let Holder::Host(host, _) = survey.holder_of_record(ip, &address.spec) else {
                    return None;
                };
                host
            }
            Mode::SdnCloud => survey.host_of_node(self.listed_on(ip)?)?,
            Mode::Ovn => survey.host_of_node(self.ovns_node(address)?)?,
        };
        Some(host.instance.clone())
    }

    /// The instance to which a call of ours is moving an address.
    fn destination_in_flight(&self, ip: Ip) -> Option<&String> {
        let survey = &self.draft.survey;
        let interface = survey.learned.in_flight.get(&ip)?.as_ref()?;
        survey.cloud.interfaces.get(interface)?.instance.as_ref()
    }

    /// Of several HostSubnets that list an address, the one where OpenShift has put it.
    fn listed_on(&self, ip: Ip) -> Option<&String> {
        let survey = &self.draft.survey;
        let nodes = survey.host_subnets_with(ip);
        match survey.cluster.cloud_ips.get(&ip) {
            Some(config) if nodes.contains(&&config.node) => Some(&config.node),
            _ => nodes.first().copied(),
        }
    }

    /// The network would not use it. So it is not set up, and if it is already, it is not Ready.
    fn place_despite(&mut self, address: &Address<'_>, obstacle: &Finding) -> Placement {
        if !self.is_live(address.ip) {
            return Placement::blocked_by(Publish::Unchanged, obstacle.clone());
        }
        let placement = self.place(address);
        match placement.state {
            State::Working { .. } => Placement::blocked_by(placement.publish, obstacle.clone()),
            _ => placement,
        }
    }

    fn place(&mut self, address: &Address<'_>) -> Placement {
        let Address { ip, ref spec, .. } = *address;
        let survey = &self.draft.survey;
        let Some(subnet) = survey.cloud.subnet_of(ip) else {
            let cause = format!(
                "{ip} is left as it is, since no subnet with the cluster's tag contains it"
            );
            return blocked(
                Publish::Unchanged,
                Reason::OutsideSubnets,
                cause,
                "restore the tag",
            );
        };
        if let Some(finding) = survey.why_node_undecodable(ip) {
            return Placement::blocked_by(Publish::Unchanged, finding.clone());
        }
        // Where OpenShift assigns, a move needs only the hosts, and it takes nobody's address.
        let knows_hosts = survey.has_host(subnet) && subnet.unread.instances.is_none();
        let holder = match survey.why_holder_unknown(ip) {
            Some(_) if survey.mode != Mode::Sdn && knows_hosts => Holder::Nobody,
            Some(failure) => return self.as_last_seen(ip, failure),
            None if survey.learned.in_flight.contains_key(&ip) => {
                return changing(Publish::Unchanged);
            }
            None => survey.holder_of_record(ip, spec),
        };
        // Only a failover is urgent enough to guess which nodes have the tags.
        if let Some(failure) = &subnet.unread.instances
            && survey.mode != Mode::Ovn
            && !spec.ever_worked
        {
            return Placement::blocked_by(Publish::Unchanged, failure.clone());
        }
        let hosted = match holder {
            Holder::Stranger(interface) => return self.taken(address, interface.to_owned()),
            Holder::Host(host, interface) => Some((host.clone(), interface.clone())),
            Holder::Nobody => None,
        };
        if !self.is_worth_hosting(address) || (hosted.is_none() && self.awaits_host_in_listing(ip))
        {
            return changing(Publish::Unchanged);
        }
        match self.draft.survey.mode {
            Mode::Sdn => self.assign(address, subnet, hosted),
            Mode::SdnCloud => self.list_for_sdn(address, subnet, hosted),
            Mode::Ovn => self.list_for_ovn(address, subnet, hosted),
        }
    }

    fn is_worth_hosting(&self, address: &Address<'_>) -> bool {
        let Address {
            ip,
            ref spec,
            claim,
        } = *address;
        if claim.wanted.contains(&ip) {
            true
        } else if claim.dropped.contains(&ip) {
            spec.ever_worked && self.is_live(ip)
        } else {
            // Nobody asks for it, so we only keep it from getting lost. That takes our own calls to EC2.
            spec.ever_worked && self.draft.survey.mode == Mode::Sdn
        }
    }

    /// While its subnet cannot be read, an address that worked counts as working until its node fails.
    fn as_last_seen(&self, ip: Ip, failure: &Finding) -> Placement {
        let cluster = self.draft.survey.cluster;
        let status = cluster.records.get(&ip).map(|record| &record.status);
        let was_ready = status.is_some_and(|status| status.is_ready());
        let state = match status.and_then(|status| status.node.as_ref()) {
            Some(node) if cluster.is_node_down(node) => {
                State::Blocked(holding_up_failover(failure, ip, node))
            }
            Some(node) if was_ready => State::Working { node: node.clone() },
            _ => State::Blocked(failure.clone()),
        };
        Placement {
            publish: Publish::Unchanged,
            state,
        }
    }

    /// A Ready node has an interface, so a listing that lacks it is not believed at once.
    fn awaits_host_in_listing(&mut self, ip: Ip) -> bool {
        let survey = &self.draft.survey;
        let is_unseen = self.listed_on(ip).is_some_and(|node| {
            survey.cluster.is_node_ready(node) && survey.host_of_node(node).is_none()
        });
        is_unseen && !self.draft.doubt(ip, Doubt::HostNotInEc2)
    }

    fn taken(&mut self, address: &Address<'_>, interface: String) -> Placement {
        let ip = address.ip;
        let survey = &self.draft.survey;
        let config = survey.cluster.cloud_ips.get(&ip);
        let publish = match (survey.mode, survey.holder(ip, None)) {
            (Mode::Sdn, _) => Publish::Nowhere,
            // On one of our nodes, only OpenShift's refusal shows it to be a stranger's, and
            // unlisting it would withdraw the request and the refusal with it.
            (_, Holder::Host(..)) => Publish::Unchanged,
            (Mode::Ovn, _) if address.spec.ever_worked => Publish::Unchanged,
            _ => Publish::Nowhere,
        };
        if config.is_some_and(|config| config.was_refused(Refusal::InUse)) {
            self.draft.plan.noticed.in_use.insert(ip);
        }
        let cause = format!("{ip} is in use by {interface}, and is never taken away");
        blocked(publish, Reason::AddressTaken, cause, "free it there")
    }

    /// The namespace's other addresses, which SDN disables if they share a node with this one.
    fn siblings(&self, ip: Ip, claim: &Claim) -> impl Iterator<Item = Ip> {
        // Where we assign, one write swaps a dropped address for its successor, so those two are
        // never listed together. OVN makes room for the successor once the dropped one is released.
        let are_swapped = |old, new| {
            claim.dropped.contains(&old)
                && match self.draft.survey.mode {
                    Mode::Sdn => !self.is_live(new),
                    Mode::SdnCloud => false,
                    Mode::Ovn => true,
                }
        };
        let all = claim.addresses().copied();
        all.filter(move |sibling| {
            *sibling != ip && !are_swapped(*sibling, ip) && !are_swapped(ip, *sibling)
        })
    }

    fn is_live(&self, ip: Ip) -> bool {
        self.draft
            .records
            .get(&ip)
            .is_some_and(|spec| self.draft.survey.live(&spec.namespace).contains(&ip))
    }

    /// Whether an address must leave its host: that has failed, or a sibling has the better right to it.
    fn must_leave(&self, ip: Ip, claim: &Claim, host: &Host) -> bool {
        let has_failed = !host.is_up && self.draft.survey.failed.contains(&host.instance);
        if host.is_departing || has_failed {
            return true;
        }
        // An address that is in use has the better right, and then the lower one.
        let rank = |ip: Ip| (!self.is_live(ip), ip);
        self.siblings(ip, claim).any(|sibling| {
            self.places.get(&sibling) == Some(&host.instance) && rank(sibling) < rank(ip)
        })
    }

    /// Takes a place on the best host, which is the `promised` one for as long as that will do.
    fn choose(
        &mut self,
        ip: Ip,
        claim: &Claim,
        subnet: &Subnet,
        promised: Option<&InterfaceId>,
    ) -> Option<Host> {
        let survey = &self.draft.survey;
        let occupied: Vec<_> = self
            .siblings(ip, claim)
            .filter_map(|sibling| self.places.get(&sibling))
            .collect();
        let fit = survey.hosts_in(&subnet.id).filter(|host| {
            host.can_take_addresses() && host.has_room() && !occupied.contains(&&host.instance)
        });
        let rank = |host: &&Host| {
            let is_promised = Some(&host.interface) == promised;
            (!is_promised, host.is_retiring, host.load)
        };
        let best = fit.min_by_key(rank)?.clone();
        if let Some(host) = self.draft.survey.hosts.get_mut(&best.instance) {
            host.load += 1;
        }
        self.places.insert(ip, best.instance.clone());
        Some(best)
    }

    fn no_host(&self, ip: Ip, subnet: &Subnet, publish: Publish) -> Placement {
        let survey = &self.draft.survey;
        if let Some(failure) = &subnet.unread.instances
            && !survey.has_eligible_host(subnet)
        {
            let waiting = failure
                .clone()
                .about(format_args!("{ip} is waiting for a node"));
            return Placement::blocked_by(publish, waiting);
        }
        let usable: Vec<_> = survey
            .hosts_in(&subnet.id)
            .filter(|host| host.can_take_addresses())
            .collect();
        let (reason, why) = match (usable.is_empty(), usable.iter().any(|host| host.has_room())) {
            (true, _) => (Reason::NoEligibleNode, "has no node that can take it"),
            (false, true) => (
                Reason::NoEligibleNode,
                "has room only on nodes that carry another of the namespace's addresses",
            ),
            (false, false) => (
                Reason::InterfacesFull,
                "has no node with room for another address",
            ),
        };
        let cause = format!(
            "{ip} is waiting: subnet {} in {} {why}",
            subnet.id, subnet.zone
        );
        blocked(publish, reason, cause, &how_to_add_a_node(survey))
    }
}

fn staying(ip: Ip, host: &Host) -> Placement {
    let publish = host
        .node
        .clone()
        .map_or(Publish::Unchanged, Publish::OnNode);
    if host.is_up {
        return Placement {
            publish,
            state: State::Working {
                node: host.name().to_owned(),
            },
        };
    }
    let cause = format!("{ip} is on {}, which is down", host.name());
    blocked(
        publish,
        Reason::NodeDown,
        cause,
        "it moves if that lasts for --failover-after",
    )
}
