//! Fetches the pinned tools into a cache, and links them into the checkout's `.tools` folder.

use std::fs::{self, File};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell;

#[derive(Clone, Copy)]
enum Source {
    CondaForge,
    PyPi,
}

struct Package {
    source: Source,
    name: &'static str,
    version: &'static str,
    programs: &'static [&'static str],
    /// Ends the programs' names in `.tools`, for a second version.
    suffix: &'static str,
    /// The least purpose that needs it.
    purpose: Purpose,
    /// More pins for pip.
    with: &'static [&'static str],
}

const CONTROL_PLANE: &[&str] = &["kube-apiserver", "kube-controller-manager"];

const PACKAGES: [Package; 9] = [
    Package::new(Source::CondaForge, "etcd", "3.4.16", &["etcd"]),
    Package::new(Source::CondaForge, "kubernetes-server", "1.34.3", CONTROL_PLANE),
    Package {
        suffix: "-1.17",
        purpose: Purpose::Tests,
        ..Package::new(Source::CondaForge, "kubernetes-server", "1.17.5", CONTROL_PLANE)
    },
    Package::new(Source::CondaForge, "kubernetes-client", "1.34.3", &["kubectl"]),
    Package::new(Source::CondaForge, "kubernetes-helm", "4.2.0", &["helm"]),
    Package::new(Source::PyPi, "moto[server]", "5.2.7", &["moto_server"]),
    Package {
        purpose: Purpose::Tests,
        ..Package::new(Source::PyPi, "check-jsonschema", "0.33.0", &["check-jsonschema"])
    },
    // It holds the cisco.aci collection.
    Package { purpose: Purpose::Interop, ..Package::new(Source::PyPi, "ansible", "12.3.0", &["ansible-playbook"]) },
    // Its Python, which has oslo.config too.
    Package {
        suffix: "-nsxlib",
        purpose: Purpose::Interop,
        with: &["oslo.config==10.8.1"],
        ..Package::new(Source::PyPi, "vmware-nsxlib", "19.4.3", &["python"])
    },
];

/// Installs conda packages where there is no conda client.
const RATTLER: Package = Package::new(Source::PyPi, "py-rattler", "0.30.0", &[]);

const CONDA_CLIENTS: [&str; 3] = ["micromamba", "mamba", "conda"];

/// A folder of control plane binaries that the user prefers to ours.
pub fn kubebuilder_assets() -> Result<Option<PathBuf>> {
    let Some(dir) = path_in("KUBEBUILDER_ASSETS") else { return Ok(None) };
    ensure!(dir.is_dir(), "KUBEBUILDER_ASSETS is {}, which is not a folder", dir.display());
    Ok(Some(std::path::absolute(dir)?))
}

/// Each needs the tools of those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Demo,
    Tests,
    Interop,
}

/// Makes every tool available that `KUBEBUILDER_ASSETS` does not hold.
pub fn provide(root: &Path, purpose: Purpose) -> Result<()> {
    let assets = kubebuilder_assets()?;
    let (cache, links) = (cache_dir()?.join("tools"), root.join(".tools"));
    for dir in [&cache, &links] {
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    }
    // Checkouts share the cache, and may run at the same time.
    let lock = File::create(cache.join("lock"))?;
    if lock.try_lock().is_err() {
        eprintln!("Waiting for another run to finish fetching tools");
        lock.lock()?;
    }
    for package in PACKAGES.iter().filter(|package| package.purpose <= purpose) {
        let linked = |program: &str| format!("{program}{}", package.suffix);
        let is_supplied = |program: &&str| assets.as_ref().is_some_and(|dir| dir.join(linked(program)).is_file());
        if package.programs.iter().all(is_supplied) {
            continue;
        }
        let bin = package.install(&cache)?.join("bin");
        for program in package.programs {
            let (link, target) = (links.join(linked(program)), bin.join(program));
            if fs::read_link(&link).ok().as_ref() != Some(&target) {
                let _absent_is_fine = fs::remove_file(&link);
                std::os::unix::fs::symlink(target, link)?;
            }
        }
    }
    Ok(())
}

fn cache_dir() -> Result<PathBuf> {
    let shared = || path_in("XDG_CACHE_HOME").or_else(|| Some(path_in("HOME")?.join(".cache")));
    let dir = path_in("FAIRLEAD_CACHE").or_else(|| Some(shared()?.join("fairlead")));
    Ok(std::path::absolute(dir.context("set FAIRLEAD_CACHE or HOME")?)?)
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Package {
    const fn new(source: Source, name: &'static str, version: &'static str, programs: &'static [&'static str]) -> Self {
        Self { source, name, version, programs, suffix: "", purpose: Purpose::Demo, with: &[] }
    }

    /// Returns the package's own folder in the cache.
    fn install(&self, cache: &Path) -> Result<PathBuf> {
        let Self { name, version, .. } = self;
        let prefix = cache.join(format!("{}-{version}", name.split('[').next().unwrap_or(name)));
        // Written last, so that an interrupted fetch starts over.
        let finished = prefix.join(".finished");
        let has_programs = || self.programs.iter().all(|program| prefix.join("bin").join(program).is_file());
        // A virtual environment's Python is a link, which an upgrade of the system's can break.
        let has_python = matches!(self.source, Source::CondaForge) || prefix.join("bin/python").is_file();
        if finished.is_file() && has_programs() && has_python {
            return Ok(prefix);
        }
        if prefix.exists() {
            fs::remove_dir_all(&prefix).with_context(|| format!("cannot remove {}", prefix.display()))?;
        }
        let spec = format!("{name}=={version}");
        match self.source {
            Source::CondaForge => from_conda_forge(&spec, &prefix, cache),
            Source::PyPi => from_pypi(&spec, self.with, &prefix),
        }
        .with_context(|| format!("cannot fetch {name} {version}"))?;
        ensure!(has_programs(), "{name} {version} lacks one of {:?}", self.programs);
        fs::write(finished, "")?;
        Ok(prefix)
    }
}

/// A terminal gets the installers' progress bars; a log gets one line per tool.
fn quiet_in_logs() -> Option<&'static str> {
    (!std::io::stdout().is_terminal()).then_some("--quiet")
}

fn from_conda_forge(spec: &str, prefix: &Path, cache: &Path) -> Result<()> {
    if let Some(client) = CONDA_CLIENTS.into_iter().find(|client| shell::on_path(client).is_some()) {
        eprintln!("Fetching {spec} from conda-forge with {client}");
        let create = ["create", "--yes", "--override-channels", "--channel", "conda-forge", spec, "--prefix"];
        return shell::run(Command::new(client).args(create).arg(prefix).args(quiet_in_logs()));
    }
    let python = RATTLER.install(cache)?.join("bin/python");
    eprintln!("Fetching {spec} from conda-forge with rattler");
    let script = ["-c", include_str!("conda_install.py"), spec];
    shell::run(Command::new(python).args(script).arg(prefix).env("RATTLER_CACHE_DIR", cache.join("rattler")))
}

fn from_pypi(spec: &str, with: &[&str], prefix: &Path) -> Result<()> {
    eprintln!("Fetching {spec} from PyPI with pip");
    shell::run(Command::new("python3").args(["-m", "venv"]).arg(prefix))
        .context("Python 3.10 or later is needed, with its venv module (python3-venv on Debian and Ubuntu)")?;
    shell::run(
        Command::new(prefix.join("bin/python"))
            .args(["-m", "pip", "install", "--disable-pip-version-check", spec])
            .args(with)
            .args(quiet_in_logs()),
    )
}
