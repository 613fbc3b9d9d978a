//! Builds every object that an install consists of, as it would be created.

mod crds;
pub mod mounts;
mod pods;
mod rbac;
mod workloads;

use std::time::Duration;

use base64::prelude::*;
use serde_json::{Map, Value, json};

pub use self::crds::SHARED_CRD;
use crate::crd::Spec;
use crate::model::config::Config;
use crate::model::flavour::Flavour;
use crate::model::id::{Id, Kind, NAMESPACE, Objects};
use crate::model::ini::Ini;
use crate::model::options::{
    AGENT_SECTIONS, CREDENTIALS, NCP_SECTIONS, NSX_SECRET, PASSWORD, PASSWORD_KEY, SALT_KEY,
    SECRETS,
};
use crate::model::site::{Site, Variable};
use crate::model::workload::{INI_KEY, Workload};

/// All the settings that shape the three workloads.
pub struct Blueprint<'a> {
    pub flavour: Flavour,
    pub image: &'a str,
    /// NCP's proxy variables.
    pub proxy: &'a [Variable],
    pub config: &'a Config,
    pub install: &'a Spec,
    /// How long an agent must have run before its node counts as connected.
    pub warm_up: Duration,
}

/// Builds the objects that depend on the flavour alone: the namespace, the CRDs and the RBAC.
pub fn support(flavour: Flavour) -> Objects {
    let mut objects = Objects::from([namespace(flavour)]);
    objects.extend(crds::all(flavour));
    objects.extend(rbac::all(flavour));
    objects
}

fn namespace(flavour: Flavour) -> (Id, Value) {
    let mut metadata = json!({});
    if flavour.is_openshift() {
        metadata["labels"] = json!({"name": NAMESPACE, "openshift.io/run-level": "0"});
        metadata["annotations"] = json!({"openshift.io/node-selector": ""});
    }
    Kind::Namespace
        .named(NAMESPACE)
        .with(json!({"metadata": metadata}))
}

/// Builds the ConfigMaps and the Secrets that the pods read.
pub fn configuration(config: &Config) -> Objects {
    let mut ncp_ini = config.ini.only(&NCP_SECTIONS);
    if config.has_password_in_secret() {
        ncp_ini.remove(PASSWORD);
    }
    let mut objects = Objects::from([
        config_map(Workload::Ncp, &ncp_ini),
        config_map(Workload::Agent, &config.ini.only(&AGENT_SECTIONS)),
    ]);
    objects.extend(SECRETS.map(|name| secret(config, name)));
    objects
}

fn config_map(workload: Workload, ini: &Ini) -> (Id, Value) {
    workload.config_map().with(json!({
        "metadata": {"labels": {"version": "v1"}},
        "data": {INI_KEY: ini.to_string()},
    }))
}

fn secret(config: &Config, name: &'static str) -> (Id, Value) {
    let data = secret_data(config, name);
    Kind::Secret
        .named(name)
        .with(json!({"type": "kubernetes.io/tls", "data": data}))
}

fn secret_data(config: &Config, secret: &'static str) -> Map<String, Value> {
    let encoded = |key| BASE64_STANDARD.encode(config.keys.get(secret, key).unwrap_or_default());
    let mut data = Map::new();
    for credential in CREDENTIALS
        .iter()
        .filter(|credential| credential.secret == secret)
    {
        data.insert(credential.key.into(), encoded(credential.key).into());
    }
    // NCP takes a password only from its ncp.ini, so then that whole file is in the Secret.
    if secret == NSX_SECRET && config.has_password_in_secret() {
        let file = config.ini.only(&NCP_SECTIONS).to_string();
        data.insert(INI_KEY.into(), BASE64_STANDARD.encode(file).into());
        data.insert(PASSWORD_KEY.into(), encoded(PASSWORD_KEY).into());
        data.insert(SALT_KEY.into(), encoded(SALT_KEY).into());
    }
    data
}

/// Names every object that the operator reads or writes at this site.
pub fn ids(site: &Site) -> Vec<Id> {
    let mut ids = vec![site.config_map(), site.install()];
    ids.extend(SECRETS.map(|name| site.secret(name)));
    if site.is_openshift() {
        ids.extend([Id::network(), Id::proxy(), Id::cluster_operator()]);
    }
    if let Ok(flavour) = site.flavour {
        ids.extend(support(flavour).into_keys());
        ids.extend(configuration(&Config::default()).into_keys());
        ids.extend(Workload::ALL.map(Workload::id));
    }
    ids
}
