//! The project's own commands: `cargo xtask --help`.

mod shell;
mod tools;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::tools::Purpose;

/// Each has a scene in the demo.
const OPERATORS: [&str; 5] =
    ["nlb-helper-operator", "egressip-operator", "aci-operator", "ncp-operator", "vpc-planner"];

/// Most of a test's time goes to waiting for other processes, so more of them run than there are cores.
const TEST_THREADS: &str = "6";

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Show the operators at work, against a real API server on loopback
    Demo {
        /// Build and show only this operator
        #[arg(value_name = "CRATE", value_parser = OPERATORS)]
        operator: Option<String>,
        /// Leave everything up until Ctrl-C, and print the environment for kubectl
        #[arg(long)]
        keep: bool,
    },
    /// Run the tests
    Test {
        /// Test only this crate
        #[arg(short, long, value_name = "CRATE")]
        package: Vec<String>,
        /// A folder of other projects' real files, which tests find in FAIRLEAD_DATA
        #[arg(long, value_name = "DIR")]
        data: Option<PathBuf>,
        /// Also have the vendors' own clients judge our simulators and what we write
        #[arg(long)]
        interop: bool,
        /// Passed on to the test binaries, such as a name to filter by
        #[arg(last = true)]
        args: Vec<String>,
    },
    /// Only fetch the pinned tools, after which plain `cargo test` works too
    Tools,
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let manifest_dir = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?);
    let root = manifest_dir.parent().context("xtask lies outside a workspace")?;
    match task {
        Task::Demo { operator, keep } => demo(root, operator.as_deref(), keep),
        Task::Test { package, data, interop, args } => test(root, &package, data, interop, &args),
        Task::Tools => tools::provide(root, Purpose::Tests),
    }
}

fn demo(root: &Path, only: Option<&str>, keep: bool) -> Result<()> {
    tools::provide(root, Purpose::Demo)?;
    let operators = only.map_or(OPERATORS.to_vec(), |operator| vec![operator]);
    let packages = operators.iter().chain(&["testbed"]).flat_map(|package| ["--package", package]);
    let built = shell::output(
        cargo(root, "build")?.args(packages).args(["--bins", "--message-format=json-render-diagnostics"]),
    )?;
    let messages = built.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let mut demos = messages.filter(|message| message["target"]["name"] == "demo");
    let demo =
        demos.find_map(|message| message["executable"].as_str().map(str::to_owned)).context("cargo built no demo")?;
    // The demo takes this process's place, so that Ctrl-C and SIGTERM reach it.
    shell::replace_with(in_root(&demo, root)?.args(operators).args(keep.then_some("--keep")))
}

fn test(root: &Path, packages: &[String], data: Option<PathBuf>, interop: bool, args: &[String]) -> Result<()> {
    // The tests in these modules are marked as ignored, so that a plain `cargo test` passes too.
    let unasked = [("real_files::", data.is_none()), ("interop::", !interop)].into_iter().filter(|(_, skip)| *skip);
    let skips = unasked.flat_map(|(module, _)| ["--skip", module]);
    let mut command = cargo(root, "test")?;
    if let Some(data) = data {
        ensure!(data.is_dir(), "--data {} is not a folder", data.display());
        command.env("FAIRLEAD_DATA", std::path::absolute(data)?);
    }
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        command.env("RUST_TEST_THREADS", TEST_THREADS);
    }
    tools::provide(root, if interop { Purpose::Interop } else { Purpose::Tests })?;
    command
        .args(packages.iter().flat_map(|package| ["--package", package]))
        .args(packages.is_empty().then_some("--workspace"));
    shell::run(command.args(["--all-features", "--no-fail-fast", "--", "--include-ignored"]).args(skips).args(args))
}

fn cargo(root: &Path, verb: &str) -> Result<Command> {
    let mut command = in_root(&std::env::var("CARGO").unwrap_or_else(|_| "cargo".to_owned()), root)?;
    command.args([verb, "--locked"]);
    // Build scripts that read these would run again, and all that depends on them would recompile.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    Ok(command)
}

/// A command that runs in the workspace's root, where relative paths from the caller would break.
fn in_root(program: &str, root: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    command.current_dir(root).envs(tools::kubebuilder_assets()?.map(|dir| ("KUBEBUILDER_ASSETS", dir)));
    Ok(command)
}
