//! `usage`: who holds each subnet's addresses, and what would free some.

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use k8s_openapi::jiff::Timestamp;
use operator_kit::cli::{self, Exit};
use operator_kit::text::first_of;

use super::SavedArgs;
use crate::ec2::Depth;
use crate::flags::Flags;
use crate::input::saved;
use crate::model::account::Account;
use crate::model::lookup;
use crate::model::request::Request;
use crate::model::spec::{Extras, Spec};
use crate::model::usage::Usage;
use crate::{observe, usage};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
    Svg,
}

#[derive(Args)]
pub struct UsageArgs {
    /// The VPC to examine, or "default". Saved files of one VPC need none.
    #[arg(long, value_name = "ID", required_unless_present_any = ["from_dir", "vpc_name"])]
    vpc_id: Option<String>,
    /// Examine the VPC of this name.
    #[arg(long, value_name = "NAME")]
    vpc_name: Option<String>,
    /// The AWS region. By default it comes from the AWS settings.
    #[arg(short, long, value_name = "REGION")]
    region: Option<String>,
    #[command(flatten)]
    saved: SavedArgs,
    /// How to print the result
    #[arg(
        short,
        long,
        value_name = "FORMAT",
        default_value = "table",
        ignore_case = true
    )]
    output: Format,
}

pub async fn run(flags: &Flags, args: &UsageArgs) -> Result<Exit> {
    let request = Request {
        vpc_id: args.vpc_id.clone(),
        vpc_name: args.vpc_name.clone(),
        region: args.region.clone(),
        ..Request::default()
    };
    let spec = Spec::new(None, &request, Extras::default())?;
    let usage = match &args.saved.from_dir {
        Some(folder) => of_saved(&spec, &saved::read(folder)?)?,
        None => {
            let ec2 = flags.ec2(spec.region.as_deref()).await;
            observe::usage(&ec2, &spec, Depth::Capacity).await?
        }
    };
    cli::print(&match args.output {
        Format::Table => usage.table(),
        Format::Json => serde_json::to_string_pretty(&usage)?,
        Format::Yaml => serde_saphyr::to_string(&usage)?,
        Format::Svg => usage.svg(),
    })?;
    Ok(Exit::Clean)
}

fn of_saved(spec: &Spec, account: &Account) -> Result<Usage> {
    let vpc = match (lookup::vpc_of(spec, account)?, &account.vpcs[..]) {
        (Some(vpc), _) | (None, [vpc]) => vpc,
        (None, []) => bail!("the files list no VPC"),
        (None, several) => {
            let ids = first_of(several.iter().map(|it| &it.vpc_id), 5);
            bail!("the files list {ids}; choose one with --vpc-id")
        }
    };
    usage::of(vpc, account, Timestamp::now())
}
