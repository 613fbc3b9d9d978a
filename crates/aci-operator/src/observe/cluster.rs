//! The caches of AciNamespaces and Namespaces.

use kube::Client;
use kube::api::ApiResource;
use operator_kit::cluster::{Cache, KubeError, KubeErrorKind, Source};

use super::objects::{NamespaceObject, ResourceObject};
use crate::model::cluster::{Cluster, Namespace};
use crate::model::resource::{Key, Resource};

pub struct ClusterCache {
    client: Client,
    pub resources: Cache<ResourceObject, Box<Resource>>,
    pub namespaces: Cache<NamespaceObject, Box<Namespace>>,
}

impl ClusterCache {
    pub fn new(client: &Client) -> Self {
        let namespace_kind = ApiResource::erase::<NamespaceObject>(&());
        Self {
            client: client.clone(),
            resources: Cache::new(resource_source(client, None)),
            namespaces: Cache::new(Source::new(client, &namespace_kind, None, "Namespaces")),
        }
    }

    /// Fills both caches once, for a command. Without the CRD there are no resources.
    pub async fn load(&self) -> Result<(), KubeError> {
        if let Err(error) = self.resources.load().await
            && error.kind != KubeErrorKind::NotFound
        {
            return Err(error);
        }
        self.namespaces.load().await
    }

    pub fn is_fresh(&self) -> bool {
        self.resources.is_fresh() && self.namespaces.is_fresh()
    }

    pub fn snapshot(&self) -> Cluster {
        Cluster {
            resources: self.resources.objects(),
            namespaces: self.namespaces.objects(),
            undecodable_resources: self.resources.undecodable(),
            undecodable_namespaces: self.namespaces.undecodable(),
        }
    }

    /// Reads a resource and the Namespace of its name without waiting for the watches.
    pub async fn reread(&self, key: &Key) -> Result<Reread, KubeError> {
        self.namespaces.reread(&key.name).await?;
        let source = resource_source(&self.client, Some(&key.namespace));
        let Some(Ok(object)) = source.get(&key.name).await? else {
            return Ok(Reread::Lost);
        };
        self.resources.keep(object);
        Ok(Reread::Current)
    }
}

#[derive(PartialEq)]
#[must_use]
pub enum Reread {
    /// The cache has the resource as it is now.
    Current,
    /// The resource is gone, or can no longer be decoded. The cache's copy must not be acted on, and
    /// the watch will replace it.
    Lost,
}

fn resource_source(client: &Client, namespace: Option<&str>) -> Source<ResourceObject> {
    let kind = ApiResource::erase::<ResourceObject>(&());
    Source::new(client, &kind, namespace, "AciNamespaces")
}
