//! The simulator, run as users run it: a process of its own from start to verdict, with every checker on.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use tokio::process::Command;
use zksim_scenarios::{Recipe, SweepResult};

use super::curator::{Curator, Sessions};
use super::rig::Rig;
use super::storm::Storm;
use super::table::{Samples, Target};
use super::usage;
use crate::choice::find_scenario;
use crate::peers::Server;

/// Faster than the lock can serve them, so the queue grows with the crowd.
const ARRIVALS_PER_SECOND: u32 = 5000;
const BRIEF_CRASH: &str = include_str!("brief-crash.toml");
/// Memory that is first touched in a process's last moments is missed.
const MEMORY_POLL: Duration = Duration::from_millis(10);

/// A finished `sim` command.
struct Simulated {
    result: SweepResult,
    seconds: f64,
    peak_mebibytes: f64,
}

impl Simulated {
    fn runs_per_second(&self) -> f64 {
        self.result.summary.runs as f64 / self.seconds
    }

    /// What passed over all links in its one run.
    fn gigabytes(&self) -> f64 {
        let measures = &self.result.runs[0].measures;
        (measures.requests.bytes + measures.replies.bytes + measures.quorum.bytes) as f64 / 1e9
    }
}

/// Runs a scenario, which must pass.
async fn simulate(scenario: &str, flags: &str) -> Result<Simulated> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["sim", scenario, "--json"]).args(flags.split(' '));
    let (start, mut peak_mebibytes) = (Instant::now(), 0.0);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let process = child.id().context("the simulator ended at once")?;
    let mut ended = std::pin::pin!(child.wait_with_output());
    let output = loop {
        match tokio::time::timeout(MEMORY_POLL, &mut ended).await {
            Ok(output) => break output?,
            Err(_) => peak_mebibytes = usage::peak_mebibytes(process).unwrap_or(peak_mebibytes),
        }
    };
    let (seconds, complaints) = (start.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "`sim {scenario} {flags}` ended with {}\n{complaints}", output.status);
    Ok(Simulated { result: serde_json::from_slice(&output.stdout)?, seconds, peak_mebibytes })
}

async fn simulate_text(scenario: &str, flags: &str) -> Result<Simulated> {
    let mut file = NamedTempFile::with_suffix(".toml")?;
    file.write_all(scenario.as_bytes())?;
    simulate(&file.path().to_string_lossy(), flags).await
}

/// The flag for one sample's seeds. No two samples share any.
fn seeds(sample: u64, count: u32) -> String {
    format!("--seeds {}..{}", (sample - 1) * u64::from(count), sample * u64::from(count))
}

pub async fn leader_crash(rig: &Rig) -> Result<()> {
    // Compiling is no part of a test.
    rig.peers.curator(&[]).await?;
    let [mut real, mut ours] = <[Samples; 2]>::default();
    for sample in rig.samples(5) {
        let start = Instant::now();
        let mut cluster = rig.fresh(Server::Apache, 3).await?;
        let (sessions, leader) = (Sessions::roaming(&cluster, 10), cluster.ensemble.leader().await?);
        Curator::start(&rig.peers).await?.test(&sessions, cluster.ensemble.kill(leader)).await?;
        drop(cluster);
        real.push(start.elapsed().as_secs_f64().recip());
        ours.push(simulate("leader-crash", &seeds(sample, rig.count(1000))).await?.runs_per_second());
    }
    let work = "Start 3 servers, kill the leader under 10 clients, judge: tests/s";
    rig.tables.compare("leader-crash", work, Some(&real), &ours, Target::Times(2000.0))
}

pub async fn fair_storm(rig: &Rig) -> Result<()> {
    storm(rig, Recipe::Fair, 5, Target::TimesLess(20.0)).await
}

pub async fn naive_storm(rig: &Rig) -> Result<()> {
    storm(rig, Recipe::Naive, 3, Target::TimesLess(15.0)).await
}

async fn storm(rig: &Rig, lock: Recipe, samples: u64, target: Target) -> Result<()> {
    let clients = rig.count(1000);
    let sessions = Sessions::pinned(rig.warmed_for_storms().await?, clients);
    let mut curator = rig.curator().await?;
    let connecting = curator.connect(&sessions).await?;
    let [mut real, mut ours] = <[Samples; 2]>::default();
    for seed in rig.samples(samples) {
        real.push(connecting + curator.storm(&sessions, Storm { lock, rounds: 1 }).await?);
        let flags = format!("--seed {seed} --clients {clients} --recipe {lock}");
        ours.push(simulate("lock-storm", &flags).await?.seconds);
    }
    let work = format!("{clients} clients connect and take the {lock} lock once: seconds");
    rig.tables.compare(&format!("storm-{lock}"), &work, Some(&real), &ours, target)
}

/// `lock-storm`, with clients that arrive one after another and ask as soon as they have connected.
fn ramp(clients: u32) -> Result<String> {
    let mut scenario = find_scenario("lock-storm")?;
    let (group, first) = (&mut scenario.clients[0], Duration::from_millis(500));
    let last = first + Duration::from_secs(clients.into()) / ARRIVALS_PER_SECOND;
    (group.count, group.connect_at, group.start_at) = (clients.into(), (first..=last).into(), first.into());
    Ok(scenario.to_toml())
}

pub async fn largest_storm(rig: &Rig) -> Result<()> {
    let (few, many) = (rig.count(3000), rig.count(10_000));
    let [mut seconds, mut memory, mut few_cost, mut many_cost] = <[Samples; 4]>::default();
    for seed in rig.samples(3) {
        let run = async |clients| simulate_text(&ramp(clients)?, &format!("--seed {seed}")).await;
        let (small, large) = (run(few).await?, run(many).await?);
        seconds.push(large.seconds);
        memory.push(large.peak_mebibytes);
        few_cost.push(small.seconds / small.gigabytes());
        many_cost.push(large.seconds / large.gigabytes());
    }
    let (row, work) =
        ("storm-10k", format!("{many} clients arrive at {ARRIVALS_PER_SECOND} a simulated second"));
    rig.tables.compare(row, &format!("{work}: seconds"), None, &seconds, Target::Below(15.0))?;
    rig.tables.compare(row, "The same: peak resident MiB", None, &memory, Target::Below(2048.0))?;
    let work = format!("The same against {few} clients: seconds per GB exchanged");
    rig.tables.compare(row, &work, Some(&few_cost), &many_cost, Target::Within(1.0))
}

pub async fn sweep_cores(rig: &Rig) -> Result<()> {
    let mut sides = <[Samples; 2]>::default();
    for sample in rig.samples(3) {
        for (jobs, samples) in (1..).zip(&mut sides) {
            let flags = format!("{} --jobs {jobs}", seeds(sample, rig.count(600)));
            samples.push(simulate("leader-crash", &flags).await?.runs_per_second());
        }
    }
    let work = "`leader-crash` on two cores against one: seeds/s";
    rig.tables.compare("sweep-cores", work, Some(&sides[0]), &sides[1], Target::Times(1.8))
}

pub async fn sweep_memory(rig: &Rig) -> Result<()> {
    let (few, many) = (rig.count(5000), rig.count(100_000));
    let peak = async |count| {
        anyhow::Ok(Samples::from_iter([simulate_text(BRIEF_CRASH, &seeds(1, count)).await?.peak_mebibytes]))
    };
    let work = format!("{many} seeds of a brief leader crash against {few}: peak resident MiB");
    rig.tables.compare(
        "sweep-memory",
        &work,
        Some(&peak(few).await?),
        &peak(many).await?,
        Target::Within(1.1),
    )
}
