//! Plans the changes that bring the install's objects to what the inputs ask for.

use operator_kit::controls;
use serde_json::{Value, json};

use super::change::{Action, Change, Stage};
use super::inputs::Inputs;
use super::objects::{self, Blueprint, SHARED_CRD};
use super::rollout::Rollout;
use super::{Options, applied, copies, expiry, order, proxy, repair};
use crate::model::config::certificates::{self, Expiry};
use crate::model::id::{Id, Kind, Objects};
use crate::model::observed::Observed;
use crate::model::site::Site;
use crate::model::workload::Workload;
use crate::reasons::{Finding, Reason};

const POD_SECURITY_LABEL: &str = "pod-security.kubernetes.io/enforce";

#[derive(Default)]
pub struct Plan {
    /// The changes, in the order in which they are applied.
    pub changes: Vec<Change>,
    /// The findings, the most pressing first.
    pub findings: Vec<Finding>,
    /// The inputs, if they are valid.
    pub inputs: Option<Inputs>,
    pub expiries: Vec<Expiry>,
}

pub fn plan(site: &Site, observed: &Observed, options: Options) -> Plan {
    let objects = &observed.objects;
    let mut plan = Plan::default();
    let running_keys = applied::keys(objects);
    if let Some(mut inputs) = usable_inputs(site, observed, &mut plan.findings) {
        inputs.config.keys.set_salt(&running_keys, &options.salt);
        plan.changes = changes(site, &inputs, objects, options, &mut plan.findings);
        plan.inputs = Some(inputs);
    }
    for (id, undecodable) in &observed.undecodable {
        plan.changes.retain(|change| change.id != *id);
        plan.findings.push(undecodable.finding(Reason::Undecodable));
    }
    if site.controls(observed).is_paused {
        plan.changes.clear();
        plan.findings
            .retain(|finding| finding.reason != Reason::EditReverted);
        plan.findings.push(controls::paused(Reason::Paused));
    }

    let keys = match &plan.inputs {
        Some(inputs) => &inputs.config.keys,
        None => &running_keys,
    };
    plan.expiries = certificates::expiries(keys, options.now);
    plan.findings
        .extend(expiry::findings(&plan.expiries, options.now));
    plan.changes.sort_by_key(|change| change.stage);
    plan.findings.sort_by_key(|finding| finding.reason);
    plan
}

/// Returns the inputs if it is safe to act on them.
fn usable_inputs(site: &Site, observed: &Observed, findings: &mut Vec<Finding>) -> Option<Inputs> {
    if observed.undecodable.keys().any(decides_restarts) {
        return None;
    }
    let inputs = Inputs::read(site, &observed.objects, findings)?;
    let is_stopped = findings
        .iter()
        .any(|finding| finding.reason.stops_changes());
    (!is_stopped).then_some(inputs)
}

/// Whether the object is an input, or tells what the pods run with. Without it, a plan could restart them wrongly.
fn decides_restarts(id: &Id) -> bool {
    use Kind::*;
    match id.kind {
        Secret | ConfigMap | Deployment | DaemonSet | NcpInstall | Network | Proxy => true,
        Namespace
        | CustomResourceDefinition
        | ServiceAccount
        | ClusterRole
        | ClusterRoleBinding
        | Role
        | RoleBinding
        | ClusterOperator => false,
    }
}

fn changes(
    site: &Site,
    inputs: &Inputs,
    objects: &Objects,
    options: Options,
    findings: &mut Vec<Finding>,
) -> Vec<Change> {
    let network = if site.is_openshift() {
        objects.get(&Id::network())
    } else {
        None
    };
    let mut changes = Vec::new();
    for (stage, wanted_objects) in [
        (Stage::Support, objects::support(inputs.flavour)),
        (Stage::Configuration, objects::configuration(&inputs.config)),
    ] {
        for (id, wanted) in wanted_objects {
            let live = objects.get(&id);
            changes.extend(create_or_repair(id, stage, live, owned_by(network, wanted)));
        }
    }

    let blueprint = Blueprint {
        flavour: inputs.flavour,
        image: &site.image,
        proxy: &proxy::wanted_variables(site, objects, &inputs.config),
        warm_up: site.warm_up,
        config: &inputs.config,
        install: &inputs.install,
    };
    let follows_proxy = proxy::follows_cluster_proxy(site, objects);
    for workload in Workload::ALL {
        let rollout = Rollout {
            workload,
            wanted: owned_by(network, blueprint.workload(workload)),
            blueprint: &blueprint,
            placement: inputs.placement,
            follows_proxy,
            objects,
            options,
        };
        changes.extend(rollout.changes(findings));
    }
    order::hold_agents(&mut changes, objects, options);
    changes.extend(copies::changes(objects, &changes));
    if let Some(network) = network {
        changes.extend(network_status(inputs, network));
    }
    changes
}

/// On OpenShift, the Network owns every object of the install.
fn owned_by(network: Option<&Value>, mut object: Value) -> Value {
    if let Some(network) = network
        && let Some(uid) = network["metadata"]["uid"].as_str()
    {
        object["metadata"]["ownerReferences"] = json!([
            {
                "apiVersion": Kind::Network.resource().api_version,
                "kind": "Network",
                "name": "cluster",
                "uid": uid,
                "controller": true,
            },
        ]);
    }
    object
}

/// Plans the change, if any, to an object that is not a workload.
fn create_or_repair(
    id: Id,
    stage: Stage,
    live: Option<&Value>,
    mut wanted: Value,
) -> Option<Change> {
    let Some(live) = live else {
        if id.kind == Kind::Namespace {
            // The level is set only on creation. Afterwards it is the administrator's to choose.
            wanted["metadata"]["labels"][POD_SECURITY_LABEL] = "privileged".into();
        }
        return Some(Change::new(id, stage, Action::Create(wanted), "create"));
    };
    if live["roleRef"] != wanted["roleRef"] {
        return Some(Change::new(
            id,
            stage,
            Action::Recreate(wanted),
            "recreate, for its roleRef",
        ));
    }
    if id.name == SHARED_CRD {
        return None;
    }
    let mut repaired = live.clone();
    let fields = repair::repair(id.kind, &mut repaired, &wanted);
    if fields.is_empty() {
        return None;
    }
    let summary = format!("update {}", fields.join(", "));
    Some(Change::new(id, stage, Action::Update(repaired), summary))
}

/// A Network has no status subresource, so its status is written with an ordinary update.
fn network_status(inputs: &Inputs, live: &Value) -> Option<Change> {
    let mtu = inputs.config.mtu()?;
    let patch = inputs.network.as_ref()?.status_patch(&live["status"], mtu);
    if patch.is_empty() {
        return None;
    }
    let fields: Vec<_> = patch.keys().map(String::as_str).collect();
    let summary = format!("set the status: {}", fields.join(", "));
    let mut network = live.clone();
    for (field, value) in patch {
        network["status"][field] = value;
    }
    Some(Change::new(
        Id::network(),
        Stage::Network,
        Action::Update(network),
        summary,
    ))
}
