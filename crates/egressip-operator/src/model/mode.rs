//! Which network the cluster runs, and so who assigns addresses in EC2.

use clap::ValueEnum;

use crate::model::cluster::Cluster;
use crate::model::kind::{Kind, Served};
use crate::model::names;
use crate::reasons::{Finding, Reason};

const USE_OPENSHIFT: &str = "run the operator on a cluster with OpenShift SDN or OVN-Kubernetes";
const CHECK_BACKEND: &str = "check --backend and the cluster's network type";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Backend {
    /// Go by the cluster's network type, or else by the APIs that it serves
    Auto,
    /// Use OpenShift SDN
    Sdn,
    /// Use OVN-Kubernetes
    Ovn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// OpenShift SDN up to 4.9: we choose the node, and assign in EC2.
    Sdn,
    /// OpenShift SDN from 4.10: we choose the node, and OpenShift assigns.
    SdnCloud,
    /// OVN-Kubernetes chooses the node, and OpenShift assigns.
    Ovn,
}

impl Mode {
    /// The error says why nothing may be changed.
    pub fn detect(backend: Backend, served: &Served, cluster: &Cluster) -> Result<Self, Finding> {
        // An object that cannot be decoded may announce a migration.
        for kind in [Kind::NetworkConfig, Kind::NetworkOperator] {
            if let Some(finding) = cluster.why_undecodable(kind, names::NETWORK) {
                return Err(finding.clone());
            }
        }
        if let Some(target) = &cluster.migrating_to {
            let cause = format!("OpenShift is migrating the network to {target:?}");
            return Err(unusable(
                &cause,
                "work resumes when spec.migration is cleared",
            ));
        }
        let has_sdn = served.has(Kind::NetNamespace) && served.has(Kind::HostSubnet);
        let has_ovn = served.has(Kind::EgressIp);
        match (backend, cluster.network.network_type.as_deref()) {
            (Backend::Sdn, _) | (Backend::Auto, Some("OpenShiftSDN")) => {
                Self::sdn(has_sdn, cluster)
            }
            (Backend::Ovn, _) | (Backend::Auto, Some("OVNKubernetes")) => Self::ovn(has_ovn),
            (Backend::Auto, Some(other)) => {
                let cause = format!("the network type {other:?} has no egress IPs");
                Err(unusable(&cause, USE_OPENSHIFT))
            }
            (Backend::Auto, None) => match (has_sdn, has_ovn) {
                (true, false) => Self::sdn(has_sdn, cluster),
                (false, true) => Ok(Self::Ovn),
                (true, true) => Err(unusable(
                    "the cluster serves both SDN's and OVN's APIs",
                    "choose with --backend",
                )),
                (false, false) => Err(unusable(
                    "the cluster serves neither OpenShift SDN's nor OVN-Kubernetes' APIs",
                    USE_OPENSHIFT,
                )),
            },
        }
    }

    fn sdn(is_served: bool, cluster: &Cluster) -> Result<Self, Finding> {
        if !is_served {
            let cause =
                "the cluster does not serve netnamespaces and hostsubnets in network.openshift.io";
            return Err(unusable(cause, CHECK_BACKEND));
        }
        // In a restored cluster, CloudPrivateIPConfigs may be there before any Node is annotated.
        let has_configs =
            !cluster.cloud_ips.is_empty() || cluster.undecodable.contains_key(&Kind::CloudIp);
        if cluster.has_cloud_nodes() || has_configs {
            Ok(Self::SdnCloud)
        } else {
            Ok(Self::Sdn)
        }
    }

    fn ovn(is_served: bool) -> Result<Self, Finding> {
        if !is_served {
            return Err(unusable(
                "the cluster does not serve egressips.k8s.ovn.org",
                CHECK_BACKEND,
            ));
        }
        Ok(Self::Ovn)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sdn => "sdn",
            Self::SdnCloud => "sdn-cloud",
            Self::Ovn => "ovn",
        }
    }
}

fn unusable(cause: &str, fix: &str) -> Finding {
    Finding::new(Reason::NoUsableNetwork, cause, fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flag_then_the_network_type_then_the_apis_decide() {
        let sdn = &[Kind::NetNamespace, Kind::HostSubnet][..];
        let ovn = &[Kind::EgressIp][..];
        let both = &[sdn, ovn].concat()[..];
        for (backend, network_type, kinds, mode) in [
            (Backend::Auto, None, sdn, Some(Mode::Sdn)),
            (Backend::Auto, None, ovn, Some(Mode::Ovn)),
            (Backend::Auto, None, both, None),
            (Backend::Auto, None, &[], None),
            (Backend::Auto, Some("OVNKubernetes"), both, Some(Mode::Ovn)),
            (Backend::Auto, Some("OpenShiftSDN"), both, Some(Mode::Sdn)),
            (Backend::Auto, Some("Calico"), both, None),
            (Backend::Sdn, Some("OVNKubernetes"), both, Some(Mode::Sdn)),
            (Backend::Ovn, None, sdn, None),
        ] {
            let mut cluster = Cluster::default();
            cluster.network.network_type = network_type.map(String::from);
            let detected =
                Mode::detect(backend, &Served(kinds.iter().copied().collect()), &cluster);
            assert_eq!(
                detected.ok(),
                mode,
                "{backend:?} {network_type:?} {kinds:?}"
            );
        }
    }

    #[test]
    fn a_network_object_that_cannot_be_decoded_may_announce_a_migration() {
        for kind in [Kind::NetworkConfig, Kind::NetworkOperator] {
            let finding = Finding::new(Reason::Undecodable, "it is odd", "correct it");
            let mut cluster = Cluster::default();
            let of_kind = cluster.undecodable.entry(kind).or_default();
            of_kind.insert(names::NETWORK.into(), finding.clone());
            let served = Served([Kind::EgressIp].into());
            assert_eq!(Mode::detect(Backend::Ovn, &served, &cluster), Err(finding));
        }
    }
}
