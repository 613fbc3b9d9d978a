//! `plan`: the network as it will be, its checks, its cost, and the changes that lead there.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use operator_kit::aws::{AwsError, AwsErrorKind};
use operator_kit::cli::{self, Exit};

use super::{Format, NetworkArgs, SavedArgs, exit_of_document};
use crate::ec2::{Depth, has_no_settings};
use crate::flags::Flags;
use crate::input::{Input, prices, saved};
use crate::model::account::Account;
use crate::model::lookup;
use crate::model::spec::{Source, Spec};
use crate::observe::Observation;
use crate::pricing;
use crate::render::Passes;
use crate::summarize::summarize;

/// An export needs a name for its tags. It takes this one if neither the network nor the cluster has any.
const DEFAULT_NAME: &str = "eks";

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    saved: SavedArgs,
    /// Take the prices from this YAML or JSON file instead of the built-in table
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    #[command(flatten)]
    args: NetworkArgs,
}

impl From<NetworkArgs> for PlanArgs {
    fn from(args: NetworkArgs) -> Self {
        Self {
            saved: SavedArgs::default(),
            prices: None,
            args,
        }
    }
}

pub async fn run(flags: &Flags, plan_args: &PlanArgs) -> Result<Exit> {
    let args = &plan_args.args;
    let input = args.input.read()?;
    let prices = prices::read(plan_args.prices.as_deref())?;
    let mut spec = input.spec.clone();
    if args.output.is_code() && spec.name.is_none() {
        let name = spec.cluster.name.as_deref().unwrap_or(DEFAULT_NAME);
        spec.name = Some(name.to_owned());
    }
    let observation = match &plan_args.saved.from_dir {
        Some(folder) => {
            let account = saved::read(folder)?;
            check_default_name(&input, &spec, &account)?;
            Observation::new(&spec, account)
        }
        None => observe(flags, &input, &spec, args.output).await,
    };
    let Observation { account, plan } = input.locate(observation)?;
    let mut summary = summarize(&account, &plan);
    summary.checks.sort_by_key(|it| it.status);
    summary.cost = Some(pricing::cost(&prices, &account, &plan)?);
    args.print(&input, &account, &plan, &summary, Passes::Counted)?;
    if args.output == Format::Table {
        cli::print(&format!("\n{}", summary.last_line()))?;
    }
    if args.output.is_document() {
        return Ok(exit_of_document(&summary, &plan.spec));
    }
    let is_clean = summary.changes.is_empty() && summary.blocking(&plan.spec).next().is_none();
    Ok(if is_clean { Exit::Clean } else { Exit::Pending })
}

/// A network that has the default name may be someone else's, so an export does not take it over.
fn check_default_name(input: &Input, spec: &Spec, account: &Account) -> Result<()> {
    if let (None, Some(name)) = (&input.spec.name, &spec.name) {
        ensure!(
            lookup::home_of(name, account).is_none(),
            "an export without --name is named {name}, and that network exists; give --name"
        );
    }
    Ok(())
}

/// A new VPC whose zones are named needs AWS only to learn whether a network of its name exists, and which ranges are in use.
async fn observe(flags: &Flags, input: &Input, spec: &Spec, format: Format) -> Result<Observation> {
    let is_named = spec.name.is_some();
    let works_offline = spec.source == Source::Dedicated && spec.states_regular_zones;
    if works_offline && !is_named && !spec.chooses_range {
        return offline(spec);
    }
    let may_fall_back = works_offline && (format.is_code() || input.file.is_some() || !is_named);
    let observer = flags.observer(spec).await;
    let error = match observer.ec2.observe(spec, Depth::Capacity).await {
        Ok(account) => {
            check_default_name(input, spec, &account)?;
            return observer.plan(account);
        }
        Err(error) if may_fall_back && is_without_aws(&error) => error,
        Err(error) => return Err(error.into()),
    };
    // A pipeline that exports again during an outage would replace the network that it has.
    let is_applied = format.is_code() || format == Format::Eksctl;
    if is_applied && !has_no_settings(&error) {
        let need = if is_named {
            "the export has to know whether the network exists"
        } else {
            "the export has to know which ranges are in use"
        };
        return Err(anyhow::Error::new(error).context(need));
    }
    let mut assumptions = Vec::new();
    if is_named {
        assumptions.push("this takes the network not to exist yet");
    }
    if spec.chooses_range {
        assumptions.push("the range was chosen without the account's VPCs, peers and routes");
    }
    tracing::warn!(
        "AWS could not be asked, so {}: {error}",
        assumptions.join(", and ")
    );
    let mut observation = offline(spec)?;
    for assumption in assumptions {
        let note = format!("AWS could not be asked, so {assumption}");
        observation.plan.notes.push(note);
    }
    Ok(observation)
}

fn is_without_aws(error: &AwsError) -> bool {
    matches!(
        error.kind,
        AwsErrorKind::Credentials | AwsErrorKind::Unavailable
    )
}

fn offline(spec: &Spec) -> Result<Observation> {
    // The SDK's chain would go on to ask the instance's metadata service.
    let variables = ["AWS_REGION", "AWS_DEFAULT_REGION"].map(|name| std::env::var(name).ok());
    let from_env = variables.into_iter().flatten().find(|it| !it.is_empty());
    Observation::new(spec, Account::empty(spec.region.clone().or(from_env)))
}
