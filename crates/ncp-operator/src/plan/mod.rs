//! Decides what to create, repair, restart and tag. Nothing here does I/O, or reads a clock or random numbers.
//!
//! [`plan`] covers the install's objects, [`availability`] the nodes' conditions, and [`tagging`] and [`tags`]
//! their ports in NSX.

mod adopted;
mod applied;
pub mod availability;
mod basis;
mod change;
mod copies;
pub mod expiry;
mod inputs;
mod install;
mod networks;
pub mod objects;
mod order;
pub mod progress;
pub mod proxy;
mod record;
mod repair;
mod restart_reasons;
mod rollout;
pub mod tagging;
pub mod tags;
mod template;
#[cfg(test)]
mod tests;

use k8s_openapi::jiff::Timestamp;

pub use self::basis::Basis;
pub use self::change::{Action, Change, Stage};
pub use self::inputs::Inputs;
pub use self::install::{Plan, plan};

/// What the planner needs to know beside the site and the objects.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub now: Timestamp,
    /// Whether the reasons for a restart may quote passwords.
    pub shows_secrets: bool,
    /// Some node has no agent, and a taint that the default tolerations cover.
    pub has_node_kept_out: bool,
    /// Becomes the password's salt if there is none yet. It must be random if the plan is to be applied.
    pub salt: [u8; 16],
}
