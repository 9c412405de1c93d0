//! `sim`: run scenarios under one seed or many.

mod arguments;
pub mod coverage;
pub mod summary;
mod timelines;

use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Result, ensure};
use zksim_scenarios::{Experiment, HEADLINE, RunResult, Shard, Summary, Sweep, SweepResult};

pub use self::arguments::Arguments;
use self::coverage::{Coverage, SweepDocument};
use self::summary::{RunText, SweepText};
use crate::choice::built_in_names;
use crate::exit::Exit;
use crate::stop_signals::interruption;
use crate::terminal::{print, print_json, print_lines, progress_bar, remark};

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let names =
        if arguments.scenarios.is_empty() { &HEADLINE.map(String::from)[..] } else { &arguments.scenarios };
    let experiments: Vec<_> =
        names.iter().map(|name| arguments.overrides.experiment(name)).collect::<Result<_>>()?;
    ensure!(
        arguments.timeline.is_none() || names.len() == 1,
        "--timeline shows one run, so name one scenario: {}",
        built_in_names()
    );
    let started = Instant::now();
    let (results, coverage) = if arguments.seeds.is_some() || arguments.budget.is_some() {
        let (results, coverage) = sweep(&arguments, &experiments)?;
        (results, Some(coverage))
    } else {
        (run_once(&arguments, &experiments)?, None)
    };

    // A scenario that exercised nothing must not hide among others that did.
    let mut exit = results.iter().map(|result| exit_of(&result.summary)).max().unwrap_or(Exit::Incomplete);
    let mut total = SweepResult::default();
    for result in results {
        total.summary.merge(result.summary);
        total.runs.extend(result.runs);
    }
    total.summary.wall_seconds = started.elapsed().as_secs_f64();
    if let Some(probe) = total.summary.probes_missed().next().filter(|_| arguments.require_probes) {
        remark(format_args!("INCOMPLETE: no run reached the probe `{probe}`"));
        exit = exit.max(Exit::Incomplete);
    }
    match (arguments.json, coverage) {
        (true, Some(coverage)) => print_json(&SweepDocument { result: total, coverage })?,
        (true, None) => print_json(&total)?,
        // The text of a sweep opens with this line.
        (false, Some(_)) if experiments.len() == 1 => {}
        (false, _) => print(summary::closing_line(&total.summary))?,
    }
    Ok(exit.into())
}

pub fn exit_of(summary: &Summary) -> Exit {
    match summary.failed {
        0 if summary.is_incomplete() => Exit::Incomplete,
        0 => Exit::Held,
        _ => Exit::Broken,
    }
}

/// Short enough to type again.
fn fresh_seed() -> u64 {
    RandomState::new().hash_one(()) % 1_000_000_000
}

fn run_once(arguments: &Arguments, experiments: &[Experiment]) -> Result<Vec<SweepResult>> {
    let unless_given = fresh_seed();
    let run_one = |experiment: &Experiment| {
        let seed = arguments.seed.or(experiment.scenario().seed).unwrap_or(unless_given);
        let result = run_seed(arguments, experiment, seed)?;
        if !arguments.json {
            print(RunText { run: &result, overrides: &arguments.overrides })?;
        }
        if arguments.timeline.is_none() {
            timelines::explain(experiment, [&result], arguments);
        }
        let summary = Summary { run_twice: arguments.verify_determinism.into(), ..Summary::from(&result) };
        Ok(SweepResult { summary, runs: vec![result] })
    };
    experiments.iter().map(run_one).collect()
}

/// Keeps the history only if a flag needs it, since it can be large.
fn run_seed(arguments: &Arguments, experiment: &Experiment, seed: u64) -> Result<RunResult> {
    let run = if arguments.verify_determinism {
        experiment.record_twice(seed)
    } else if arguments.trace || arguments.timeline.is_some() {
        experiment.record(seed)
    } else {
        return Ok(experiment.run(seed));
    };
    if arguments.trace && arguments.json {
        run.history.iter().for_each(remark);
    } else if arguments.trace {
        print_lines(&run.history)?;
    }
    if let Some(file) = &arguments.timeline {
        timelines::write(&run, file, arguments)?;
    }
    Ok(run.result)
}

fn sweep(arguments: &Arguments, experiments: &[Experiment]) -> Result<(Vec<SweepResult>, Coverage)> {
    let sweep = Sweep {
        seeds: arguments.seeds.clone().unwrap_or_else(|| fresh_seed()..u64::MAX),
        shard: arguments.shard.unwrap_or(Shard::WHOLE),
        budget: arguments.budget.map(|budget| budget / experiments.len() as u32),
        jobs: arguments.jobs,
        verify_determinism: arguments.verify_determinism,
        fail_fast: arguments.fail_fast,
    };
    ensure!(sweep.seed_count() > 0, "this shard has none of the seeds: use more seeds or fewer shards");
    if arguments.seeds.is_none() {
        remark(format_args!("starting from seed {}", sweep.seeds.start));
    }
    let interrupted = interruption()?;
    let (mut results, mut coverage) = (Vec::new(), Coverage::new(arguments.overrides.clone()));
    for experiment in experiments {
        let name = &experiment.scenario().name;
        let bar = progress_bar(name, arguments.seeds.is_some().then(|| sweep.seed_count()));
        let mut result = sweep.run(experiment, |summary| {
            bar.set_position(summary.runs);
            if summary.failed > 0 {
                bar.set_message(format!("{} failed", summary.failed));
            }
            if interrupted.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        bar.finish_and_clear();
        let summary = &mut result.summary;
        summary.interrupted |= arguments.seeds.is_some() && summary.runs < sweep.seed_count();
        let first = sweep.seeds.start;
        let seeds = arguments.seeds.clone().unwrap_or(first..first.saturating_add(summary.runs));
        coverage.record(experiment.scenario(), seeds, sweep.shard, summary);
        if !arguments.json {
            let title =
                arguments.shard.map_or_else(|| name.clone(), |shard| format!("{name}, shard {shard}"));
            print(SweepText { title, result: &result, overrides: &arguments.overrides })?;
        }
        let examples = result.summary.causes.keys().filter_map(|cause| result.example_of(cause));
        timelines::explain(experiment, examples, arguments);
        results.push(result);
    }
    Ok((results, coverage))
}
