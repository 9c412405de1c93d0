//! Running the cases of a report.

use std::cmp::Reverse;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use zksim_reports::{Case, Observation, Observer, Point, Totals};
use zksim_scenarios::{Experiment, RunResult, Scenario};

use crate::terminal::progress_bar;

/// Runs every case under every seed, on all cores.
pub fn measure(cases: &[(Case, Experiment)], seeds: Range<u64>) -> Vec<Point> {
    let slots: Vec<Vec<_>> =
        cases.iter().map(|_| seeds.clone().map(|seed| (seed, OnceLock::new())).collect()).collect();
    let mut jobs: Vec<_> =
        cases.iter().zip(&slots).flat_map(|(case, runs)| runs.iter().map(move |run| (case, run))).collect();
    // The largest go first, so that no core is left alone with one at the end.
    jobs.sort_by_key(|((case, _), _)| Reverse(case.clients));

    let (bar, next) = (progress_bar("report", Some(jobs.len() as u64)), AtomicUsize::new(0));
    let work = || {
        while let Some(((case, experiment), (seed, slot))) = jobs.get(next.fetch_add(1, Relaxed)) {
            bar.set_message(case.to_string());
            slot.get_or_init(|| observe(experiment.scenario().clone(), *seed));
            bar.inc(1);
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    std::thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
    bar.finish_and_clear();

    let point = |((case, _), runs): (&(Case, _), Vec<(u64, OnceLock<Observation>)>)| {
        Point::new(case.clone(), &Vec::from_iter(runs.into_iter().filter_map(|(_, slot)| slot.into_inner())))
    };
    cases.iter().zip(slots).map(point).collect()
}

/// Measures a run as it happens. Its history is not kept: a storm's grows with the square of its clients.
fn observe(scenario: Scenario, seed: u64) -> Observation {
    let observer = Arc::new(Mutex::new(Observer::default()));
    let shared = observer.clone();
    let experiment = Experiment::describe(move |simulation| {
        simulation.scenario.clone_from(&scenario);
        let observer = shared.clone();
        simulation.invariant("measured", move |record| {
            observer.lock().observe(record);
            Ok(())
        });
    });
    let RunResult { trace_hash, exercised, violations, measures, .. } =
        experiment.expect("the plan has checked the scenario").run(seed);
    let observer = std::mem::take(&mut *observer.lock());
    observer.finish(Totals {
        seed,
        trace_hash,
        exercised,
        violation: violations.first().map(ToString::to_string),
        releases: measures.releases + measures.lost_guards,
        notifications: measures.notifications,
        bytes: measures.requests.bytes + measures.replies.bytes,
        server_queueing_ms: measures.mean_server_queueing_ms * measures.requests.frames as f64,
        leaderless_seconds: measures.leaderless_seconds,
    })
}
