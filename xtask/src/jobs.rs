//! The named jobs of `interop` and `bench`, from which the user chooses.

use std::pin::Pin;

use anyhow::{Result, bail};
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::stop_signals::StopSignals;

/// A case or a benchmark, which runs with a `Setting` and prints what it finds.
pub struct Job<Setting> {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&Setting) -> Work<'_>,
}

/// A job that is under way.
pub type Work<'a> = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

/// A table of jobs, from lines of `"name" => async_function, "what it is about";`.
macro_rules! jobs {
    ($($name:literal => $run:path, $about:literal;)*) => {
        &[$(Job { name: $name, about: $about, run: |setting| Box::pin($run(setting)) }),*]
    };
}
pub(crate) use jobs;

/// Accepts the jobs' names, and lists them in `--help`.
pub fn name_parser<Setting>(jobs: &[Job<Setting>]) -> PossibleValuesParser {
    jobs.iter().map(|job| PossibleValue::new(job.name).help(job.about)).into()
}

/// Those named, or all if none is, in the table's order.
pub fn chosen<'a, Setting>(jobs: &'a [Job<Setting>], names: &[String]) -> Vec<&'a Job<Setting>> {
    jobs.iter().filter(|job| names.is_empty() || names.iter().any(|name| name == job.name)).collect()
}

/// Drops `work` at Ctrl-C, which kills the processes that it started.
pub async fn unless_stopped<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut stop = StopSignals::listen()?;
    tokio::select! {
        biased;
        _ = stop.next() => bail!("interrupted"),
        done = work => done,
    }
}
