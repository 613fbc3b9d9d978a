//! Tells whether this operator is taking over from 3scale's.

use std::cell::Cell;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Client;
use operator_kit::cluster::{KubeError, KubeErrorKind, leases_named};
use operator_kit::flags::CommonFlags;
use operator_kit::predecessor::Predecessor;

use crate::flags::LEASE;

pub struct Takeover {
    predecessor: Predecessor,
    client: Client,
    own_namespace: String,
    /// Some people stop the predecessor by deleting it, so we remember having seen it.
    was_seen: Cell<bool>,
    /// Only the first look can tell anything, since we take the Lease afterwards.
    has_read_leases: Cell<bool>,
}

impl Takeover {
    pub fn new(client: &Client, flags: &CommonFlags) -> Self {
        Self {
            predecessor: Predecessor::new(client.clone(), flags),
            client: client.clone(),
            own_namespace: flags.own_namespace(client).to_owned(),
            was_seen: Cell::new(false),
            has_read_leases: Cell::new(false),
        }
    }

    /// Whether this process has seen the predecessor's Deployment, or the Lease that outlives it.
    pub async fn has_predecessor(&self) -> Result<bool, KubeError> {
        if !self.was_seen.get() && (self.predecessor.exists().await? || self.left_lease().await?) {
            self.was_seen.set(true);
        }
        Ok(self.was_seen.get())
    }

    async fn left_lease(&self) -> Result<bool, KubeError> {
        if self.has_read_leases.get() {
            return Ok(false);
        }
        let leases = match leases_named(&self.client, &self.own_namespace, LEASE).await {
            Err(error) if error.kind == KubeErrorKind::Denied => Vec::new(),
            result => result?,
        };
        self.has_read_leases.set(true);
        Ok(leases.iter().any(is_held_by_predecessor))
    }
}

/// After the pod's name and an underscore, controller-runtime puts a UUID. We put digits without dashes.
fn is_held_by_predecessor(lease: &Lease) -> bool {
    let spec = lease.spec.as_ref();
    let holder = spec.and_then(|spec| spec.holder_identity.as_ref()?.split_once('_'));
    holder.is_some_and(|(_pod, random)| random.contains('-'))
}
