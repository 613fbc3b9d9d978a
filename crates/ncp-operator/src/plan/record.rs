//! The record, on each workload, of what its pods were started with.
//!
//! The record is an annotation outside the pod template, so writing it restarts nothing. It changes in the
//! same write as a restart, so a crash of the operator cannot lose a restart.

use std::collections::{BTreeMap, BTreeSet};

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::config::{Config, Exceptions, exceptions_of};
use crate::model::flavour::Flavour;
use crate::model::json::text;
use crate::model::options::{AGENT_RESTARTS_ON, BOOTSTRAP_RESTARTS_ON, NCP_SECTIONS};
use crate::model::workload::Workload;

pub const ANNOTATION: &str = "ncp.fairlead.dev/applied";
/// The pod annotation whose change restarts a workload's pods. The predecessor uses the same one.
pub const STAMP: &str = "updateTimeStamp";

/// The names of the fields are stored in users' clusters, and must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// A digest of the settings whose change restarts this workload.
    pub settings: String,
    /// The pods' [`STAMP`]. If they have a later one, someone else has restarted them and this record is void.
    pub stamp: String,
    /// The values of the options that must never change.
    pub immutable: BTreeMap<String, String>,
    pub placement: Placement,
    /// This is set while the pod template is one that we found, and not our own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted: Option<Adopted>,
    /// The `minReadySeconds` that we have set. Any other value is the administrator's.
    #[serde(default, rename = "pace", skip_serializing_if = "Option::is_none")]
    pub min_ready_seconds: Option<i64>,
    /// The pods' exceptions. They are kept here as well, since a ConfigMap may be edited or deleted.
    #[serde(default, skip_serializing_if = "Exceptions::is_empty")]
    pub exceptions: Exceptions,
    /// The agents' record has a digest of the settings that they share with the bootstrap pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bootstrap: Option<String>,
    /// On OpenShift, NCP's record says whether it gets the cluster's Proxy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows_proxy: Option<bool>,
    /// NCP's record says whether it has a login for NSX, since the Secret that holds the login may be deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_login: bool,
    /// NCP's record has its pod networks, since a ConfigMap may be edited or deleted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub pod_networks: BTreeSet<String>,
}

/// What we know of a pod template that we found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adopted {
    /// The image that the template suits. The live image may be someone's edit.
    pub image: String,
    /// A digest of the proxy variables that were last wanted. The template gets them only when they change.
    pub proxy: String,
}

/// Where the replicas, the tolerations and the node selector come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// The NcpInstall states them.
    Stated,
    /// They are the defaults of the predecessor's early releases, which had no NcpInstall.
    Default,
    /// They were found in the workloads, which were taken over without an NcpInstall.
    Found,
}

impl Record {
    pub fn of(workload: &Value) -> Option<Self> {
        serde_json::from_str(text(&workload["metadata"]["annotations"][ANNOTATION])).ok()
    }

    pub fn store(&self, workload: &mut Value) {
        workload["metadata"]["annotations"][ANNOTATION] = json!(self).to_string().into();
    }
}

/// Returns the [`STAMP`] in a workload's pod template.
pub fn stamp_of(workload: &Value) -> &str {
    text(&workload["spec"]["template"]["metadata"]["annotations"][STAMP])
}

/// Compares two stamps. One that is not a number is neither earlier nor later than another.
pub fn is_earlier(stamp: &str, than: &str) -> bool {
    match (seconds(stamp), seconds(than)) {
        (Some(stamp), Some(than)) => stamp < than,
        _ => false,
    }
}

/// A stamp counts seconds since 1970. A workload's first template has none, which is earlier than any.
fn seconds(stamp: &str) -> Option<i64> {
    if stamp.is_empty() {
        Some(0)
    } else {
        stamp.parse().ok()
    }
}

fn restarts_on(workload: Workload, option: &str) -> bool {
    let triggers: &[&str] = match workload {
        Workload::Ncp => &NCP_SECTIONS,
        Workload::Bootstrap => &BOOTSTRAP_RESTARTS_ON,
        Workload::Agent => &AGENT_RESTARTS_ON,
    };
    let section = option.split('.').next().unwrap_or_default();
    triggers.contains(&option) || triggers.contains(&section)
}

/// Returns the settings whose change restarts a workload, by name, each in its canonical spelling.
pub fn settings(config: &Config, workload: Workload) -> BTreeMap<String, String> {
    let file = config.ini.only(workload.sections());
    let mut settings = BTreeMap::new();
    for option in file.options() {
        if restarts_on(workload, &option)
            && let Some(value) = file.canonical(&option)
        {
            settings.insert(option, value);
        }
    }
    if workload == Workload::Ncp {
        for (secret, key, bytes) in config.keys.iter() {
            settings.insert(
                format!("{key} in Secret {secret}"),
                BASE64_STANDARD.encode(bytes),
            );
        }
    }
    settings
}

/// Records store this digest, so a release that computed it differently would restart every pod.
pub fn settings_digest(config: &Config, workload: Workload) -> String {
    digest_of(&json!(settings(config, workload)))
}

pub fn digest_of(value: &Value) -> String {
    let digest = digest(&SHA256, value.to_string().as_bytes());
    hex::encode(&digest.as_ref()[..16])
}

/// Returns the exceptions in `config` whose end would restart this workload.
pub fn exceptions_in(config: &Config, workload: Workload, flavour: Flavour) -> Exceptions {
    let mut exceptions = exceptions_of(config, flavour);
    exceptions.retain(|option, _| restarts_on(workload, option));
    exceptions
}
