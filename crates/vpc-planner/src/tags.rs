//! Our tags. They are the only record of what is ours, so their form is fixed.

use crate::account::Tags;

/// The name of the network that a resource belongs to.
pub const OWNER: &str = "fairlead.dev/vpc";
/// Which part of it the resource is, such as `subnet/public/eu-west-1a`.
pub const PART: &str = "fairlead.dev/part";
/// On one of its parts: the cluster whose controller keeps the network.
pub const CONTROLLER: &str = "fairlead.dev/controller";
/// On a subnet: the network's zones when it was created, so that an interrupted creation knows them all.
pub const ZONES: &str = "fairlead.dev/zones";
/// On a subnet: the NAT mode, or [`FULLY_PRIVATE`].
pub const EGRESS: &str = "fairlead.dev/egress";
pub const FULLY_PRIVATE: &str = "Endpoints";
/// On a subnet: `family` for an IPv6 cluster, or `blocks` for an IPv4 one with IPv6 blocks.
pub const IPV6: &str = "fairlead.dev/ipv6";
/// Before the network's name. On a borrowed subnet: the keys of the tags that we added. On a borrowed group: `rules`.
pub const BORROWED: &str = "fairlead.dev/borrowed/";
/// On a security group, before a borrowed subnet's id: its role.
pub const USES: &str = "fairlead.dev/uses/";

pub const CLUSTER: &str = "kubernetes.io/cluster/";

/// The key that marks what a network uses and does not own.
pub fn borrowed_by(name: &str) -> String {
    format!("{BORROWED}{name}")
}

impl Tags {
    /// Which part of the named network this is, if any.
    pub fn part_of(&self, name: &str) -> Option<&str> {
        self.get(PART).filter(|_| self.get(OWNER) == Some(name))
    }
}
