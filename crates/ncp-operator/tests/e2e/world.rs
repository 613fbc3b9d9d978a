//! One test's own cluster, NSX and operator, and the checks that tests share.

use std::collections::{BTreeMap, BTreeSet};

pub use anyhow::{Context, Result, ensure};
use kube::Api;
use kube::api::{DynamicObject, Patch, PatchParams};
pub use serde_json::{Value, json};
pub use testbed::https::Certificate;
pub use testbed::nsx::{Fault, Nsx};
pub use testbed::{
    Chart, Cluster, Kubelet, Operator, RunningOperator, Scratch, assert_has, eventually,
    eventually_eq,
};

pub const NAME: &str = "ncp-operator";
pub const INPUTS: &str = "nsx-system-operator";
pub const NCP: &str = "nsx-ncp";
pub const BOOTSTRAP: &str = "nsx-ncp-bootstrap";
pub const AGENT: &str = "nsx-node-agent";
/// The port of `node-0`, which every world has.
pub const FIRST_PORT: &str = "/infra/segments/nodes/ports/default:uuid-0";
/// A valid file for a manager that is never dialled. It ends within `[nsx_v3]`.
pub const INI: &str = "[coe]\ncluster = prod\n[nsx_v3]\nnsx_api_managers = 127.0.0.1:9\ntier0_gateway = t0\n\
                       external_ip_pools = pool\ncontainer_ip_blocks = 10.4.0.0/16\n";

pub fn binary() -> Operator {
    Operator::new(env!("CARGO_BIN_EXE_ncp-operator"))
}

pub fn config_map(ini: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "nsx-ncp-operator-config"},
        "data": {"ncp.ini": ini},
    })
}

pub struct World {
    pub cluster: Cluster,
    pub nsx: Nsx,
    pub kubelet: Kubelet,
    pub operator: Operator,
}

impl World {
    /// Makes a world with the chart's RBAC, one node `node-0` on the machine `uuid-0`, and no input.
    pub async fn new(flavour: &str) -> Result<Self> {
        let mut world = Self::bare(Cluster::start().await?).await?;
        world.operator = world
            .operator
            .clone()
            .env("KUBECONFIG", world.chart(json!({})).grant().await?)
            .env("FLAVOUR", flavour);
        world.add_node(0).await?;
        Ok(world)
    }

    /// Makes a world with no RBAC, no CRD and no node.
    pub async fn bare(cluster: Cluster) -> Result<Self> {
        cluster
            .kubectl(&["create", "namespace", INPUTS])
            .await?
            .success()?;
        let nsx = Nsx::start(vec![
            Certificate::self_signed()?,
            Certificate::issued_for("127.0.0.1")?,
        ])
        .await?;
        let operator = binary()
            .env("KUBECONFIG", cluster.admin_kubeconfig())
            .env("NCP_IMAGE", "nsx-ncp:9.2.0");
        let operator = operator
            .env("RESYNC_INTERVAL", "600ms")
            .env("AGENT_WARM_UP", "0s")
            .env("API_RATE_LIMIT", "45");
        Ok(Self {
            kubelet: Kubelet::start(&cluster, "nsx-system").await?,
            cluster,
            nsx,
            operator,
        })
    }

    pub fn chart(&self, values: Value) -> Chart<'_> {
        Chart {
            cluster: &self.cluster,
            name: NAME,
            namespace: INPUTS,
            values,
        }
    }

    /// Adds the node `node-N` and its machine, and returns the machine's port.
    pub async fn add_node(&self, n: usize) -> Result<String> {
        let port = self.nsx.add_simple_machine(&format!("uuid-{n}"));
        self.kubelet
            .add_node(
                &format!("node-{n}"),
                &format!("vsphere://uuid-{n}"),
                "Ubuntu 24.04 LTS",
                &[],
            )
            .await?;
        Ok(port)
    }

    /// Returns a valid file for the simulator's first host, with `more` at the end of `[nsx_v3]`.
    pub fn ini(&self, more: &str) -> String {
        format!("{INI}{}{more}", self.nsx.access_options())
    }

    /// Returns the manual's example, filled in for the simulator's first host.
    pub fn example(&self) -> Result<String> {
        let path = testbed::workspace_root()?.join("manifests/ncp-operator/example-install.yaml");
        Ok(std::fs::read_to_string(path)?
            .replace("nsx.example.com", &self.nsx.hosts[0].address)
            .replace(
                "SHA256_OF_ITS_CERTIFICATE",
                &self.nsx.certificates[0].fingerprint(),
            )
            .replace("PASSWORD", "test-only"))
    }

    pub async fn configure(&self, more: &str) -> Result<()> {
        self.cluster
            .apply(INPUTS, &config_map(&self.ini(more)).to_string())
            .await
    }

    pub async fn set_install(&self, spec: Value) -> Result<()> {
        let install = json!({
            "apiVersion": "operator.nsx.vmware.com/v1",
            "kind": "NcpInstall",
            "metadata": {"name": "ncp-install"},
            "spec": spec,
        });
        self.cluster.apply(INPUTS, &install.to_string()).await
    }

    pub async fn set_network(&self, cidrs: &[&str]) -> Result<()> {
        let blocks: Vec<_> = cidrs.iter().map(|cidr| json!({"cidr": cidr})).collect();
        let spec = json!({
            "networkType": "NCP",
            "clusterNetwork": blocks,
            "serviceNetwork": ["172.30.0.0/16"],
        });
        let network = json!({
            "apiVersion": "config.openshift.io/v1",
            "kind": "Network",
            "metadata": {"name": "cluster"},
            "spec": spec,
        });
        self.cluster.apply("", &network.to_string()).await
    }

    /// Applies the inputs, starts the operator, and waits for the rollout.
    pub async fn install(&self, spec: Value) -> Result<RunningOperator> {
        self.configure("").await?;
        self.set_install(spec).await?;
        let operator = self.operator.start().await?;
        self.says("Ready", "Converged").await?;
        Ok(operator)
    }

    /// Waits until the operator has opened every node to pods.
    pub async fn has_open_nodes(&self) -> Result<()> {
        eventually("every node's network", async || {
            for node in self.api("Node").list(&Default::default()).await? {
                let conditions = node.data["status"]["conditions"].to_string();
                ensure!(conditions.contains("NSXNodeAgentReady"), "{conditions}");
            }
            Ok(())
        })
        .await
    }

    /// Checks that the operator writes nothing once every node is open.
    pub async fn is_idle(&self, operator: &RunningOperator) -> Result<()> {
        self.has_open_nodes().await?;
        operator
            .is_idle(&self.cluster, INPUTS, || self.nsx.writes().len())
            .await
    }

    pub fn api(&self, kind: &str) -> Api<DynamicObject> {
        match kind {
            "Deployment" | "DaemonSet" => self.cluster.api("apps/v1", kind, Some("nsx-system")),
            "NcpInstall" => self
                .cluster
                .api("operator.nsx.vmware.com/v1", kind, Some(INPUTS)),
            "Network" | "ClusterOperator" => self.cluster.api("config.openshift.io/v1", kind, None),
            "ClusterRole" => self.cluster.api("rbac.authorization.k8s.io/v1", kind, None),
            "Node" | "Namespace" => self.cluster.api("v1", kind, None),
            _ => self.cluster.api("v1", kind, Some("nsx-system")),
        }
    }

    /// Returns an object, or null if there is none.
    pub async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        Ok(json!(self.api(kind).get_opt(name).await?))
    }

    pub async fn patch(&self, kind: &str, name: &str, patch: Value) -> Result<()> {
        self.api(kind)
            .patch(name, &PatchParams::default(), &Patch::Merge(patch))
            .await?;
        Ok(())
    }

    /// Waits until a condition has this reason, and returns its message.
    pub async fn condition(
        &self,
        kind: &str,
        name: &str,
        type_: &str,
        reason: &str,
    ) -> Result<String> {
        let what = format!("{kind} {name} to have {type_} for {reason:?}");
        eventually(&what, async || {
            let conditions = self.get(kind, name).await?["status"]["conditions"].take();
            let mut all = conditions.as_array().into_iter().flatten();
            let found = all
                .find(|condition| condition["type"] == type_)
                .with_context(|| conditions.to_string())?;
            ensure!(
                found["reason"].as_str().unwrap_or_default() == reason,
                "{conditions}"
            );
            Ok(found["message"].as_str().unwrap_or_default().to_owned())
        })
        .await
    }

    /// Waits until a condition of the NcpInstall has this reason, and returns its message.
    pub async fn says(&self, type_: &str, reason: &str) -> Result<String> {
        self.condition("NcpInstall", "ncp-install", type_, reason)
            .await
    }

    /// Waits until the NcpInstall is degraded with all of these in its message.
    pub async fn is_degraded(&self, reason: &str, parts: &[&str]) -> Result<String> {
        eventually("the message", async || {
            let message = self.says("Degraded", reason).await?;
            ensure!(
                parts.iter().all(|part| message.contains(part)),
                "{parts:?} are not all in:\n{message}"
            );
            Ok(message)
        })
        .await
    }

    /// Returns each pod's workload, by the pod's UID.
    pub async fn pods(&self) -> Result<BTreeMap<String, String>> {
        let mut workloads = BTreeMap::new();
        for pod in self.api("Pod").list(&Default::default()).await? {
            let workload = pod.metadata.labels.unwrap()["component"].clone();
            workloads.insert(pod.metadata.uid.unwrap(), workload);
        }
        Ok(workloads)
    }

    /// Waits until all is quiet, and names the workloads that have pods which were not there `before`.
    pub async fn restarted(
        &self,
        operator: &RunningOperator,
        before: &BTreeMap<String, String>,
    ) -> Result<Vec<String>> {
        operator.sweeps(1).await?;
        self.says("Ready", "Converged").await?;
        let mut new_pods = self.pods().await?;
        new_pods.retain(|uid, _| !before.contains_key(uid));
        let workloads: BTreeSet<_> = new_pods.into_values().collect();
        Ok(workloads.into_iter().collect())
    }

    /// Creates what `render` prints for a file, in the form in which the predecessor would have written it.
    /// `edit` may change each object further.
    pub async fn install_as_predecessor(
        &self,
        file: &std::path::Path,
        flavour: &str,
        edit: impl Fn(&mut Value),
    ) -> Result<()> {
        let render = [
            "render",
            file.to_str().unwrap(),
            "--flavour",
            flavour,
            "-o",
            "json",
            "--show-secrets",
        ];
        let mut list: Value =
            serde_json::from_str(&self.operator.output(&render).await?.success()?)?;
        for object in list["items"].as_array_mut().context("no items")? {
            crate::predecessor::reword(object);
            edit(object);
            self.cluster
                .run_tool("kubectl", &["create", "-f", "-"], &object.to_string())
                .await?
                .success()?;
        }
        eventually_eq("the pods", 3, async || Ok(self.pods().await?.len())).await
    }

    /// Deletes a DaemonSet and leaves its pods. It must return with the same spec, and restart none of them.
    pub async fn survives_orphaning(&self, operator: &RunningOperator, name: &str) -> Result<()> {
        operator.sweeps(1).await?;
        let before = self.get("DaemonSet", name).await?;
        let pods = self.pods().await?;
        let delete = format!("-n nsx-system delete daemonset {name} --cascade=orphan --wait=false");
        self.cluster.kubectl_line(&delete).await?;
        let after = eventually("the DaemonSet's return", async || {
            let after = self.get("DaemonSet", name).await?;
            ensure!(after["metadata"]["uid"] != before["metadata"]["uid"]);
            ensure!(after["status"]["observedGeneration"] == 1);
            Ok(after)
        })
        .await?;
        assert_eq!(after["spec"], before["spec"]);
        assert_eq!(self.restarted(operator, &pods).await?, [""; 0]);
        Ok(())
    }

    pub async fn rendered(&self, config_map: &str) -> Result<String> {
        Ok(self.get("ConfigMap", config_map).await?["data"]["ncp.ini"]
            .as_str()
            .unwrap_or_default()
            .to_owned())
    }

    /// Waits until a port has our two tags for this node, and no other tag of NCP's.
    pub async fn is_tagged(&self, port: &str, node: &str) -> Result<()> {
        let wanted = vec![
            json!({"scope": "ncp/node_name", "tag": node}),
            json!({"scope": "ncp/cluster", "tag": "prod"}),
        ];
        eventually_eq(&format!("the tags of {port}"), wanted, async || {
            let mut tags = self.nsx.port(port)["tags"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            tags.retain(|tag| {
                tag["scope"]
                    .as_str()
                    .unwrap_or_default()
                    .starts_with("ncp/")
            });
            Ok(tags)
        })
        .await
    }
}
