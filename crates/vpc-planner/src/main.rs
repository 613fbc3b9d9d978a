//! Plans, creates and checks the network of an EKS cluster.
//!
//! An [`input`] becomes a [`spec`]. [`ec2`] or saved files give an [`account`]. From those two, [`plan`],
//! [`check`] and [`capacity`] work without I/O, for the [`commands`] and the [`controller`] alike.

mod account;
mod capacity;
mod change;
mod check;
mod cidr;
mod commands;
mod controller;
mod converge;
mod diagnose;
mod document;
mod ec2;
mod eksctl;
mod finding;
mod input;
mod layout;
mod network;
mod plan;
mod report;
mod request;
mod resource;
mod session;
mod spec;
mod tags;
mod zones;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Once;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client};
use operator_kit::care;
use operator_kit::cli::{self, Exit};
use operator_kit::cluster::{self, KubeError, KubeErrorKind};
use operator_kit::flags::{CommonFlags, duration, namespace};
use operator_kit::logging;

use crate::commands::Format;
use crate::converge::Pace;
use crate::input::InputFlags;

/// EC2 refills 20 reads and 5 writes a second, for the whole account.
const DEFAULTS: &[(&str, &str)] = &[("api_rate_limit", "20"), ("predecessor", "")];

#[derive(Parser)]
#[command(version, about, long_about = None, after_help = cli::EXIT_HELP, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
#[command(next_help_heading = "Waiting for EC2")]
struct Flags {
    /// How far EC2's listings usually lag its writes
    #[arg(long, env, value_name = "DURATION", default_value = "3s", value_parser = duration)]
    settle_time: Duration,
    /// How long to wait without progress
    #[arg(long, env = "VPC_TIMEOUT", value_name = "DURATION", default_value = "10m", value_parser = duration)]
    timeout: Duration,
    /// What the controller tags its networks with, so that another cluster's leaves them alone [default: the UID of kube-system]
    #[arg(long, env, value_name = "ID", value_parser = namespace, help_heading = "The controller")]
    cluster_id: Option<String>,
    #[command(flatten)]
    common: CommonFlags,
}

impl Flags {
    fn pace(&self) -> Pace {
        Pace { settle: self.settle_time, patience: self.timeout }
    }

    /// Anonymous under a role that is older than the claims.
    async fn cluster_id(&self, client: &Client) -> Result<Option<String>, KubeError> {
        if self.cluster_id.is_some() {
            return Ok(self.cluster_id.clone());
        }
        match cluster::call("read kube-system", Api::<Namespace>::all(client.clone()).get_metadata("kube-system")).await
        {
            Err(error) if error.kind == KubeErrorKind::Denied => {
                static WARNED: Once = Once::new();
                WARNED.call_once(|| tracing::warn!("{error}; without that or --cluster-id, no network is claimed"));
                Ok(Some(plan::claim::ANONYMOUS.to_owned()))
            }
            result => Ok(result?.metadata.uid),
        }
    }
}

#[derive(Args)]
struct Call {
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "table", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    input: InputFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Show a network, what fits into it, and what `create` would change; writes nothing
    Plan(Call),
    /// Create a network, or whatever it lacks
    #[command(subcommand)]
    Create(Noun<Call>),
    /// Show a network that was created under this name
    #[command(subcommand)]
    Get(Noun<Call>),
    /// Delete what was created under this name, and nothing else
    #[command(subcommand)]
    Delete(Noun<DeleteCall>),
    /// Check a network against what EKS needs; only reads
    Check {
        /// Read saved `aws ec2 describe-*` output from this folder instead of asking AWS
        #[arg(long, value_name = "DIR")]
        from_dir: Option<PathBuf>,
        /// Exit with 1 on a warning or an unknown too
        #[arg(long)]
        strict: bool,
        #[command(flatten)]
        call: Call,
    },
    /// Save what `check --from-dir` reads
    Snapshot {
        /// A new or empty folder
        dir: PathBuf,
        #[command(flatten)]
        input: InputFlags,
    },
    /// Run the controller for ClusterVpc resources
    Run,
    #[command(flatten)]
    Care(care::Command),
    /// Print the ClusterVpc CustomResourceDefinition
    Crds,
}

#[derive(Subcommand)]
enum Noun<T: Args> {
    /// A VPC, or a cluster's part of one
    Vpc(T),
}

#[derive(Args)]
struct DeleteCall {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    input: InputFlags,
}

fn main() -> ExitCode {
    let Cli { command, flags } = cli::parse(DEFAULTS);
    // People run the commands, also through a pipe.
    let format = flags.common.log_format.or((!matches!(command, Command::Run)).then_some(logging::LogFormat::Text));
    logging::init(env!("CARGO_CRATE_NAME"), format, flags.common.log_level);
    cli::execute(async {
        match command {
            Command::Plan(call) => commands::plan(&flags, &call).await,
            Command::Create(Noun::Vpc(call)) if flags.common.dry_run => commands::plan(&flags, &call).await,
            Command::Create(Noun::Vpc(call)) => commands::create(&flags, &call).await,
            Command::Get(Noun::Vpc(call)) => commands::get(&flags, &call).await,
            Command::Delete(Noun::Vpc(call)) => commands::delete(&flags, &call).await,
            Command::Check { from_dir, strict, call } => {
                commands::check(&flags, &call, from_dir.as_deref(), strict).await
            }
            Command::Snapshot { dir, input } => commands::snapshot(&flags, &input, &dir).await,
            Command::Run => controller::run(&flags).await,
            Command::Care(command) => command.run(&flags).await,
            Command::Crds => cli::print_crd::<resource::ClusterVpc>().map(|()| Exit::Clean),
        }
    })
}
