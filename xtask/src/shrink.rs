//! `shrink`: from a failing seed to a small scenario file.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::choice::{Overrides, output_file, quoted};
use crate::exit::Exit;
use crate::terminal::{print, print_json, program};

/// Reduce a failing run to a small scenario file that breaks the same property
#[derive(clap::Args)]
#[command(after_help = "Example:\n  zksim shrink pitfall-paused-holder --seed 1")]
pub struct Arguments {
    /// A built-in name, or the path of a .toml file
    scenario: String,
    /// The seed that fails [default: the file's own]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    overrides: Overrides,
    /// Search for at most this long
    #[arg(long = "for", value_name = "DURATION", default_value = "25s", value_parser = humantime::parse_duration)]
    budget: Duration,
    /// Write the scenario and its timeline in this folder
    #[arg(long, value_name = "DIR", default_value = "zksim-out")]
    out: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { scenario: name, out, .. } = &arguments;
    let experiment = arguments.overrides.experiment(name)?;
    let seed =
        arguments.seed.or(experiment.scenario().seed).context("give the seed that fails, with --seed")?;
    std::fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    let started = Instant::now();
    let shrunk = experiment.shrink(seed, arguments.budget);
    let shrunk = shrunk.with_context(|| {
        format!("`{name}` breaks nothing under seed {seed}, so there is nothing to shrink")
    })?;
    let (seconds, runs, result) = (started.elapsed().as_secs_f64(), shrunk.runs, &shrunk.run.result);

    let file = output_file(out, name, seed, "toml");
    let replay = format!("{} sim {} --trace", program(), quoted(&file.to_string_lossy()));
    let page = shrunk.write(&file, &replay).with_context(|| format!("cannot write {}", file.display()))?;
    if arguments.json {
        print_json(&serde_json::json!({
            "file": file, "timeline": page, "runs": runs, "wall_seconds": seconds, "shrunk": result
        }))?;
    } else {
        print(format_args!(
            "{} server(s), {} client(s) and {} fault(s), after {runs} runs in {seconds:.1} s\n  {}\n  replay: {replay}\n  timeline: {}",
            result.servers,
            result.clients,
            result.faults_planned,
            result.violations[0],
            page.display(),
        ))?;
    }
    Ok(Exit::Held.into())
}
