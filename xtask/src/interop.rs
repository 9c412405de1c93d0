//! `interop`: our server under real clients, and our client on Apache ZooKeeper.

mod beside_curator;
mod contenders;
mod differential;
mod kill_9;
mod lab_examples;
mod mutex;
mod our_client;
mod pages;
mod real_clients;
mod rust_client;

use std::cell::Cell;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::exit::Exit;
use crate::jobs::{Job, chosen, jobs, name_parser, unless_stopped};
use crate::peers::{Ensemble, Layout, Peers, Server, eventually};
use crate::terminal::print;

const CASES: &[Job<Setting>] = jobs! {
    "differential" => differential::run, "Apache ZooKeeper and our server answer random requests alike";
    "kill-9" => kill_9::run, "kill -9 under write load loses no acknowledged write";
    "curator" => real_clients::curator, "Curator's recipes work while the leader is killed";
    "kazoo" => real_clients::kazoo, "kazoo's recipes work while the leader is killed";
    "zkcli" => real_clients::zkcli, "zkCli's commands and watches work across a leader's death";
    "rust-client" => rust_client::run, "The zookeeper-client crate works while the leader is killed";
    "our-client" => our_client::run, "Our client's operations work on Apache ZooKeeper as on our server";
    "mutex-on-apache" => mutex::on_apache, "Our mutex keeps its properties while Apache ZooKeeper's leader is killed";
    "beside-curator" => beside_curator::run, "Our locks, latch and registry share their paths with Curator's";
    "cut-off-follower" => mutex::cut_off_follower, "Behind a cut-off follower our guard lapses in time, and Curator's holder is overtaken";
    "lab-curator" => lab_examples::curator, "The lab loses Curator's create reply, and catches its two holders";
    "lab-kazoo" => lab_examples::kazoo, "The lab's pytest example passes";
    "pages" => pages::run, "The timeline's controls work in Chromium, and the report's labels have room";
};

/// No case comes near this unless it hangs.
const CASE_LIMIT: Duration = Duration::from_secs(30 * 60);

/// What a case runs with.
struct Setting {
    peers: Peers,
    long: bool,
}

impl Setting {
    /// How many rounds to run: few, or with `--long` many.
    fn rounds(&self, few: usize, many: usize) -> usize {
        if self.long { many } else { few }
    }

    /// Starts an ensemble, runs `check` on it, and prints what that says it saw.
    async fn on(
        &self,
        layout: Layout,
        check: impl AsyncFnOnce(&mut Ensemble) -> Result<String>,
    ) -> Result<()> {
        let mut ensemble = layout.start(&self.peers).await?;
        let seen = check(&mut ensemble).await.map_err(|error| ensemble.explain(error))?;
        print(format_args!("  {layout}: {seen}"))
    }

    /// Runs `check` on one and on three of our servers. With `--long`, three of Apache's go first as a control.
    async fn on_each_size(&self, check: impl AsyncFn(&mut Ensemble) -> Result<String>) -> Result<()> {
        // Not a lone one: while it restarts, it can leave a new connection hanging.
        let control = self.long.then_some((Server::Apache, 3));
        for (server, nodes) in control.into_iter().chain([(Server::Zksim, 1), (Server::Zksim, 3)]) {
            self.on(Layout::new(server, nodes), &check).await?;
        }
        Ok(())
    }
}

/// Test against Apache ZooKeeper, Curator, kazoo and other real peers (needs the checkout)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cargo xtask interop differential --long")]
pub struct Arguments {
    /// The cases to run [default: all]
    #[arg(value_name = "NAME", value_parser = name_parser(CASES))]
    names: Vec<String>,
    /// Run many more rounds, and the real clients on Apache ZooKeeper too, as a control
    #[arg(long)]
    long: bool,
}

/// Runs the cases that were asked for, each even if an earlier one failed.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let setting = Setting { peers: Peers::find()?, long: arguments.long };
    let cases = run_cases(chosen(CASES, &arguments.names), &setting);
    Ok(tokio::runtime::Runtime::new()?.block_on(unless_stopped(cases))?.into())
}

async fn run_cases(cases: Vec<&Job<Setting>>, setting: &Setting) -> Result<Exit> {
    let (mut passed, mut failed) = (0, Vec::new());
    for case in cases {
        print(format_args!("{}: {}", case.name, case.about))?;
        let start = Instant::now();
        match tokio::time::timeout(CASE_LIMIT, (case.run)(setting)).await.context("the case hung").flatten() {
            Ok(()) => {
                print(format_args!("  ok in {:.1} s", start.elapsed().as_secs_f64()))?;
                passed += 1;
            }
            Err(error) => {
                print(format_args!("  FAILED: {error:#}"))?;
                failed.push(case.name);
            }
        }
    }
    if failed.is_empty() {
        print(format_args!("{passed} passed"))?;
        return Ok(Exit::Held);
    }
    print(format_args!("{passed} passed, {} FAILED: {}", failed.len(), failed.join(", ")))?;
    Ok(Exit::Broken)
}

/// Crashes the leader so many times while a workload counts its `turns`, with `apart` turns before and after each.
async fn crash_leader_amid(
    ensemble: &mut Ensemble,
    crashes: usize,
    turns: &Cell<usize>,
    apart: usize,
) -> Result<()> {
    for crash in 0..=crashes {
        let goal = turns.get() + apart;
        eventually("the workload to go on", async || Ok((turns.get() >= goal).then_some(()))).await?;
        if crash < crashes {
            ensemble.crash_leader().await?;
        }
    }
    Ok(())
}
