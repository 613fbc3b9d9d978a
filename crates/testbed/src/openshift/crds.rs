//! OpenShift's CRDs: the real ones from `cargo xtask test --data DIR`, or else schemaless stand-ins.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Network;
use crate::Cluster;

/// The group, the kind, and the file under `DIR/egressip`.
type Crd = (&'static str, &'static str, &'static str);

const HOST_SUBNET: Crd = ("network.openshift.io", "HostSubnet", "002_hostsubnets.crd.yaml");
const NET_NAMESPACE: Crd = ("network.openshift.io", "NetNamespace", "003_netnamespaces.crd.yaml");
const CLOUD_IP: Crd = ("cloud.network.openshift.io", "CloudPrivateIPConfig", "001_cloudprivateipconfigs.crd.yaml");
const EGRESS_IP: Crd = ("k8s.ovn.org", "EgressIP", "k8s.ovn.org_egressips.yaml");

pub(super) async fn install(cluster: &Cluster, network: Network) -> Result<()> {
    let crds: &[Crd] = match network {
        Network::Sdn => &[HOST_SUBNET, NET_NAMESPACE],
        Network::SdnCloud => &[HOST_SUBNET, NET_NAMESPACE, CLOUD_IP],
        Network::Ovn => &[EGRESS_IP, CLOUD_IP],
    };
    for crd @ (group, kind, file) in crds {
        let text = match std::env::var_os("FAIRLEAD_DATA") {
            Some(data) => {
                let path = Path::new(&data).join("egressip").join(file);
                std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?
            }
            None => own(group, kind, *crd == CLOUD_IP).to_string(),
        };
        cluster.apply("", &text).await?;
    }
    Ok(())
}

pub(super) fn own(group: &str, kind: &str, has_status: bool) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "subresources": if has_status { json!({"status": {}}) } else { json!({}) },
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}
