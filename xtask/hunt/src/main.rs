//! What `sim`, `shrink` and `check` do, in a program that is quick to build. It prints one JSON value.
//!
//! `cargo xtask bugs` builds it once for each bug, and never tells it which.

use std::error::Error;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use zksim_models::check::{MODELS, Options, Verdict, Walks};
use zksim_scenarios::{Experiment, Scenario, Sweep};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let json = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["sweep", file, seconds] => sweep(&experiment(file)?, duration(seconds)?),
        ["shrink", file, seed, seconds] => shrink(&experiment(file)?, seed.parse()?, duration(seconds)?),
        ["check", walks, seconds] => check(walks.parse()?, duration(seconds)?),
        _ => Err("usage: sweep FILE SECONDS | shrink FILE SEED SECONDS | check WALKS SECONDS".into()),
    }?;
    println!("{json}");
    Ok(())
}

fn experiment(file: &str) -> Result<Experiment> {
    Ok(Experiment::new(Scenario::load(Path::new(file))?)?)
}

fn duration(seconds: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(seconds.parse()?)?)
}

/// How many seeds ran, and the lowest that failed.
fn sweep(experiment: &Experiment, budget: Duration) -> Result<String> {
    let sweep = Sweep { budget: Some(budget), fail_fast: true, ..(0..u64::MAX).into() };
    let result = sweep.run(experiment, |_| ControlFlow::Continue(()));
    Ok(serde_json::to_string(&(result.summary.runs, result.runs.first()))?)
}

/// The shrunk scenario's text.
fn shrink(experiment: &Experiment, seed: u64, budget: Duration) -> Result<String> {
    let shrunk = experiment.shrink(seed, budget).ok_or("the seed does not fail")?;
    Ok(serde_json::to_string(&shrunk.scenario.to_toml())?)
}

/// The first model that breaks a promise, with the properties that broke.
fn check(count: u64, time: Duration) -> Result<String> {
    let options = Options { time, walks: Some(Walks { count, seed: 0 }), ..Options::default() };
    for model in MODELS {
        let verdicts = model.check(model.bounds_with(&[])?, &options, &mut |_| {}).properties;
        let broken: Vec<_> = verdicts.keys().filter(|name| verdicts[*name] == Verdict::Broken).collect();
        if !broken.is_empty() {
            return Ok(serde_json::to_string(&(model.name, broken))?);
        }
    }
    Ok("null".to_owned())
}
