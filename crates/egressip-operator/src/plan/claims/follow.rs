//! A namespace that lists its addresses.

use std::fmt::Display;

use super::{Claim, Claimant, Phase};
use crate::crd::{Source, Spec};
use crate::model::address_list::Ip;
use crate::model::cloud::Subnet;
use crate::model::names;
use crate::plan::survey::Holder;
use crate::reasons::{Finding, Reason};

/// A finding names at most this many of the cluster's subnets.
const SUBNETS_SHOWN: usize = 12;

impl Claimant<'_, '_> {
    /// Takes the list as given, or not at all.
    pub(super) fn follow(&mut self, asked: Vec<Ip>) -> Claim {
        let objections: Vec<_> = asked.iter().filter_map(|ip| self.objection(*ip)).collect();
        if !objections.is_empty() {
            for objection in objections {
                self.report(objection);
            }
            return self.keep(Phase::Frozen);
        }
        for &ip in &asked {
            if self.own.contains(&ip) {
                self.draft.edit(ip, |spec| spec.release = None);
            } else {
                let ever_worked = self.draft.survey.is_listed_for(ip, self.name);
                self.create(
                    ip,
                    Spec {
                        ever_worked,
                        ..Spec::default()
                    },
                );
            }
        }
        let mut claim = Claim {
            phase: Phase::Settled,
            wanted: asked.clone(),
            annotated: asked,
            ..Claim::default()
        };
        self.sort_unlisted(&mut claim);
        for ip in &claim.dropped {
            self.remember_if_told(*ip, &[]);
        }
        claim
    }

    /// Decides what becomes of the namespace's addresses that the annotation does not list.
    fn sort_unlisted(&mut self, claim: &mut Claim) {
        let is_our_pick = |ip: &Ip| {
            self.draft
                .record_is(*ip, |spec| spec.source == Source::Automatic)
        };
        let is_our_list = claim.annotated.iter().all(is_our_pick);
        for &ip in &self.own {
            if claim.annotated.contains(&ip) {
                continue;
            }
            let Some(spec) = self.draft.records.get(&ip) else {
                continue;
            };
            if let Some(mut release) = spec.release.clone() {
                release.dropped = true;
                self.draft.edit(ip, |spec| spec.release = Some(release));
            } else if spec.is_tentative() && is_our_list {
                // We list our own picks only once they work, so this one is still wanted.
                claim.wanted.push(ip);
            } else if spec.namespace_uid == self.namespace.uid {
                claim.dropped.push(ip);
            } else {
                claim.unclaimed.push(ip);
            }
        }
    }

    /// Why this namespace cannot have an address that it lists.
    fn objection(&self, ip: Ip) -> Option<Finding> {
        let survey = &self.draft.survey;
        let record = self.draft.records.get(&ip);
        if record.is_none() && survey.undecodable.addresses.contains_key(&ip) {
            return Some(taken(ip, "an object that cannot be decoded"));
        }
        let subnet = survey.cloud.subnet_of(ip);
        // Whether a new or a held address is free takes a listing to tell.
        if record.is_none_or(|spec| spec.is_held())
            && let Some(failure) = subnet.and_then(Subnet::why_unknown)
        {
            return Some(failure.clone());
        }
        match (record, subnet) {
            (Some(spec), _) => self.objection_to_recorded(ip, spec),
            (None, Some(subnet)) => self.objection_to_new(ip, subnet),
            (None, None) => Some(outside_subnets(ip, &survey.cloud.subnets)),
        }
    }

    fn objection_to_recorded(&self, ip: Ip, spec: &Spec) -> Option<Finding> {
        if spec.namespace == self.name {
            return self
                .is_reused(ip)
                .then(|| taken(ip, "someone else since it was released"));
        }
        if spec.is_held() {
            let why = format!("it is held for namespace {}", spec.namespace);
            let fix = format!("choose another, or delete EgressAddress {ip}");
            return Some(refusal(Reason::AddressTaken, ip, &why, &fix));
        }
        Some(taken(ip, format!("namespace {}", spec.namespace)))
    }

    fn objection_to_new(&self, ip: Ip, subnet: &Subnet) -> Option<Finding> {
        let survey = &self.draft.survey;
        if !subnet.is_usable(ip) {
            let why = format!(
                "AWS reserves the first four addresses of {} and the last",
                subnet.cidr
            );
            return Some(refusal(Reason::OutsideSubnets, ip, &why, "choose another"));
        }
        if survey.is_listed_for(ip, self.name) {
            return None;
        }
        if let Some(object) = survey.rival(ip, self.name) {
            return Some(taken(ip, object));
        }
        match survey.holder(ip, None) {
            Holder::Host(_, interface) => return Some(taken(ip, interface)),
            Holder::Stranger(interface) => return Some(taken(ip, interface)),
            Holder::Nobody => {}
        }
        if survey.cluster.cloud_ips.contains_key(&ip) {
            return Some(taken(ip, "a CloudPrivateIPConfig"));
        }
        let reservation = subnet.foreign_reservation_of(ip)?;
        let why = format!(
            "it is in the reservation {}, which is not ours",
            reservation.id
        );
        let fix = format!(
            "choose another, or have that tagged {}={}",
            names::POOL_TAG,
            survey.cluster_name
        );
        Some(refusal(Reason::AddressTaken, ip, &why, &fix))
    }
}

fn refusal(reason: Reason, ip: Ip, why: &str, fix: &str) -> Finding {
    let cause = format!("{} lists {ip}, so nothing changes: {why}", names::ADDRESSES);
    Finding::new(reason, cause, fix)
}

fn taken(ip: Ip, user: impl Display) -> Finding {
    let why = format!("it is in use by {user}");
    refusal(Reason::AddressTaken, ip, &why, "choose another")
}

fn outside_subnets(ip: Ip, subnets: &[Subnet]) -> Finding {
    let shown = subnets.iter().take(SUBNETS_SHOWN);
    let cidrs: Vec<_> = shown.map(|subnet| subnet.cidr.to_string()).collect();
    let fix = format!("choose one in {}", cidrs.join(", "));
    refusal(
        Reason::OutsideSubnets,
        ip,
        "it is in none of the cluster's subnets",
        &fix,
    )
}
