//! Trims the API server's objects to the fields that the planner needs.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::Selector;
use operator_kit::cluster::{Metadata, Undecodable};
use operator_kit::controls::Controls;
use operator_kit::finding::StoredFinding;
use operator_kit::text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Object;
use crate::crd::{Spec, Status};
use crate::model::address_list::Ip;
use crate::model::cloud::Refusal;
use crate::model::cluster::{
    CloudConfig, CloudFailure, CloudIp, EgressIp, HostSubnet, Meta, Namespace, NamespaceCondition,
    NetNamespace, NetworkConfig, Node, Record, Selects,
};
use crate::model::names;
use crate::reasons::Reason;

/// No finding of ours is this long. Anyone who may annotate a Namespace could store more.
const MAX_STORED_FINDING_BYTES: usize = 16 * 1024;

fn string(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn ip(value: &Value) -> Option<Ip> {
    value.as_str()?.parse().ok()
}

fn ips(list: &Value) -> Vec<Ip> {
    items(list).iter().filter_map(ip).collect()
}

fn condition<'a>(object: &'a Object, name: &str) -> &'a Value {
    items(&object.status["conditions"])
        .iter()
        .find(|condition| condition["type"] == name)
        .unwrap_or(&Value::Null)
}

fn meta(object: &Object) -> Meta {
    Meta {
        version: object.resource_version().unwrap_or_default(),
        finalizers: object.finalizers().to_vec(),
        is_terminating: object.metadata.deletion_timestamp.is_some(),
    }
}

fn created(object: &Object) -> i64 {
    object
        .creation_timestamp()
        .map_or(0, |time| time.0.as_second())
}

pub fn network_config(object: &Object) -> NetworkConfig {
    let network_type = |part: &Value| string(&part["networkType"]);
    NetworkConfig {
        network_type: network_type(&object.status).or_else(|| network_type(&object.spec)),
        has_ipv6_pods: has_ipv6_pods(object),
    }
}

/// The network type that OpenShift is migrating to, if it is.
pub fn migration_target(object: &Object) -> Option<String> {
    string(&object.spec["migration"]["networkType"])
}

fn has_ipv6_pods(network: &Object) -> Option<bool> {
    let ranges = [&network.status, &network.spec]
        .into_iter()
        .map(|part| items(&part["clusterNetwork"]))
        .find(|ranges| !ranges.is_empty())?;
    let mut cidrs = ranges.iter().filter_map(|range| range["cidr"].as_str());
    Some(cidrs.any(|cidr| cidr.contains(':')))
}

pub fn namespace(object: &Object) -> Namespace {
    let meta = meta(object);
    let is_opted_in = object.annotations().contains_key(names::OPT_IN);
    // The namespace controller removes this entry when nothing is left in the namespace.
    let has_content = items(&object.spec["finalizers"]).contains(&json!("kubernetes"));
    let labels = if is_opted_in || meta.has(names::NAMESPACE_FINALIZER) {
        object.labels().clone().into_iter().collect()
    } else {
        Arc::default()
    };
    Namespace {
        controls: Controls::of(object.annotations()),
        condition: namespace_condition(object).map(Box::new),
        stored_finding: stored_finding(object).map(Box::new),
        is_emptied: meta.is_terminating && !has_content,
        meta,
        uid: object.uid().unwrap_or_default(),
        created: created(object),
        labels,
        is_opted_in,
        addresses: object.annotations().get(names::ADDRESSES).cloned(),
    }
}

fn namespace_condition(object: &Object) -> Option<NamespaceCondition> {
    let ours = condition(object, names::CONDITION);
    Some(NamespaceCondition {
        reason: string(&ours["reason"])?,
        message: string(&ours["message"])?,
    })
}

fn stored_finding(object: &Object) -> Option<StoredFinding> {
    let json = object.annotations().get(names::FINDING)?;
    if json.len() > MAX_STORED_FINDING_BYTES {
        return None;
    }
    serde_json::from_str(json).ok()
}

pub fn node(object: &Object) -> Node {
    let spec = &object.spec;
    let labels = object.labels();
    // aws:///ZONE/INSTANCE
    let mut provider_id = spec["providerID"].as_str().unwrap_or_default().rsplit('/');
    let instance = provider_id.next().filter(|id| id.starts_with("i-"));
    let zone = provider_id.next().filter(|zone| !zone.is_empty());
    let zone_label = labels
        .get("topology.kubernetes.io/zone")
        .or(labels.get("failure-domain.beta.kubernetes.io/zone"));
    let has_role = |role| labels.contains_key(&format!("node-role.kubernetes.io/{role}"));
    let is_control_plane = has_role("master") || has_role("control-plane");
    let is_autoscalers = |taint: &Value| {
        names::AUTOSCALER_TAINTS
            .iter()
            .any(|key| taint["key"] == *key)
    };
    let annotation = object.annotations().get(names::CLOUD_CONFIG);
    Node {
        instance: instance.map(str::to_owned),
        zone: zone.or(zone_label.map(String::as_str)).map(text::one_line),
        is_ready: condition(object, "Ready")["status"] == "True"
            && object.metadata.deletion_timestamp.is_none(),
        // The masters of a compact cluster are workers too, which OpenShift 3 calls compute.
        is_worker: !is_control_plane || has_role("worker") || has_role("compute"),
        is_retiring: spec["unschedulable"] == true
            || items(&spec["taints"]).iter().any(is_autoscalers),
        is_assignable: labels.contains_key(names::ASSIGNABLE_LABEL),
        cloud_config: annotation.map(|annotation| cloud_config(annotation)),
    }
}

fn cloud_config(annotation: &str) -> CloudConfig {
    let entries: Value = serde_json::from_str(annotation).unwrap_or_default();
    let entry = &entries[0];
    // A capacity of 0 is left out.
    let capacity = entry["capacity"].as_object().and_then(|capacity| {
        let count = capacity.get("ipv4").or(capacity.get("ip"));
        count.map_or(Some(0), Value::as_u64)?.try_into().ok()
    });
    CloudConfig {
        interface: string(&entry["interface"]),
        capacity,
        has_ipv6: string(&entry["ifaddr"]["ipv6"]).is_some(),
    }
}

/// A spec that cannot be decoded usually still names its namespace, which must then be left alone.
pub fn record(object: &Object) -> Result<Record, String> {
    let mut record = Record {
        version: object.resource_version().unwrap_or_default(),
        generation: object.metadata.generation,
        created: created(object),
        // The status is only our own report, so one that cannot be decoded is written anew.
        status: Status::deserialize(&object.status)
            .unwrap_or_default()
            .without_repeats(),
        ..Record::default()
    };
    match Spec::deserialize(&object.spec) {
        Ok(spec) => record.spec = Arc::new(spec),
        Err(error) => {
            let cause = format!("spec: {error}");
            let Some(namespace) = string(&object.spec["namespace"]) else {
                return Err(cause);
            };
            let undecodable =
                Undecodable::new("EgressAddress", Metadata::from(&object.metadata), &cause);
            record.spec = Arc::new(Spec {
                namespace,
                ..Spec::default()
            });
            record.undecodable = Some(Box::new(undecodable.finding(Reason::Undecodable)));
        }
    }
    Ok(record)
}

pub fn net_namespace(object: &Object) -> NetNamespace {
    let addresses = object.annotations().get(names::ADDRESSES).cloned();
    NetNamespace {
        meta: meta(object),
        ips: ips(&object.egress_ips),
        written_after: object.annotations().get(names::WRITTEN_AFTER).cloned(),
        netid: object.netid.as_u64(),
        addresses,
    }
}

pub fn host_subnet(object: &Object) -> HostSubnet {
    let owner = |(key, namespace): (&String, &String)| {
        Some((
            key.strip_prefix(names::PREFIX)?.parse().ok()?,
            namespace.clone(),
        ))
    };
    HostSubnet {
        meta: meta(object),
        ips: ips(&object.egress_ips),
        is_automatic: !items(&object.egress_cidrs).is_empty(),
        owners: object.annotations().iter().filter_map(owner).collect(),
    }
}

pub fn egress_ip(object: &Object) -> EgressIp {
    let spec = &object.spec;
    let selects = selects(spec);
    let other_selectors = match selects {
        Selects::Namespace(_) => None,
        _ => Some(
            json!({"namespaceSelector": spec["namespaceSelector"], "podSelector": spec["podSelector"]}),
        ),
    };
    let (label, our_value) = names::MANAGED_BY;
    let address_and_node = |item: &Value| Some((ip(&item["egressIP"])?, string(&item["node"])?));
    let reported = items(&object.status["items"]).iter();
    EgressIp {
        meta: meta(object),
        created: created(object),
        ips: ips(&spec["egressIPs"]),
        selects,
        other_selectors,
        is_labelled_ours: object
            .labels()
            .get(label)
            .is_some_and(|value| value == our_value),
        nodes: reported.filter_map(address_and_node).collect(),
    }
}

fn selects(spec: &Value) -> Selects {
    let selector = &spec["namespaceSelector"];
    let is_every_pod = is_empty_selector(&spec["podSelector"]);
    let is_all_ipv4 = items(&spec["egressIPs"])
        .iter()
        .all(|item| ip(item).is_some());
    if is_every_pod
        && is_all_ipv4
        && let Some(name) = sole_namespace(selector)
    {
        return Selects::Namespace(name);
    }
    match label_selector(selector) {
        Some(namespaces) => Selects::Labels {
            namespaces,
            is_every_pod,
        },
        None => Selects::Nothing,
    }
}

/// The namespace that a selector picks by its name and by nothing else.
fn sole_namespace(selector: &Value) -> Option<String> {
    let name = string(&selector["matchLabels"][names::NAME_LABEL])?;
    let has_only_that_label = selector["matchLabels"] == json!({names::NAME_LABEL: name});
    let has_no_expression = items(&selector["matchExpressions"]).is_empty();
    (has_only_that_label && has_no_expression).then_some(name)
}

fn is_empty_selector(selector: &Value) -> bool {
    let labels = selector["matchLabels"].as_object();
    labels.is_none_or(|labels| labels.is_empty()) && items(&selector["matchExpressions"]).is_empty()
}

/// An absent selector is an empty one, which selects everything.
fn label_selector(selector: &Value) -> Option<Selector> {
    let selector = Option::<LabelSelector>::deserialize(selector).ok()?;
    selector.unwrap_or_default().try_into().ok()
}

pub fn cloud_ip(object: &Object) -> CloudIp {
    let assigned = condition(object, "Assigned");
    let node = string(&object.spec["node"]).unwrap_or_default();
    let has_failed = assigned["reason"] == "CloudResponseError";
    CloudIp {
        is_assigned: assigned["status"] == "True" && object.status["node"] == node,
        failure: has_failed.then(|| Box::new(cloud_failure(assigned))),
        node,
    }
}

fn cloud_failure(condition: &Value) -> CloudFailure {
    let message = text::one_line(condition["message"].as_str().unwrap_or_default());
    // Each try names another request, and would be told as a new failure.
    let is_request_id = |word: &str| word.len() >= 36 && word.matches('-').count() == 4;
    let words: Vec<_> = message
        .split(' ')
        .map(|word| if is_request_id(word) { "…" } else { word })
        .collect();
    let at = condition["lastTransitionTime"].as_str();
    CloudFailure {
        refusal: Refusal::named_in(|phrase| message.contains(phrase)),
        message: text::shortened(&words.join(" "), 400),
        at: at.and_then(|at| at.parse().ok()).unwrap_or_default(),
    }
}
