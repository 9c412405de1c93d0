//! The lab's two examples, run as a user would run them.

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::Setting;
use crate::peers::{Program, SHORT_LIVED_JVM};
use crate::terminal::print;

/// Runs `command` under `lab`, which must then end with `code`.
async fn in_lab(command: &Command, code: i32) -> Result<Program> {
    let (command, page) = (command.as_std(), tempfile::NamedTempFile::new()?);
    let mut lab = Command::new(std::env::current_exe()?);
    lab.args(["lab", "--timeline"])
        .arg(page.path())
        .arg("--")
        .arg(command.get_program())
        .args(command.get_args());
    if let Some(folder) = command.get_current_dir() {
        lab.current_dir(folder);
    }
    let mut lab = Program::start("the lab", lab)?;
    lab.finish(code).await?;
    let page = std::fs::read_to_string(page.path())?;
    ensure!(page.contains("Lab run"), "the lab wrote no timeline");
    ensure!(page.contains("at the same time as") == (code != 0), "the timeline and the exit code disagree");
    Ok(lab)
}

pub(super) async fn curator(setting: &Setting) -> Result<()> {
    let example = async |name: &str, code| {
        in_lab(setting.peers.curator(SHORT_LIVED_JVM).await?.args(["CuratorInTheLab", name]), code).await
    };
    let rounds = setting.rounds(2, 20);
    for _ in 0..rounds {
        let mut lab = example("lost-create-reply", 0).await?;
        lab.expect("recovered with one node in the queue").await?;
        lab.expect("faults fired 1").await?;
    }
    print(format_args!("  the create's reply was lost and Curator recovered, {rounds} times in {rounds}"))?;

    let rounds = setting.rounds(1, 10);
    for _ in 0..rounds {
        let mut lab = example("cut-off-follower", 1).await?;
        lab.expect("the first holder has heard of no trouble").await?;
        lab.expect("mutual-exclusion broke").await?;
        ensure!(lab.claim("command FAILED").is_none(), "the example itself failed");
    }
    print(format_args!(
        "  the cut-off follower gave two holders, and the lab said so, {rounds} times in {rounds}"
    ))
}

pub(super) async fn kazoo(setting: &Setting) -> Result<()> {
    let mut slowest = 0_f64;
    let rounds = setting.rounds(1, 10);
    for _ in 0..rounds {
        let mut python = setting.peers.python(&["kazoo", "pytest"]).await?;
        python.args(["-m", "pytest", "-s", "-p", "no:cacheprovider", "sim/lab/examples/test_kazoo_lock.py"]);
        let mut lab = in_lab(&python, 0).await?;
        let millis = lab.expect("milliseconds from expiry to handover:").await?;
        slowest = slowest.max(millis.parse().with_context(|| format!("{millis:?} is no number"))?);
    }
    print(format_args!(
        "  runs: {rounds}; the slowest handover after an expiry took {slowest:.0} ms, with a 40 s session"
    ))
}
