//! Starts the watches and the three loops.

use std::cell::RefCell;

use kube::Client;
use operator_kit::cli::Exit;
use operator_kit::events::Events;
use operator_kit::metrics::Metrics;
use operator_kit::process::{Process, Readiness};
use operator_kit::rest::Caller;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::watch;

use crate::finding::Finding;
use crate::flags::Flags;
use crate::installer::Installer;
use crate::nodes::{self, Nodes};
use crate::plan::Site;
use crate::ports::{self, Tagging};
use crate::store::Store;

pub const LEASE: &str = "ncp-operator.fairlead.dev";

/// What the loops share.
pub struct Shared<'a> {
    pub flags: &'a Flags,
    pub site: &'a Site,
    pub client: &'a Client,
    pub metrics: &'a Metrics,
    pub readiness: &'a Readiness,
    pub events: Events,
    pub store: Store,
    pub nodes: Nodes,
    /// How to tag ports, if at all.
    pub tagging: watch::Sender<Option<Tagging>>,
    pub port_findings: RefCell<Vec<Finding>>,
}

pub async fn run(flags: &Flags) -> anyhow::Result<Exit> {
    let port_sweeps = Counter::default();
    let process = Process::start(&flags.common, |registry| {
        registry.register("fairlead_port_sweeps", "Finished checks of all nodes' ports in NSX", port_sweeps.clone());
    })
    .await?;
    let Process { client, metrics, readiness, .. } = &process;
    let site = flags.site(flags.own_flavour());
    let caller = Caller::new(flags.common.api_rate_limit, metrics.clone());
    tracing::info!(version = env!("CARGO_PKG_VERSION"), flavour = site.flavour_name(), image = site.image, "starting");
    let controller = async || {
        let shared = Shared {
            flags,
            site: &site,
            client,
            metrics,
            readiness,
            events: Events::new(client.clone(), env!("CARGO_PKG_NAME")),
            store: Store::new(client.clone(), site.ids()),
            nodes: Nodes::default(),
            tagging: watch::Sender::new(None),
            port_findings: RefCell::default(),
        };
        tokio::join!(
            shared.store.watch(),
            shared.nodes.watch(client),
            Installer::new(&shared).run(),
            nodes::keep_conditions(&shared),
            nodes::replace_lost_agents(&shared),
            ports::keep_tags(&shared, &caller, &port_sweeps),
        );
    };
    process.run(LEASE, controller).await.map(|()| Exit::Clean)
}
