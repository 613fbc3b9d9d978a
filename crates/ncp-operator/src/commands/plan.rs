//! The `plan` command: shows what `run` would change and restart, now or after an edit, and writes nothing.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use k8s_openapi::jiff::Timestamp;
use operator_kit::cli::{Effect, Exit, OutputFlag};
use operator_kit::cluster;
use operator_kit::commands::PlanFindings;
use serde::Serialize;

use super::input_file::{self, InputFormatFlag};
use super::snapshot::Snapshot;
use crate::flags::Flags;
use crate::model::id::Objects;
use crate::model::json::entries;
use crate::model::observed::Observed;
use crate::plan::{Change, Plan, availability};

#[derive(Args)]
pub struct Arguments {
    /// Plan as if this ncp.ini or ConfigMap had been applied, without asking NSX. Use - for standard input
    #[arg(short = 'f', long, value_name = "FILE")]
    filename: Option<PathBuf>,
    #[command(flatten)]
    input: InputFormatFlag,
    #[command(flatten)]
    format: OutputFlag,
    /// Print passwords
    #[arg(long)]
    show_secrets: bool,
}

/// The JSON output. Programs depend on the names in these three types.
#[derive(Debug, Default, Serialize)]
struct Preview {
    flavour: &'static str,
    image: String,
    changes: Vec<PlannedChange>,
    restarts: Vec<PlannedRestart>,
    findings: PlanFindings,
}

#[derive(Debug, Serialize)]
struct PlannedChange {
    object: String,
    change: String,
    #[serde(skip)]
    effect: Effect,
}

#[derive(Debug, Serialize)]
struct PlannedRestart {
    workload: String,
    because: Vec<String>,
}

pub async fn run(flags: &Flags, arguments: Arguments) -> Result<Exit> {
    let edit = match &arguments.filename {
        Some(path) => Some(input_file::read(path, arguments.input, flags)?),
        None => None,
    };
    let client = cluster::connect(&flags.common).await?;
    let mut snapshot = Snapshot::take(flags, &client).await?;
    if let Some(edit) = &edit {
        apply_edit(&mut snapshot.observed, edit);
    }

    let plan = snapshot.plan(arguments.show_secrets);
    let mut preview = Preview {
        flavour: snapshot.site.flavour_name(),
        image: snapshot.site.image.clone(),
        ..Preview::default()
    };
    for change in &plan.changes {
        preview.add_install_change(change);
    }
    preview.findings.add(None, plan.findings.clone());
    if edit.is_none() {
        preview.add_nodes(flags, &snapshot);
        preview.add_ports(&snapshot, &plan).await;
    }
    preview
        .findings
        .add_predecessor(&client, &flags.common)
        .await?;
    arguments.format.output.print(&preview, Preview::text)?;
    Ok(preview.findings.exit(preview.changes.len()))
}

/// Replaces objects with those of the user's file. Like a real edit, it keeps their status and adds to their annotations.
fn apply_edit(observed: &mut Observed, edit: &Objects) {
    for (id, in_file) in edit {
        let mut edited = in_file.clone();
        if let Some(live) = observed.objects.get(id) {
            edited["metadata"] = live["metadata"].clone();
            edited["status"] = live["status"].clone();
            for (name, value) in entries(&in_file["metadata"]["annotations"]) {
                edited["metadata"]["annotations"][name] = value.clone();
            }
        }
        observed.objects.insert(id.clone(), edited);
    }
}

impl Preview {
    fn add_change(&mut self, effect: Effect, object: String, change: String) {
        self.changes.push(PlannedChange {
            object,
            change,
            effect,
        });
    }

    fn add_install_change(&mut self, change: &Change) {
        self.add_change(
            change.action.effect(),
            change.id.to_string(),
            change.summary.clone(),
        );
        if !change.restarts.is_empty() {
            self.restarts.push(PlannedRestart {
                workload: change.id.name.clone(),
                because: change.restarts.clone(),
            });
        }
    }

    fn add_nodes(&mut self, flags: &Flags, snapshot: &Snapshot<'_>) {
        let plan = availability::plan(
            &snapshot.nodes.snapshot(),
            flags.agent_warm_up,
            Timestamp::now(),
        );
        for change in plan.changes {
            self.add_change(
                Effect::Modify,
                format!("Node {}", change.node),
                change.summary(),
            );
        }
        self.findings.add(None, snapshot.nodes.findings());
    }

    async fn add_ports(&mut self, snapshot: &Snapshot<'_>, plan: &Plan) {
        let Some(sweep) = snapshot.check_ports(plan, &snapshot.nodes.machines()).await else {
            return;
        };
        // This sweep writes nothing, so these are the ports that `run` would tag.
        for (node, port) in &sweep.tagged {
            self.add_change(
                Effect::Modify,
                format!("Port {port}"),
                format!("tag for node {node}"),
            );
        }
        self.findings.add(None, sweep.findings().to_vec());
    }

    fn text(&self) -> String {
        let workloads: Vec<_> = self
            .restarts
            .iter()
            .map(|restart| restart.workload.as_str())
            .collect();
        let restarts = if workloads.is_empty() {
            "none".to_owned()
        } else {
            workloads.join(", ")
        };
        let summary = format!(
            "Flavour: {}, image: {}, changes: {}, blocked: {}, restarts: {restarts}",
            self.flavour,
            self.image,
            self.changes.len(),
            self.findings.blocked()
        );
        let rows = self.changes.iter().map(|planned| {
            [&planned.object, &planned.change].map(|cell| planned.effect.paint(cell))
        });
        self.findings.plan_text(["object", "change"], rows, summary)
    }
}
