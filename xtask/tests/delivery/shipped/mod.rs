//! `cargo xtask prove`: releases an operator to a registry on loopback, and runs what arrives
//! there.

mod files;
mod machine;
mod pod;
mod scenes;
mod stage;

use std::path::Path;
use std::process::Command;

use testbed::{Child, clean_command, free_port};

use self::machine::CommandLine;
use self::stage::Stage;
use crate::common::*;

/// Set for the second half of a test, to the folder that the first half has filled.
const PULLED: &str = "FAIRLEAD_PULLED";

/// The manual's command, which `with_cargo_install` runs for each operator.
pub const INSTALL_FROM_GIT: &str = "cargo install --locked --git URL vpc-planner";

macro_rules! ships {
    ($($operator:ident),*) => {$(
        #[tokio::test]
        #[ignore = "run by cargo xtask prove"]
        async fn $operator() -> Result<()> {
            let name = stringify!($operator).replace('_', "-");
            match std::env::var_os(PULLED) {
                None => release(&name).await,
                Some(pulled) => scenes::play(Stage::for_pod(&name, pulled.as_ref()).await?).await,
            }
        }
    )*};
}

ships!(
    nlb_helper_operator,
    egressip_operator,
    aci_operator,
    ncp_operator,
    vpc_planner
);

async fn release(name: &str) -> Result<()> {
    let scratch = Scratch::new()?;
    let profile = std::env::var("FAIRLEAD_PROFILE")?;
    let arch = machine::arch()?;
    let dir = scratch.path();
    let address = format!("127.0.0.1:{}", free_port()?);
    let mut serve = clean_command(tool("crane")?, dir);
    let mut registry = Child::spawn(
        "registry",
        serve.args(["registry", "serve", "--address", &address]),
        &scratch,
    )?;
    registry
        .ready(async |_| Ok(tokio::net::TcpStream::connect(&address).await?))
        .await?;

    let release = |out: &str| {
        let mut command = xtask(&workspace_root()?);
        // An empty login, so that none of the user's is read.
        command
            .env("DOCKER_CONFIG", dir)
            .env("HELM_REGISTRY_CONFIG", dir.join("config.json"));
        command.args(["release", name, "--profile", &profile, "--arch", &arch]);
        command.args(["--push", &format!("{address}/Team/")]);
        succeed(command.arg("--out").arg(dir.join(out)))
    };
    let printed = release("dist")?;
    print!("{printed}");
    // Cargo reuses the binary, so this shows only that the packing repeats.
    assert_eq!(release("again")?, printed);
    let sums = |out: &str| {
        std::fs::read_to_string(dir.join(out).join(format!("{name}-{VERSION}-SHA256SUMS")))
    };
    assert_eq!(sums("again")?, sums("dist")?);
    if machine::emulator().is_none() {
        let checksum = archive_alone(name, &profile, &dir.join("alone"))?;
        assert!(sums("dist")?.lines().any(|line| line == checksum.trim()));
    }
    let (reference, digest) = printed
        .split(' ')
        .next()
        .and_then(|it| it.split_once('@'))
        .context("no digest")?;
    assert_eq!(reference, format!("{address}/team/{name}:{VERSION}"));

    pull(name, dir, &address, digest).await?;
    let binary = files::check(
        name,
        &dir.join("dist"),
        reference,
        digest,
        profile == "release",
    )
    .await?;
    scenes::play(Stage::for_command_line(name, CommandLine::new(&binary)?).await?).await?;
    continue_in_own_network(name, dir)
}

/// Runs the task that also builds for macOS, and returns the checksum that it wrote.
fn archive_alone(name: &str, profile: &str, out: &Path) -> Result<String> {
    let mut command = xtask(&workspace_root()?);
    command.args(["archive", "--tag", &format!("{name}-v{VERSION}")]);
    succeed(command.args(["--profile", profile, "--out"]).arg(out))?;
    let file = format!("{name}-{VERSION}-linux-{}.tar.gz.sha256", machine::arch()?);
    Ok(std::fs::read_to_string(out.join(file))?)
}

/// Pulls the image and the chart into `dir`.
async fn pull(name: &str, dir: &Path, address: &str, digest: &str) -> Result<()> {
    let reference = &format!("{address}/team/{name}:{VERSION}");
    let use_tool =
        async |program: &str, args: &[&str]| run(dir, tool(program)?, args, "").await?.success();
    assert_eq!(
        use_tool("crane", &["digest", reference]).await?.trim(),
        digest
    );
    use_tool("crane", &["validate", "--remote", reference]).await?;
    let platform = &format!("--platform=linux/{}", machine::arch()?);
    use_tool("crane", &["export", platform, reference, "root.tar"]).await?;
    std::fs::write(
        dir.join("config"),
        use_tool("crane", &["config", platform, reference]).await?,
    )?;
    let chart = format!("oci://{address}/team/charts/{name}");
    use_tool(
        "helm",
        &["pull", &chart, "--version", VERSION, "--plain-http"],
    )
    .await?;
    let rendered = use_tool(
        "helm",
        &["show", "values", &format!("{name}-{VERSION}.tgz")],
    )
    .await?;
    assert!(rendered.contains(&format!("repository: {address}/team/{name}\n")));
    Ok(())
}

/// Runs the test again in a network namespace. There is only loopback in there, and every port is
/// free: the pod keeps its chart's ports, and finds AWS by name.
fn continue_in_own_network(name: &str, pulled: &Path) -> Result<()> {
    let mut bwrap = Command::new(tool("bwrap")?);
    bwrap.args([
        "--unshare-user",
        "--unshare-net",
        "--uid",
        "0",
        "--gid",
        "0",
        "--cap-add",
        "ALL",
    ]);
    bwrap
        .args(["--dev-bind", "/", "/", "--die-with-parent"])
        .arg(std::env::current_exe()?);
    bwrap.args([
        "--ignored",
        "--exact",
        "--nocapture",
        &format!("shipped::{}", name.replace('-', "_")),
    ]);
    let report = succeed(bwrap.env(PULLED, pulled))?;
    ensure!(report.contains("1 passed"), "{report}");
    Ok(())
}

#[tokio::test]
#[ignore = "run by cargo xtask prove"]
async fn with_cargo_install() -> Result<()> {
    // Cargo trusts its own checkouts never to change, and would link the kit of an earlier commit.
    forget_compiled_kit()?;
    let outcome = play_scenes_with_cargo_install().await;
    // The next build would take the commit's code for the working tree's, and miss uncommitted edits.
    forget_compiled_kit()?;
    outcome
}

/// Every operator depends on the kit, so each is compiled again too.
fn forget_compiled_kit() -> Result<()> {
    let mut clean = Command::new(env!("CARGO"));
    clean.args(["clean", "--package", "operator-kit", "--target-dir"]);
    succeed(clean.arg(target_dir())).map(drop)
}

async fn play_scenes_with_cargo_install() -> Result<()> {
    for name in std::env::var("FAIRLEAD_OPERATORS")?.split(',') {
        let scratch = Scratch::new()?;
        install_from_git(name, scratch.path())?;
        let program = CommandLine::new(&scratch.path().join("bin").join(name))?;
        let script = program.output(&["completions", "bash"]).await?;
        files::completes(name, &scratch.write("completion", &script)?).await?;
        let stage = Stage::for_command_line(name, program).await?;
        scenes::play(stage).await.context(name.to_owned())?;
    }
    Ok(())
}

/// Installs the checkout's last commit as `root/bin/NAME`.
fn install_from_git(name: &str, root: &Path) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.env_clear().envs(std::env::vars().filter(|(name, _)| {
        !name.starts_with("CARGO_PKG_") && !name.starts_with("CARGO_MANIFEST_")
    }));
    let url = format!("file://{}", workspace_root()?.display());
    for word in INSTALL_FROM_GIT.split(' ').skip(1) {
        cargo.arg(word.replace("vpc-planner", name).replace("URL", &url));
    }
    cargo.current_dir(root).arg("--root").arg(root);
    // With these, the tests' compiled dependencies serve.
    cargo.arg("--debug").arg("--target-dir").arg(target_dir());
    succeed(&mut cargo).map(drop)
}

fn target_dir() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}
