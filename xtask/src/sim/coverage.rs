//! Which seeds of which scenarios a result covers, so that `merge` counts each once and sees what is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;
use zksim_scenarios::{Scenario, Shard, Summary, SweepResult};

use crate::choice::Overrides;

const MISSING_NAMED: usize = 10;

/// The JSON of a sweep.
#[derive(Serialize, Deserialize)]
pub struct SweepDocument {
    #[serde(flatten)]
    pub result: SweepResult,
    pub coverage: Coverage,
}

#[derive(Serialize, Deserialize)]
pub struct Coverage {
    /// Another release makes other runs of the same seeds.
    release: String,
    pub flags: Overrides,
    parts: Vec<Part>,
}

/// One shard of one scenario's sweep.
#[derive(Serialize, Deserialize)]
struct Part {
    scenario: String,
    /// Of what the scenario says, since each machine may have it at another path.
    scenario_hash: String,
    /// Those of all the shards together.
    seeds: Range<u64>,
    shard: Shard,
    runs: u64,
    unexercised: u64,
    interrupted: bool,
}

impl Part {
    fn sweep_name(&self) -> String {
        format!("{}, seeds {:?}", self.scenario, self.seeds)
    }

    fn ensure_apart_from(&self, earlier: &Self) -> Result<()> {
        if self.scenario_hash != earlier.scenario_hash {
            ensure!(
                self.scenario != earlier.scenario,
                "its {} is not that of an earlier file",
                self.scenario
            );
        } else if self.seeds.start.max(earlier.seeds.start) < self.seeds.end.min(earlier.seeds.end) {
            let (name, shard) = (self.sweep_name(), self.shard);
            ensure!(
                self.seeds == earlier.seeds && shard.parts() == earlier.shard.parts(),
                "its shard {shard} of {name} overlaps an earlier file's shard {} of seeds {:?}",
                earlier.shard,
                earlier.seeds
            );
            ensure!(shard != earlier.shard, "an earlier file has shard {shard} of {name} too");
        }
        Ok(())
    }
}

impl Coverage {
    pub fn new(flags: Overrides) -> Self {
        Self { release: env!("CARGO_PKG_VERSION").to_owned(), flags, parts: Vec::new() }
    }

    pub fn record(&mut self, scenario: &Scenario, seeds: Range<u64>, shard: Shard, summary: &Summary) {
        self.parts.push(Part {
            scenario: scenario.name.clone(),
            scenario_hash: format!("{:016x}", xxh3_64(scenario.to_toml().as_bytes())),
            seeds,
            shard,
            runs: summary.runs,
            unexercised: summary.unexercised,
            interrupted: summary.interrupted,
        });
    }

    /// Adds other seeds, or says why the two do not add up.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let (theirs, ours) = (&other.release, &self.release);
        ensure!(theirs == ours, "it is from release {theirs}, and an earlier file from {ours}");
        ensure!(other.flags == self.flags, "its --clients, --recipe, --servers or --profile differs");
        for part in &other.parts {
            self.parts.iter().try_for_each(|earlier| part.ensure_apart_from(earlier))?;
        }
        self.parts.extend(other.parts);
        Ok(())
    }

    /// The shards of each scenario and range of seeds. Each has at least one.
    fn sweeps(&self) -> impl Iterator<Item = Vec<&Part>> {
        let mut sweeps = BTreeMap::<_, Vec<_>>::new();
        for part in &self.parts {
            sweeps.entry((&part.scenario_hash, part.seeds.start, part.seeds.end)).or_default().push(part);
        }
        sweeps.into_values()
    }

    pub fn title(&self) -> String {
        Vec::from_iter(self.sweeps().map(|shards| shards[0].sweep_name())).join("; ")
    }

    /// The seeds that were not run, in words.
    pub fn gaps(&self) -> Vec<String> {
        let stopped = self.parts.iter().filter(|part| part.interrupted);
        let stopped =
            stopped.map(|part| format!("{}: shard {} stopped early", part.sweep_name(), part.shard));
        self.sweeps().filter_map(|shards| missing_shards(&shards)).chain(stopped).collect()
    }

    /// The sweeps in which most runs exercised nothing, which a total could hide.
    pub fn idle_sweeps(&self) -> Vec<String> {
        let is_idle = |shards: &Vec<&Part>| {
            let runs = shards.iter().map(|part| part.runs).sum();
            let unexercised = shards.iter().map(|part| part.unexercised).sum();
            Summary::is_mostly_idle(runs, unexercised)
        };
        let idle = self.sweeps().filter(is_idle);
        idle.map(|shards| format!("{}: most runs exercised nothing", shards[0].sweep_name())).collect()
    }
}

fn missing_shards(shards: &[&Part]) -> Option<String> {
    let Part { seeds, shard, .. } = shards[0];
    let present = BTreeSet::from_iter(shards.iter().map(|part| part.shard.part()));
    // With more shards than seeds, the last ones have nothing to run.
    let needed = shard.parts().min(seeds.end.saturating_sub(seeds.start));
    let mut missing = (1..=needed).filter(|part| !present.contains(part));
    let named = missing.by_ref().take(MISSING_NAMED).map(|part| format!("{part}/{}", shard.parts()));
    let named = Vec::from_iter(named).join(", ");
    let more = if missing.next().is_some() { " and more" } else { "" };
    (!named.is_empty()).then(|| format!("{}: no file has shard {named}{more}", shards[0].sweep_name()))
}
