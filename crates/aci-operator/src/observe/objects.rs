//! AciNamespaces and Namespaces as we decode them, and how they are trimmed for the caches.
//!
//! We decode only the fields that we use. So an odd value elsewhere, such as a time in the year 9999
//! in `managedFields`, cannot hide a Namespace that has pods in one of our EPGs.

use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use operator_kit::cluster::{Trimmed, used_metadata};
use operator_kit::controls::Controls;
use operator_kit::flags::switch;
use operator_kit::names::ObjectKey;
use serde::Deserialize;

use crate::crd::{AciNamespace, AciNamespaceSpec};
use crate::model::cluster::{LABEL_KEY, LABEL_VALUE, Namespace, OWNER, Phase};
use crate::model::group::{ENDPOINT_GROUP, Group};
use crate::model::resource::{APPROVAL, Key, Resource, Spec};
use crate::model::status::Status;

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = AciNamespace)]
pub struct ResourceObject {
    #[serde(deserialize_with = "used_metadata")]
    metadata: ObjectMeta,
    spec: Option<AciNamespaceSpec>,
    status: Option<Status>,
}

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = core::Namespace)]
pub struct NamespaceObject {
    #[serde(deserialize_with = "used_metadata")]
    metadata: ObjectMeta,
    #[serde(default)]
    status: NamespaceStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct NamespaceStatus {
    conditions: Vec<NamespaceCondition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct NamespaceCondition {
    r#type: String,
    status: String,
    message: String,
}

impl From<&ResourceObject> for Resource {
    fn from(object: &ResourceObject) -> Self {
        let approval = object.annotations().get(APPROVAL);
        Self {
            key: Key {
                name: object.name_any(),
                namespace: object.namespace().unwrap_or_default(),
            },
            uid: object.uid().unwrap_or_default(),
            version: object.resource_version().unwrap_or_default(),
            generation: object.metadata.generation,
            created_at: object.metadata.creation_timestamp.clone(),
            deleted_at: object.metadata.deletion_timestamp.clone(),
            finalizers: object.finalizers().to_vec(),
            is_approved: approval.is_some_and(|value| switch(value) == Ok(true)),
            controls: Controls::of(object.annotations()),
            spec: object.spec.clone().map(Spec::from).unwrap_or_default(),
            status: object.status.clone().unwrap_or_default(),
        }
    }
}

impl Trimmed<ResourceObject> for Box<Resource> {
    type Key = Key;

    fn key(key: ObjectKey) -> Option<Key> {
        Some(key.into())
    }

    fn trim(object: &ResourceObject) -> Result<Option<Self>, String> {
        Ok(Some(Box::new(object.into())))
    }

    fn version(&self) -> Option<&str> {
        Some(&self.version)
    }

    /// For a moment after the CRD is replaced, the watch still prunes by the old schema. Its echo of
    /// our own write must not replace the reply, which has the record.
    fn inherit(&mut self, previous: &Self) {
        if self.version == previous.version {
            self.clone_from(previous);
        }
    }
}

impl Trimmed<NamespaceObject> for Box<Namespace> {
    type Key = String;

    fn key(key: ObjectKey) -> Option<String> {
        Some(key.name)
    }

    fn trim(object: &NamespaceObject) -> Result<Option<Self>, String> {
        let annotations = object.annotations();
        let group = annotations
            .get(ENDPOINT_GROUP)
            .map(|text| Group::parse(text));
        Ok(Some(Box::new(Namespace {
            name: object.name_any(),
            uid: object.uid().unwrap_or_default(),
            version: object.resource_version().unwrap_or_default(),
            phase: object.phase(),
            is_labelled: object
                .labels()
                .get(LABEL_KEY)
                .is_some_and(|value| value == LABEL_VALUE),
            owner: annotations.get(OWNER).cloned(),
            group: group.unwrap_or_default(),
        })))
    }
}

impl NamespaceObject {
    fn phase(&self) -> Phase {
        if self.metadata.deletion_timestamp.is_none() {
            return Phase::Active;
        }
        let conditions = self.status.conditions.iter();
        let obstacles: Vec<_> = conditions
            .filter(|condition| condition.is_obstacle())
            .collect();
        match obstacles[..] {
            [only] if only.lists_only_acinamespaces() => Phase::Emptied,
            _ => Phase::Terminating,
        }
    }
}

impl NamespaceCondition {
    /// Whether this keeps the Namespace from going. The condition about finalizers only repeats the
    /// one about remaining content.
    fn is_obstacle(&self) -> bool {
        self.status == "True" && self.r#type != "NamespaceFinalizersRemaining"
    }

    /// Kubernetes says what remains only in a message, which lists the kinds with commas between them:
    /// "Some resources are remaining: acinamespaces.rmlab.cisco.com has 1 resource instances".
    fn lists_only_acinamespaces(&self) -> bool {
        self.message
            .contains(": acinamespaces.rmlab.cisco.com has ")
            && !self.message.contains(',')
    }
}
