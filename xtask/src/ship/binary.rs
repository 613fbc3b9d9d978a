//! A binary that says nothing of the machine that built it. For Linux, it is static.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tempfile::{NamedTempFile, TempPath};

use super::contents::Contents;
use super::platform::{Arch, Glibc, Os, Platform};
use super::{Profile, pack};
use crate::shell;
use crate::workspace::{Programs, Workspace};

/// Builds one crate alone. Built together, each operator would get the kit's features that the
/// others need.
pub fn build(
    workspace: &Workspace,
    name: &str,
    platform: Platform,
    profile: Profile,
    contents: &Contents,
) -> Result<TempPath> {
    let mut cargo = workspace.cargo("rustc")?;
    cargo.args(["--package", name, "--bin", name]);
    cargo.args(["--profile", profile.name(), Programs::FORMAT]);
    // Naming the target gives a release build a folder of its own, so that it and a plain release
    // build do not outdate each other.
    if profile == Profile::Release || platform.is_foreign() {
        cargo.args(["--target", &platform.target()]);
    }
    if platform.is_foreign() {
        let target = platform.target().to_uppercase().replace('-', "_");
        cargo.env(
            format!("CARGO_TARGET_{target}_LINKER"),
            platform.c_compiler(),
        );
    }
    add_rustc_flags(&mut cargo, workspace, platform, profile, contents)?;
    let programs = Programs::linked_by(&mut cargo)?;
    let linked = programs.get(name)?;

    let binary = NamedTempFile::new()?.into_temp_path();
    match platform.os {
        Os::Linux => copy_with_crate_list(workspace, platform, contents, linked, &binary)?,
        // Any change would break the signature that Apple's linker has added.
        Os::MacOs => std::fs::copy(linked, &binary).map(drop)?,
    }
    Ok(binary)
}

/// Every flag that rustc gets beyond Cargo's profile. They must come last on the command line.
fn add_rustc_flags(
    cargo: &mut Command,
    workspace: &Workspace,
    platform: Platform,
    profile: Profile,
    contents: &Contents,
) -> Result<()> {
    if profile == Profile::Release {
        let mut flags = remap_path_flags(workspace, contents)?;
        // Nothing unwinds, and a stripped binary has no backtrace to show.
        flags.push("-Cforce-unwind-tables=no".into());
        cargo
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .env("CARGO_INCREMENTAL", "0");
        // Only libraries log at the level trace, and their lines are never shown.
        cargo.args(["--features", "tracing/release_max_level_debug"]);
    }
    // Only the final link depends on these, so no dependency is compiled again for them.
    cargo.arg("--");
    if platform.os == Os::Linux {
        cargo.arg("-Ctarget-feature=+crt-static");
    }
    if platform.os == Os::Linux && profile == Profile::Release {
        for flag in linker_flags(workspace, platform)? {
            cargo.arg(format!("-Clink-arg={flag}"));
        }
    }
    cargo.arg("-Cstrip=symbols");
    Ok(())
}

fn linker_flags(workspace: &Workspace, platform: Platform) -> Result<Vec<&'static str>> {
    // LLD ignores the script.
    let mut flags = vec!["-fuse-ld=bfd", "-Wl,-T,xtask/src/ship/small.ld"];
    // This saves half a MiB of memory. An older glibc would link, and then crash at the start.
    if platform.arch == Arch::Amd64 && platform.glibc_version(workspace)? >= Glibc(2, 36) {
        flags.push("-Wl,-z,pack-relative-relocs");
    }
    Ok(flags)
}

/// Adds the section that cargo-auditable writes, and that scanners read unasked.
fn copy_with_crate_list(
    workspace: &Workspace,
    platform: Platform,
    contents: &Contents,
    from: &Path,
    to: &Path,
) -> Result<()> {
    let mut section = NamedTempFile::new()?;
    section.write_all(&pack::zlib(contents.crates.as_bytes())?)?;
    let mut objcopy = workspace.command(platform.objcopy())?;
    objcopy.arg(format!(
        "--add-section=.dep-v0={}",
        section.path().display()
    ));
    shell::run(objcopy.arg(from).arg(to))
}

/// Panic messages hold the paths of source files. These flags make them the same on every machine.
fn remap_path_flags(workspace: &Workspace, contents: &Contents) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for folder in &contents.source_folders {
        flags.push(format!("--remap-path-prefix={}=/crates", folder.display()));
    }
    let sysroot = shell::output(workspace.command("rustc")?.args(["--print", "sysroot"]))?;
    let sysroot = sysroot.trim();
    let commit = workspace.rustc_fact("commit-hash")?;
    flags.push(format!(
        "--remap-path-prefix={sysroot}/lib/rustlib/src/rust=/rustc/{commit}"
    ));
    Ok(flags)
}
