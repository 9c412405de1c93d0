//! `zksim bench`: our speed beside that of the real peers, measured in one run.

mod curator;
mod fidelity;
mod growth;
mod load;
mod rig;
mod server;
mod simulator;
mod storm;
mod table;
mod usage;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::rig::Rig;
use crate::exit::Exit;
use crate::jobs::{Job, chosen, jobs, name_parser, unless_stopped};
use crate::terminal;

/// Warmed JVMs live until the end, so the rows that need none go first.
const ROWS: &[Job<Rig>] = jobs! {
    "leader-crash" => simulator::leader_crash, "Tests a second, against Apache ZooKeeper with Curator";
    "storm-10k" => simulator::largest_storm, "Time and memory of a simulated storm of 10,000 clients";
    "sweep-cores" => simulator::sweep_cores, "A sweep on two cores against one";
    "sweep-memory" => simulator::sweep_memory, "A sweep's memory over 100,000 seeds";
    "memory" => server::memory, "The server's memory with 100,000 nodes";
    "pipelined" => server::pipelined, "The server's throughput under the light client";
    "single" => server::single, "The server's latency for one request at a time";
    "cpu" => server::cpu, "The server's CPU time for each of Curator's requests";
    "mutex" => storm::mutex, "Our mutex against Curator's, both on Apache ZooKeeper";
    "storm-fair" => simulator::fair_storm, "1,000 clients on the fair lock, simulated against real";
    "storm-naive" => simulator::naive_storm, "The same on the naive lock";
    "fidelity" => fidelity::run, "What the simulator predicts against what Apache ZooKeeper does";
    "growth" => growth::run, "The real server and client on an input and on ten times as much";
};

/// Measure speed beside Apache ZooKeeper and Curator (needs the checkout, Linux and an idle machine)
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Example:\n  cargo xtask bench fidelity\n\n\
        Exit codes: 0 all was measured, whether or not it met its target, 2 bad input, 3 a row failed."
)]
pub struct Arguments {
    /// The rows to measure [default: all, in about a quarter of an hour]
    #[arg(value_name = "ROW", value_parser = name_parser(ROWS))]
    names: Vec<String>,
    /// Take one small sample on cold JVMs: this shows that a row works, and no more
    #[arg(long)]
    short: bool,
    #[command(subcommand)]
    tool: Option<Tool>,
}

#[derive(clap::Subcommand)]
enum Tool {
    Load(load::Load),
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    // Each client takes a descriptor, and the usual soft limit is 1,024.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    // One thread, so that the clients leave the other cores to the servers.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if let Some(Tool::Load(load)) = arguments.tool {
        terminal::print(serde_json::to_string(&runtime.block_on(load.run())?)?)?;
        return Ok(Exit::Held.into());
    }
    let rows = run_rows(chosen(ROWS, &arguments.names), arguments.short);
    Ok(runtime.block_on(unless_stopped(rows))?.into())
}

async fn run_rows(rows: Vec<&Job<Rig>>, is_short: bool) -> Result<Exit> {
    let (rig, mut exit) = (Rig::new(is_short)?, Exit::Held);
    for row in rows {
        let start = Instant::now();
        match (row.run)(&rig).await.with_context(|| format!("{} failed", row.name)) {
            Ok(()) => terminal::remark(format_args!("{} took {:.0?}", row.name, start.elapsed())),
            Err(error) => {
                terminal::remark(format_args!("error: {error:#}"));
                exit = Exit::Incomplete;
            }
        }
    }
    Ok(exit)
}
