//! The flags of `sim`.

use std::num::NonZero;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use zksim_scenarios::Shard;

use crate::choice::Overrides;

const MOST_JOBS: usize = 1024;

/// Run scenarios in the simulator, under one seed or many
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("sweep").args(["seeds", "budget"]).multiple(true),
    after_help = "Examples:
  zksim sim --seed 42
  zksim sim lock-storm --seed 42 --clients 1000 --recipe naive --json
  zksim sim chaos --seeds 0..100000 --shard 2/8
  zksim show leader-crash > mine.toml
  zksim sim mine.toml --for 60s

Exit codes: 0 all held, 1 a property broke, 2 bad input, 3 incomplete."
)]
pub struct Arguments {
    /// Built-in names, or paths of .toml files [default: the four headline scenarios]
    #[arg(value_name = "SCENARIO")]
    pub scenarios: Vec<String>,
    /// Run this seed [default: the file's own, or a fresh one]
    #[arg(long, value_name = "N", conflicts_with = "sweep", allow_hyphen_values = true, value_parser = parse_seed)]
    pub seed: Option<u64>,
    /// Run the seeds from A up to but not including B
    #[arg(long, value_name = "A..B", allow_hyphen_values = true, value_parser = parse_seeds)]
    pub seeds: Option<Range<u64>>,
    /// Run seeds for this long, such as 60s
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub budget: Option<Duration>,
    /// Run only part I of N of --seeds; `merge` adds up the parts
    #[arg(long, value_name = "I/N", requires = "seeds")]
    pub shard: Option<Shard>,
    /// Run this many seeds at a time [default: one for each core]
    #[arg(long, value_name = "N", value_parser = parse_jobs)]
    pub jobs: Option<NonZero<usize>>,
    /// Stop a sweep at its first failure
    #[arg(long, requires = "sweep")]
    pub fail_fast: bool,
    /// Exit 3 unless the runs reach every probe
    #[arg(long, requires = "sweep")]
    pub require_probes: bool,
    #[command(flatten)]
    pub overrides: Overrides,
    /// Run each seed twice, and name the first event that differs
    #[arg(long)]
    pub verify_determinism: bool,
    /// Print every event
    #[arg(long, conflicts_with = "sweep")]
    pub trace: bool,
    /// Write the run as a page to this file
    #[arg(long, value_name = "FILE", conflicts_with = "sweep")]
    pub timeline: Option<PathBuf>,
    /// Write the timelines of failures in this folder
    #[arg(long, value_name = "DIR", default_value = "zksim-out")]
    pub out: PathBuf,
    /// Print one JSON document; anything else goes to standard error
    #[arg(long)]
    pub json: bool,
}

fn parse_seed(text: &str) -> Result<u64, String> {
    text.trim().parse().map_err(|_| format!("a seed is a whole number from 0 to {}", u64::MAX))
}

fn parse_seeds(text: &str) -> Result<Range<u64>, String> {
    let (first, end) = text.split_once("..").ok_or("write a range such as 0..1000")?;
    let seeds = parse_seed(first)?..parse_seed(end)?;
    if seeds.is_empty() {
        Err("the range is empty: its end must be above its start".to_owned())
    } else {
        Ok(seeds)
    }
}

fn parse_jobs(text: &str) -> Result<NonZero<usize>, String> {
    let jobs = text.parse().ok().filter(|jobs: &NonZero<usize>| jobs.get() <= MOST_JOBS);
    jobs.ok_or_else(|| format!("the number of jobs is from 1 to {MOST_JOBS}"))
}
