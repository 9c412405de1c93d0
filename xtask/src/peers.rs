//! Real servers and clients as child processes, on loopback.

mod connection;
mod ensemble;
mod nudge;
mod program;
mod relay;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

use crate::checkout;

pub use connection::Connection;
pub use ensemble::{Ensemble, Layout, Server};
pub use program::Program;

/// How long to wait for what must happen. It is generous because the machine may be busy.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// For a JVM that lives for seconds: it starts sooner and leaves the cores to others.
pub const SHORT_LIVED_JVM: &[&str] = &["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m"];

/// Jars, each with the Debian package that has it.
type Jars = [(&'static str, &'static str)];
const ZOOKEEPER_JARS: &Jars = &[("zookeeper", "zookeeper"), ("slf4j-simple", "libslf4j-java")];
const CURATOR_JARS: &Jars = &[
    ("curator-recipes", "libcurator-recipes-java"),
    ("curator-framework", "libcurator-recipes-java"),
    ("curator-client", "libcurator-recipes-java"),
    ("curator-x-discovery", "libcurator-discovery-java"),
];
const NO_JDK: &str = "Java is missing: install the Debian package default-jdk-headless";

/// Finds the programs, and builds those of the checkout when they are first needed.
pub struct Peers {
    checkout: PathBuf,
    zksim_server: OnceCell<PathBuf>,
    classes: OnceCell<TempDir>,
}

impl Peers {
    /// Looks for the checkout at or above the working directory.
    pub fn find() -> Result<Self> {
        let checkout = checkout::find("xtask/peers")?;
        Ok(Self { checkout, zksim_server: OnceCell::new(), classes: OnceCell::new() })
    }

    /// Our server, built in the same profile as this program.
    pub async fn zksim_server(&self) -> Result<Command> {
        let build = async || {
            let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
            let mut cargo = Command::new("cargo");
            cargo.args([
                "build",
                "--quiet",
                "--message-format=json-render-diagnostics",
                "--profile",
                profile,
            ]);
            // Naming this package too resolves the same features, so the libraries are not built twice.
            cargo.args(["--package=zksim", "--package=zksim-server", "--bin=zksim-server"]);
            let messages = output_of(cargo.current_dir(&self.checkout)).await?;
            serde_json::Deserializer::from_str(&messages)
                .into_iter::<serde_json::Value>()
                .find_map(|message| message.ok()?["executable"].as_str().map(PathBuf::from))
                .context("cargo built no zksim-server")
        };
        Ok(Command::new(self.zksim_server.get_or_try_init(build).await?))
    }

    /// A JVM that lacks only a class of Apache ZooKeeper's to run, and its arguments.
    pub async fn zookeeper(&self, jvm_flags: &[&str]) -> Result<Command> {
        java(jvm_flags, &class_path(ZOOKEEPER_JARS)?).await
    }

    /// A JVM that lacks only a class from the checkout to run, and its arguments.
    pub async fn curator(&self, jvm_flags: &[&str]) -> Result<Command> {
        let jars = format!("{}:{}", class_path(ZOOKEEPER_JARS)?, class_path(CURATOR_JARS)?);
        let compile = async || {
            output_of(Command::new("javac").arg("--version")).await.context(NO_JDK)?;
            let classes = tempfile::tempdir()?;
            let mut javac = Command::new("javac");
            javac.args(SHORT_LIVED_JVM.iter().map(|flag| format!("-J{flag}")));
            // The jars' manifests name files that Debian leaves out, and annotations that it does not ship.
            javac.args(["-Xlint:all,-path,-classfile,-try", "-Werror", "-proc:none", "-cp", &jars]);
            let [peers, examples] =
                ["xtask/peers", "sim/lab/examples"].map(|it| self.checkout.join(it).read_dir());
            for entry in peers?.chain(examples?) {
                let source = entry?.path();
                if source.extension().is_some_and(|extension| extension == "java") {
                    javac.arg(source);
                }
            }
            output_of(javac.arg("-d").arg(classes.path())).await?;
            anyhow::Ok(classes)
        };
        let classes = self.classes.get_or_try_init(compile).await?;
        java(jvm_flags, &format!("{jars}:{}", classes.path().display())).await
    }

    /// Python at the root of the checkout, once it is known to have `packages`.
    pub async fn python(&self, packages: &[&str]) -> Result<Command> {
        for package in packages {
            output_of(Command::new("python3").args(["-c", &format!("import {package}")]))
                .await
                .with_context(|| format!("{package} is missing: python3 -m pip install {package}"))?;
        }
        let mut python = Command::new("python3");
        python.args(["-u", "-B"]).current_dir(&self.checkout);
        Ok(python)
    }
}

fn class_path(jars: &Jars) -> Result<String> {
    let locate = |(jar, package): &(&str, &str)| {
        let path = format!("/usr/share/java/{jar}.jar");
        ensure!(Path::new(&path).exists(), "{path} is missing: install the Debian package {package}");
        Ok(path)
    };
    Ok(jars.iter().map(locate).collect::<Result<Vec<_>>>()?.join(":"))
}

async fn java(jvm_flags: &[&str], class_path: &str) -> Result<Command> {
    static PRESENT: OnceCell<String> = OnceCell::const_new();
    let version = async || output_of(Command::new("java").arg("--version")).await.context(NO_JDK);
    PRESENT.get_or_try_init(version).await?;
    let mut java = Command::new("java");
    java.args(jvm_flags).args(["-XX:-UsePerfData", "-cp", class_path]);
    java.args(["-Dzookeeper.sasl.client=false", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]);
    Ok(java)
}

/// Runs a command to its end and returns what it printed. Its complaints go to our standard error.
async fn output_of(command: &mut Command) -> Result<String> {
    let name = command.as_std().get_program().display().to_string();
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
    let output = child.with_context(|| format!("cannot run {name}"))?.wait_with_output().await?;
    ensure!(output.status.success(), "{name} failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Asks `probe` until it has an answer, which is `what` we wait for.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        match probe().await? {
            Some(answer) => return Ok(answer),
            None => sleep(Duration::from_millis(20)).await,
        }
    }
    bail!("waited {PATIENCE:?} in vain for {what}")
}

/// The end of a log, for an error message.
fn tail<'a>(lines: impl DoubleEndedIterator<Item = &'a str>) -> String {
    lines.rev().take(40).fold(String::new(), |later, line| format!("\n    | {line}{later}"))
}
