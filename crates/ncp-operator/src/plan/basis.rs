//! Tells when a plan that had no changes is still valid.
//!
//! While pods start on many nodes, the workloads' status changes several times a second. Planning parses every
//! file and compares every template, and the status hardly bears on a plan without changes.

use serde_json::Value;

use super::rollout::is_ncp_serving;
use crate::model::id::Kind;
use crate::model::json::{items, pod_spec};
use crate::model::observed::Observed;
use crate::model::workload::Workload;

/// All that a plan without changes depends on, apart from the time.
#[derive(PartialEq)]
pub struct Basis {
    observed: Observed,
    /// A node that is kept out changes the plan only for a workload without tolerations.
    needs_tolerations: bool,
    /// An NCP that serves is spared those tolerations.
    is_ncp_serving: bool,
}

impl Basis {
    pub fn of(observed: &Observed, has_node_kept_out: bool) -> Self {
        let needs_tolerations = has_node_kept_out && has_workload_without_tolerations(observed);
        let is_ncp_serving = needs_tolerations && is_ncp_serving(&observed.objects);
        let mut observed = observed.clone();
        for (id, object) in &mut observed.objects {
            // The status of the Network and of the Proxy is an input, so theirs counts.
            if matches!(
                id.kind,
                Kind::Deployment | Kind::DaemonSet | Kind::NcpInstall | Kind::ClusterOperator
            ) {
                object["status"] = Value::Null;
                object["metadata"]["resourceVersion"] = Value::Null;
            }
        }
        Self {
            observed,
            needs_tolerations,
            is_ncp_serving,
        }
    }
}

fn has_workload_without_tolerations(observed: &Observed) -> bool {
    Workload::ALL
        .iter()
        .filter_map(|workload| observed.objects.get(&workload.id()))
        .any(|workload| items(&pod_spec(workload)["tolerations"]).is_empty())
}
