//! Builds the Deployment and the two DaemonSets around their pod specs.

use k8s_openapi::api::core::v1::Toleration;
use serde_json::{Value, json};

use super::Blueprint;
use super::pods::{self, CONFIG_VOLUME};
use crate::model::flavour::Flavour;
use crate::model::node::{CONTROL_PLANE_TAINTS, STARTUP_TAINTS};
use crate::model::options::{CREDENTIALS, NSX_SECRET, SECRETS};
use crate::model::workload::{INI_KEY, Workload};

const AGENT_APPARMOR: &str = "container.apparmor.security.beta.kubernetes.io/nsx-node-agent";

impl Blueprint<'_> {
    /// Builds a workload as it would be created.
    pub fn workload(&self, workload: Workload) -> Value {
        let labels =
            json!({"tier": "nsx-networking", "component": workload.name(), "version": "v1"});
        let mut pod = pods::spec(self, workload, self.config_volume(workload));
        pod["tolerations"] = json!(self.tolerations(workload));
        let mut template = json!({"metadata": {"labels": labels}, "spec": pod});
        if workload == Workload::Agent && self.flavour == Flavour::Ubuntu {
            template["metadata"]["annotations"][AGENT_APPARMOR] =
                "localhost/node-agent-apparmor".into();
        }

        let mut spec = json!({"selector": {"matchLabels": labels}, "template": template});
        if workload == Workload::Ncp {
            spec["replicas"] = self.install.ncp_replicas.unwrap_or(1).into();
            spec["strategy"]["type"] = "RollingUpdate".into();
        } else {
            spec["updateStrategy"]["type"] = "RollingUpdate".into();
            spec["minReadySeconds"] = self.min_ready_seconds().into();
        }
        workload
            .id()
            .object(json!({"metadata": {"labels": labels}, "spec": spec}))
    }

    /// Returns the tolerations that the NcpInstall gives this workload, unless it omits them.
    pub fn stated_tolerations(&self, workload: Workload) -> Option<Vec<Toleration>> {
        match workload {
            Workload::Ncp => self.install.ncp.as_ref()?.tolerations.clone(),
            Workload::Bootstrap | Workload::Agent => {
                self.install.agent.as_ref()?.tolerations.clone()
            }
        }
    }

    fn tolerations(&self, workload: Workload) -> Vec<Toleration> {
        self.stated_tolerations(workload)
            .unwrap_or_else(|| default_tolerations(workload))
    }

    /// Makes the DaemonSet controller wait for each node's warm-up, even while the operator does not run.
    /// The extra tenth lets us mark the node as connected before the next node's pod goes.
    fn min_ready_seconds(&self) -> i32 {
        let seconds = self.warm_up.as_millis().div_ceil(1000);
        i32::try_from(seconds + seconds.div_ceil(10)).unwrap_or(i32::MAX)
    }

    /// Builds the volume that holds `ncp.ini`, and for NCP also the certificates.
    pub fn config_volume(&self, workload: Workload) -> Value {
        let mut sources = vec![self.ini_source(workload)];
        if workload == Workload::Ncp {
            sources.extend(SECRETS.map(|secret| self.certificate_source(secret)));
        }
        json!({"name": CONFIG_VOLUME, "projected": {"sources": sources}})
    }

    fn ini_source(&self, workload: Workload) -> Value {
        let items = json!([{"key": INI_KEY, "path": INI_KEY}]);
        if workload == Workload::Ncp && self.config.has_password_in_secret() {
            json!({"secret": {"name": NSX_SECRET, "items": items}})
        } else {
            json!({"configMap": {"name": workload.config_map().name, "items": items}})
        }
    }

    /// The certificate and its key are always mounted, even when empty. The CA is mounted only if there is one.
    fn certificate_source(&self, secret: &'static str) -> Value {
        let mut items = Vec::new();
        for credential in CREDENTIALS {
            let is_missing_ca =
                credential.key == "tls.ca" && !self.config.keys.has(secret, credential.key);
            if credential.secret == secret && !is_missing_ca {
                items.push(json!({"key": credential.key, "path": credential.path}));
            }
        }
        json!({"secret": {"name": secret, "items": items}})
    }
}

/// Returns the tolerations of the vendor's sample NcpInstall.
fn default_tolerations(workload: Workload) -> Vec<Toleration> {
    let mut tolerations = Vec::from(CONTROL_PLANE_TAINTS.map(no_schedule));
    if workload == Workload::Ncp {
        tolerations.push(no_schedule("node.kubernetes.io/network-unavailable"));
    } else {
        tolerations.extend(STARTUP_TAINTS.map(no_schedule));
        tolerations.push(Toleration {
            operator: Some("Exists".into()),
            effect: Some("NoExecute".into()),
            ..Toleration::default()
        });
    }
    tolerations
}

fn no_schedule(key: &str) -> Toleration {
    Toleration {
        key: Some(key.to_owned()),
        effect: Some("NoSchedule".into()),
        ..Toleration::default()
    }
}
