//! Guards the pod networks, since pods lose their addresses when theirs is removed.
//!
//! A network may be given by its name or ID in NSX, so the pods' addresses cannot tell whether it is in use.

use std::collections::BTreeSet;

use operator_kit::text::quoted;

use super::applied;
use crate::model::config::Config;
use crate::model::id::Objects;
use crate::model::json::text;
use crate::model::site::Site;
use crate::reasons::{Finding, Reason, invalid_config};

/// This annotation of the user's ConfigMap lists the pod networks that may be removed.
const ANNOTATION: &str = "ncp.fairlead.dev/remove-networks";

/// Refuses each applied network that `config` lacks, unless the annotation confirms its removal.
pub fn errors(site: &Site, objects: &Objects, config: &Config) -> Vec<Finding> {
    let wanted = config.pod_networks();
    let confirmed = confirmed(site, objects);
    let mut errors = Vec::new();
    for network in applied::pod_networks(objects).difference(&wanted) {
        if !confirmed.contains(network) {
            errors.push(invalid_config(
                format!(
                    "the pod network {} would be removed, and pods that have addresses in it would lose them",
                    quoted(network)
                ),
                format!(
                    "add it again, or confirm by listing it in the annotation {ANNOTATION} of {}",
                    site.config_map()
                ),
            ));
        }
    }
    errors
}

/// Warns of each confirmed removal for as long as the annotation lists it.
pub fn warnings(site: &Site, objects: &Objects, config: &Config) -> Vec<Finding> {
    let wanted = config.pod_networks();
    let mut warnings = Vec::new();
    for network in confirmed(site, objects).difference(&wanted) {
        warnings.push(Finding::new(
            Reason::NetworkRemoved,
            format!(
                "the pod network {} is removed, and pods that have addresses in it lose them",
                quoted(network)
            ),
            format!("recreate those pods, and then remove the annotation {ANNOTATION}"),
        ));
    }
    warnings
}

fn confirmed(site: &Site, objects: &Objects) -> BTreeSet<String> {
    let Some(config_map) = objects.get(&site.config_map()) else {
        return BTreeSet::new();
    };
    text(&config_map["metadata"]["annotations"][ANNOTATION])
        .split(',')
        .map(str::trim)
        .filter(|network| !network.is_empty())
        .map(str::to_owned)
        .collect()
}
