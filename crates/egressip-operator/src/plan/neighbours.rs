//! What else decides which address a namespace's traffic leaves with: other EgressIPs on OVN, and
//! joined projects on SDN.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use kube::core::SelectorExt;

use super::claims::Claim;
use super::survey::Survey;
use crate::model::cluster::{EgressIp, Selects};
use crate::model::mode::Mode;
use crate::model::names;
use crate::reasons::{Finding, Reason};

pub fn dual_stack() -> Finding {
    let cause = "the cluster is dual-stack and egress addresses are IPv4, so IPv6 traffic leaves with its node's address";
    Finding::new(Reason::DualStack, cause, "reach firewalled hosts by IPv4")
}

/// The objects that could compete with a namespace's own, indexed.
pub(super) struct Neighbours<'a> {
    /// The EgressIPs that select one namespace by name.
    by_namespace: BTreeMap<&'a str, Vec<(&'a String, &'a EgressIp)>>,
    /// The other EgressIPs.
    by_labels: Vec<(&'a String, &'a EgressIp)>,
    /// The namespaces of each netid, in order of name.
    by_netid: BTreeMap<u64, Vec<&'a String>>,
}

impl<'a> Neighbours<'a> {
    pub fn new(survey: &Survey<'a>) -> Self {
        let mut neighbours = Self {
            by_namespace: BTreeMap::new(),
            by_labels: Vec::new(),
            by_netid: BTreeMap::new(),
        };
        for (name, object) in survey.cluster.egress_ips.iter() {
            let group = match &object.selects {
                Selects::Namespace(selected) => {
                    neighbours.by_namespace.entry(selected).or_default()
                }
                _ => &mut neighbours.by_labels,
            };
            group.push((name, object));
        }
        for (name, object) in survey.cluster.net_namespaces.iter() {
            if let Some(netid) = object.netid {
                neighbours.by_netid.entry(netid).or_default().push(name);
            }
        }
        neighbours
    }

    /// A finding that blocks means that the namespace's addresses would not be used.
    pub fn findings(
        &self,
        survey: &Survey<'_>,
        namespace: &str,
        claims: &BTreeMap<String, Claim>,
    ) -> Vec<Finding> {
        if survey.mode != Mode::Ovn {
            return Vec::from_iter(self.shared_netid(survey, namespace, claims));
        }
        let mut findings = self.overlaps(survey, namespace);
        if survey.is_dual_stack {
            findings.push(dual_stack());
        }
        findings
    }

    /// Finds the other EgressIPs that select pods of this namespace.
    fn overlaps(&self, survey: &Survey<'_>, name: &str) -> Vec<Finding> {
        let Some(namespace) = survey.cluster.namespaces.get(name) else {
            return Vec::new();
        };
        let own_name = names::egress_ip(name);
        let own = survey.cluster.own_egress_ip(name);
        let by_name = self.by_namespace.get(name).into_iter().flatten();
        let labels = LazyCell::new(|| BTreeMap::from_iter(namespace.labels.iter().cloned()));
        let mut findings = Vec::new();
        for &(other_name, other) in by_name.chain(&self.by_labels) {
            if *other_name == own_name {
                continue;
            }
            let is_every_pod = match &other.selects {
                Selects::Namespace(_) => true,
                Selects::Labels {
                    namespaces,
                    is_every_pod,
                } if namespaces.matches(&labels) => *is_every_pod,
                _ => continue,
            };
            // OVN serves a pod by the first EgressIP that matched it and has an assigned address.
            let is_first = own.is_none_or(|own| other.created <= own.created);
            let is_serving = !other.nodes.is_empty();
            if is_every_pod && is_first && is_serving {
                findings.push(on_standby(other_name));
            } else {
                findings.push(overlapping(other_name));
            }
        }
        findings
    }

    /// The value of the `written-after` annotation: the versions of the other NetNamespaces of this netid.
    ///
    /// SDN uses the list of the one that was written last. A write to another changes this value, so
    /// ours is written again. If another has addresses too, the value stays, or the two would take turns for ever.
    pub fn written_after(&self, survey: &Survey<'_>, namespace: &str) -> Option<String> {
        let net_namespaces = &survey.cluster.net_namespaces;
        let own = net_namespaces.get(namespace)?;
        let members = self.by_netid.get(&own.netid?)?.iter();
        let mut versions = Vec::new();
        for name in members.filter(|name| **name != namespace) {
            let other = net_namespaces.get(*name)?;
            if !other.ips.is_empty() {
                return own.written_after.clone();
            }
            versions.push(format!("{name}@{}", other.meta.version));
        }
        (!versions.is_empty()).then(|| versions.join(","))
    }

    /// SDN keeps one list of addresses for each netid: that of the NetNamespace written last.
    fn shared_netid(
        &self,
        survey: &Survey<'_>,
        namespace: &str,
        claims: &BTreeMap<String, Claim>,
    ) -> Option<Finding> {
        let netid = survey.cluster.net_namespaces.get(namespace)?.netid?;
        let members = self.by_netid.get(&netid)?.iter();
        let mut others = members.filter(|other| **other != namespace);
        let is_live = |name: &str| !survey.live(name).is_empty();
        // Of two that have nothing yet, the first by name gets its addresses.
        let goes_first = |other: &str| {
            let is_asking = claims
                .get(other)
                .is_some_and(|claim| !claim.wanted.is_empty());
            is_asking && other < namespace && !is_live(namespace)
        };
        let fix = format!("separate them: oc adm pod-network isolate-projects {namespace}");
        if let Some(rival) = others
            .clone()
            .find(|other| is_live(other) || goes_first(other))
        {
            let cause = format!(
                "project {rival} has egress addresses and the same netid, {netid}, and SDN keeps one list for both"
            );
            return Some(Finding::new(Reason::NetIdTaken, cause, fix));
        }
        let joined = others.next()?;
        let cause = format!(
            "project {joined} has the same netid, {netid}, so it leaves with these addresses too, \
             and SDN may forget them when it restarts"
        );
        Some(Finding::new(Reason::SharedNetId, cause, fix))
    }
}

fn on_standby(other: &str) -> Finding {
    let cause = format!(
        "the older EgressIP {other} serves this namespace, so OVN keeps any other on standby"
    );
    Finding::new(Reason::OnStandby, cause, "narrow its selector")
}

fn overlapping(other: &str) -> Finding {
    let cause = format!(
        "EgressIP {other} selects pods of this namespace too, and OVN may use either for them"
    );
    Finding::new(Reason::OverlappingEgressIP, cause, "narrow its selector")
}
