//! Sets the attributes of AWS Network Load Balancers from the annotations of their Services.
//!
//! [`controller`] decides when a Service gets a pass, and [`reconcile`] makes one: [`observe`],
//! [`plan`], [`apply`], [`report`]. [`preview`] stops after the plan and prints it.

mod annotations;
mod apply;
mod attribute;
mod binding;
mod cache;
mod context;
mod controller;
mod diagnose;
mod elb;
mod finding;
mod flags;
mod inventory;
mod model;
mod observe;
mod owner;
mod plan;
mod preview;
mod reconcile;
mod report;
mod service;
mod sweep;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use operator_kit::care;
use operator_kit::cli::{self, Exit, OutputFlag};
use operator_kit::process::Process;

use crate::context::Context;
use crate::flags::Flags;

/// 3scale's name for it, so that the two operators exclude each other.
const LEASE: &str = "804187e3.aws-nlb-helper.3scale.net";

#[derive(Parser)]
#[command(version, about, long_about = None, after_help = cli::EXIT_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controller (the default)
    Run,
    /// Show what `run` would change now, and what is blocked; writes nothing
    Plan(OutputFlag),
    #[command(flatten)]
    Care(care::Command),
    /// Print the NlbBinding CustomResourceDefinition
    Crds,
}

fn main() -> ExitCode {
    let Cli { command, flags } = cli::parse(flags::DEFAULTS);
    flags.start_logging();
    cli::execute(async {
        match command.unwrap_or(Command::Run) {
            Command::Run => run(&flags).await,
            Command::Plan(OutputFlag { output }) => preview::print(&flags, output).await,
            Command::Care(command) => command.run(&flags).await,
            Command::Crds => cli::print_crd::<binding::NlbBinding>().map(|()| Exit::Clean),
        }
    })
}

async fn run(flags: &Flags) -> anyhow::Result<Exit> {
    let process = Process::start(&flags.common, |_| {}).await?;
    let cx = Context::new(flags, process.client.clone(), process.metrics.clone()).await;
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        region = cx.elb.region,
        namespaces = flags.namespaces().join(","),
        "starting"
    );
    process.run(LEASE, async || controller::run(&cx, &process.readiness).await).await?;
    Ok(Exit::Clean)
}
