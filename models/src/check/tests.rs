//! The runner, on a model small enough to know by heart.

use std::time::Duration;

use super::*;

/// Counts up to `top` by ones and threes.
struct Counter {
    top: u64,
    claims: fn() -> Vec<Claim<Self>>,
}

/// A step to this number fails an assertion.
const CURSED: u64 = 1 << 40;

impl Model for Counter {
    type State = u64;
    type Action = u64;

    fn start(&self) -> u64 {
        assert_ne!(self.top, 0, "nowhere to start");
        if self.top == CURSED { CURSED - 4 } else { 0 }
    }

    fn actions(&self, _: &u64, actions: &mut Vec<u64>) {
        actions.extend([3, 1]);
    }

    fn next(&self, count: &u64, step: &u64) -> Option<u64> {
        assert_ne!(count + step, CURSED, "the cursed number");
        Some(count + step).filter(|next| *next <= self.top)
    }

    fn claims(&self) -> Vec<Claim<Self>> {
        (self.claims)()
    }

    fn narrate(&self, _: &u64, step: &u64) -> Step {
        Step { text: format!("add {step}"), records: Vec::new() }
    }

    fn describe(&self, count: &u64) -> String {
        count.to_string()
    }
}

fn never(name: &'static str, number: u64) -> Claim<Counter> {
    Claim::always(name, move |_, count| (*count == number).then(|| format!("it is {number}")))
        .witness("five", |_, count| *count == 5)
}

fn run(top: u64, claims: fn() -> Vec<Claim<Counter>>, options: Options) -> Outcome {
    check("counter", Bounds::default(), Counter { top, claims }, &options, &mut |_| {})
}

#[test]
fn a_claim_holds_once_every_state_is_visited() {
    let outcome = run(20, || vec![never("small", 21)], Options::default());
    assert_eq!((outcome.unique_states, outcome.exhausted, outcome.passed()), (21, true, true));
    assert_eq!(outcome.properties["small"], Verdict::Held);
}

#[test]
fn a_counterexample_is_the_shortest_and_leaves_other_claims_undecided() {
    let outcome = run(20, || vec![never("not-nine", 9), never("small", 21)], Options::default());
    assert!(outcome.failed() && !outcome.exhausted);
    assert_eq!(outcome.properties["small"], Verdict::Undecided);
    let expected = "  The shortest run that breaks not-nine:\n     1. add 3\n     2. add 3\n     3. add 3\n  Now it is 9.\n";
    assert_eq!(outcome.counterexamples[0].to_string(), expected);
}

#[test]
fn a_missing_witness_fails_the_check() {
    let outcome = run(4, || vec![never("small", 21)], Options::default());
    assert_eq!(outcome.properties["small"], Verdict::Unwitnessed);
    assert!(outcome.failed());
}

#[test]
fn an_expected_counterexample_must_exist_and_does_not_end_the_search() {
    let claims = || vec![never("not-nine", 9).expected_to_break(), never("small", 21)];
    let outcome = run(20, claims, Options::default());
    assert!(outcome.passed() && outcome.exhausted);
    assert_eq!(outcome.counterexamples[0].steps.len(), 3);
    assert_eq!(run(8, claims, Options::default()).properties["not-nine"], Verdict::NotBrokenAsExpected);
}

#[test]
fn a_spent_budget_never_reads_as_verified() {
    let no_time = Options { time: Duration::ZERO, ..Options::default() };
    let no_memory = Options { memory: 1, ..Options::default() };
    for (options, ending) in [(no_time, Ending::OutOfTime), (no_memory, Ending::OutOfMemory)] {
        let outcome = run(CURSED - 9, || vec![never("small", CURSED)], options);
        assert_eq!((outcome.ending, outcome.properties["small"]), (ending, Verdict::Undecided));
        assert!(!outcome.exhausted && !outcome.passed() && !outcome.failed());
    }
}

#[test]
fn a_failed_assertion_has_a_counterexample_too() {
    let outcome = run(CURSED, Vec::new, Options::default());
    assert_eq!(outcome.properties["assertions"], Verdict::Broken);
    assert_eq!(outcome.counterexamples[0].steps.len(), 2);
    assert!(outcome.counterexamples[0].objection.contains("the cursed number"));
}

#[test]
fn an_assertion_that_fails_before_the_first_step_is_reported_likewise() {
    for walks in [None, Some(Walks { count: 1, seed: 0 })] {
        let outcome = run(0, Vec::new, Options { walks, ..Options::default() });
        assert_eq!(outcome.properties["assertions"], Verdict::Broken);
        assert!(outcome.counterexamples[0].objection.contains("nowhere to start"));
    }
}

#[test]
fn memory_that_an_earlier_search_left_behind_does_not_stop_the_next() {
    const GIB: u64 = 1 << 30;
    assert_eq!(run::memory_ceiling(8 * GIB, GIB), 8 * GIB);
    assert_eq!(run::memory_ceiling(8 * GIB, 9 * GIB), 9 * GIB + GIB / 8);
}

#[test]
fn random_walks_find_faults_but_prove_nothing() {
    let options = Options { walks: Some(Walks { count: 200, seed: 1 }), ..Options::default() };
    let outcome = run(20, || vec![never("small", 21)], options);
    assert_eq!((outcome.properties["small"], outcome.exhausted), (Verdict::HeldOnWalks, false));
    assert!(outcome.to_string().contains("RANDOM EXPLORATION"));
    assert_eq!(run(20, || vec![never("not-nine", 9)], options).counterexamples[0].steps.len(), 3);
}

#[test]
fn a_fair_run_that_sticks_circles_or_dawdles_misses_its_goal() {
    let runs = FairRuns::new(5);
    let step = |count: &u32| match count {
        20 => None,
        31 => Some(30),
        _ => Some(count + 1),
    };
    let reach = |start| runs.reach(&start, |count| *count == 10, step);
    assert_eq!([5, 4, 7, 19, 30].map(reach), [Ok(()), Err(9), Ok(()), Err(20), Err(31)]);
}
