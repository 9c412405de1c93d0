//! What the searches make of one bug.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use zksim_scenarios::{Experiment, RunResult, Scenario};

use super::mutation::Mutation;
use super::scratch::{Cost, Scratch};

const SCENARIO: &str = "scenarios/chaos.toml";
/// For one model's walks, and as much again to shorten a counterexample. Walks seldom need it.
const SECONDS_PER_MODEL: &str = "10";

/// The same for every bug.
#[derive(Clone, Copy)]
pub struct Budgets {
    pub sweep: Duration,
    pub shrink: Duration,
    pub walks: u64,
}

#[derive(Default, Serialize)]
pub struct Score {
    pub name: String,
    pub sources: Vec<String>,
    pub relative: Option<String>,
    /// Why it could not be scored. A mutation that does not compile is no catch.
    pub error: Option<String>,
    pub build: Cost,
    pub simulator: Option<Swept>,
    pub shrunk: Option<Shrunk>,
    pub model_checker: Option<Checked>,
}

#[derive(Serialize)]
pub struct Swept {
    /// From seed 0, through the first that failed or the last that there was time for.
    pub seeds: u64,
    #[serde(flatten)]
    pub cost: Cost,
    /// What broke under that seed, earliest first. None means a miss.
    pub properties: Vec<String>,
    pub violation: Option<String>,
}

#[derive(Serialize)]
pub struct Shrunk {
    pub file: PathBuf,
    pub servers: u8,
    pub clients: u32,
    pub faults: usize,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Serialize)]
pub struct Checked {
    /// The first model that broke a promise.
    pub model: Option<String>,
    pub properties: Vec<String>,
    #[serde(flatten)]
    pub cost: Cost,
}

impl Score {
    pub fn of(mutation: &Mutation, scratch: &Scratch, budgets: Budgets, out: &Path) -> Self {
        let Mutation { name, sources, relative, .. } = mutation;
        let (name, sources, relative) = (name.clone(), sources.clone(), relative.clone());
        let mut score = Self { name, sources, relative, ..Self::default() };
        score.error = score.search(mutation, scratch, budgets, out).err().map(|error| format!("{error:#}"));
        score
    }

    pub fn is_caught_by_simulator(&self) -> bool {
        self.simulator.as_ref().is_some_and(|swept| !swept.properties.is_empty())
    }

    pub fn is_caught_by_model(&self) -> bool {
        self.model_checker.as_ref().is_some_and(|checked| checked.model.is_some())
    }

    fn search(&mut self, mutation: &Mutation, scratch: &Scratch, budgets: Budgets, out: &Path) -> Result<()> {
        self.build = scratch.build(&mutation.apply(&scratch.checkout)?)?;

        let ((runs, failure), cost): ((u64, Option<RunResult>), _) =
            scratch.hunt(&["sweep", SCENARIO, &seconds(budgets.sweep)])?;
        let mut swept = Swept { seeds: runs, cost, properties: Vec::new(), violation: None };
        if let Some(RunResult { seed, violations, .. }) = &failure {
            ensure_innocent(Scenario::load(&scratch.checkout.join(SCENARIO))?.fixed(*seed))?;
            (swept.seeds, swept.violation) = (seed + 1, violations.first().map(ToString::to_string));
            for violation in violations {
                if !swept.properties.contains(&violation.property) {
                    swept.properties.push(violation.property.clone());
                }
            }
        }
        self.simulator = Some(swept);

        if let Some(failure) = failure.filter(|_| !budgets.shrink.is_zero()) {
            self.shrunk = Some(shrink(mutation, failure.seed, scratch, budgets.shrink, out)?);
        }
        if budgets.walks > 0 {
            let (broken, cost): (Option<(String, Vec<String>)>, _) =
                scratch.hunt(&["check", &budgets.walks.to_string(), SECONDS_PER_MODEL])?;
            let (model, properties) = broken.unzip();
            self.model_checker = Some(Checked { model, properties: properties.unwrap_or_default(), cost });
        }
        Ok(())
    }
}

fn seconds(duration: Duration) -> String {
    duration.as_secs_f64().to_string()
}

fn shrink(mutation: &Mutation, seed: u64, scratch: &Scratch, budget: Duration, out: &Path) -> Result<Shrunk> {
    let (text, cost): (String, _) =
        scratch.hunt(&["shrink", SCENARIO, &seed.to_string(), &seconds(budget)])?;
    let description = format!("Shrunk from a catch of this planted bug: {}", mutation.mistake);
    let scenario = Scenario { description, ..Scenario::parse(&mutation.name, &text)? };
    let file = out.join(format!("{}.toml", mutation.name));
    fs::create_dir_all(out)
        .and_then(|()| fs::write(&file, scenario.to_toml()))
        .with_context(|| format!("cannot write {}", file.display()))?;
    let (servers, clients, faults) =
        (scenario.cluster.most_servers(), scenario.most_clients(), scenario.faults.len());
    ensure_innocent(scenario)?;
    Ok(Shrunk { file, servers, clients, faults, cost })
}

/// The control: this program is the unmutated code, and a run that it fails too is no catch.
fn ensure_innocent(scenario: Scenario) -> Result<()> {
    let seed = scenario.seed.context("a fixed scenario has a seed")?;
    let RunResult { scenario, violations, .. } = Experiment::new(scenario)?.run(seed);
    ensure!(violations.is_empty(), "seed {seed} of {scenario} fails without the bug too: {}", violations[0]);
    Ok(())
}
