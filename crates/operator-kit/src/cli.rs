//! The command line's shape: how arguments are read, results printed and the exit status chosen.

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Command, Parser, ValueEnum};

/// How a command prints its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Output {
    /// For people.
    Table,
    /// For programs.
    Json,
}

/// Exit status, as `kubectl diff` has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Nothing to do, or all is well.
    Clean = 0,
    /// Changes are pending, or something is blocked.
    Pending = 1,
    /// An error or a wrong call.
    Error = 2,
}

/// Parses the process's arguments, or exits with usage.
///
/// Top-level flags are accepted after any command's name too. `defaults` fills in, by field
/// name, the flags whose default differs between operators.
pub fn parse<Cli: Parser>(defaults: &[(&'static str, &'static str)]) -> Cli {
    let mut command = Cli::command().mut_args(|arg| {
        // Charts and kustomize leave optional variables set but empty.
        let is_blank = arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
        let arg = if is_blank { arg.env(None) } else { arg };
        let arg = match defaults.iter().find(|(field, _)| arg.get_id() == field) {
            Some((_, value)) => arg.required(false).default_value(value),
            None => arg,
        };
        arg.global(true).hide_env_values(true)
    });
    let args: Vec<_> = std::env::args_os().map(|arg| with_two_dashes(&command, arg)).collect();
    let matches = command.try_get_matches_from_mut(args).unwrap_or_else(|error| error.exit());
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut command).exit())
}

/// The Go programs that we replace take `-leader-elect` for `--leader-elect`.
fn with_two_dashes(command: &Command, arg: OsString) -> OsString {
    let name = arg.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
    if name.is_some() && command.get_arguments().any(|flag| flag.get_long() == name) {
        let mut long = OsString::from("-");
        long.push(arg);
        long
    } else {
        arg
    }
}

/// Runs a command to its end and turns its result into the exit status.
pub fn execute(command: impl Future<Output = anyhow::Result<Exit>>) -> ExitCode {
    // One thread is ample for programs that wait on rate-limited APIs, and it keeps memory low.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.context("cannot start the runtime").and_then(|runtime| {
        let result = runtime.block_on(command);
        // A stuck DNS lookup must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    let exit = result.unwrap_or_else(|error| {
        tracing::error!("{}", crate::text::causes(error.as_ref()));
        Exit::Error
    });
    ExitCode::from(exit as u8)
}

/// Writes a result to standard output. A reader that stops early, like `head`, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Prints a CustomResourceDefinition as YAML.
pub fn print_crd<Crd: kube::CustomResourceExt>() -> anyhow::Result<()> {
    print(&format!("---\n{}", serde_saphyr::to_string(&Crd::crd())?))
}
