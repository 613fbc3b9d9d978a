//! The connection to Kubernetes: calls with a deadline, listings in small pages, and caches that watches keep current.

mod cache;
mod call;
mod connect;
mod contents;
mod decode;
mod leases;
mod source;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client, CustomResourceExt};

pub use self::cache::{Cache, Trimmed, WatchEvent};
pub use self::call::{KubeError, KubeErrorKind, KubeReasons, call, find};
pub use self::connect::connect;
pub(crate) use self::connect::connect_as;
pub use self::contents::Lookup;
pub use self::decode::{Decoded, Metadata, MetadataOnly, Undecodable, used_metadata};
pub(crate) use self::leases::{TAKEN_FROM, holding_predecessor};
pub use self::leases::{leases_named, shows_predecessor};
pub use self::source::Source;

/// An untyped API, in one namespace or in the whole cluster.
pub fn api(client: &Client, namespace: Option<&str>, resource: &ApiResource) -> Api<DynamicObject> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}

/// Whether the cluster has this kind. Discovery needs no permission, so it also answers for a kind we may not read.
pub async fn is_served(client: &Client, resource: &ApiResource) -> Result<bool, KubeError> {
    let request = client.list_api_group_resources(&resource.api_version);
    let Some(group) = find("discover APIs", request).await? else {
        return Ok(false);
    };
    Ok(group
        .resources
        .iter()
        .any(|served| served.name == resource.plural))
}

/// Whether a resource was deleted at `deleted_at` only because its CRD was. Nothing may be destroyed for such a one.
///
/// Deleting a CRD marks the CRD first and its resources after, so this read never comes too early. If the CRD's
/// finalizer is then cleared by force, the marked resources stay in etcd, and return with the next CRD of that name.
pub async fn is_deleted_with_crd<K: CustomResourceExt>(
    client: &Client,
    deleted_at: &Time,
) -> Result<bool, KubeError> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    let Some(crd) = find("read the CRD", api.get_metadata(K::crd_name())).await? else {
        return Ok(true);
    };
    // Both times are in whole seconds, and a tie destroys nothing.
    let is_newer = crd.metadata.creation_timestamp.as_ref() >= Some(deleted_at);
    Ok(is_newer || crd.metadata.deletion_timestamp.is_some())
}
