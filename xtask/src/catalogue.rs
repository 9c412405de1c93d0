//! `list` and `show`: the built-in scenarios.

use std::process::ExitCode;

use anyhow::{Context, Result};
use zksim_scenarios::{BUILT_IN, built_in};

use crate::choice::built_in_names;
use crate::terminal::{print, print_lines};

/// List the built-in scenarios
#[derive(clap::Args)]
#[command(after_help = "Example:\n  zksim list")]
pub struct List;

/// Print a built-in scenario, to start your own from
#[derive(clap::Args)]
#[command(after_help = "Example:\n  zksim show leader-crash > mine.toml")]
pub struct Show {
    /// Its name
    name: String,
}

pub fn list() -> Result<ExitCode> {
    let width = BUILT_IN.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let scenarios = BUILT_IN.iter().filter_map(|(name, _)| built_in(name));
    print_lines(scenarios.map(|scenario| format!("{:width$}  {}", scenario.name, scenario.description)))?;
    Ok(ExitCode::SUCCESS)
}

pub fn show(Show { name }: Show) -> Result<ExitCode> {
    let found = BUILT_IN.iter().find(|(known, _)| *known == name);
    let (_, text) =
        found.with_context(|| format!("unknown scenario `{name}`; the choices are {}", built_in_names()))?;
    print(text.trim_end())?;
    Ok(ExitCode::SUCCESS)
}
