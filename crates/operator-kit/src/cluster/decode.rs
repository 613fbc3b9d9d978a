//! Decodes objects one at a time, so that one which we cannot read spoils no listing.
//!
//! The API server accepts more than our types do: a number beyond 32 bits, an enum value of a later release, a time
//! in the year 9999.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::finding::{Finding, FindingReason};
use crate::names::ObjectKey;
use crate::text;

const MAX_CAUSE_CHARS: usize = 300;

/// An object, or the fact that it exists and cannot be read.
pub type Decoded<K> = Result<K, Undecodable>;

/// The part of an object's metadata that the API server guarantees, so that it can always be decoded.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    /// The object's name.
    pub name: String,
    /// Its namespace, unless it is cluster-scoped.
    pub namespace: Option<String>,
    /// Its UID.
    pub uid: String,
    /// Its `resourceVersion`.
    pub resource_version: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// The names of its annotations. The values are dropped, since they can be large.
    pub annotations: BTreeMap<String, IgnoredAny>,
    /// Its finalizers.
    pub finalizers: Vec<String>,
    deletion_timestamp: Option<IgnoredAny>,
}

impl Metadata {
    /// The namespace and the name.
    pub fn key(&self) -> ObjectKey {
        ObjectKey {
            namespace: self.namespace.clone().unwrap_or_default(),
            name: self.name.clone(),
        }
    }

    /// Whether the object is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

impl From<&ObjectMeta> for Metadata {
    fn from(meta: &ObjectMeta) -> Self {
        let annotations = meta.annotations.iter().flatten();
        Self {
            name: meta.name.clone().unwrap_or_default(),
            namespace: meta.namespace.clone(),
            uid: meta.uid.clone().unwrap_or_default(),
            resource_version: meta.resource_version.clone().unwrap_or_default(),
            labels: meta.labels.clone().unwrap_or_default(),
            annotations: annotations
                .map(|(name, _)| (name.clone(), IgnoredAny))
                .collect(),
            finalizers: meta.finalizers.clone().unwrap_or_default(),
            deletion_timestamp: meta.deletion_timestamp.as_ref().map(|_| IgnoredAny),
        }
    }
}

/// An object of any kind, of which only the [`Metadata`] is read.
#[derive(Clone, Debug, Deserialize)]
pub struct MetadataOnly {
    /// Its metadata.
    pub metadata: Metadata,
}

/// The API server sets both of these times itself, so they are always in range.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UsedMetadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    finalizers: Option<Vec<String>>,
}

/// For `deserialize_with`. It skips `managedFields`, which is large and may hold any time, and `ownerReferences`.
pub fn used_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    let used = UsedMetadata::deserialize(deserializer)?;
    Ok(ObjectMeta {
        name: used.name,
        namespace: used.namespace,
        uid: used.uid,
        resource_version: used.resource_version,
        generation: used.generation,
        creation_timestamp: used.creation_timestamp,
        deletion_timestamp: used.deletion_timestamp,
        labels: used.labels,
        annotations: used.annotations,
        finalizers: used.finalizers,
        ..ObjectMeta::default()
    })
}

/// An object that exists, and that we cannot read. It must never be taken for an absent one.
#[derive(Clone, Debug, PartialEq)]
pub struct Undecodable {
    /// Its kind.
    pub kind: String,
    /// What is known of it.
    pub metadata: Box<Metadata>,
    /// What the decoder objects to.
    pub cause: String,
}

impl Undecodable {
    /// Says that this object cannot be read, and why.
    pub fn new(kind: &str, metadata: Metadata, cause: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            metadata: Box::new(metadata),
            cause: text::shortened(&text::one_line(cause), MAX_CAUSE_CHARS),
        }
    }

    /// Reports it under the operator's own reason.
    pub fn finding<R: FindingReason>(&self, reason: R) -> Finding<R> {
        let fix = "correct that value, or upgrade the operator if a later release wrote it";
        Finding::new(reason, self.to_string(), fix)
    }
}

impl fmt::Display for Undecodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.metadata.key();
        write!(f, "{} {key} cannot be decoded: {}", self.kind, self.cause)
    }
}

impl std::error::Error for Undecodable {}

/// Decodes one object. It is an error only if not even the metadata can be read, for then the reply is no API server's.
pub fn decode<K: DeserializeOwned>(kind: &str, json: &RawValue) -> kube::Result<Decoded<K>> {
    let error = match serde_json::from_str(json.get()) {
        Ok(object) => return Ok(Ok(object)),
        Err(error) => error,
    };
    let MetadataOnly { metadata } =
        serde_json::from_str(json.get()).map_err(kube::Error::SerdeError)?;
    let cause = stable_cause::<K>(json).unwrap_or_else(|| error.to_string());
    Ok(Err(Undecodable::new(kind, metadata, &cause)))
}

/// Names the field, and not its column in the text. The column moves with every edit, and each would be announced anew.
fn stable_cause<K: DeserializeOwned>(json: &RawValue) -> Option<String> {
    let value: serde_json::Value = serde_json::from_str(json.get()).ok()?;
    let error = serde_path_to_error::deserialize::<_, K>(value).err()?;
    Some(error.to_string())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;
    use serde_json::json;
    use serde_json::value::to_raw_value;

    use super::*;

    #[test]
    fn an_object_that_cannot_be_decoded_is_named_with_its_field() {
        let node = json!({
            "metadata": {"name": "a", "finalizers": ["ours"], "annotations": {"note": "long"}},
            "spec": {"taints": [{"key": "k", "effect": "NoExecute", "timeAdded": "9999-12-31T23:59:59Z"}]},
        });
        let decoded = decode::<Node>("Node", &to_raw_value(&node).unwrap()).unwrap();
        let undecodable = decoded.unwrap_err();
        let message = undecodable.to_string();
        let start = "Node a cannot be decoded: spec.taints[0].timeAdded: ";
        assert!(message.starts_with(start), "{message}");
        assert_eq!(undecodable.metadata.finalizers, ["ours"]);
        assert!(undecodable.metadata.annotations.contains_key("note"));
    }

    #[test]
    fn something_that_is_no_object_fails_the_whole_call() {
        assert!(decode::<Node>("Node", &to_raw_value(&json!(7)).unwrap()).is_err());
    }
}
