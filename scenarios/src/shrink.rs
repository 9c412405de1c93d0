//! Making a failure small enough to read.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use zksim_faults::{Between, FaultSpec};

use crate::{Cluster, Experiment, Group, Profile, Recipe, Run, RunResult, Scenario};

/// Any change shifts the timing of a run, so a smaller scenario may need another seed to fail.
/// Each pass tries more of them.
const SEEDS_PER_PASS: [u64; 4] = [1, 6, 40, 200];
/// A failure this small is not worth the last, slowest pass.
const READABLE: (u32, usize) = (3, 4);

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
    scenario: Scenario,
    result: RunResult,
}

struct Search<'a> {
    experiment: &'a Experiment,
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
        let best = Best { scenario: self.scenario().fixed(seed), result };
        let mut search =
            Search { experiment: self, property, started: Instant::now(), budget, best, runs: 1 };
        for seeds in SEEDS_PER_PASS {
            let scenario = &search.best.scenario;
            let is_readable = scenario.most_clients() <= READABLE.0 && scenario.faults.len() <= READABLE.1;
            if is_readable && Some(&seeds) == SEEDS_PER_PASS.last() {
                break;
            }
            while search.pass(seeds) {}
        }
        let Best { scenario, result } = search.best;
        let run = self.with_scenario(scenario.clone()).expect("it has run before").record(result.seed);
        Some(Shrunk { scenario, run, runs: search.runs })
    }
}

impl Search<'_> {
    /// Tries each smaller scenario once. Returns whether any of them failed too.
    fn pass(&mut self, seeds: u64) -> bool {
        let mut improved = false;
        for edits in
            [without_faults, with_fewer_clients, with_less_work, with_a_plainer_cluster, with_plainer_faults]
        {
            let mut place = 0;
            while let Some(mut candidate) = edits(&self.best).into_iter().nth(place) {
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

    fn adopt_if_failing(&mut self, candidate: Scenario, seeds: u64) -> bool {
        let Ok(experiment) = self.experiment.with_scenario(candidate) else { return false };
        let first = self.best.result.seed;
        for seed in (0..seeds)
            .map(|offset| first.wrapping_add(offset))
            .take_while(|_| self.started.elapsed() < self.budget)
        {
            self.runs += 1;
            let result = experiment.run(seed);
            if result.violations.first().is_some_and(|violation| violation.property == self.property) {
                self.best.scenario = experiment.scenario().fixed(seed);
                self.best.result = result;
                return true;
            }
        }
        false
    }
}

fn edited(scenario: &Scenario, edit: impl FnOnce(&mut Scenario)) -> Scenario {
    let mut copy = scenario.clone();
    edit(&mut copy);
    copy
}

/// First without those that never struck or struck too late to matter, then without halves, quarters...
fn without_faults(Best { scenario, result }: &Best) -> Vec<Scenario> {
    let in_time = result.faults.iter().filter(|fault| fault.time <= result.violations[0].time);
    let mut in_time: Vec<_> = in_time.map(|fault| fault.index).collect();
    in_time.sort_unstable();
    let relevant = in_time.iter().map(|index| scenario.faults[*index].clone()).collect();
    let mut candidates = vec![edited(scenario, |copy| copy.faults = relevant)];
    let count = scenario.faults.len();
    for length in
        std::iter::successors(Some(count), |length| Some(length / 2)).take_while(|length| *length > 0)
    {
        let without =
            |start: usize| edited(scenario, |copy| _ = copy.faults.drain(start..count.min(start + length)));
        candidates.extend((0..count).step_by(length).map(without));
    }
    candidates
}

fn each_group(scenario: &Scenario, edits: &[fn(&mut Group)]) -> Vec<Scenario> {
    let apply = |edit: fn(&mut Group), place: usize| edited(scenario, |copy| edit(&mut copy.clients[place]));
    edits.iter().flat_map(|edit| (0..scenario.clients.len()).map(move |place| apply(*edit, place))).collect()
}

fn with_fewer_clients(best: &Best) -> Vec<Scenario> {
    each_group(
        &best.scenario,
        &[
            |group| group.count = 0.into(),
            |group| group.count = group.count.high.div_ceil(2).into(),
            |group| group.count = group.count.high.saturating_sub(1).into(),
        ],
    )
}

fn with_less_work(best: &Best) -> Vec<Scenario> {
    each_group(
        &best.scenario,
        &[
            |group| group.rounds = 1.into(),
            |group| group.rounds = group.rounds.high.div_ceil(2).into(),
            |group| group.spread = None,
            |group| group.think = Between::default(),
            |group| group.hold = Between::default(),
            |group| group.start_at = Between::default(),
            |group| group.connect_at = Between::default(),
            |group| group.acquire_timeout = None,
            |group| group.resource = None,
            |group| group.close = false,
        ],
    )
}

fn with_a_plainer_cluster(Best { scenario, .. }: &Best) -> Vec<Scenario> {
    let edits: [fn(&mut Cluster); 8] = [
        |cluster| cluster.servers = cluster.most_servers().saturating_sub(2).max(1).into(),
        |cluster| cluster.snapshot_count = None,
        |cluster| cluster.snapshot_chunk_bytes = None,
        |cluster| cluster.snapshots_kept = None,
        |cluster| cluster.log_file_bytes = None,
        |cluster| cluster.diff_entries = None,
        |cluster| cluster.zxids_until_rollover = None,
        |cluster| cluster.sequences_until_wrap = None,
    ];
    let clusters = edits.map(|edit| edited(scenario, |copy| edit(&mut copy.cluster)));
    clusters.into_iter().chain([edited(scenario, |copy| copy.profile = Profile::Lan.into())]).collect()
}

/// Earlier faults let the work shrink further.
fn with_plainer_faults(Best { scenario, .. }: &Best) -> Vec<Scenario> {
    let edits: [fn(&mut FaultSpec); 4] = [
        |fault| fault.nth = fault.nth.map(|nth| nth.high / 2).filter(|nth| *nth > 1).map(Between::from),
        |fault| fault.at = fault.at.map(|at| at.high.as_secs() / 2).filter(|at| *at > 0).map(seconds),
        |fault| fault.after = None,
        |fault| {
            let half = fault.lasts.map(|lasts| lasts.high.as_secs() / 2).filter(|half| *half > 0);
            fault.lasts = half.map(seconds).or(fault.lasts);
        },
    ];
    let apply =
        |edit: fn(&mut FaultSpec), place: usize| edited(scenario, |copy| edit(&mut copy.faults[place]));
    edits.iter().flat_map(|edit| (0..scenario.faults.len()).map(move |place| apply(*edit, place))).collect()
}

fn seconds(count: u64) -> Between<Duration> {
    Duration::from_secs(count).into()
}
