//! The object that tells the network a namespace's addresses: its NetNamespace on SDN, its EgressIP on OVN.

use super::Publisher;
use crate::crd::Spec;
use crate::model::address_list::{self, Ip, is_same_set, join};
use crate::model::cluster::{EgressIp, Selects};
use crate::model::mode::Mode;
use crate::model::names::{self, NET_NAMESPACE_FINALIZER};
use crate::plan::change::Change;
use crate::plan::claims::Phase;
use crate::plan::draft::Draft;
use crate::plan::hold::{self, Protection};
use crate::plan::hosting::Publish;
use crate::reasons::{Finding, Reason};

impl Publisher<'_, '_> {
    /// Returns whether the object is already as it should be.
    pub(super) fn propose_network_object(&mut self) -> bool {
        let list = self.list();
        match self.draft.survey.mode {
            Mode::Sdn | Mode::SdnCloud => self.propose_net_namespace(list),
            Mode::Ovn => self.propose_egress_ip(list),
        }
    }

    /// The addresses that the network should use now. Those that stay keep their order.
    fn list(&self) -> Vec<Ip> {
        let claim = self.claim;
        let is_settled = claim.phase == Phase::Settled && self.are_wanted_recorded();
        let mut list = self.draft.survey.live(self.name).to_vec();
        list.retain(|ip| self.stays_listed(*ip, is_settled));

        let missing = claim.wanted.iter().copied().filter(|ip| !list.contains(ip));
        let (ready, unready): (Vec<_>, Vec<_>) = missing.partition(|ip| self.may_be_listed(*ip));
        let lists_dropped = claim.dropped.iter().any(|ip| list.contains(ip));
        // A successor may share a node with the address that it replaces, so one write swaps them all.
        if self.draft.survey.mode == Mode::Sdn && lists_dropped {
            let can_swap = unready.is_empty() && claim.wanted.iter().all(|ip| self.is_hosted(*ip));
            if !can_swap {
                return list;
            }
            list.retain(|ip| !claim.dropped.contains(ip));
        }
        list.extend(ready);
        list
    }

    /// `is_settled` says that the records are all that the namespace should have.
    fn stays_listed(&self, ip: Ip, is_settled: bool) -> bool {
        let survey = &self.draft.survey;
        let stored = survey.cluster.records.get(&ip).map(|record| &record.spec);
        let Some(spec) = stored.filter(|spec| spec.namespace == self.name) else {
            return !is_settled || self.own.contains(&ip) || survey.cloud.subnet_of(ip).is_none();
        };
        if spec.is_claimed() || self.draft.record_is(ip, Spec::is_claimed) {
            return !self.is_withdrawn(ip);
        }
        // Where OpenShift assigns, an address leaves EC2 as soon as it leaves this list. So it is reserved first.
        spec.is_releasing() && matches!(hold::protection(survey, ip, spec), Protection::Due(_))
    }

    /// Whether an address must leave the namespace's own list for now. On SDN one that has worked
    /// stays, so that traffic stops rather than leave with a node's address.
    fn is_withdrawn(&self, ip: Ip) -> bool {
        let placement = self.placements.get(&ip);
        let is_nowhere = placement.is_some_and(|placement| placement.publish == Publish::Nowhere);
        let was_announced = self.is_tentative(ip) && self.claim.annotated.contains(&ip);
        let has_worked = was_announced || self.draft.record_is(ip, |spec| spec.ever_worked);
        is_nowhere && (self.draft.survey.mode == Mode::Ovn || !has_worked)
    }

    fn may_be_listed(&self, ip: Ip) -> bool {
        let survey = &self.draft.survey;
        let Some(placement) = self.placements.get(&ip) else {
            return false;
        };
        let is_on_its_host_subnet = match &placement.publish {
            Publish::OnNode(node) => survey.host_subnets_with(ip) == [node],
            _ => false,
        };
        let is_ready = match survey.mode {
            Mode::Sdn => is_on_its_host_subnet && self.draft.record_is(ip, |spec| spec.ever_worked),
            Mode::SdnCloud => is_on_its_host_subnet,
            Mode::Ovn => placement.publish == Publish::InEgressIp,
        };
        let is_recorded = self.are_wanted_recorded() && self.draft.is_stored(ip);
        is_ready && is_recorded && survey.rival(ip, self.name).is_none()
    }

    fn propose_net_namespace(&mut self, list: Vec<Ip>) -> bool {
        let from = match self.draft.survey.cluster.net_namespaces.get(self.name) {
            Some(object) if !object.meta.is_terminating => object,
            _ => return true,
        };
        let phase = self.claim.phase;
        let is_in_use = list.iter().any(|ip| self.own.contains(ip));
        let mut to = from.clone();

        let annotated = address_list::parse_or_empty(from.addresses.as_deref());
        let is_annotation_stale = phase == Phase::Settled && !is_same_set(&annotated, &list);
        if list != from.ips || is_annotation_stale || phase == Phase::Leaving {
            to.addresses = is_in_use.then(|| join(&list));
        }
        if to.addresses != from.addresses || phase != Phase::Absent {
            to.meta.set(NET_NAMESPACE_FINALIZER, is_in_use);
        }
        to.written_after = if is_in_use {
            self.neighbours.written_after(&self.draft.survey, self.name)
        } else {
            None
        };
        to.ips = list;
        self.draft
            .propose(self.name, from, to, Change::NetNamespace)
    }

    fn propose_egress_ip(&mut self, list: Vec<Ip>) -> bool {
        let cluster = self.draft.survey.cluster;
        let name = names::egress_ip(self.name);
        let from = cluster.own_egress_ip(self.name);
        let is_foreign = from.is_none() && cluster.egress_ips.contains_key(&name);
        if is_foreign && !self.claim.wanted.is_empty() {
            let cause = format!(
                "EgressIP {name} is someone else's: it does not select just this namespace"
            );
            let finding = Finding::new(Reason::ForeignEgressIP, cause, "delete or rename it");
            self.draft.report(self.name, finding);
            return true;
        }
        if let Some(from) = from
            && from.meta.is_terminating
        {
            let cause = format!(
                "EgressIP {name} is being deleted, and waits for the finalizers {:?}",
                from.meta.finalizers
            );
            let finding = Finding::new(Reason::ForeignEgressIP, cause, "have them removed");
            self.draft.report(self.name, finding);
            return false;
        }
        // An EgressIP without an address of ours is not labelled as ours.
        let is_in_use = list
            .iter()
            .any(|ip| self.own.contains(ip) && self.draft.exists(*ip));
        if !is_in_use && self.draft.survey.live(self.name) == list {
            return true;
        }
        let to = (!list.is_empty()).then(|| EgressIp {
            meta: from.map(|from| from.meta.clone()).unwrap_or_default(),
            created: from.map_or(self.draft.survey.now.as_second(), |from| from.created),
            ips: list,
            selects: Selects::Namespace(self.name.to_owned()),
            other_selectors: None,
            is_labelled_ours: true,
            nodes: from.map(|from| from.nodes.clone()).unwrap_or_default(),
        });
        self.draft
            .propose(&name, &from.cloned(), to, Change::EgressIp)
    }
}

/// Removes our finalizer from the NetNamespaces that are being deleted, and on OVN from all of them.
/// The record drives a release, so a NetNamespace never has to wait for one.
pub(super) fn release_net_namespaces(draft: &mut Draft<'_>) {
    for (name, from) in draft.survey.cluster.net_namespaces.iter() {
        let is_needless = draft.survey.mode == Mode::Ovn || from.meta.is_terminating;
        if !is_needless || !from.meta.has(NET_NAMESPACE_FINALIZER) {
            continue;
        }
        // Until its addresses are recorded, the NetNamespace is the only proof of whose they are.
        let awaits_adoption = from
            .ips
            .iter()
            .any(|ip| draft.records.contains_key(ip) && !draft.exists(*ip));
        if !awaits_adoption && !draft.survey.is_left_alone(name) {
            let mut to = from.clone();
            to.meta.set(NET_NAMESPACE_FINALIZER, false);
            draft.propose(name, from, to, Change::NetNamespace);
        }
    }
}
