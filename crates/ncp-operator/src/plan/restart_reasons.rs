//! Says which settings make a workload's pods restart, without showing a password.

use std::collections::BTreeSet;

use operator_kit::text::{one_line, quoted};

use super::{applied, record};
use crate::model::config::Config;
use crate::model::id::Objects;
use crate::model::ini::MASK;
use crate::model::options::SALT_KEY;
use crate::model::workload::Workload;

/// Describes each setting in which `new` differs from the workload's applied files.
pub fn changed_settings(
    objects: &Objects,
    workload: Workload,
    new: &Config,
    shows_secrets: bool,
) -> Vec<String> {
    let old = applied::config(objects, workload).unwrap_or_else(|| new.clone());
    let names = changed_names(&old, new, workload);
    if names.is_empty() {
        // An earlier pass wrote the files, and ended before it restarted the pods.
        return vec!["they have not read the current configuration".to_owned()];
    }
    let masked = if shows_secrets {
        BTreeSet::new()
    } else {
        options_to_mask(objects, &old, new)
    };
    let mut descriptions = Vec::new();
    for name in names {
        // The values are not expanded, so that a `$name` does not spell out a password.
        let old_value = old.ini.get(&name);
        let new_value = new.ini.get(&name);
        let label = one_line(&name);
        if old_value == new_value {
            // It is a key of a Secret, or it changes through a `$name`.
            descriptions.push(format!("{label} changes"));
        } else {
            let is_masked = masked.contains(&name);
            descriptions.push(format!(
                "{label} changes from {} to {}",
                shown(old_value, is_masked),
                shown(new_value, is_masked)
            ));
        }
    }
    descriptions
}

fn changed_names(old: &Config, new: &Config, workload: Workload) -> BTreeSet<String> {
    let before = record::settings(old, workload);
    let after = record::settings(new, workload);
    before
        .keys()
        .chain(after.keys())
        .filter(|name| before.get(*name) != after.get(*name))
        .filter(|name| !name.starts_with(SALT_KEY))
        .cloned()
        .collect()
}

fn options_to_mask(objects: &Objects, old: &Config, new: &Config) -> BTreeSet<String> {
    // An option may feed a password in only one of the two files, or in another workload's file.
    let mut options = new.ini.secret_options();
    options.extend(applied::whole_config(objects).ini.secret_options());
    // Only NCP's file tells which options fed its password, and an interrupted pass may have replaced that file.
    if applied::started_with(objects, Workload::Ncp).is_none() {
        options.extend(old.ini.options());
    }
    options
}

fn shown(value: Option<&str>, is_masked: bool) -> String {
    match value {
        None => "nothing".to_owned(),
        Some(_) if is_masked => MASK.to_owned(),
        Some(value) => quoted(value),
    }
}
