//! Making a failure small enough to read.

mod edits;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use self::edits::{
    loosened, with_a_plainer_cluster, with_fewer_clients, with_less_work, with_plainer_faults, without_faults,
};
use crate::{Experiment, Recipe, Run, RunResult, Scenario};

/// Any change shifts the timing of a run, so a smaller scenario may need another seed to fail.
/// Each round tries more of them.
const SEEDS_PER_ROUND: [u64; 5] = [1, 4, 24, 120, 1000];
/// The later rounds are too slow for a failure that is readable already.
const QUICK_ROUNDS: usize = 3;
const READABLE_CLIENTS: u32 = 3;
const READABLE_FAULTS: usize = 4;

/// The smaller scenarios of one kind.
type Edits = fn(&Best) -> Vec<Scenario>;

/// A smaller scenario that breaks the same property.
#[derive(Clone, Debug)]
pub struct Shrunk {
    /// The scenario, with every choice made and its seed set.
    pub scenario: Scenario,
    /// Its failing run.
    pub run: Run,
    /// How many runs the search took.
    pub runs: u64,
}

impl Shrunk {
    /// Whether so many clients and faults are as few as shrinking strives for: 3 and 4.
    pub fn is_readable(clients: u32, faults: usize) -> bool {
        clients <= READABLE_CLIENTS && faults <= READABLE_FAULTS
    }

    /// Writes the scenario to `file` and its timeline beside it, and returns the timeline's path.
    pub fn write(&self, file: &Path, command: &str) -> io::Result<PathBuf> {
        let page = file.with_extension("html");
        self.run.write_timeline(&page, command)?;
        fs::write(file, self.scenario.to_toml())?;
        Ok(page)
    }
}

/// The smallest failure so far.
struct Best {
    experiment: Experiment,
    result: RunResult,
    /// What the failing seed made of the experiment's scenario.
    scenario: Scenario,
}

impl Best {
    fn new(experiment: &Experiment, result: RunResult) -> Self {
        Self { experiment: experiment.clone(), scenario: experiment.scenario().fixed(result.seed), result }
    }
}

struct Search {
    property: String,
    started: Instant,
    budget: Duration,
    best: Best,
    runs: u64,
}

impl Experiment {
    /// Shrinks the failure of `seed` for at most about `budget` of real time. `None` if it does not fail.
    pub fn shrink(&self, seed: u64, budget: Duration) -> Option<Shrunk> {
        let result = self.run(seed);
        let property = result.violations.first()?.property.clone();
        let best = Best::new(self, result);
        let mut search = Search { property, started: Instant::now(), budget, best, runs: 1 };
        search.run();
        let Best { experiment, scenario, result } = search.best;
        Some(Shrunk { scenario, run: experiment.record(result.seed), runs: search.runs })
    }
}

impl Search {
    /// Faults and clients go first, since a failure with little work left is hard to meet again.
    fn run(&mut self) {
        let whole_budget = self.budget;
        self.budget -= whole_budget / 5;
        for (round, seeds) in SEEDS_PER_ROUND.into_iter().enumerate() {
            loop {
                let (scenario, is_quick) = (&self.best.scenario, round < QUICK_ROUNDS);
                let mut kinds: Vec<Edits> = Vec::new();
                if is_quick || scenario.faults.len() > READABLE_FAULTS {
                    kinds.push(without_faults);
                }
                if is_quick || scenario.most_clients() > READABLE_CLIENTS {
                    kinds.push(with_fewer_clients);
                }
                if !self.pass(kinds, seeds) {
                    break;
                }
            }
        }
        self.budget = whole_budget;
        let all =
            [with_a_plainer_cluster, with_less_work, with_plainer_faults, without_faults, with_fewer_clients];
        for seeds in &SEEDS_PER_ROUND[..2] {
            while self.pass(all, *seeds) {}
        }
    }

    /// Tries each smaller scenario once. Returns whether any of them failed too.
    fn pass(&mut self, kinds: impl IntoIterator<Item = Edits>, seeds: u64) -> bool {
        let mut improved = false;
        for edits in kinds {
            let mut place = 0;
            while self.has_time()
                && let Some(mut candidate) = edits(&self.best).into_iter().nth(place)
            {
                candidate.clients.retain(|group| group.count.high > 0 || group.recipe() == Recipe::Custom);
                candidate.drop_impossible_faults();
                if candidate != self.best.scenario && self.adopt_if_failing(candidate, seeds) {
                    improved = true;
                } else {
                    place += 1;
                }
            }
        }
        improved
    }

    fn has_time(&self) -> bool {
        self.started.elapsed() < self.budget
    }

    fn adopt_if_failing(&mut self, candidate: Scenario, seeds: u64) -> bool {
        // A loosened scenario may draw more work, so only long searches, which remove something, use it.
        let variants = (seeds > SEEDS_PER_ROUND[1]).then(|| loosened(&candidate)).into_iter().flatten();
        let experiments: Vec<_> = std::iter::once(candidate)
            .chain(variants)
            .map_while(|scenario| self.best.experiment.with_scenario(scenario).ok())
            .collect();
        let first = self.best.result.seed;
        for (offset, experiment) in (0..seeds).zip(experiments.iter().cycle()) {
            if !self.has_time() {
                break;
            }
            self.runs += 1;
            let result = experiment.run(first.wrapping_add(offset));
            if result.violations.first().is_some_and(|violation| violation.property == self.property) {
                self.best = Best::new(experiment, result);
                return true;
            }
        }
        false
    }
}
