//! What the scenes share: the cluster, what they leave running, and the narration.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use testbed::aws::Cloud;
use testbed::{Cluster, RunningOperator};

pub struct Stage {
    pub operators: Vec<RunningOperator>,
    pub cloud: Option<Cloud>,
    pub cluster: Cluster,
    steps: u32,
}

impl Stage {
    pub fn new(cluster: Cluster) -> Self {
        Self { operators: Vec::new(), cloud: None, cluster, steps: 0 }
    }

    pub fn step(&mut self, story: &str) {
        self.steps += 1;
        println!("\n{}. {story}", self.steps);
    }

    /// Shows a kubectl command, runs it, and shows what it printed.
    pub async fn kubectl(&self, args: &[&str]) -> Result<()> {
        show(&format!("$ kubectl {}", args.join(" ")));
        show(&self.cluster.kubectl(args).await?.success()?);
        Ok(())
    }

    /// Shell commands that point kubectl, the operators and the AWS CLI at the demo.
    pub fn environment(&self) -> Result<String> {
        let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let folder_of = |path: PathBuf| Some(quote(&path.parent()?.display().to_string()));
        let folders = [folder_of(testbed::tool("kubectl")?), folder_of(std::env::current_exe()?)];
        let mut script =
            format!("export PATH={}:\"$PATH\"\n", folders.into_iter().flatten().collect::<Vec<_>>().join(":"));
        writeln!(script, "export KUBECONFIG={}", quote(&self.cluster.admin_kubeconfig().display().to_string()))?;
        if let Some(cloud) = &self.cloud {
            writeln!(script, "unset AWS_PROFILE AWS_SESSION_TOKEN")?;
            for (name, value) in cloud.env() {
                writeln!(script, "export {name}={}", quote(&value))?;
            }
        }
        for operator in &self.operators {
            writeln!(script, "# Log: {}  Metrics: {}/metrics", operator.log_path().display(), operator.metrics_url)?;
        }
        Ok(script)
    }
}

/// An operator's binary, which is built beside this one.
pub fn binary(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe()?.parent().context("no folder")?.join(name);
    ensure!(path.is_file(), "{name} is not built; run `cargo xtask demo`");
    Ok(path)
}

pub fn show(text: &str) {
    text.lines().for_each(|line| println!("{}", format!("    {line}").trim_end()));
}
