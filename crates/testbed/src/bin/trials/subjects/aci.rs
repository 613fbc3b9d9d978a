//! Namespaces get endpoint groups, which change, are deleted behind our back, and go with their
//! resource.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use fastrand::Rng;
use kube::Api;
use kube::api::{DynamicObject, Patch};
use serde_json::{Value, json};
use testbed::apic::Apic;
use testbed::apic::cni::{DOMAIN, LEGACY};
use testbed::https::Certificate;
use testbed::link::Link;
use testbed::{Cluster, eventually};

use super::{Act, OddStep, Subject, is_odd, new_names, new_odd_name, odd_name};
use crate::rig::{Rig, patch};
use crate::secret::Secret;

pub const NAME: &str = "aci-operator";
pub const MASTER: &str = "kube-default";
const PROFILE: &str = "uni/tn-kube/ap-kubernetes";

pub async fn backend(rig: &mut Rig) -> Result<Apic> {
    let apic = Apic::start(2, Certificate::issued_for("127.0.0.1")?).await?;
    LEGACY.install(&rig.cluster, &apic).await?;
    Ok(apic)
}

pub fn resource(namespace: &str, name: &str, master: &str) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    let spec = json!({"epgcontractmaster": master, "op_managed": true});
    json!({
        "apiVersion": "rmlab.cisco.com/v1",
        "kind": "AciNamespace",
        "metadata": metadata,
        "spec": spec,
    })
}

pub struct Story {
    cluster: Cluster,
    apic: Apic,
    /// The EPGs that were there before.
    foreign: Vec<String>,
    names: Vec<String>,
    /// The contract master of each resource that exists.
    masters: BTreeMap<String, &'static str>,
}

impl Story {
    pub async fn new(rig: &mut Rig) -> Result<Self> {
        let apic = backend(rig).await?;
        rig.configure(|it| {
            it.env("MAX_DELETIONS", "10000")
                .env("WRITE_SETTLE_TIME", "2s")
        });
        let cluster = rig.cluster.clone();
        let foreign = apic.children(PROFILE);
        Ok(Self {
            cluster,
            apic,
            foreign,
            names: Vec::new(),
            masters: BTreeMap::new(),
        })
    }

    async fn create(&mut self, name: String) -> Result<()> {
        let resource = resource("default", &name, MASTER);
        self.cluster.apply("", &resource.to_string()).await?;
        self.masters.insert(name.clone(), MASTER);
        self.names.push(name);
        Ok(())
    }

    async fn delete(&self, name: &str) -> Result<()> {
        self.resources().delete(name, &Default::default()).await?;
        Ok(())
    }

    /// Adds a value to an enum of the CRD, and puts it into the resource's record.
    async fn write_as_later_release(&self, name: &str) -> Result<()> {
        const NEW_VALUE: &str = "Postponed";
        let status = "/spec/versions/0/schema/openAPIV3Schema/properties/status";
        let path = format!("{status}/properties/record/properties/retirement/enum/-");
        let addition = json!([{"op": "add", "path": path, "value": NEW_VALUE}]);
        let line = format!("patch crd acinamespaces.rmlab.cisco.com --type=json -p {addition}");
        self.cluster.kubectl_line(&line).await?;
        eventually("the CRD to allow the value", async || {
            self.set_retirement(name, Some(NEW_VALUE)).await
        })
        .await
    }

    async fn set_retirement(&self, name: &str, value: Option<&str>) -> Result<()> {
        let patch = Patch::Merge(json!({"status": {"record": {"retirement": value}}}));
        self.resources()
            .patch_status(name, &Default::default(), &patch)
            .await?;
        Ok(())
    }

    fn resources(&self) -> Api<DynamicObject> {
        self.cluster
            .api("rmlab.cisco.com/v1", "AciNamespace", Some("default"))
    }
}

impl Subject for Story {
    fn link(&self) -> &Link {
        &self.apic.link
    }

    async fn act(&mut self, act: Act, rng: &mut Rng) -> Result<()> {
        match act {
            Act::Create => {
                self.names.clear();
                for name in new_names(rng) {
                    self.create(name).await?;
                }
            }
            Act::Disturb => {
                self.apic.delete(&LEGACY.epg(&self.names[0]))?;
                self.masters.insert(self.names[1].clone(), "kube-istio");
                patch(
                    &self.resources(),
                    &self.names[1],
                    json!({"spec": {"epgcontractmaster": "kube-istio"}}),
                )
                .await?;
            }
            Act::Remove => {
                for name in self.names.iter().filter(|name| !is_odd(name)) {
                    self.masters.remove(name);
                    self.delete(name).await?;
                }
            }
        }
        Ok(())
    }

    async fn odd_object(&mut self, step: OddStep, rng: &mut Rng) -> Result<()> {
        let name = odd_name(self.names.iter());
        match step {
            OddStep::Create => self.create(new_odd_name(rng)).await,
            OddStep::Spoil => self.write_as_later_release(&name?).await,
            OddStep::Abandon => self.delete(&name?).await,
            OddStep::Mend => {
                let name = name?;
                self.masters.remove(&name);
                self.set_retirement(&name, None).await
            }
        }
    }

    fn secret(&self) -> Secret<'_> {
        Secret::Watched {
            namespace: LEGACY.namespace,
            name: "aci-user-cert",
            reason: "InvalidConfiguration",
        }
    }

    async fn verify(&mut self) -> Result<()> {
        let found = BTreeSet::from_iter(self.apic.children(PROFILE));
        let wanted = self
            .masters
            .keys()
            .map(|name| format!("epg-{name}"))
            .chain(self.foreign.clone())
            .collect();
        ensure!(found == wanted, "the APIC has {found:?}, not {wanted:?}");
        for (name, master) in &self.masters {
            let found = self.apic.children(&LEGACY.epg(name));
            let wanted = [
                "rsbd".into(),
                format!("rsdomAtt-[{DOMAIN}]"),
                format!("rssecInherited-[{}]", LEGACY.epg(master)),
            ];
            ensure!(found == wanted, "{name} has {found:?}, not {wanted:?}");
        }
        for name in &self.names {
            let namespace = json!(
                self.cluster
                    .api("v1", "Namespace", None)
                    .get_opt(name)
                    .await?
            );
            let group = &namespace["metadata"]["annotations"]["opflex.cisco.com/endpoint-group"];
            let is_joined = group.as_str().is_some_and(|it| it.contains(name));
            if !self.masters.contains_key(name) {
                ensure!(namespace.is_null(), "it is still there: {namespace}");
            } else {
                ensure!(is_joined, "it is not in its EPG: {namespace}");
            }
        }
        let resources = self.resources().list(&Default::default()).await?.items;
        let reasons: Vec<_> = resources
            .iter()
            .map(|it| &it.data["status"]["conditions"][0]["reason"])
            .collect();
        ensure!(
            reasons == vec!["Converged"; self.masters.len()],
            "the resources say {reasons:?}"
        );
        Ok(())
    }

    fn is_foreign(&self, write: &str) -> bool {
        let target = write.split(' ').nth(1).unwrap_or_default();
        !self
            .names
            .iter()
            .any(|name| target.contains(&LEGACY.epg(name)))
    }
}
