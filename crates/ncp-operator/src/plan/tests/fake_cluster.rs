//! A cluster that stores each planned change as it is, and notes whose pod template it changed.

use std::time::Duration;

use serde_json::{Value, json};

use crate::model::flavour::Flavour;
use crate::model::id::{Id, Objects};
use crate::model::json::text;
use crate::model::observed::Observed;
use crate::model::site::Site;
use crate::model::workload::{INI_KEY, Workload};
use crate::plan::{Action, Change, Options, Plan, Stage, applied, plan, record};

pub const NCP: &str = "nsx-ncp";
pub const BOOTSTRAP: &str = "nsx-ncp-bootstrap";
pub const AGENT: &str = "nsx-node-agent";
pub const ALL: &[&str] = &[NCP, BOOTSTRAP, AGENT];
pub const NONE: &[&str] = &[];

/// A valid file, which ends within `[nsx_v3]`.
const INI: &str = "[coe]\ncluster = prod\n[nsx_v3]\nnsx_api_managers = a, b\ntier0_gateway = t0\n\
                   external_ip_pools = pool\ncontainer_ip_blocks = 10.4.0.0/16\nnsx_api_password = hunter2\n";

/// The two ConfigMaps that the pods read.
pub fn applied_config_maps() -> [Id; 2] {
    [Workload::Ncp.config_map(), Workload::Agent.config_map()]
}

pub struct FakeCluster {
    pub site: Site,
    pub objects: Objects,
}

impl FakeCluster {
    /// Makes a cluster in which the install is complete.
    pub fn installed(flavour: Flavour) -> Self {
        let site = Site {
            flavour: Ok(flavour),
            namespace: "in".into(),
            image: "ncp:1".into(),
            proxy: Vec::new(),
            warm_up: Duration::from_secs(180),
        };
        let mut cluster = Self {
            site,
            objects: Objects::new(),
        };
        let network = json!({"networkType": "NCP", "clusterNetwork": [{"cidr": "10.4.0.0/16"}]});
        cluster.store(Id::network(), json!({"spec": network}));
        cluster.store(cluster.site.install(), json!({"spec": {}}));
        cluster.configure("");
        cluster.settle();
        cluster
    }

    fn store(&mut self, id: Id, fields: Value) {
        let object = id.object(fields);
        self.objects.insert(id, object);
    }

    /// Sets the user's `ncp.ini` to a valid file with `more` at its end.
    pub fn configure(&mut self, more: &str) {
        let data = json!({INI_KEY: format!("{INI}{more}")});
        self.store(self.site.config_map(), json!({"data": data}));
    }

    pub fn store_secret(&mut self, name: &str, data: Value) {
        self.store(self.site.secret(name), json!({"stringData": data}));
    }

    pub fn set_proxy(&mut self, status: Value) {
        self.store(Id::proxy(), json!({"status": status}));
    }

    pub fn observed(&self) -> Observed {
        Observed {
            objects: self.objects.clone(),
            ..Observed::default()
        }
    }

    pub fn plan(&self) -> Plan {
        self.plan_with(Options::default())
    }

    pub fn plan_with(&self, options: Options) -> Plan {
        plan(&self.site, &self.observed(), options)
    }

    /// Applies changes until none is due, and names the workloads that were restarted.
    pub fn settle(&mut self) -> Vec<String> {
        let restarted = self.apply_at_most(100);
        assert!(self.next_change().is_none(), "it never settles");
        restarted
    }

    /// Applies up to `count` changes, each from a new plan, and names the workloads that were restarted.
    pub fn apply_at_most(&mut self, count: usize) -> Vec<String> {
        let mut restarted = Vec::new();
        for _ in 0..count {
            let Some(change) = self.next_change() else {
                break;
            };
            let (Action::Create(new) | Action::Update(new) | Action::Recreate(new)) =
                &change.action;
            let old = self.objects.insert(change.id.clone(), new.clone());
            let restarts_pods =
                old.is_some_and(|old| old["spec"]["template"] != new["spec"]["template"]);
            assert_eq!(
                restarts_pods,
                !change.restarts.is_empty(),
                "the plan misleads: {change}"
            );
            if restarts_pods {
                restarted.push(change.id.name);
            }
        }
        restarted
    }

    fn next_change(&self) -> Option<Change> {
        self.plan()
            .changes
            .into_iter()
            .find(|change| change.stage != Stage::Held)
    }

    pub fn workload(&mut self, workload: Workload) -> &mut Value {
        self.objects.get_mut(&workload.id()).unwrap()
    }

    pub fn pod(&mut self, workload: Workload) -> &mut Value {
        &mut self.workload(workload)["spec"]["template"]["spec"]
    }

    /// Makes the workloads look as if the predecessor had created them.
    pub fn forget_records(&mut self) {
        for workload in Workload::ALL {
            self.workload(workload)["metadata"]["annotations"] = json!({});
        }
    }

    /// Makes the workloads look as if the predecessor had created them for another release of NCP.
    pub fn use_foreign_templates(&mut self) {
        self.forget_records();
        for workload in Workload::ALL {
            self.pod(workload)["containers"][0]["livenessProbe"] =
                json!({"exec": {"command": ["old"]}});
        }
    }

    /// Writes the records as our first release did, for the files as they are now.
    pub fn backdate_records(&mut self) {
        for workload in Workload::ALL {
            let config = applied::config(&self.objects, workload).unwrap();
            let record = json!({
                "settings": record::settings_digest(&config, workload),
                "stamp": "",
                "immutable": {},
                "placement": "Stated",
            });
            self.workload(workload)["metadata"]["annotations"][record::ANNOTATION] =
                record.to_string().into();
        }
    }

    /// Edits the files that the pods read, behind the operator's back.
    pub fn edit_files(&mut self, old: &str, new: &str) {
        for id in applied_config_maps() {
            let file = &mut self.objects.get_mut(&id).unwrap()["data"][INI_KEY];
            *file = text(file).replace(old, new).into();
        }
    }

    /// Sets the status of a DaemonSet that runs on four nodes.
    pub fn set_status(&mut self, workload: Workload, updated: u32, available: u32) {
        self.workload(workload)["status"] = json!({
            "desiredNumberScheduled": 4,
            "currentNumberScheduled": 4,
            "updatedNumberScheduled": updated,
            "numberAvailable": available,
        });
    }
}
