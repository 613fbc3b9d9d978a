//! The `plan` command: what `run` would change and restart, now or after an edit, without a write.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, anyhow};
use k8s_openapi::jiff::Timestamp;
use operator_kit::cli::{self, Exit, Output};
use operator_kit::cluster;
use operator_kit::metrics::Metrics;
use operator_kit::predecessor::Predecessor;
use operator_kit::rest::Caller;
use prometheus_client::registry::Registry;
use serde::Serialize;

use crate::bundle;
use crate::flags::{Flags, PROXY_VARIABLES};
use crate::flavour::Flavour;
use crate::nodes::{self, Nodes};
use crate::objects::{Objects, Workload, items, text};
use crate::plan::{self, Options, Site};
use crate::ports::{self, Outcome, Sweep, Tagging};
use crate::store::Store;

/// The JSON output. Programs depend on these names.
#[derive(Debug, Default, Serialize)]
struct Preview {
    flavour: &'static str,
    image: String,
    changes: Vec<PlannedChange>,
    restarts: Vec<PlannedRestart>,
    findings: Vec<PlannedFinding>,
}

#[derive(Debug, Serialize)]
struct PlannedChange {
    object: String,
    change: String,
}

#[derive(Debug, Serialize)]
struct PlannedRestart {
    workload: String,
    because: Vec<String>,
}

#[derive(Debug, Serialize)]
struct PlannedFinding {
    reason: &'static str,
    message: String,
    blocking: bool,
}

pub async fn print(flags: &Flags, edit: Option<&Path>, output: Output, shows_secrets: bool) -> Result<Exit> {
    let edit = edit.map(|path| bundle::read(path, &flags.site(Err(String::new())))).transpose()?;
    let client = cluster::connect(&flags.common).await?;
    let nodes = Nodes::list(&client).await?;
    let flavour = flags.own_flavour().or_else(|_| flavour_of(&nodes))?;
    let mut site = flags.site(Ok(flavour));
    let store = Store::new(client.clone(), site.ids());
    store.catch_up().await?;
    let mut objects = store.objects().clone();
    if flags.ncp_image.is_none() {
        as_running(&mut site, &objects);
    }
    for (id, mut edited) in edit.clone().into_iter().flatten() {
        // An edit keeps an object's identity and status.
        objects
            .get(&id)
            .into_iter()
            .for_each(|live| ["metadata", "status"].iter().for_each(|part| edited[part] = live[part].clone()));
        objects.insert(id, edited);
    }

    let now = Timestamp::now();
    let mut plan = plan::plan(&site, &objects, Options { now: now.as_second(), shows_secrets });
    let mut preview = Preview { flavour: flavour.name(), image: site.image.clone(), ..Preview::default() };
    for change in plan.changes {
        preview.add(change.id.to_string(), change.summary);
        preview.restarts.extend(
            (!change.restarts.is_empty())
                .then_some(PlannedRestart { workload: change.id.name, because: change.restarts }),
        );
    }
    if edit.is_none() {
        for it in nodes::plan_conditions(&nodes, flags.agent_warm_up, now).0 {
            preview.add(format!("Node {}", it.node), format!("set NetworkUnavailable to {}", it.status));
        }
        if let Some(tagging) = Tagging::of(&site, plan.inputs.as_ref(), &objects) {
            let outcome = survey_ports(flags, &tagging, &nodes).await;
            plan.findings.extend(ports::findings(&outcome));
            outcome
                .tagged
                .into_iter()
                .for_each(|(node, port)| preview.add(format!("Port {port}"), format!("tag for node {node}")));
        }
    }
    let findings = plan.findings.into_iter();
    preview.findings.extend(findings.map(|it| PlannedFinding {
        reason: it.reason.name(),
        blocking: it.blocks(),
        message: it.message,
    }));
    if let Some(message) = Predecessor::new(client, flags.common.predecessor.clone()).objection().await? {
        preview.findings.push(PlannedFinding { reason: "PredecessorRunning", message, blocking: true });
    }
    cli::print(&match output {
        Output::Table => preview.table(),
        Output::Json => serde_json::to_string_pretty(&preview)?,
    })?;
    Ok(if preview.changes.is_empty() && preview.blocked() == 0 { Exit::Clean } else { Exit::Pending })
}

/// `plan` seldom runs on a node, so it asks the nodes. OpenShift may have RHEL workers too.
fn flavour_of(nodes: &Nodes) -> Result<Flavour> {
    let found: BTreeSet<_> =
        nodes.nodes.borrow().iter().flatten().filter_map(|(_, node)| Flavour::of_os_image(&node.os_image)).collect();
    let clear = found.first().copied().filter(|first| first.is_openshift() || found.len() == 1);
    clear.ok_or_else(|| anyhow!("the nodes do not tell one flavour; set --flavour to openshift, ubuntu or rhel"))
}

/// Without an image, the caller is not the operator's pod, and its own proxy variables mean nothing either.
fn as_running(site: &mut Site, objects: &Objects) {
    site.proxy.clear();
    let Some(ncp) = objects.get(&Workload::Ncp.id()).map(|it| &it["spec"]["template"]["spec"]["containers"][0]) else {
        return;
    };
    site.image = text(&ncp["image"]).to_owned();
    let variables = items(&ncp["env"]).iter().map(|it| (text(&it["name"]).to_owned(), text(&it["value"]).to_owned()));
    site.proxy = variables.filter(|(name, _)| PROXY_VARIABLES.contains(&name.as_str())).collect();
}

async fn survey_ports(flags: &Flags, tagging: &Tagging, nodes: &Nodes) -> Outcome {
    let caller = Caller::new(flags.common.api_rate_limit, Metrics::register(&mut Registry::default()));
    match tagging.connect(flags, &caller) {
        Ok(nsx) => {
            Sweep { nsx: &nsx, cluster: &tagging.cluster, writes: false }
                .run(&nodes.machines().unwrap_or_default())
                .await
        }
        Err(why) => Outcome { outage: Some(why), ..Outcome::default() },
    }
}

impl Preview {
    fn add(&mut self, object: String, change: String) {
        self.changes.push(PlannedChange { object, change });
    }

    fn blocked(&self) -> usize {
        self.findings.iter().filter(|finding| finding.blocking).count()
    }

    fn table(&self) -> String {
        let changes = self.changes.iter().map(|it| [it.object.clone(), it.change.clone()]);
        let findings = self.findings.iter().map(|it| (it.blocking, format!("{}: {}", it.reason, it.message)));
        let restarts: Vec<_> = self.restarts.iter().map(|it| it.workload.as_str()).collect();
        let restarts = if restarts.is_empty() { "none".to_owned() } else { restarts.join(", ") };
        let (changed, blocked) = (self.changes.len(), self.blocked());
        let summary = format!(
            "Flavour: {}, image: {}, changes: {changed}, blocked: {blocked}, restarts: {restarts}",
            self.flavour, self.image
        );
        cli::plan_text(["OBJECT", "CHANGE"], changes, findings, summary)
    }
}
