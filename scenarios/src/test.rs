//! The way in for an ordinary `#[test]`.

use std::env;
use std::fmt::Write;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Experiment, Scenario, Simulation, Summary, Sweep};

const SHRINK_BUDGET: Duration = Duration::from_secs(5);

/// Runs the simulation that `describe` sets up under each of `seeds`, and panics if any fails.
///
/// `describe` is called afresh for each run. A failure names its seed, and a shrunk scenario is written
/// beside its timeline. These variables change what the test does:
///
/// | Variable | Effect |
/// |---|---|
/// | `ZKSIM_SEED` | runs that seed alone, and prints its events |
/// | `ZKSIM_SCENARIO` | runs that scenario file, such as a shrunk one, with the test's code, and prints its events |
/// | `ZKSIM_OUT` | the folder for what a failure writes, in place of `zksim-out` |
#[track_caller]
pub fn simulate(seeds: Range<u64>, describe: impl Fn(&mut Simulation) + Send + Sync + 'static) -> Summary {
    simulate_with(Sweep { fail_fast: true, ..seeds.into() }, describe)
}

/// As [`simulate`], with control of the sweep: a time budget, shards, or running every seed twice.
#[track_caller]
pub fn simulate_with(sweep: Sweep, describe: impl Fn(&mut Simulation) + Send + Sync + 'static) -> Summary {
    // The test harness names each test's thread after it.
    let test = std::thread::current().name().unwrap_or("test").to_owned();
    let outcome = Experiment::describe(describe).map_err(|error| error.to_string()).and_then(|experiment| {
        match replay_request(&experiment)? {
            Some((experiment, seed)) => replay(&experiment, seed, &test),
            None => search(&experiment, &sweep, &test),
        }
    });
    match outcome {
        Ok(summary) => summary,
        Err(message) => panic!("{message}"),
    }
}

fn replay_request(experiment: &Experiment) -> Result<Option<(Experiment, u64)>, String> {
    let load = |file| experiment.with_scenario(Scenario::load(Path::new(&file))?);
    let parse =
        |text: String| text.trim().parse().map_err(|_| format!("ZKSIM_SEED is `{text}`, not a whole number"));
    let seed = env::var("ZKSIM_SEED").ok().map(parse).transpose()?;
    let Some(file) = env::var_os("ZKSIM_SCENARIO") else {
        return Ok(seed.map(|seed| (experiment.clone(), seed)));
    };
    let from_file = load(file).map_err(|error| error.to_string())?;
    let seed = seed.or(from_file.scenario().seed).unwrap_or(0);
    Ok(Some((from_file, seed)))
}

fn replay(experiment: &Experiment, seed: u64, test: &str) -> Result<Summary, String> {
    let run = experiment.record_twice(seed);
    run.history.iter().for_each(|record| println!("{record}"));
    match run.result.violations.first() {
        Some(violation) => Err(format!("{test} failed under seed {seed}: {violation}")),
        None if run.result.passed => Ok(Summary::from(&run.result)),
        None => Err(format!("{test} completed no operation under seed {seed}, or met none of its faults")),
    }
}

fn search(experiment: &Experiment, sweep: &Sweep, test: &str) -> Result<Summary, String> {
    let result = sweep.run(experiment, |_| ControlFlow::Continue(()));
    let Some(failure) = result.runs.first() else {
        let Summary { runs, unexercised, .. } = result.summary;
        if result.summary.is_incomplete() {
            return Err(format!(
                "{unexercised} of {runs} runs completed no operation, or met none of their faults"
            ));
        }
        return Ok(result.summary);
    };
    let seed = failure.seed;
    let mut message = format!("seed {seed} failed, with simulated times:\n");
    for violation in &failure.violations {
        _ = writeln!(message, "  {violation}");
    }
    _ = writeln!(message, "replay it:  ZKSIM_SEED={seed} cargo test {test}");
    if let Some(shrunk) = failure.can_repeat().then(|| experiment.shrink(seed, SHRINK_BUDGET)).flatten() {
        let folder = env::var_os("ZKSIM_OUT").map_or_else(|| PathBuf::from("zksim-out"), PathBuf::from);
        let file = folder.join(format!("{}-{seed}.toml", test.replace("::", "-")));
        let command =
            format!("ZKSIM_SCENARIO={} cargo test {test}", shell_words::quote(&file.to_string_lossy()));
        let (clients, faults) = (shrunk.run.result.clients, shrunk.run.result.faults_planned);
        _ = match shrunk.write(&file, &command) {
            Ok(page) => writeln!(
                message,
                "shrunk to {clients} client(s) and {faults} fault(s):  {command}\nits timeline:  {}",
                page.display()
            ),
            Err(cause) => writeln!(message, "cannot write the shrunk scenario {}: {cause}", file.display()),
        };
    }
    Err(message)
}
