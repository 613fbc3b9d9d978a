//! Works out what the running pods were started with, from the workloads' records and the files that they mount.

use std::collections::{BTreeMap, BTreeSet};

use super::copies;
use super::record::{self, Placement, Record, is_earlier, stamp_of};
use crate::model::config::{Config, Exceptions, Keys, secret_value};
use crate::model::flavour::Flavour;
use crate::model::id::{Kind, Objects};
use crate::model::ini::{Dialect, Ini};
use crate::model::options::NSX_SECRET;
use crate::model::workload::{INI_KEY, Workload};

/// Returns our last record of a workload, unless someone else has restarted its pods since.
pub fn record(objects: &Objects, workload: Workload) -> Option<Record> {
    let Some(live) = objects.get(&workload.id()) else {
        return Record::of(&copies::find(objects, workload)?);
    };
    let mut record = Record::of(live)?;
    // Undoing a Deployment's rollout brings back its old annotations too. The copy then has the later record.
    if let Some(copy) = copies::find_of_live(objects, workload)
        && let Some(saved) = Record::of(&copy)
        && is_earlier(&record.stamp, &saved.stamp)
    {
        record = saved;
    }
    let live_stamp = stamp_of(live);
    let is_valid = live_stamp == record.stamp || is_earlier(live_stamp, &record.stamp);
    is_valid.then_some(record)
}

/// Returns the first record that any workload has, for the fields that all three share.
fn any_record(objects: &Objects) -> Option<Record> {
    Workload::ALL
        .into_iter()
        .find_map(|workload| Record::of(objects.get(&workload.id())?))
}

pub fn placement(objects: &Objects) -> Option<Placement> {
    any_record(objects).map(|record| record.placement)
}

/// Returns the applied values of the immutable options. A record wins, since a ConfigMap may have been edited.
pub fn immutable(objects: &Objects) -> BTreeMap<String, String> {
    if let Some(record) = any_record(objects) {
        return record.immutable;
    }
    config(objects, Workload::Ncp)
        .map(|config| config.immutable())
        .unwrap_or_default()
}

/// Returns what a pod of this workload would read if it started now, unless its file is missing, empty or broken.
pub fn config(objects: &Objects, workload: Workload) -> Option<Config> {
    let parsed = Ini::parse(&file(objects, workload)?, Dialect::Exact);
    let is_empty = parsed.ini.options().next().is_none();
    if is_empty || !parsed.errors.is_empty() {
        return None;
    }
    Some(Config {
        ini: parsed.ini,
        keys: keys(objects),
    })
}

/// Returns a workload's `ncp.ini`. NCP's is in the Secret while the password comes from a Secret.
fn file(objects: &Objects, workload: Workload) -> Option<String> {
    if workload == Workload::Ncp
        && let Some(secret) = objects.get(&Kind::Secret.named(NSX_SECRET))
        && let Some(bytes) = secret_value(secret, INI_KEY)
        && let Ok(text) = String::from_utf8(bytes)
    {
        return Some(text);
    }
    let config_map = objects.get(&workload.config_map())?;
    config_map["data"][INI_KEY].as_str().map(str::to_owned)
}

/// Returns a workload's configuration, unless it has changed since the pods started.
pub fn started_with(objects: &Objects, workload: Workload) -> Option<Config> {
    let config = config(objects, workload)?;
    match record(objects, workload) {
        Some(record) if record.settings != record::settings_digest(&config, workload) => None,
        _ => Some(config),
    }
}

/// Returns all that the workloads have been given, as one configuration. It is empty before the install.
pub fn whole_config(objects: &Objects) -> Config {
    let agents = started_with(objects, Workload::Agent).unwrap_or_default();
    let ncp = config(objects, Workload::Ncp).unwrap_or_default();
    let mut ini = agents.ini;
    ini.extend(ncp.ini);
    Config {
        ini,
        keys: keys(objects),
    }
}

/// Whether NCP has been given a login for NSX. The record still tells when its files are gone.
pub fn has_login(objects: &Objects) -> bool {
    record(objects, Workload::Ncp).is_some_and(|record| record.has_login)
        || whole_config(objects).has_login()
}

/// Returns the pod networks that NCP runs with. The records of earlier releases have none, so then its file tells.
pub fn pod_networks(objects: &Objects) -> BTreeSet<String> {
    match record(objects, Workload::Ncp) {
        Some(record) if !record.pod_networks.is_empty() => record.pod_networks,
        _ => started_with(objects, Workload::Ncp)
            .unwrap_or_default()
            .pod_networks(),
    }
}

/// Returns the exceptions of all running pods.
pub fn exceptions(objects: &Objects, flavour: Flavour) -> Exceptions {
    let mut exceptions = Exceptions::new();
    for workload in Workload::ALL {
        // The file comes first, since the records of earlier releases have no exceptions.
        if let Some(config) = started_with(objects, workload) {
            exceptions.extend(record::exceptions_in(&config, workload, flavour));
        } else if let Some(record) = record(objects, workload) {
            exceptions.extend(record.exceptions);
        }
    }
    exceptions
}

/// Returns the contents of the Secrets that NCP mounts.
pub fn keys(objects: &Objects) -> Keys {
    Keys::read(|name| objects.get(&Kind::Secret.named(name)))
}
