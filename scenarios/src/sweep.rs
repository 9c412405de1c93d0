//! Running many seeds on all cores.

use std::num::NonZero;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Experiment, RunResult, Shard, Summary, determinism};

/// The first seed and one in so many are run twice even unasked, so that real randomness cannot go unseen.
const RUN_TWICE_ONE_IN: u64 = 101;
/// Bounds the memory of a sweep in which everything fails.
const FAILURES_KEPT: usize = 1000;

/// Which seeds to run, and how.
#[derive(Clone, Debug)]
pub struct Sweep {
    /// The seeds.
    pub seeds: Range<u64>,
    /// Runs only this share of them.
    pub shard: Shard,
    /// Starts no new run after this much real time.
    pub budget: Option<Duration>,
    /// How many runs at a time. By default, one for each core.
    pub jobs: Option<NonZero<usize>>,
    /// Runs every seed twice, and fails those whose two runs differ.
    pub verify_determinism: bool,
    /// Starts no new run once one has failed.
    pub fail_fast: bool,
}

/// What a sweep, or any other set of runs, came to. It is also the JSON of `zksim sim`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SweepResult {
    /// For a sweep, its failing runs: the thousand with the lowest seeds, and the lowest of each cause.
    pub runs: Vec<RunResult>,
    /// The totals.
    pub summary: Summary,
}

impl SweepResult {
    /// The run with the lowest seed that failed for one of the summary's `causes`.
    pub fn example_of(&self, cause: &str) -> Option<&RunResult> {
        self.runs.iter().find(|run| run.cause().as_deref() == Some(cause))
    }

    /// Adds the result of other seeds.
    pub fn merge(&mut self, other: Self) {
        self.summary.merge(other.summary);
        for run in other.runs {
            self.runs.insert(self.runs.partition_point(|earlier| earlier.seed <= run.seed), run);
        }
        // A common failure must not crowd out the only example of a rare one.
        let surplus = self.runs.split_off(FAILURES_KEPT.min(self.runs.len()));
        let lowest_seed = |run: &RunResult| self.summary.causes.get(&run.cause()?)?.seeds.first().copied();
        self.runs.extend(surplus.into_iter().filter(|run| lowest_seed(run) == Some(run.seed)));
    }
}

impl From<Range<u64>> for Sweep {
    fn from(seeds: Range<u64>) -> Self {
        Self {
            seeds,
            shard: Shard::WHOLE,
            budget: None,
            jobs: None,
            verify_determinism: false,
            fail_fast: false,
        }
    }
}

impl Sweep {
    /// How many seeds it has.
    pub fn seed_count(&self) -> u64 {
        let in_all_shards = self.seeds.end.saturating_sub(self.seeds.start);
        in_all_shards.saturating_sub(self.shard.part() - 1).div_ceil(self.shard.parts())
    }

    /// Runs it. `progress` sees the totals after each run, and may interrupt it.
    pub fn run(
        &self,
        experiment: &Experiment,
        progress: impl Fn(&Summary) -> ControlFlow<()> + Sync,
    ) -> SweepResult {
        let started = Instant::now();
        let seeds =
            self.seeds.clone().skip(self.shard.part() as usize - 1).step_by(self.shard.parts() as usize);
        let shared = Mutex::new((seeds, SweepResult::default()));
        let next_seed = || {
            let (seeds, SweepResult { summary, .. }) = &mut *shared.lock();
            let is_over = summary.interrupted
                || (self.fail_fast && summary.failed > 0)
                || self.budget.is_some_and(|budget| started.elapsed() >= budget);
            seeds.next().filter(|_| !is_over)
        };
        let work = || {
            while let Some(seed) = next_seed() {
                let one = self.run_seed(experiment, seed);
                let (_, result) = &mut *shared.lock();
                result.merge(one);
                result.summary.interrupted |= progress(&result.summary).is_break();
            }
        };
        let jobs = self.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
        std::thread::scope(|scope| (0..jobs).for_each(|_| _ = scope.spawn(work)));
        let (_, mut result) = shared.into_inner();
        result.summary.wall_seconds = started.elapsed().as_secs_f64();
        result
    }

    fn run_seed(&self, experiment: &Experiment, seed: u64) -> SweepResult {
        let twice = self.verify_determinism || (seed - self.seeds.start).is_multiple_of(RUN_TWICE_ONE_IN);
        let mut run = experiment.run(seed);
        if twice && experiment.run(seed) != run {
            // Histories can be large, so they are kept only once there is a difference to find.
            run = experiment.record_twice(seed).result;
            if !run.broke(determinism::DETERMINISM) {
                run.add_violation(determinism::unrepeatable());
            }
        }
        let summary = Summary { run_twice: twice.into(), ..Summary::from(&run) };
        SweepResult { runs: Vec::from_iter((summary.failed > 0).then_some(run)), summary }
    }
}
