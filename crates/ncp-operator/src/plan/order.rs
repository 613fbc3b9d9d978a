//! Makes a change that both DaemonSets share reach the bootstrap pods first.
//!
//! They prepare a node for its agent. Besides, each DaemonSet picks its next node by itself, so side by side
//! they would change two nodes at once.

use serde_json::Value;

use super::change::{Action, Change, Stage};
use super::progress::{self, State};
use super::record::Record;
use super::{Options, adopted};
use crate::model::id::Objects;
use crate::model::json::{is_updated_on_delete, pod_spec};
use crate::model::workload::Workload;

/// Moves the agents' restart to [`Stage::Held`] while the bootstrap DaemonSet is at work.
pub fn hold_agents(changes: &mut [Change], objects: &Objects, options: Options) {
    let id = Workload::Agent.id();
    let Some(live) = objects.get(&id) else {
        return;
    };
    if !is_bootstrap_busy(changes, objects) {
        return;
    }
    for change in changes {
        if change.id == id
            && change.stage == Stage::Workloads
            && let Action::Update(new) = &change.action
            && is_shared(live, new)
            && can_wait(live, new, options)
        {
            change.stage = Stage::Held;
            change.summary += "; this waits until nsx-ncp-bootstrap has rolled out";
        }
    }
}

/// Whether the bootstrap DaemonSet is missing, is about to restart its pods, or has not settled.
fn is_bootstrap_busy(changes: &[Change], objects: &Objects) -> bool {
    let id = Workload::Bootstrap.id();
    let Some(live) = objects.get(&id) else {
        return true;
    };
    let will_restart = changes
        .iter()
        .any(|change| change.id == id && !change.restarts.is_empty());
    let has_settled = matches!(
        progress::state(Workload::Bootstrap, live),
        None | Some(State::NoNodes)
    );
    will_restart || !has_settled
}

/// Whether the agents get an image or a setting that the bootstrap pods use too.
fn is_shared(live: &Value, new: &Value) -> bool {
    let image = |workload| adopted::image(pod_spec(workload), Workload::Agent);
    if image(live) != image(new) {
        return true;
    }
    match (Record::of(live), Record::of(new)) {
        (Some(old), Some(new)) => old.settings != new.settings && old.bootstrap != new.bootstrap,
        _ => true,
    }
}

/// Whether it is harmless and useful to hold the agents' change back.
fn can_wait(live: &Value, new: &Value, options: Options) -> bool {
    // The change may be the cure for a rollout that is stuck on a dead agent.
    let is_rolling = matches!(
        progress::state(Workload::Agent, live),
        Some(State::Rolling(_))
    );
    let has_new_tolerations = pod_spec(live)["tolerations"] != pod_spec(new)["tolerations"];
    let lets_node_in = options.has_node_kept_out && has_new_tolerations;
    !is_rolling && !lets_node_in && !is_updated_on_delete(live)
}
