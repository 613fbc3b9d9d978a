//! Brings a live object to what is wanted, changing only the fields whose meaning differs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::id::Kind;
use crate::model::ini::{Dialect, Ini};
use crate::model::json::{entries, items, text};
use crate::model::options::{PASSWORD_KEY, SALT_KEY};
use crate::model::workload::INI_KEY;

/// Changes `live`, and names the fields that it changed. It leaves a workload's pod template alone.
pub fn repair(kind: Kind, live: &mut Value, wanted: &Value) -> Vec<String> {
    let mut repair = Repair {
        live,
        wanted,
        changed: Vec::new(),
    };
    repair.metadata();
    match kind {
        Kind::ClusterRole | Kind::Role => repair.field(&["rules"], grant_the_same),
        Kind::ClusterRoleBinding | Kind::RoleBinding => repair.field(&["subjects"], Value::eq),
        Kind::ConfigMap => repair.field(&["data", INI_KEY], is_same_file),
        Kind::Secret => repair.secret_data(),
        // How a workload is rolled out, such as OnDelete, is the administrator's choice.
        Kind::Deployment => repair.field(&["spec", "replicas"], Value::eq),
        Kind::CustomResourceDefinition => {
            repair.field(&["spec", "names", "shortNames"], has_all_items);
            repair.field(&["spec", "versions"], serves_version);
        }
        _ => {}
    }
    repair.changed
}

/// The repair of one object.
struct Repair<'a> {
    live: &'a mut Value,
    wanted: &'a Value,
    changed: Vec<String>,
}

impl Repair<'_> {
    fn metadata(&mut self) {
        if add_metadata(self.live, self.wanted) {
            self.changed.push("labels and annotations".to_owned());
        }
        if add_owner(self.live, self.wanted) {
            self.changed.push("the owner".to_owned());
        }
    }

    /// Overwrites the field at `path`, unless `is_satisfied` accepts its live value for its wanted one.
    fn field(&mut self, path: &[&str], is_satisfied: fn(&Value, &Value) -> bool) {
        let wanted = field_at(self.wanted, path);
        if is_satisfied(field_at(self.live, path), wanted) {
            return;
        }
        let mut field = &mut *self.live;
        for name in path {
            field = &mut field[name];
        }
        *field = wanted.clone();
        self.changed.push(path.join("."));
    }

    fn secret_data(&mut self) {
        for (key, _) in entries(&self.wanted["data"]) {
            self.field(&["data", key], Value::eq);
        }
        // These keys are removed when the password no longer comes from a Secret.
        for key in [INI_KEY, PASSWORD_KEY, SALT_KEY] {
            self.field(&["data", key], Value::eq);
        }
        if let Some(data) = self.live["data"].as_object_mut() {
            data.retain(|_, value| !value.is_null());
        }
    }
}

fn field_at<'v>(object: &'v Value, path: &[&str]) -> &'v Value {
    path.iter().fold(object, |value, name| &value[name])
}

/// Adds the wanted labels and annotations, and says whether any was missing.
pub fn add_metadata(live: &mut Value, wanted: &Value) -> bool {
    let mut has_changed = false;
    for map in ["labels", "annotations"] {
        for (key, value) in entries(&wanted["metadata"][map]) {
            if live["metadata"][map][key] != *value {
                live["metadata"][map][key] = value.clone();
                has_changed = true;
            }
        }
    }
    has_changed
}

/// Adds the wanted owner in place of an earlier owner of its kind, and says whether it did.
fn add_owner(live: &mut Value, wanted: &Value) -> bool {
    let Some(ours) = wanted["metadata"]["ownerReferences"].get(0) else {
        return false;
    };
    let mut owners = items(&live["metadata"]["ownerReferences"]).to_vec();
    if owners.iter().any(|owner| owner["uid"] == ours["uid"]) {
        return false;
    }
    owners.retain(|owner| owner["kind"] != ours["kind"]);
    // An object can have only one controller.
    if owners.iter().any(|owner| owner["controller"] == true) {
        return false;
    }
    owners.push(ours.clone());
    live["metadata"]["ownerReferences"] = owners.into();
    true
}

fn is_same_file(live: &Value, wanted: &Value) -> bool {
    let live = Ini::parse(text(live), Dialect::Exact);
    let wanted = Ini::parse(text(wanted), Dialect::Exact);
    // An empty value means the same as none, but oslo.config may refuse it, so the keys must match too.
    let has_same_keys = live.ini.options().eq(wanted.ini.options());
    live.errors.is_empty() && has_same_keys && live.ini.differences(&wanted.ini).is_empty()
}

fn grant_the_same(live: &Value, wanted: &Value) -> bool {
    live == wanted || permissions(live) == permissions(wanted)
}

/// Lists each permission that some rules grant, so that their order and grouping make no difference.
fn permissions(rules: &Value) -> BTreeSet<String> {
    let mut permissions = BTreeSet::new();
    for rule in items(rules) {
        permissions.extend(items(&rule["nonResourceURLs"]).iter().map(Value::to_string));
        let names = &rule["resourceNames"];
        for group in items(&rule["apiGroups"]) {
            for resource in items(&rule["resources"]) {
                for verb in items(&rule["verbs"]) {
                    permissions.insert(format!("{group} {resource} {verb} {names}"));
                }
            }
        }
    }
    permissions
}

fn has_all_items(live: &Value, wanted: &Value) -> bool {
    items(wanted).iter().all(|item| items(live).contains(item))
}

/// Whether a CRD's live versions will do. A later NCP may have added versions, which cannot simply be taken away.
fn serves_version(live: &Value, wanted: &Value) -> bool {
    items(live).len() > 1 || version_summary(&live[0]) == version_summary(&wanted[0])
}

/// Returns the parts of a CRD's version that NCP depends on.
fn version_summary(version: &Value) -> Value {
    let keeps_fields =
        &version["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"];
    let columns: BTreeSet<_> = items(&version["additionalPrinterColumns"])
        .iter()
        .map(|column| text(&column["jsonPath"]))
        .collect();
    json!([version["name"], version["served"], keeps_fields, columns])
}
