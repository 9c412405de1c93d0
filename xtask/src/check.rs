//! `check`: runs the stateright models.

use std::net::{Ipv4Addr, TcpListener};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};
use indicatif::{HumanCount, ProgressBar};
use serde::Serialize;
use zksim_models::check::{Bounds, Counterexample, MODELS, ModelInfo, Options, Outcome, Progress, Walks};
use zksim_reports::{Clock, Timeline, Violation};

use crate::exit::Exit;
use crate::terminal::{print, print_json, program, remark};

/// Visit every state of the shipped code within some bounds
///
/// Exits 0 if every property held, 1 if one failed, 2 on bad input, and 3 if a budget ran out first.
#[derive(Args)]
#[command(after_help = "Examples:\n  zksim check\n  zksim check zab --crashes 2 --for 20m")]
pub struct Arguments {
    /// The model [default: all of them]
    #[arg(value_parser = model_names())]
    model: Option<String>,
    /// Give up on a model after this long
    #[arg(long = "for", value_name = "DURATION", default_value = "10m", value_parser = humantime::parse_duration)]
    time: Duration,
    /// Give up on a model that makes the process grow past this much memory
    #[arg(long, value_name = "SIZE", default_value = "8GiB")]
    memory: ByteSize,
    /// Threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Take this many random walks instead, which reaches larger bounds and proves nothing
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), conflicts_with = "jobs")]
    walks: Option<u64>,
    /// The seed of the random walks
    #[arg(long, default_value_t = 0, requires = "walks")]
    seed: u64,
    /// Step through the model in a browser, on this loopback port [default: 3000]
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "3000")]
    #[arg(requires = "model", conflicts_with_all = ["walks", "json"])]
    explore: Option<u16>,
    /// Write the timelines of counterexamples in this folder
    #[arg(long, value_name = "DIR", default_value = "zksim-out")]
    out: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    bounds: BoundFlags,
}

fn model_names() -> PossibleValuesParser {
    PossibleValuesParser::new(MODELS.iter().map(|model| PossibleValue::new(model.name).help(model.about)))
}

/// The bounds that were given. There is a flag for each name that any model uses.
struct BoundFlags(Vec<(&'static str, u32)>);

impl BoundFlags {
    fn names() -> Vec<&'static str> {
        let mut names: Vec<_> =
            MODELS.iter().flat_map(|model| model.bounds).map(|bound| bound.name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

impl Args for BoundFlags {
    fn augment_args(command: Command) -> Command {
        command.args(Self::names().into_iter().map(|name| {
            let meanings = MODELS.iter().filter_map(|model| {
                let bound = model.bounds.iter().find(|bound| bound.name == name)?;
                Some(format!("{}: {} [default: {}]", model.name, bound.about, bound.default))
            });
            let flag = Arg::new(name).long(name).value_name("N").value_parser(value_parser!(u32));
            flag.help(meanings.collect::<Vec<_>>().join("\n")).help_heading("Bounds")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for BoundFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(Self::names().into_iter().filter_map(|name| Some((name, *matches.get_one(name)?))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

#[derive(Serialize)]
struct Document {
    models: Vec<Outcome>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let chosen = choose(&arguments)?;
    if let (Some(port), [(model, bounds)]) = (arguments.explore, chosen.as_slice()) {
        explore(model, bounds, port)?;
        return Ok(Exit::Held.into());
    }

    let jobs = arguments.jobs.and_then(|jobs| NonZeroUsize::new(jobs.into()));
    let options = Options {
        threads: jobs.unwrap_or(Options::default().threads),
        time: arguments.time,
        memory: arguments.memory.as_u64(),
        walks: arguments.walks.map(|count| Walks { count, seed: arguments.seed }),
    };
    let mut document = Document { models: Vec::new() };
    for (model, bounds) in chosen {
        let line = ProgressBar::new_spinner();
        let outcome =
            model.check(bounds, &options, &mut |progress| line.set_message(describe(model, progress)));
        line.finish_and_clear();
        if !arguments.json {
            print(&outcome)?;
        }
        write_timelines(&outcome, &arguments.out);
        document.models.push(outcome);
    }

    let (exit, summary) = conclude(&document.models);
    if arguments.json {
        print_json(&document)?;
    } else {
        print(summary)?;
    }
    Ok(exit.into())
}

/// Writes a page for each counterexample. A page that cannot be written must not hide the verdict.
fn write_timelines(outcome: &Outcome, folder: &Path) {
    let Outcome { model, bounds, random_walks, .. } = outcome;
    let walks = random_walks.map(|Walks { count, seed }| format!(" --walks {count} --seed {seed}"));
    let command = &format!("{} check {model} {bounds}{}", program(), walks.unwrap_or_default());
    for Counterexample { property, objection, steps, records, .. } in &outcome.counterexamples {
        let time = Timeline::time_of_step(steps.len());
        let violations = vec![Violation { property, time, nodes: &[], message: objection }];
        let title = &format!("{model}, a run that breaks {property}");
        let file = folder.join(format!("check-{model}-{property}.html"));
        match (Timeline { title, command, clock: Clock::Steps(steps), records, violations }).write(&file) {
            Ok(()) => remark(format_args!("timeline: {}", file.display())),
            Err(error) => remark(format_args!("warning: cannot write {}: {error}", file.display())),
        }
    }
}

/// With no model named, each flag applies to the models that have it.
fn choose(arguments: &Arguments) -> Result<Vec<(&'static ModelInfo, Bounds)>> {
    let models =
        MODELS.iter().filter(|model| arguments.model.as_deref().is_none_or(|name| name == model.name));
    let with_bounds = |model: &'static ModelInfo| {
        let mut changes = arguments.bounds.0.clone();
        if arguments.model.is_none() {
            changes.retain(|(name, _)| model.bounds.iter().any(|bound| bound.name == *name));
        }
        Ok((model, model.bounds_with(&changes)?))
    };
    models.map(with_bounds).collect()
}

fn explore(model: &ModelInfo, bounds: &Bounds, port: u16) -> Result<()> {
    // stateright panics on a port that is taken, and would not say which one port 0 became.
    let address =
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .and_then(|listener| listener.local_addr())
            .with_context(|| format!("cannot listen on port {port}; choose another with `--explore PORT`"))?;
    remark(format_args!("Exploring {} {bounds} at http://{address}/ until interrupted", model.name));
    (model.build)(bounds).explore(address.port());
    Ok(())
}

fn describe(model: &ModelInfo, progress: Progress) -> String {
    let task = progress.shortening.map(|property| format!(", shortening the run that breaks {property}"));
    format!(
        "{}{}: {} states, {} s, {}",
        model.name,
        task.unwrap_or_default(),
        HumanCount(progress.unique_states),
        progress.elapsed.as_secs(),
        ByteSize(progress.memory)
    )
}

fn conclude(outcomes: &[Outcome]) -> (Exit, String) {
    let names = |test: fn(&Outcome) -> bool| {
        outcomes
            .iter()
            .filter(|outcome| test(outcome))
            .map(|outcome| outcome.model)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let (failed, incomplete) = (names(Outcome::failed), names(|outcome| !outcome.passed()));
    if !failed.is_empty() {
        (Exit::Broken, format!("FAILED: {failed}"))
    } else if !incomplete.is_empty() {
        (
            Exit::Incomplete,
            format!(
                "INCOMPLETE, so not verified: {incomplete}. Lower the bounds, or raise --for, --memory or --walks."
            ),
        )
    } else if outcomes.iter().all(|outcome| outcome.exhausted) {
        (Exit::Held, format!("Verified within these bounds and assumptions: {}", names(|_| true)))
    } else {
        (Exit::Held, format!("Random walks found nothing wrong, which proves nothing: {}", names(|_| true)))
    }
}
