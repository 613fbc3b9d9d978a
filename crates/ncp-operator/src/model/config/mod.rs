//! NCP's configuration, and the way from what the user wrote to what NCP gets.
//!
//! [`check`] is the entry point. It parses `ncp.ini`, gathers the credentials, forces and drops options, and
//! validates the result.

pub mod certificates;
mod check;
mod credentials;
mod defaults;
mod draft;
mod keys;
mod network;
pub mod pem;
mod proxy;
mod types;
mod validation;

use std::collections::{BTreeMap, BTreeSet};

pub use self::check::{Sources, check, exceptions_of};
pub use self::draft::MissingSecret;
pub use self::keys::{Keys, secret_value};
pub use self::network::Network;
pub use self::proxy::Proxy;
use super::ini::Ini;
use super::options::{
    CLUSTER, IP_BLOCKS, MTU, NO_SNAT_IP_BLOCKS, NSX_SECRET, PASSWORD, PASSWORD_KEY,
};

/// The settings that running pods have although a new install would not get them.
///
/// Each option maps to a value that we would correct or refuse, or to `None` for a default that the pods lack.
/// Exceptions stay in force, since ending one would restart the pods although nobody made an edit.
pub type Exceptions = BTreeMap<String, Option<String>>;

/// The options and the credentials that NCP gets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub ini: Ini,
    pub keys: Keys,
}

impl Config {
    /// Returns the MTU, if it is a valid one.
    pub fn mtu(&self) -> Option<u32> {
        let mtu = self.ini.expanded(MTU)?.trim().parse().ok()?;
        (68..=65_535).contains(&mtu).then_some(mtu)
    }

    /// Whether the bootstrap pods build NSX's own Open vSwitch kernel module.
    pub fn builds_module(&self) -> bool {
        self.ini.switch("nsx_node_agent.use_nsx_ovs_kernel_module") == Some(true)
    }

    /// Whether several replicas of NCP may run.
    pub fn has_ha(&self) -> bool {
        self.ini.switch("ha.enable") != Some(false)
    }

    pub fn has_password_in_secret(&self) -> bool {
        self.keys.has(NSX_SECRET, PASSWORD_KEY)
    }

    /// Whether NCP has a client certificate or a password for NSX.
    pub fn has_login(&self) -> bool {
        self.keys.has(NSX_SECRET, "tls.crt") || self.ini.get(PASSWORD).is_some()
    }

    /// Returns the IP blocks from which pods get their addresses.
    pub fn pod_networks(&self) -> BTreeSet<String> {
        [IP_BLOCKS, NO_SNAT_IP_BLOCKS]
            .into_iter()
            .flat_map(|option| self.ini.list(option))
            // The vendor's sample writes an empty list as `[]`.
            .filter(|block| !block.is_empty() && block != "[]")
            .collect()
    }

    /// Returns the options that must not change once NCP has run with them.
    pub fn immutable(&self) -> BTreeMap<String, String> {
        const AUTO_SCALING: &str = "nsx_v3.l4_lb_auto_scaling";
        let mut options = BTreeMap::new();
        if let Some(cluster) = self.ini.canonical(CLUSTER) {
            options.insert(CLUSTER.to_owned(), cluster);
        }
        let auto_scaling = self
            .ini
            .canonical(AUTO_SCALING)
            .unwrap_or_else(|| "True".to_owned());
        options.insert(AUTO_SCALING.to_owned(), auto_scaling);
        options
    }
}
