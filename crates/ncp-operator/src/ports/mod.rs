//! The loop that keeps every node's segment port tagged. NSX may be down for as long as it likes:
//! nothing else waits for this.

mod sweep;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use operator_kit::rest::Caller;
use operator_kit::{backoff, text};
use prometheus_client::metrics::counter::Counter;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

pub use self::sweep::{Outcome, Sweep};
use crate::config::CLUSTER;
use crate::controller::Shared;
use crate::finding::{Finding, Reason};
use crate::flags::Flags;
use crate::install::Spec;
use crate::nodes::Machine;
use crate::nsx::{Nsx, Settings};
use crate::objects::{Objects, Workload};
use crate::plan::{Inputs, Site, applied};

/// Nodes that join together share one sweep.
const GATHER: Duration = Duration::from_millis(500);
/// Lines in `Degraded`.
const MOST_LINES: usize = 100;

#[derive(Clone, PartialEq)]
pub struct Tagging {
    pub cluster: String,
    /// Or what is wrong with them.
    pub settings: Result<Settings, String>,
}

impl Tagging {
    /// While the inputs are invalid, what has been applied goes on driving the tags.
    pub fn of(site: &Site, inputs: Option<&Inputs>, objects: &Objects) -> Option<Self> {
        let (config, cluster, is_on) = match inputs {
            Some(inputs) => (inputs.config.clone(), inputs.config.ini.meaning(CLUSTER), inputs.install.add_node_tag),
            None => {
                let is_on = match objects.get(&site.install()) {
                    Some(install) => Spec::deserialize(&install["spec"]).ok()?.add_node_tag,
                    None => applied::placement(objects).map(|placement| placement != applied::Placement::Stated),
                };
                (applied::config(objects, Workload::Ncp)?, applied::immutable(objects).remove(CLUSTER), is_on)
            }
        };
        let settings = Settings::of(&config).map_err(|error| text::causes(error.as_ref()));
        is_on?.then_some(Self { cluster: cluster?, settings })
    }

    pub fn connect<'c>(&self, flags: &Flags, caller: &'c Caller) -> Result<Nsx<'c>, String> {
        Nsx::new(self.settings.as_ref()?, flags.nsx_login, caller).map_err(|error| text::causes(error.as_ref()))
    }
}

pub fn findings(outcome: &Outcome) -> Vec<Finding> {
    let finding = |why| Finding::new(Reason::ProcessClusterNodeError, why);
    let lines = outcome.failed.iter().take(MOST_LINES).map(|(node, why)| format!("node {node}: {why}"));
    let more = outcome
        .failed
        .len()
        .checked_sub(MOST_LINES)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more nodes"));
    outcome
        .outage
        .iter()
        .map(|why| format!("no port can be tagged: {why}"))
        .chain(lines)
        .chain(more)
        .map(finding)
        .collect()
}

pub async fn keep_tags(shared: &Shared<'_>, caller: &Caller, sweeps: &Counter) {
    let mut taggings = shared.tagging.subscribe();
    loop {
        let tagging = taggings.borrow_and_update().clone();
        let work = async {
            match &tagging {
                None => publish(shared, &Outcome::default()),
                Some(tagging) => match tagging.connect(shared.flags, caller) {
                    Ok(nsx) => sweep_for_ever(shared, &nsx, &tagging.cluster, sweeps).await,
                    Err(why) => publish(shared, &Outcome { outage: Some(why), ..Outcome::default() }),
                },
            }
            std::future::pending().await
        };
        tokio::select! {
            () = work => {}
            _ = taggings.changed() => {}
        }
    }
}

fn publish(shared: &Shared<'_>, outcome: &Outcome) {
    let findings = findings(outcome);
    if shared.port_findings.replace(findings) != *shared.port_findings.borrow() {
        shared.store.changed.notify_one();
    }
}

async fn sweep_for_ever(shared: &Shared<'_>, nsx: &Nsx<'_>, cluster: &str, sweeps: &Counter) {
    let (interval, is_dry_run) = (shared.flags.common.resync_interval, shared.flags.common.dry_run);
    let (mut failures, mut logged) = (0, BTreeSet::new());
    let mut machines = other_machines(shared, None).await;
    loop {
        let began = Instant::now();
        let mut outcome = Sweep { nsx, cluster, writes: !is_dry_run }.run(&machines).await;
        outcome
            .failed
            .retain(|node, _| shared.nodes.nodes.borrow().as_ref().is_none_or(|nodes| nodes.contains_key(node)));
        publish(shared, &outcome);
        let lines: BTreeSet<_> =
            outcome.tagged.iter().map(|(node, port)| format!("tag {port} for node {node}")).collect();
        lines
            .difference(&logged)
            .for_each(|line| tracing::info!("{}{line}", if is_dry_run { "dry run: " } else { "done: " }));
        logged = if is_dry_run { lines } else { BTreeSet::new() };
        match outcome.outage {
            Some(_) => shared.metrics.sweep_failed(Reason::ProcessClusterNodeError.name()),
            None => drop(sweeps.inc()),
        }
        let not_ready = |node| outcome.failed.contains_key(node).then_some(Reason::ProcessClusterNodeError.name());
        let _counted: Vec<_> = machines.keys().map(|node| shared.metrics.count_object(not_ready(node))).collect();

        // A new machine takes a while to appear in NSX. A fault that lasts is left to the resync.
        failures = if outcome.outage.is_some() || !outcome.failed.is_empty() { failures + 1 } else { 0 };
        let is_retried = (1..10).contains(&failures);
        let wait = if is_retried {
            backoff::delay(failures + 2).min(interval)
        } else {
            interval.saturating_sub(began.elapsed())
        };
        if let Ok(changed) = timeout(wait, other_machines(shared, Some(&machines))).await {
            (machines, failures) = (changed, 0);
        }
    }
}

/// Waits until the nodes' machines are known, and are not these.
async fn other_machines(shared: &Shared<'_>, known: Option<&BTreeMap<String, Machine>>) -> BTreeMap<String, Machine> {
    let mut changed = shared.nodes.changed.subscribe();
    loop {
        if let Some(machines) = shared.nodes.machines().filter(|machines| Some(machines) != known) {
            return machines;
        }
        let _never_closed = changed.changed().await;
        sleep(GATHER).await;
    }
}
