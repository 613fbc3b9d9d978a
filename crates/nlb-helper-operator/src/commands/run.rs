//! The `run` command: starts the process, and runs the controller whenever the process leads.

use operator_kit::cli::Exit;
use operator_kit::process::Process;

use crate::context::Context;
use crate::controller;
use crate::flags::{Flags, LEASE};
use crate::gauges::Gauges;
use crate::model::wanted::UnsetSettings;

pub async fn run(flags: &Flags) -> anyhow::Result<Exit> {
    let gauges = Gauges::default();
    let process = Process::start(&flags.common, |registry| gauges.register(registry)).await?;
    let context = Context::new(flags, process.client.clone(), process.metrics.clone()).await;
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        region = context.elb.region,
        namespaces = flags.namespaces().join(","),
        "starting"
    );
    if flags.unset_settings == UnsetSettings::Default {
        tracing::warn!(
            "--unset-settings is default, so a Service with one of 3scale's four annotations gets the defaults of the other three, even over values set by hand; use keep to leave those alone"
        );
    }
    // We look for the predecessor now, because it may be deleted while we wait.
    if let Err(error) = context.takeover.has_predecessor().await {
        tracing::warn!("{error}");
    }
    let control = async || controller::run(&context, &gauges, &process.ready_probe).await;
    process.run(LEASE, control).await?;
    Ok(Exit::Clean)
}
