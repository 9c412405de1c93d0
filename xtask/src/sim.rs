//! `sim`: run scenarios under one seed or many.

mod arguments;
pub mod summary;
mod timelines;

use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Result, ensure};
use zksim_scenarios::{Experiment, HEADLINE, Summary, Sweep, SweepResult};

pub use self::arguments::Arguments;
use self::summary::{RunText, SweepText};
use crate::choice::built_in_names;
use crate::exit::Exit;
use crate::terminal::{interruption, print, print_json, print_lines, progress_bar, remark};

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
    let is_sweep = arguments.seeds.is_some() || arguments.budget.is_some();
    let results =
        if is_sweep { sweep(&arguments, &experiments) } else { run_once(&arguments, &experiments) }?;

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
    if arguments.json {
        print_json(&total)?;
    } else if experiments.len() > 1 || !is_sweep {
        print(summary::closing_line(&total.summary))?;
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
        let result = if arguments.verify_determinism || arguments.trace || arguments.timeline.is_some() {
            let run = if arguments.verify_determinism {
                experiment.record_twice(seed)
            } else {
                experiment.record(seed)
            };
            match (arguments.trace, arguments.json) {
                (true, true) => run.history.iter().for_each(remark),
                (true, false) => print_lines(&run.history)?,
                (false, _) => {}
            }
            if let Some(file) = &arguments.timeline {
                timelines::write(&run, file, arguments)?;
            }
            run.result
        } else {
            experiment.run(seed)
        };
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

fn sweep(arguments: &Arguments, experiments: &[Experiment]) -> Result<Vec<SweepResult>> {
    let sweep = Sweep {
        seeds: arguments.seeds.clone().unwrap_or_else(|| fresh_seed()..u64::MAX),
        shard: arguments.shard.unwrap_or((1, 1)),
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
    let sweep_one = |experiment: &Experiment| {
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
        // With both --seeds and --for, the seeds were asked for and the time ran out.
        let ran_out = arguments.seeds.is_some() && result.summary.runs < sweep.seed_count();
        result.summary.interrupted |= ran_out && result.summary.failed == 0;
        if !arguments.json {
            print(SweepText { title: name.clone(), result: &result, overrides: &arguments.overrides })?;
        }
        let examples = result.summary.causes.values().filter_map(|cause| result.example_of(cause));
        timelines::explain(experiment, examples, arguments);
        Ok(result)
    };
    experiments.iter().map(sweep_one).collect()
}
