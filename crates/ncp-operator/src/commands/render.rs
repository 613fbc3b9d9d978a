//! The `render` command: prints what a file would install, without a cluster.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use operator_kit::cli::{self, Exit};
use serde_json::{Value, json};

use super::input_file::InputFormatFlag;
use super::offline;
use crate::flags::Flags;
use crate::model::ini::MASK;
use crate::model::options::{AGENT_SECTIONS, IP_BLOCKS, NCP_SECTIONS};
use crate::model::site::Site;
use crate::model::workload::Workload;
use crate::plan::Inputs;
use crate::plan::objects::{self, Blueprint};

#[derive(Args)]
pub struct Arguments {
    /// Render this ncp.ini or ConfigMap. Use - for standard input
    file: PathBuf,
    #[command(flatten)]
    input: InputFormatFlag,
    /// Choose what is printed
    #[arg(
        short,
        long,
        value_name = "FORMAT",
        default_value = "yaml",
        ignore_case = true
    )]
    output: Rendering,
    /// Print passwords and keys
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Rendering {
    /// Print every object of the install as YAML
    Yaml,
    /// Print every object of the install as one List in JSON
    Json,
    /// Print the ncp.ini that NCP reads
    NcpIni,
    /// Print the ncp.ini that the DaemonSets read
    AgentIni,
}

pub fn run(flags: &Flags, arguments: Arguments) -> Result<Exit> {
    let checked = offline::check(flags, &arguments.file, arguments.input)?;
    for error in &checked.errors {
        tracing::error!("{error}");
    }
    for warning in &checked.warnings {
        tracing::warn!("{warning}");
    }
    let Some(mut inputs) = checked.inputs else {
        return Ok(Exit::Pending);
    };
    if inputs.flavour.is_openshift() && inputs.network.is_none() {
        tracing::warn!(
            "{IP_BLOCKS} will come from the cluster's Network; add that to the file to see it"
        );
    }

    if !arguments.show_secrets {
        inputs.config.ini = inputs.config.ini.masked();
    }
    let mut objects = all_objects(&checked.site, &inputs);
    if !arguments.show_secrets {
        mask_secrets(&mut objects);
    }
    let text = match arguments.output {
        Rendering::Yaml => yaml_documents(&objects)?,
        Rendering::Json => serde_json::to_string_pretty(
            &json!({"apiVersion": "v1", "kind": "List", "items": objects}),
        )?,
        Rendering::NcpIni => inputs.config.ini.only(&NCP_SECTIONS).to_string(),
        Rendering::AgentIni => inputs.config.ini.only(&AGENT_SECTIONS).to_string(),
    };
    cli::print(&text)?;
    Ok(Exit::Clean)
}

/// Builds the objects in an order in which they can be created.
fn all_objects(site: &Site, inputs: &Inputs) -> Vec<Value> {
    let blueprint = Blueprint {
        flavour: inputs.flavour,
        image: &site.image,
        proxy: &site.proxy,
        config: &inputs.config,
        install: &inputs.install,
        warm_up: site.warm_up,
    };
    let mut all = Vec::new();
    all.extend(objects::support(inputs.flavour).into_values());
    all.extend(objects::configuration(&inputs.config).into_values());
    all.extend(Workload::ALL.map(|workload| blueprint.workload(workload)));
    all
}

/// The mask is not base64, so the API server refuses a masked rendering that is applied by mistake.
fn mask_secrets(objects: &mut [Value]) {
    for secret in objects
        .iter_mut()
        .filter(|object| object["kind"] == "Secret")
    {
        let Some(data) = secret["data"].as_object_mut() else {
            continue;
        };
        for value in data.values_mut().filter(|value| *value != "") {
            *value = MASK.into();
        }
    }
}

fn yaml_documents(objects: &[Value]) -> Result<String> {
    let mut yaml = String::new();
    for object in objects {
        yaml.push_str("---\n");
        yaml.push_str(&serde_saphyr::to_string(object)?);
    }
    Ok(yaml)
}
