//! Making a failure small enough to read.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use zksim_faults::{Between, FaultSpec};

use crate::{Cluster, Experiment, Group, Profile, Recipe, Run, RunResult, Scenario};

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
        search.run();
        let Best { scenario, result } = search.best;
        let run = self.with_scenario(scenario.clone()).expect("it has run before").record(result.seed);
        Some(Shrunk { scenario, run, runs: search.runs })
    }
}

impl Search<'_> {
    /// Faults and clients go first, since a failure with little work left is hard to meet again.
    fn run(&mut self) {
        let whole_budget = self.budget;
        self.budget -= whole_budget / 5;
        for (round, seeds) in SEEDS_PER_ROUND.into_iter().enumerate() {
            loop {
                let (scenario, is_quick) = (&self.best.scenario, round < QUICK_ROUNDS);
                let faults =
                    (is_quick || scenario.faults.len() > READABLE_FAULTS).then_some(without_faults as Edits);
                let clients = (is_quick || scenario.most_clients() > READABLE_CLIENTS)
                    .then_some(with_fewer_clients as Edits);
                if !self.pass(faults.into_iter().chain(clients), seeds) {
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
            .map_while(|scenario| self.experiment.with_scenario(scenario).ok())
            .collect();
        let first = self.best.result.seed;
        for (offset, experiment) in (0..seeds).zip(experiments.iter().cycle()) {
            if !self.has_time() {
                break;
            }
            self.runs += 1;
            let result = experiment.run(first.wrapping_add(offset));
            if result.violations.first().is_some_and(|violation| violation.property == self.property) {
                self.best = Best { scenario: experiment.scenario().fixed(result.seed), result };
                return true;
            }
        }
        false
    }
}

/// Gives choices back to the seed: whom faults strike, then at which event of how much work, then when.
fn loosened(scenario: &Scenario) -> [Scenario; 3] {
    let anyone = edited(scenario, |copy| copy.faults.iter_mut().for_each(|fault| fault.pick = None));
    let any_event = edited(&anyone, |copy| {
        copy.faults.iter_mut().flat_map(|fault| &mut fault.nth).for_each(|nth| nth.low = 1);
        // Fewer clients finish sooner, perhaps before the faults.
        let groups = copy.clients.iter_mut().filter(|group| group.recipe() != Recipe::Custom);
        groups.for_each(|group| group.rounds.high = group.rounds.high.max(20));
    });
    let any_time = edited(&any_event, |copy| {
        copy.faults.iter_mut().flat_map(|fault| &mut fault.at).for_each(|at| at.low = Duration::ZERO);
    });
    [anyone, any_event, any_time]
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
    let edits: [fn(&mut FaultSpec); 5] = [
        |fault| fault.nth = fault.nth.map(|nth| nth.high / 2).filter(|nth| *nth > 1).map(Between::from),
        |fault| fault.at = fault.at.map(|at| at.high.as_secs() / 2).filter(|at| *at > 0).map(seconds),
        |fault| fault.after = None,
        |fault| {
            let half = fault.lasts.map(|lasts| lasts.high.as_secs() / 2).filter(|half| *half > 0);
            fault.lasts = half.map(seconds).or(fault.lasts);
        },
        |fault| {
            for time in [&mut fault.at, &mut fault.lasts, &mut fault.by].into_iter().flatten() {
                *time = Duration::from_millis(time.high.as_millis() as u64).into();
            }
        },
    ];
    let apply =
        |edit: fn(&mut FaultSpec), place: usize| edited(scenario, |copy| edit(&mut copy.faults[place]));
    edits.iter().flat_map(|edit| (0..scenario.faults.len()).map(move |place| apply(*edit, place))).collect()
}

fn seconds(count: u64) -> Between<Duration> {
    Duration::from_secs(count).into()
}
