//! `merge`: one result from those of several shards.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use zksim_scenarios::SweepResult;

use crate::choice::Overrides;
use crate::sim::{exit_of, summary::SweepText};
use crate::terminal::{print, print_json};

/// Add up the JSON results of a sweep's shards
#[derive(clap::Args)]
#[command(after_help = "Example:\n  zksim sim chaos --seeds 0..1000 --shard 1/2 --json > 1.json\n  \
    zksim sim chaos --seeds 0..1000 --shard 2/2 --json > 2.json\n  zksim merge 1.json 2.json")]
pub struct Arguments {
    /// What `sim --json` printed
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "The sweep's own flags, for the commands that replay a failure")]
    overrides: Overrides,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (mut total, mut hashes) = (SweepResult::default(), std::collections::BTreeSet::new());
    for file in &arguments.files {
        let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let shard: SweepResult = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
            .with_context(|| format!("{} is not the JSON of `sim`", file.display()))?;
        let is_new = shard.summary.runs == 0 || hashes.insert(shard.summary.trace_hash);
        ensure!(is_new, "{} holds the same runs as an earlier file", file.display());
        total.merge(shard);
    }
    if arguments.json {
        print_json(&total)?;
    } else {
        let title = format!("{} shard(s)", arguments.files.len());
        print(SweepText { title, result: &total, overrides: &arguments.overrides })?;
    }
    Ok(exit_of(&total.summary).into())
}
