//! Tells whether this operator is taking over from 3scale's.

use std::cell::Cell;

use kube::Client;
use operator_kit::cluster::{KubeError, KubeErrorKind, leases_named, shows_predecessor};
use operator_kit::flags::CommonFlags;
use operator_kit::predecessor::Predecessor;

use crate::flags::LEASE;

pub struct Takeover {
    predecessor: Predecessor,
    client: Client,
    own_namespace: String,
    /// Some people stop the predecessor by deleting it, so we remember having seen it.
    was_seen: Cell<bool>,
    /// One look is enough, since a Lease still shows the predecessor after we have taken it.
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
        Ok(leases.iter().any(shows_predecessor))
    }
}
