//! The EgressAddress resource: one per address, named after it, so that the API server keeps an
//! address from being claimed twice.

#![expect(clippy::duplicated_attributes, reason = "printer columns share a type")]

use std::net::Ipv4Addr;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The spec says which namespace the address belongs to. It holds everything that a restore needs.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "fairlead.dev",
    version = "v1alpha1",
    kind = "EgressAddress",
    plural = "egressaddresses"
)]
#[kube(status = "Status", category = "fairlead")]
#[kube(
    doc = "An EgressAddress records one egress IP address and is named after it. egressip-operator writes it before it calls EC2."
)]
#[kube(printcolumn(name = "Namespace", type_ = "string", json_path = ".spec.namespace"))]
#[kube(printcolumn(name = "Zone", type_ = "string", json_path = ".status.zone"))]
#[kube(printcolumn(name = "Node", type_ = "string", json_path = ".status.node"))]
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
pub struct Spec {
    /// The namespace that the address belongs to.
    #[schemars(length(max = 63), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
    /// The UID of the Namespace that last asked for the address. After a restore the Namespace has a new UID. If it lacks the annotation then, the address is kept, not released.
    #[serde(
        default,
        rename = "namespaceUID",
        skip_serializing_if = "String::is_empty"
    )]
    pub namespace_uid: String,
    /// The operator sets this when it sees that Namespace being deleted without the operator's finalizer. The address is then released once the Namespace is gone.
    #[serde(default, skip_serializing_if = "is_false")]
    pub namespace_deleted: bool,
    /// The source is Automatic if the operator picked the address. It is Supplied if a user listed the address, or the operator found it in use.
    pub source: Source,
    /// This is true once the address has worked. From then on the operator never exchanges it for another.
    #[serde(default, skip_serializing_if = "is_false")]
    pub ever_worked: bool,
    /// This is present while the address is being released, and while it is held afterwards. Set it to {} to release an address whose namespace is gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    /// These are the network interfaces that the operator asked EC2 to put the address on, the latest first. After a release they stay here for as long as such a request may still take effect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interfaces: Vec<String>,
    /// The operator picked this address in place of the one named here, which someone else had taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Ipv4Addr>,
    /// This is a copy of the namespace's annotations. The operator stores it if they disagree with the addresses in use, either when it takes the namespace over or after the namespace's manifest was replaced. The address is kept until the annotations change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted_despite: Option<String>,
    /// If the address is reported as Stranded, set this to the id of the network interface that still has it. The operator then unassigns it from there. The operator also sets this itself, to move the address off a node that has more addresses than it advertises room for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unassign_from: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Source {
    Automatic,
    #[default]
    Supplied,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// This is the time at which the address left EC2 and the hold began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// This is true if the namespace went on without the address. The namespace then gets it back only by listing it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub dropped: bool,
}

/// The status says where the address is and whether it works.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The generation of this object that the status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The Ready condition is always present. While it is False, either Reconciling or Stalled is present too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The id of the subnet that contains the address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subnet: Option<String>,
    /// The availability zone of that subnet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// The node that hosts the address, or that hosted it last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Spec {
    pub fn is_claimed(&self) -> bool {
        self.release.is_none()
    }

    pub fn is_releasing(&self) -> bool {
        !self.is_claimed() && !self.is_held()
    }

    pub fn is_held(&self) -> bool {
        self.held_since().is_some()
    }

    pub fn held_since(&self) -> Option<Timestamp> {
        Some(self.release.as_ref()?.finished_at.as_ref()?.0)
    }

    /// Whether we picked the address and it has never worked. Nobody can have put it in a firewall yet.
    pub fn is_tentative(&self) -> bool {
        self.source == Source::Automatic && !self.ever_worked
    }
}

impl Release {
    /// The release of an address that the namespace goes on without.
    pub fn dropped() -> Self {
        Self {
            finished_at: None,
            dropped: true,
        }
    }
}

impl Status {
    /// Drops the reason and the message of the conditions that only repeat those of the first. Thousands of
    /// addresses can be waiting at once.
    pub fn without_repeats(mut self) -> Self {
        if let [first, others @ ..] = &mut self.conditions[..] {
            for other in others {
                if other.reason == first.reason && other.message == first.message {
                    other.reason = String::new();
                    other.message = String::new();
                }
            }
        }
        self
    }

    pub fn is_ready(&self) -> bool {
        self.conditions
            .iter()
            .any(|condition| condition.type_ == "Ready" && condition.status == "True")
    }
}
