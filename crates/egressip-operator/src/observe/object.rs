//! An object of any of our kinds, as the API server sends it.
//!
//! Unlike kube's `DynamicObject`, it skips `managedFields`. A time there that we cannot represent would make a Node
//! unreadable, and so keep its addresses from failing over.

use std::borrow::Cow;

use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use kube::{Api, Client, Resource};
use operator_kit::cluster::used_metadata;
use serde::Deserialize;
use serde_json::Value;

use crate::model::kind::Kind;

/// A field that the object lacks is null.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object {
    #[serde(deserialize_with = "used_metadata")]
    pub metadata: ObjectMeta,
    pub spec: Value,
    pub status: Value,
    // OpenShift SDN's kinds have these three at the top.
    #[serde(rename = "egressIPs")]
    pub egress_ips: Value,
    #[serde(rename = "egressCIDRs")]
    pub egress_cidrs: Value,
    pub netid: Value,
}

impl Object {
    pub fn api(client: &Client, kind: Kind) -> Api<Self> {
        Api::all_with(client.clone(), &kind.resource())
    }
}

impl Resource for Object {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.kind)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.group)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.version)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.plural)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
