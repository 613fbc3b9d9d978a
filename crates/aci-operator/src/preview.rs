//! The `plan` command: what `run` would do now, without a write.

use operator_kit::cli::{self, Exit, Output};
use operator_kit::cluster;
use operator_kit::predecessor::Predecessor;
use serde::Serialize;

use crate::change::Change;
use crate::cluster::Cluster;
use crate::context::Context;
use crate::flags::Flags;
use crate::observe::{Picture, Premises};

/// The JSON output. Programs depend on these names.
#[derive(Debug, Default, Serialize)]
struct Preview {
    tenant: String,
    resources: usize,
    changes: Vec<PlannedChange>,
    findings: Vec<PlannedFinding>,
}

#[derive(Debug, Serialize)]
struct PlannedChange {
    resource: String,
    object: String,
    change: String,
}

#[derive(Debug, Serialize)]
struct PlannedFinding {
    /// `None` concerns them all.
    resource: Option<String>,
    reason: &'static str,
    message: String,
    blocking: bool,
}

pub async fn print(flags: Flags, output: Output) -> anyhow::Result<Exit> {
    let client = cluster::connect(&flags.common).await?;
    let cx = Context::for_command(flags, client);
    let mut preview = Preview::of(&Picture::new(&cx, Cluster::list(&cx.client).await?)).await?;
    if let Some(message) = Predecessor::new(cx.client.clone(), cx.flags.common.predecessor.clone()).objection().await? {
        preview.findings.push(PlannedFinding { resource: None, reason: "PredecessorRunning", message, blocking: true });
    }
    output.print(&preview, Preview::table)?;
    Ok(if preview.changes.is_empty() && preview.blocked() == 0 { Exit::Clean } else { Exit::Pending })
}

impl Preview {
    async fn of(picture: &Picture<'_>) -> anyhow::Result<Self> {
        picture.list().await?;
        let resources: Vec<_> = picture.cluster.borrow().resources.values().cloned().collect();
        let tenant = picture.link()?.settings.site.tenant.to_string();
        let mut preview = Self { tenant, resources: resources.len(), ..Self::default() };
        let is_crd_deleted = resources.iter().any(|it| it.is_deleted) && picture.is_crd_deleted().await?;
        let mut room = None;
        for resource in &resources {
            let mut plan = picture.plan(resource, Premises { is_crd_deleted, is_braked: false }).await?;
            if plan.changes.contains(&Change::AskBrake) {
                let left = match room {
                    Some(left) => left,
                    None => picture.cx.brake.room().await?,
                };
                room = Some(left.saturating_sub(1));
                plan = picture.plan(resource, Premises { is_crd_deleted, is_braked: left == 0 }).await?;
            }
            let summaries =
                plan.changes.iter().flat_map(|change| change.summaries(&resource.key.name, resource.record()));
            let key = resource.key.to_string();
            preview.changes.extend(summaries.map(|it| PlannedChange {
                resource: key.clone(),
                object: it.object,
                change: it.change,
            }));
            preview.findings.extend(plan.findings.into_iter().map(|finding| PlannedFinding {
                resource: Some(key.clone()),
                reason: finding.reason.name(),
                blocking: finding.blocks(),
                message: finding.message,
            }));
        }
        Ok(preview)
    }

    fn blocked(&self) -> usize {
        self.findings.iter().filter(|finding| finding.blocking).count()
    }

    fn table(&self) -> String {
        let changes = self.changes.iter().map(|it| [it.resource.clone(), it.object.clone(), it.change.clone()]);
        let findings = self.findings.iter().map(|it| {
            (
                it.blocking,
                format!("{}: {}: {}", it.resource.as_deref().unwrap_or("all resources"), it.reason, it.message),
            )
        });
        let Self { tenant, resources, .. } = self;
        let summary = format!(
            "Tenant: {tenant}, resources: {resources}, changes: {}, blocked: {}",
            self.changes.len(),
            self.blocked()
        );
        cli::plan_text(["RESOURCE", "OBJECT", "CHANGE"], changes, findings, summary)
    }
}
