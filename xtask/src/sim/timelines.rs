//! The pages that `sim` writes.

use std::path::Path;

use anyhow::{Context, Result};
use zksim_scenarios::{Experiment, Run, RunResult};

use super::Arguments;
use crate::choice::output_file;
use crate::terminal::remark;

const MOST_UNASKED: usize = 10;

pub fn write(run: &Run, file: &Path, arguments: &Arguments) -> Result<()> {
    let command = arguments.overrides.command("sim", &run.result.scenario, run.result.seed);
    run.write_timeline(file, &command).with_context(|| format!("cannot write {}", file.display()))?;
    remark(format_args!("timeline: {}", file.display()));
    Ok(())
}

/// Writes a page for each run that failed. A page that cannot be written must not hide the verdict.
pub fn explain<'a>(
    experiment: &Experiment,
    runs: impl IntoIterator<Item = &'a RunResult>,
    arguments: &Arguments,
) {
    let failures = runs.into_iter().filter(|run| !run.violations.is_empty() && run.can_repeat());
    for RunResult { scenario, seed, .. } in failures.take(MOST_UNASKED) {
        let file = output_file(&arguments.out, scenario, *seed, "html");
        if let Err(error) = write(&experiment.record(*seed), &file, arguments) {
            remark(format_args!("warning: {error:#}"));
        }
    }
}
