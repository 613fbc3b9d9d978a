//! Tells the kit's caches under which key each kind is kept, and how it is decoded.

use operator_kit::cluster::Trimmed;
use operator_kit::names::ObjectKey;

use super::{Object, decode};
use crate::model::address_list::Ip;
use crate::model::cluster::{
    CloudIp, EgressIp, HostSubnet, Namespace, NetNamespace, NetworkConfig, Node, Record,
};
use crate::model::names;

/// What the network operator's `Network` object says while OpenShift changes the network type.
#[derive(Clone, PartialEq)]
pub struct Migration {
    pub target: String,
}

impl Trimmed<Object> for Box<Namespace> {
    type Key = String;

    fn key(key: ObjectKey) -> Option<String> {
        Some(key.name)
    }

    fn trim(object: &Object) -> Result<Option<Self>, String> {
        Ok(Some(Box::new(decode::namespace(object))))
    }
}

impl Trimmed<Object> for Node {
    type Key = String;

    fn key(key: ObjectKey) -> Option<String> {
        Some(key.name)
    }

    fn trim(object: &Object) -> Result<Option<Self>, String> {
        Ok(Some(decode::node(object)))
    }
}

impl Trimmed<Object> for NetNamespace {
    type Key = String;

    fn key(key: ObjectKey) -> Option<String> {
        Some(key.name)
    }

    fn trim(object: &Object) -> Result<Option<Self>, String> {
        Ok(Some(decode::net_namespace(object)))
    }
}

impl Trimmed<Object> for HostSubnet {
    type Key = String;

    fn key(key: ObjectKey) -> Option<String> {
        Some(key.name)
    }

    fn trim(object: &Object) -> Result<Option<Self>, String> {
        Ok(Some(decode::host_subnet(object)))
    }
}

impl Trimmed<Object> for Box<EgressIp> {
    type Key = String;

    fn key(key: ObjectKey) -> Option<String> {
        Some(key.name)
    }

    fn trim(object: &Object) -> Result<Option<Self>, String> {
        Ok(Some(Box::new(decode::egress_ip(object))))
    }
}

impl Trimmed<Object> for Box<Record> {
    type Key = Ip;

    fn key(key: ObjectKey) -> Option<Ip> {
        key.name.parse().ok()
    }

    fn trim(object: &Object) -> Result<Option<Self>, String> {
        Ok(Some(Box::new(decode::record(object)?)))
    }
}

impl Trimmed<Object> for CloudIp {
    type Key = Ip;

    fn key(key: ObjectKey) -> Option<Ip> {
        key.name.parse().ok()
    }

    fn trim(object: &Object) -> Result<Option<Self>, String> {
        Ok(Some(decode::cloud_ip(object)))
    }

    /// Each retry shows as pending for a moment, which is not yet a recovery.
    fn inherit(&mut self, previous: &Self) {
        let is_pending = !self.is_assigned && self.failure.is_none();
        if is_pending && self.node == previous.node {
            self.failure.clone_from(&previous.failure);
        }
    }
}

impl Trimmed<Object> for NetworkConfig {
    type Key = String;

    fn key(key: ObjectKey) -> Option<String> {
        (key.name == names::NETWORK).then_some(key.name)
    }

    fn trim(object: &Object) -> Result<Option<Self>, String> {
        Ok(Some(decode::network_config(object)))
    }
}

impl Trimmed<Object> for Migration {
    type Key = String;

    fn key(key: ObjectKey) -> Option<String> {
        (key.name == names::NETWORK).then_some(key.name)
    }

    fn trim(object: &Object) -> Result<Option<Self>, String> {
        Ok(decode::migration_target(object).map(|target| Self { target }))
    }
}
