//! `merge`: one result from those of several shards.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::exit::Exit;
use crate::sim::coverage::SweepDocument;
use crate::sim::exit_of;
use crate::sim::summary::SweepText;
use crate::terminal::{print, print_json, remark};

/// Add up the JSON results of a sweep's shards
#[derive(clap::Args)]
#[command(after_help = "Example:
  zksim sim chaos --seeds 0..1000 --shard 1/2 --json > 1.json
  zksim sim chaos --seeds 0..1000 --shard 2/2 --json > 2.json
  zksim merge 1.json 2.json

Exit codes: 0 all held, 1 a property broke, 2 bad input such as a shard given twice,
3 incomplete, as when a shard is missing.")]
pub struct Arguments {
    /// What `sim --json` printed for each shard, or an earlier `merge --json`
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (first, others) = arguments.files.split_first().expect("clap requires a file");
    let mut total = read(first)?;
    for file in others {
        let SweepDocument { result, coverage } = read(file)?;
        total.coverage.merge(coverage).with_context(|| format!("cannot add {}", file.display()))?;
        total.result.merge(result);
    }

    let (gaps, idle_sweeps) = (total.coverage.gaps(), total.coverage.idle_sweeps());
    total.result.summary.interrupted = !gaps.is_empty();
    let SweepDocument { result, coverage } = &total;
    if arguments.json {
        print_json(&total)?;
    } else {
        print(SweepText { title: coverage.title(), result, overrides: &coverage.flags })?;
    }
    let mut exit = exit_of(&result.summary);
    for shortfall in gaps.iter().chain(&idle_sweeps) {
        remark(format_args!("INCOMPLETE: {shortfall}"));
        exit = exit.max(Exit::Incomplete);
    }
    Ok(exit.into())
}

fn read(file: &Path) -> Result<SweepDocument> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .with_context(|| format!("{} is not the JSON of a sweep", file.display()))
}
