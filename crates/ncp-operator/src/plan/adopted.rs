//! Edits a pod template that we found and did not write.
//!
//! Such a template suits its own release of NCP, whose mounts and probes we do not know. So it gets only what the
//! inputs ask for.

use serde_json::{Value, json};

use super::objects::mounts;
use super::proxy::is_proxy_variable;
use super::template::{CONTAINER_LISTS, files, find_by_name};
use crate::model::flavour::Flavour;
use crate::model::json::{items, items_mut, text};
use crate::model::options::NSX_SECRET;
use crate::model::site::Variable;
use crate::model::workload::{INI_KEY, Workload};

/// The major and minor number of the release that our own templates are for.
const OUR_RELEASE: (u32, u32) = (9, 2);

/// Finds the workload's own container. The others may be someone's sidecars.
fn main_container(pod: &Value, workload: Workload) -> &Value {
    let main = CONTAINER_LISTS
        .iter()
        .flat_map(|list| items(&pod[list]))
        .find(|container| container["name"] == workload.name());
    main.unwrap_or(&pod["containers"][0])
}

pub fn image(pod: &Value, workload: Workload) -> &str {
    text(&main_container(pod, workload)["image"])
}

/// Whether a change of image calls for our own template.
pub fn needs_our_template(old_image: &str, new_image: &str) -> bool {
    match release(new_image) {
        Some(new) if new < OUR_RELEASE => false,
        Some(new) if release(old_image) != Some(new) => true,
        // A move to another registry is no change of release.
        _ => name_and_tag(old_image) != name_and_tag(new_image),
    }
}

fn name_and_tag(image: &str) -> &str {
    image.rsplit('/').next().unwrap_or(image)
}

/// Reads the release from a tag such as `4.2.1`, or from the folder in the vendor's own form,
/// `registry.local/4.2.1.0.123/nsx-ncp-ubuntu`.
fn release(image: &str) -> Option<(u32, u32)> {
    let without_digest = image.split('@').next()?;
    if let Some((_, tag)) = name_and_tag(without_digest).split_once(':')
        && let Some(release) = parse_release(tag)
    {
        return Some(release);
    }
    let parts: Vec<_> = without_digest.split('/').collect();
    match parts[..] {
        // The first part never counts, since a registry's address may look like a release.
        [_registry, .., folder, _name] => parse_release(folder),
        _ => None,
    }
}

fn parse_release(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.trim_start_matches('v').split(['.', '-']);
    let major = numbers.next()?.parse().ok()?;
    let minor = numbers.next()?.parse().ok()?;
    Some((major, minor))
}

/// Gives the `new` image to the containers that have the `old` one. Sidecars keep theirs.
pub fn replace_image(pod: &mut Value, old: &str, new: &str) {
    for list in CONTAINER_LISTS {
        let Some(containers) = pod.get_mut(list) else {
            continue;
        };
        for container in items_mut(containers) {
            if container["image"] == old {
                container["image"] = new.into();
            }
        }
    }
}

/// Replaces the proxy variables of NCP's container.
pub fn set_proxy(pod: &mut Value, proxy: &[Variable]) {
    let Some(ncp) = pod.pointer_mut("/containers/0") else {
        return;
    };
    let mut env = items(&ncp["env"]).to_vec();
    env.retain(|variable| !is_proxy_variable(variable));
    for (name, value) in proxy {
        env.push(json!({"name": name, "value": value}));
    }
    ncp["env"] = env.into();
}

/// Makes sure that the workload's container sees every file of `our_volume`.
///
/// If it lacks one, the volume with its `ncp.ini` gets our sources beside its other ones.
pub fn add_files(pod: &mut Value, workload: Workload, our_volume: &Value) {
    let mounts = main_container(pod, workload)["volumeMounts"].clone();
    let is_mounted = |volume: &Value| find_by_name(&mounts, volume).is_some();
    let mounted_volumes = items(&pod["volumes"])
        .iter()
        .filter(|volume| is_mounted(volume));
    let present: Vec<_> = mounted_volumes.flat_map(files).collect();
    if files(our_volume).iter().all(|file| present.contains(file)) {
        return;
    }
    for volume in items_mut(&mut pod["volumes"]) {
        if is_mounted(volume) && volume_holds_ini(volume, workload) {
            *volume = with_our_sources(volume, workload, our_volume);
        }
    }
}

/// Returns `volume` as a projected one, in which our sources replace those of the same files.
fn with_our_sources(volume: &Value, workload: Workload, our_volume: &Value) -> Value {
    let our_sources = items(&our_volume["projected"]["sources"]);
    let is_our_secret = |source: &Value| {
        let name = &source["secret"]["name"];
        name.is_string()
            && our_sources
                .iter()
                .any(|ours| ours["secret"]["name"] == *name)
    };
    let mut sources = items(&volume["projected"]["sources"]).to_vec();
    sources.retain(|source| !holds_ini(source, workload) && !is_our_secret(source));
    sources.extend_from_slice(our_sources);
    json!({
        "name": volume["name"],
        "projected": {"sources": sources, "defaultMode": volume["projected"]["defaultMode"]},
    })
}

fn volume_holds_ini(volume: &Value, workload: Workload) -> bool {
    let sources = items(&volume["projected"]["sources"]);
    holds_ini(volume, workload) || sources.iter().any(|source| holds_ini(source, workload))
}

/// Whether a plain volume, or one source of a projected volume, supplies this workload's `ncp.ini`.
fn holds_ini(source: &Value, workload: Workload) -> bool {
    let secret = &source["secret"];
    let is_in_secret = secret["name"] == NSX_SECRET
        && items(&secret["items"])
            .iter()
            .any(|item| item["key"] == INI_KEY);
    is_in_secret || source["configMap"]["name"] == workload.config_map().name
}

/// Gives the init container the mounts that it lacks to build the kernel module.
pub fn add_module_mounts(pod: &mut Value, flavour: Flavour) {
    for mount in mounts::for_module(flavour) {
        let (mut volume, mut mount) = mount.into_parts();
        let Some(Value::Array(mounts)) = pod.pointer_mut("/initContainers/0/volumeMounts") else {
            return;
        };
        if mounts
            .iter()
            .any(|present| present["mountPath"] == mount["mountPath"])
        {
            continue;
        }
        // The template may already use the plain name for another volume.
        volume["name"] = format!("module-{}", text(&volume["name"])).into();
        mount["name"] = volume["name"].clone();
        mounts.push(mount);
        if find_by_name(&pod["volumes"], &volume).is_none() {
            let mut volumes = items(&pod["volumes"]).to_vec();
            volumes.push(volume);
            pod["volumes"] = volumes.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_image_that_may_be_of_our_release_gets_our_template() {
        for (image, needs_ours) in [
            ("old.example/nsx-ncp:latest", false),
            ("mirror.example/ncp/nsx-ncp:latest", false),
            ("nsx-ncp:4.2.1", false),
            ("nsx-ncp:v9.0@sha256:12", false),
            ("registry.local/4.2.1.0.123/nsx-ncp-ubuntu", false),
            ("4.2.0.1:5000/nsx-ncp:next", true),
            ("nsx-ncp:9.2.0", true),
            ("nsx-ncp:10.0", true),
            ("nsx-ncp@sha256:12", true),
        ] {
            assert_eq!(
                needs_our_template("old.example/nsx-ncp:latest", image),
                needs_ours,
                "{image}"
            );
        }
    }

    #[test]
    fn the_release_may_be_in_the_folder_alone() {
        for (old, new, needs_ours) in [
            ("a.local/4.2.1.0.123", "a.local/9.2.0.0.456", true),
            ("a.local/ncp", "a.local/9.2.0.0.456", true),
            ("a.local/4.2.1.0.123", "a.local/9.0.0.0.456", false),
            ("a.local/4.2.1.0.123", "mirror.example/ncp", false),
            ("a.local/9.2.0.0.456", "mirror.example/9.2.0.0.456", false),
        ] {
            let old = format!("{old}/nsx-ncp-ubuntu");
            let new = format!("{new}/nsx-ncp-ubuntu");
            assert_eq!(needs_our_template(&old, &new), needs_ours, "{old} to {new}");
        }
    }
}
