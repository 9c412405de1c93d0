//! Runs a search within its budgets, and turns what it found into verdicts.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use stateright::{Checker, Model as _};
use zksim_history::{Record, Time};

use super::search::{ASSERTIONS, Search, Subject};
use super::{Bounds, Claim, Counterexample, Ending, Model, Outcome, Verdict, Walks, shortest, walks};

/// How often budgets are checked and progress is reported.
const POLL: Duration = Duration::from_millis(20);
/// The most that a pass may add to a process which is already at its memory budget.
const MOST_HEADROOM: u64 = 128 << 20;

/// How to search, and at what cost.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Worker threads of an exhaustive search.
    pub threads: NonZeroUsize,
    /// The time for the search, and as much again for shortening each counterexample.
    pub time: Duration,
    /// The resident memory of the whole process, in bytes, past which a search may not make it grow.
    pub memory: u64,
    /// Take random walks instead of visiting every state.
    pub walks: Option<Walks>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            time: Duration::from_secs(600),
            memory: 8 << 30,
            walks: None,
        }
    }
}

/// How far a search has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The property whose counterexample is being shortened, once the search itself is over.
    pub shortening: Option<&'static str>,
    /// The different states reached.
    pub unique_states: u64,
    /// The time taken.
    pub elapsed: Duration,
    /// The process's resident memory, in bytes.
    pub memory: u64,
}

/// Keeps one pass within the budgets.
pub(super) struct Meter<'a> {
    time: Duration,
    memory: u64,
    shortening: Option<&'static str>,
    started: Instant,
    report: &'a mut dyn FnMut(Progress),
}

impl<'a> Meter<'a> {
    fn new(options: &Options, shortening: Option<&'static str>, report: &'a mut dyn FnMut(Progress)) -> Self {
        let memory = memory_ceiling(options.memory, resident_memory());
        Self { time: options.time, memory, shortening, started: Instant::now(), report }
    }

    /// Reports progress, and returns the budget that has run out.
    pub fn read(&mut self, unique_states: u64) -> Option<Ending> {
        let elapsed = self.started.elapsed();
        let memory = resident_memory();
        (self.report)(Progress { shortening: self.shortening, unique_states, elapsed, memory });
        let out_of_memory = (memory > self.memory).then_some(Ending::OutOfMemory);
        out_of_memory.or((elapsed >= self.time).then_some(Ending::OutOfTime))
    }
}

fn resident_memory() -> u64 {
    memory_stats::memory_stats().map_or(0, |usage| usage.physical_mem as u64)
}

/// An allocator keeps what an earlier pass has freed, and the next pass uses it again. So a pass that
/// starts at the budget is stopped only once it makes the process grow.
pub(super) fn memory_ceiling(budget: u64, resident: u64) -> u64 {
    budget.max(resident + MOST_HEADROOM.min(budget / 4))
}

/// What one pass found.
pub(super) struct Pass<Action> {
    pub ending: Ending,
    pub unique_states: u64,
    /// The runs of leaps at whose ends a property broke.
    pub runs: Vec<Vec<Action>>,
}

/// Checks a model's claims. `name` and `bounds` only label the outcome.
pub fn check<M: Model>(
    name: &'static str,
    bounds: Bounds,
    model: M,
    options: &Options,
    report: &mut dyn FnMut(Progress),
) -> Outcome {
    let subject = Arc::new(Subject::new(model));
    let started = Instant::now();
    let meter = Meter::new(options, None, report);
    let pass = match options.walks {
        Some(walks) => walks::take(&subject, walks, meter),
        // Depth first keeps no frontier in memory.
        None => supervise(Search::new(&subject).checker().threads(options.threads.get()).spawn_dfs(), meter),
    };
    let mut outcome = Outcome {
        model: name,
        bounds,
        assumptions: subject.model.assumptions(),
        random_walks: options.walks,
        unique_states: pass.unique_states,
        exhausted: pass.ending == Ending::Exhausted,
        ending: pass.ending,
        wall_seconds: started.elapsed().as_secs_f64(),
        properties: Default::default(),
        witnesses: Default::default(),
        counterexamples: Vec::new(),
    };

    for (index, claim) in subject.claims.iter().enumerate() {
        let reached = subject.witnessed[index].iter().map(|witnessed| witnessed.load(Relaxed));
        let witnesses: BTreeMap<_, _> = claim.witnesses.iter().map(|(name, _)| *name).zip(reached).collect();
        let is_witnessed = witnesses.values().all(|reached| *reached);
        let verdict = verdict(claim, subject.broken[index].load(Relaxed), is_witnessed, pass.ending);
        outcome.witnesses.insert(claim.name, witnesses);
        outcome.properties.insert(claim.name, verdict);
    }
    if subject.panicked.load(Relaxed) {
        outcome.properties.insert(ASSERTIONS, Verdict::Broken);
    }

    for (&property, verdict) in &outcome.properties {
        if matches!(verdict, Verdict::Broken | Verdict::BrokenAsExpected) {
            let shortest = shortest::run(&subject, property, Meter::new(options, Some(property), report));
            let found = pass.runs.iter().map(|run| (subject.spell_out(run), false));
            let mut runs = shortest.map(|run| (run, true)).into_iter().chain(found);
            outcome
                .counterexamples
                .extend(runs.find_map(|(run, shortest)| tell(&subject, property, &run, shortest)));
        }
    }
    outcome
}

fn verdict<M: Model>(claim: &Claim<M>, is_broken: bool, is_witnessed: bool, ending: Ending) -> Verdict {
    match (claim.is_promised, ending) {
        (true, _) if is_broken => Verdict::Broken,
        (false, _) if is_broken => Verdict::BrokenAsExpected,
        (false, Ending::Exhausted) => Verdict::NotBrokenAsExpected,
        (true, Ending::Exhausted) if is_witnessed => Verdict::Held,
        (true, Ending::Exhausted) => Verdict::Unwitnessed,
        (true, Ending::WalksTaken) if is_witnessed => Verdict::HeldOnWalks,
        _ => Verdict::Undecided,
    }
}

/// Waits for stateright's workers, and stops them if a budget runs out.
fn supervise<M: Model>(mut checker: impl Checker<Search<M>>, mut meter: Meter<'_>) -> Pass<M::Action> {
    let workers = checker.handles();
    while !workers.iter().all(thread::JoinHandle::is_finished) {
        if let Some(spent) = meter.read(checker.unique_state_count() as u64) {
            checker.model().ending.get_or_init(|| spent);
        }
        thread::sleep(POLL);
    }
    for worker in workers {
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
    checker.model().replaying.store(true, Relaxed);
    Pass {
        ending: *checker.model().ending.get_or_init(|| Ending::Exhausted),
        unique_states: checker.unique_state_count() as u64,
        runs: checker
            .discovery(Search::<M>::PROPERTY)
            .map(stateright::Path::into_actions)
            .into_iter()
            .collect(),
    }
}

/// Replays a run, and puts it into words if it breaks the property.
fn tell<M: Model>(
    subject: &Subject<M>,
    property: &'static str,
    run: &[M::Action],
    shortest: bool,
) -> Option<Counterexample> {
    let (mut steps, mut records) = (Vec::new(), subject.prologue());
    let mut reached = subject.start();
    for (number, action) in (1..).zip(run) {
        let step = subject.narrate(&reached, action);
        let time = Time::ZERO + Duration::from_millis(number);
        steps.push(step.text);
        records.extend(step.records.into_iter().map(|record| Record { time, local_time: time, ..record }));
        reached = subject.next(&reached, action).expect("a model takes the same steps every time");
    }
    Some(Counterexample {
        property,
        objection: subject.objection(property, &reached)?,
        shortest,
        steps,
        records,
    })
}
