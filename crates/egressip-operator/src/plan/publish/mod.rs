//! What Kubernetes is told: Namespaces, NetNamespaces, HostSubnets and EgressIPs.
//!
//! SDN disables an address that two nodes or two namespaces list, so one is added only after it
//! has left everywhere else.

mod host_subnets;
mod namespace;
mod network;
mod state;

use std::collections::BTreeMap;

use super::State;
use super::claims::{Claim, Phase};
use super::draft::Draft;
use super::hosting::Placement;
use super::neighbours::Neighbours;
use crate::crd::{Release, Spec};
use crate::model::address_list::Ip;
use crate::model::mode::Mode;
use crate::reasons::Reason;

type Placements = BTreeMap<Ip, Placement>;

pub(super) fn propose_all(
    draft: &mut Draft<'_>,
    claims: &BTreeMap<String, Claim>,
    placements: &Placements,
    neighbours: &Neighbours<'_>,
) {
    let mut recorded = draft.recorded_by_namespace();
    for (name, claim) in claims {
        let own = recorded.remove(name).unwrap_or_default();
        let is_idle = claim.phase == Phase::Absent
            && own.iter().all(|ip| draft.record_is(*ip, Spec::is_held));
        if is_idle || claim.phase == Phase::LeftAlone {
            continue;
        }
        draft.plan.namespaces.entry(name.clone()).or_default();
        let publisher = Publisher {
            draft,
            name,
            claim,
            placements,
            neighbours,
            own,
        };
        publisher.publish();
    }
    network::release_net_namespaces(draft);
    host_subnets::propose(draft, placements);
}

/// Proposes the writes for one namespace.
struct Publisher<'d, 'a> {
    draft: &'d mut Draft<'a>,
    name: &'d str,
    claim: &'d Claim,
    placements: &'d Placements,
    neighbours: &'d Neighbours<'d>,
    /// Every address with a record for this namespace, released ones included.
    own: Vec<Ip>,
}

impl Publisher<'_, '_> {
    fn publish(mut self) {
        let is_network_current = self.propose_network_object();
        self.propose_namespace(is_network_current);

        for &ip in self.claim.wanted.iter().chain(&self.claim.dropped) {
            if self.draft.record_is(ip, |spec| !spec.ever_worked) && self.has_worked(ip) {
                self.draft.edit(ip, |spec| spec.ever_worked = true);
            }
            let state = self.state(ip);
            self.draft.plan.addresses.insert(ip, state);
        }
        for &ip in &self.claim.unclaimed {
            let state = state::unclaimed(ip, self.name);
            self.draft.plan.addresses.insert(ip, state);
        }
        self.release_dropped();
    }

    fn has_worked(&self, ip: Ip) -> bool {
        if self.is_tentative(ip) {
            // Our own pick is annotated only once it works, whatever has become of it since.
            self.claim.annotated.contains(&ip) && !self.is_taken(ip)
        } else {
            self.is_hosted(ip)
        }
    }

    /// Releases the dropped addresses once the wanted ones work, or sooner if nothing is gained by waiting.
    fn release_dropped(&mut self) {
        if !self.are_wanted_recorded() {
            return;
        }
        let is_working = |ip| {
            matches!(
                self.draft.plan.addresses.get(ip),
                Some(State::Working { .. })
            )
        };
        let are_wanted_working = self.claim.wanted.iter().all(is_working);
        for &ip in &self.claim.dropped {
            let is_in_use = self.draft.record_is(ip, |spec| spec.ever_worked) && self.is_live(ip);
            if are_wanted_working || !is_in_use || self.is_in_the_way(ip) {
                self.draft
                    .edit(ip, |spec| spec.release = Some(Release::dropped()));
            }
        }
    }

    /// Whether a dropped address has a node that its successor needs. Where OpenShift assigns, each
    /// needs its own, so the successor would wait for ever.
    fn is_in_the_way(&self, dropped: Ip) -> bool {
        let survey = &self.draft.survey;
        if survey.mode == Mode::Sdn || self.claim.wanted.iter().any(|ip| self.is_taken(*ip)) {
            return false;
        }
        let Some(subnet) = survey.cloud.subnet_of(dropped) else {
            return false;
        };
        let count_in_subnet =
            |ips: &[Ip]| ips.iter().filter(|ip| subnet.cidr.contains(*ip)).count();
        let wanted = count_in_subnet(&self.claim.wanted);
        let nodes = survey
            .hosts_in(&subnet.id)
            .filter(|host| host.is_eligible)
            .count();
        (1..=nodes).contains(&wanted) && wanted + count_in_subnet(&self.claim.dropped) > nodes
    }

    fn are_wanted_recorded(&self) -> bool {
        self.claim.wanted.iter().all(|ip| self.draft.exists(*ip))
    }

    /// How the address is doing on its host, before publishing is taken into account.
    fn hosting_state(&self, ip: Ip) -> Option<&State> {
        Some(&self.placements.get(&ip)?.state)
    }

    fn is_taken(&self, ip: Ip) -> bool {
        matches!(self.hosting_state(ip), Some(State::Blocked(finding)) if finding.reason == Reason::AddressTaken)
    }

    fn is_hosted(&self, ip: Ip) -> bool {
        matches!(self.hosting_state(ip), Some(State::Working { .. }))
    }

    /// Whether the network is told to use the address for this namespace.
    fn is_live(&self, ip: Ip) -> bool {
        self.draft.survey.live(self.name).contains(&ip)
    }

    fn is_tentative(&self, ip: Ip) -> bool {
        self.draft.record_is(ip, Spec::is_tentative)
    }
}
