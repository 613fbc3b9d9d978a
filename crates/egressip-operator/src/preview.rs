//! The `plan` command: every stage that `run` would go through, without a write.

use operator_kit::cli::{self, Exit, Output};
use operator_kit::predecessor::Predecessor;
use serde::Serialize;

use crate::apply::Setbacks;
use crate::finding::Reason;
use crate::flags::Flags;
use crate::snapshot::{self, Snapshot};
use crate::{plan, report};

/// The JSON output. Programs depend on these names.
#[derive(Debug, Default, Serialize)]
struct Preview {
    mode: Option<&'static str>,
    namespaces: usize,
    changes: Vec<PlannedChange>,
    findings: Vec<PlannedFinding>,
}

#[derive(Debug, Serialize)]
struct PlannedChange {
    kind: String,
    name: String,
    change: String,
}

#[derive(Debug, Serialize)]
struct PlannedFinding {
    /// `None` concerns them all.
    namespace: Option<String>,
    reason: &'static str,
    message: String,
    blocking: bool,
}

pub async fn print(flags: &Flags, output: Output) -> anyhow::Result<Exit> {
    let cx = snapshot::connect(flags).await?;
    let mut preview = Preview::default();
    match Snapshot::take(&cx).await? {
        Ok(snapshot) => preview.fill(snapshot.inputs(&cx)),
        Err(why) => preview.block("NoUsableNetwork", why),
    }
    if let Some(why) = Predecessor::new(cx.client.clone(), flags.common.predecessor.clone()).objection().await? {
        preview.block("PredecessorRunning", why);
    }
    output.print(&preview, Preview::table)?;
    Ok(if preview.changes.is_empty() && preview.blocked() == 0 { Exit::Clean } else { Exit::Pending })
}

impl Preview {
    fn fill(&mut self, inputs: plan::Inputs<'_>) {
        let foresight = plan::foresee(inputs);
        self.mode = Some(inputs.mode.name());
        for change in foresight.changes {
            let ((kind, name), change) = (change.object(), change.summary());
            self.changes.extend((!change.is_empty()).then_some(PlannedChange { kind, name, change }));
        }
        for (namespace, findings) in report::findings(&foresight.cluster, &foresight.rest, &Setbacks::default()) {
            self.namespaces += 1;
            // OpenShift cannot have acted on changes that were only imagined.
            let real =
                findings.into_iter().filter(|it| it.reason != Reason::WaitingForOpenShift || self.changes.is_empty());
            self.findings.extend(real.map(|finding| PlannedFinding {
                namespace: Some(namespace.clone()),
                reason: finding.reason.name(),
                blocking: finding.blocks(),
                message: finding.message,
            }));
        }
    }

    fn block(&mut self, reason: &'static str, message: String) {
        self.findings.push(PlannedFinding { namespace: None, reason, message, blocking: true });
    }

    fn blocked(&self) -> usize {
        self.findings.iter().filter(|finding| finding.blocking).count()
    }

    fn table(&self) -> String {
        let changes = self.changes.iter().map(|it| [it.kind.clone(), it.name.clone(), it.change.clone()]);
        let findings = self.findings.iter().map(|it| {
            (
                it.blocking,
                format!("{}: {}: {}", it.namespace.as_deref().unwrap_or("all namespaces"), it.reason, it.message),
            )
        });
        let (mode, changed) = (self.mode.unwrap_or("none"), self.changes.len());
        let summary =
            format!("Mode: {mode}, namespaces: {}, changes: {changed}, blocked: {}", self.namespaces, self.blocked());
        cli::plan_text(["KIND", "NAME", "CHANGE"], changes, findings, summary)
    }
}
