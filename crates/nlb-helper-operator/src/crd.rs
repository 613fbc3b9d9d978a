//! The NlbBinding resource, as it is stored. The NlbPolicy is in [`policy`].

#![expect(clippy::duplicated_attributes, reason = "printer columns share a type")]

pub mod policy;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use operator_kit::finding::StoredFinding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::attribute::Kind;
use crate::model::policy::Mode;
use crate::model::record::Source;

/// The spec holds what nlb-helper-operator must remember about the load balancer of the Service with the same name. A Gateway's NlbBinding has `.gateway` after that name.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "fairlead.dev",
    version = "v1alpha1",
    kind = "NlbBinding",
    namespaced
)]
#[kube(status = "NlbBindingStatus", category = "fairlead", shortname = "nlbb")]
#[kube(
    doc = "An NlbBinding shows the state of the Network Load Balancer of a Service that is annotated, or whose attributes an NlbPolicy sets. nlb-helper-operator creates, updates and deletes it."
)]
#[kube(printcolumn(
    name = "Ready",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].status"#
))]
#[kube(printcolumn(
    name = "Reason",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
))]
#[kube(printcolumn(
    name = "Load Balancer",
    type_ = "string",
    json_path = ".status.loadBalancer"
))]
#[kube(printcolumn(name = "Owner", type_ = "string", json_path = ".status.owner"))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[kube(printcolumn(
    name = "Message",
    type_ = "string",
    priority = 1,
    json_path = r#".status.conditions[?(@.type=="Ready")].message"#
))]
#[serde(rename_all = "camelCase")]
pub struct NlbBindingSpec {
    /// The operator read `hostname` from the Service with this UID.
    #[serde(
        default,
        rename = "serviceUID",
        skip_serializing_if = "String::is_empty"
    )]
    #[schemars(length(max = 128))]
    pub service_uid: String,
    /// The operator keeps the load balancer's hostname here, because a Service loses it when its type changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub hostname: Option<String>,
    /// The Service stands behind this Gateway, given as `<namespace>/<name>`, whose annotations count too. While that Gateway cannot be read, no value is restored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 317))]
    pub gateway: Option<String>,
    /// These are the values that the attributes had before the operator managed them. An attribute returns to its earlier value when its annotation is removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 512))]
    pub earlier_values: Vec<EarlierAttributes>,
    /// These annotations were not in force under 3scale's operator. They are held back until they are edited or approved.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dormant_annotations: BTreeMap<String, String>,
    /// These attributes are governed by NlbPolicies. Each stays as it is while its policy is deleted or cannot be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub governed_attributes: Vec<GovernedAttribute>,
    /// This is true while a write to AWS may still take effect. No earlier value is dropped during that time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub write_under_way: bool,
    /// This is a hash of the annotations that the operator last applied in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied_annotations: Option<String>,
}

/// An entry notes that one NlbPolicy governs one attribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GovernedAttribute {
    /// The attribute belongs to this kind of resource.
    pub kind: Kind,
    /// This is the attribute's key in AWS.
    pub key: String,
    /// This is the NlbPolicy's name.
    pub policy: String,
    /// The policy had this mode when it last governed the attribute.
    pub mode: Mode,
    /// This is a hash of the annotations' values that the policy overrides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overridden: Option<String>,
    /// For an attribute that alters traffic, this value needs no further approval. `release` stands for the policy's letting go of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admitted: Option<String>,
}

/// An entry holds the earlier values of one AWS resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EarlierAttributes {
    /// The resource is a load balancer, a target group or a listener.
    pub kind: Kind,
    /// This ARN identifies the resource.
    #[schemars(length(max = 2048), regex(pattern = "^arn:"))]
    pub arn: String,
    /// Each key is an attribute's key in AWS, such as `stickiness.enabled`.
    pub attributes: BTreeMap<String, String>,
    /// The operator could not read the earlier values of these attributes. They stay as they are when their annotation is removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread_attributes: Option<Vec<String>>,
    /// For each of 3scale's four settings, this says what last named it: `3scale` for one of 3scale's annotations, or `list` for an attribute list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_by: Option<BTreeMap<String, Source>>,
    /// The resource served these ports of the Service. The list is absent if the operator did not read the listeners.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<i32>,
    /// This is true if the resource belonged to the Service when the operator last saw it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own: Option<bool>,
}

/// An entry holds the managed attributes of one AWS resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceAttributes {
    /// The resource is a load balancer, a target group or a listener.
    pub kind: Kind,
    /// This ARN identifies the resource.
    #[schemars(length(max = 2048), regex(pattern = "^arn:"))]
    pub arn: String,
    /// Each key is an attribute's key in AWS, such as `stickiness.enabled`.
    pub attributes: BTreeMap<String, String>,
}

/// The status shows what the operator last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NlbBindingStatus {
    /// The status describes this generation of the NlbBinding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The Ready condition is always present. While it is False, either Reconciling or Stalled is True.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The load balancer has this name in AWS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_balancer: Option<String>,
    /// This controller created the load balancer: CloudProvider, LoadBalancerController, AutoMode or Unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// These are the managed attributes, as the operator last read or wrote them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ResourceAttributes>,
    /// Each finding names something that is not as the annotations ask, or that deserves attention. Only the 20 most pressing are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<StoredFinding>,
}
