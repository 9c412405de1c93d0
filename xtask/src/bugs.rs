//! `bugs`: plants published bugs in a copy of the code, and scores the search that should find them.

mod mutation;
mod score;
mod scoreboard;
mod scratch;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;

use self::mutation::{FOLDER, Mutation};
use self::score::{Budgets, Score};
use self::scoreboard::Scoreboard;
use self::scratch::Scratch;
use crate::checkout;
use crate::exit::Exit;
use crate::stop_signals::interruption;
use crate::terminal::{print, print_json, remark};

/// Plant published bugs, one at a time, and see whether the search finds them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo xtask bugs sort-by-full-name
  cargo xtask bugs --markdown
  cargo xtask bugs --check

Run it in a checkout of zksim. Exit codes: 0 all caught, 2 a bug could not be planted, 3 one was missed.")]
pub struct Arguments {
    /// The names of files in xtask/bugs, without .toml [default: all of them]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Only check that each mutation still applies
    #[arg(long, conflicts_with_all = ["json", "markdown"])]
    check: bool,
    /// Sweep `chaos` for at most this long for each bug
    #[arg(long = "for", value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    sweep: Duration,
    /// Shrink each catch for at most this long; 0s for not at all
    #[arg(long, value_name = "DURATION", default_value = "25s", value_parser = humantime::parse_duration)]
    shrink_for: Duration,
    /// Take this many random walks in each model; 0 for none
    #[arg(long, value_name = "N", default_value_t = 500)]
    walks: u64,
    /// Write the shrunk scenarios in this folder
    #[arg(long, value_name = "DIR", default_value = "zksim-out")]
    out: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Print a Markdown table
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let checkout = &checkout::find(FOLDER)?;
    let mutations = Mutation::load(checkout, &arguments.names)?;
    mutations.iter().try_for_each(|mutation| mutation.apply(checkout).map(drop))?;
    if arguments.check {
        print(format_args!("{} mutation(s) apply", mutations.len()))?;
        return Ok(Exit::Held.into());
    }

    let board = Scoreboard::new(score_all(checkout, &mutations, &arguments)?, mutations.len());
    if arguments.json {
        print_json(&board)?;
    } else if arguments.markdown {
        print(format_args!("{}\n{}", board.table(), board.summary))?;
    } else {
        print(&board.summary)?;
    }
    Ok(board.exit().into())
}

/// Ctrl-C keeps the scores so far.
fn score_all(checkout: &Path, mutations: &[Mutation], arguments: &Arguments) -> Result<Vec<Score>> {
    let (scratch, interrupted) = (Scratch::lock(checkout)?, interruption()?);
    let budgets = Budgets { sweep: arguments.sweep, shrink: arguments.shrink_for, walks: arguments.walks };
    let mut scores = Vec::new();
    for mutation in mutations {
        let score = Score::of(mutation, &scratch, budgets, &arguments.out);
        if interrupted.load(Relaxed) {
            break;
        }
        if arguments.json || arguments.markdown {
            remark(&score);
        } else {
            print(&score)?;
        }
        scores.push(score);
    }
    Ok(scores)
}
