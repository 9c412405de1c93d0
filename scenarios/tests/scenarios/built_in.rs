use std::collections::BTreeSet;
use std::num::NonZero;
use std::ops::ControlFlow::Continue;
use std::time::Duration;

use zksim_history::{Event, RecipeEvent, WorldEvent};
use zksim_scenarios::{
    BUILT_IN, Experiment, OnTimeout, Protection, Recipe, RunResult, Scenario, Summary, Sweep, SweepResult,
    built_in,
};

use crate::experiment;

#[test]
fn every_built_in_but_the_pitfalls_passes() {
    for (name, _) in
        BUILT_IN.iter().filter(|(name, _)| !name.starts_with("pitfall-") && *name != "lock-storm")
    {
        let result = Sweep::from(0..4).run(&experiment(name), |_| Continue(()));
        assert!(result.runs.is_empty(), "{name}: {:?}", result.summary.causes);
        assert!(!result.summary.is_incomplete(), "{name}");
    }
}

#[test]
fn each_pitfall_breaks_its_property_and_its_fix_does_not() {
    type Fix = fn(&mut zksim_scenarios::Group);
    let pitfalls: [(&str, &str, Fix); 3] = [
        ("pitfall-ignored-timeout", "no-lost-update", |group| group.on_timeout = OnTimeout::Skip),
        ("pitfall-paused-holder", "no-lost-update", |group| group.resource = Some(Protection::Fenced)),
        ("pitfall-cut-off-follower", "mutual-exclusion", |group| group.recipe = Recipe::Fair.into()),
    ];
    for (name, property, fix) in pitfalls {
        assert!(experiment(name).run(1).broke(property), "{name}");
        let mut fixed = built_in(name).unwrap();
        fix(&mut fixed.clients[0]);
        let result = Experiment::new(fixed).unwrap().run(1);
        assert!(result.passed, "{name}: {:?}", result.violations);
    }
}

fn storm(recipe: Recipe) -> RunResult {
    let mut scenario = built_in("lock-storm").unwrap();
    scenario.scale_clients(60).unwrap();
    scenario.clients[0].recipe = recipe.into();
    let result = Experiment::new(scenario).unwrap().run(42);
    assert!(result.passed && result.measures.grants == 60, "{:?}", result.violations);
    result
}

#[test]
fn a_release_of_the_fair_lock_wakes_one_waiter_and_of_the_naive_lock_a_herd() {
    assert_eq!(storm(Recipe::Fair).measures.most_woken_at_once, 1);
    let naive = storm(Recipe::Naive);
    assert!(naive.measures.most_woken_at_once > 30, "{:?}", naive.measures);
    assert!(naive.properties["fifo"].unpromised > 0);
}

#[test]
fn a_killed_holder_blocks_the_lock_until_its_session_expires() {
    let text = "[[clients]]\ncount = 2\nhold = '1s'\nsession_timeout = '4s'\n\
                [[faults]]\nkind = 'kill'\ntarget = 'holder'\n";
    let run = Experiment::new(Scenario::parse("killed", text).unwrap()).unwrap().record(1);
    assert!(run.result.passed, "{:?}", run.result.violations);
    let time_of =
        |wanted: fn(&Event) -> bool| run.history.iter().rfind(|record| wanted(&record.event)).unwrap().time;
    let blocked = time_of(|event| matches!(event, Event::Recipe(RecipeEvent::Granted { .. })))
        - time_of(|event| matches!(event, Event::World(WorldEvent::Stopped)));
    assert!((Duration::from_millis(3900)..Duration::from_secs(8)).contains(&blocked), "{blocked:?}");
}

#[test]
fn a_seed_gives_one_run_and_other_seeds_give_others() {
    let experiment = experiment("chaos");
    let runs: Vec<_> = (0..4).map(|seed| experiment.record_twice(seed).result).collect();
    assert!(runs.iter().all(|run| !run.broke("determinism") && *run == experiment.run(run.seed)));
    assert_eq!(runs.iter().map(|run| &run.trace_hash).collect::<BTreeSet<_>>().len(), 4);
}

#[test]
fn a_seeds_choices_written_to_a_file_give_the_same_run() {
    let chaos = experiment("chaos");
    for seed in [0, 1, 2, u64::MAX] {
        let written = Scenario::parse("chaos", &chaos.scenario().fixed(seed).to_toml()).unwrap();
        assert_eq!(written.seed, Some(seed));
        assert_eq!(Experiment::new(written).unwrap().run(seed), chaos.run(seed));
    }
}

#[test]
fn jobs_and_shards_do_not_change_a_sweeps_result() {
    let experiment = experiment("pitfall-paused-holder");
    let sweep = |jobs, shard: &str| {
        let shard = shard.parse().unwrap();
        Sweep { jobs: NonZero::new(jobs), shard, ..(0..7).into() }.run(&experiment, |_| Continue(()))
    };
    let timeless = |result: SweepResult| (result.runs, Summary { wall_seconds: 0.0, ..result.summary });
    let mut sharded = sweep(2, "2/2");
    sharded.merge(sweep(3, "1/2"));
    assert_eq!(sharded.summary.runs, 7);
    assert_eq!(timeless(sharded), timeless(sweep(1, "1/1")));
}

#[test]
fn a_common_failure_does_not_crowd_out_the_example_of_a_rare_one() {
    let failure = experiment("pitfall-ignored-timeout").run(1);
    let mut total = SweepResult::default();
    for seed in 0..1010 {
        let mut run = RunResult { seed, ..failure.clone() };
        if seed >= 1005 {
            run.violations[0].property = "rare".to_owned();
        }
        total.merge(SweepResult { summary: Summary::from(&run), runs: vec![run] });
    }
    let examples = total.summary.causes.keys().map(|cause| total.example_of(cause).unwrap().seed);
    assert_eq!((Vec::from_iter(examples), total.runs.len()), (vec![0, 1005], 1001));
}

#[test]
fn clients_are_shared_out_in_the_groups_own_proportions() {
    let counts = |total| {
        let mut scenario = Scenario::parse("mix", "[[clients]]\ncount = 9\n[[clients]]\ncount = 1").unwrap();
        scenario.scale_clients(total).unwrap();
        [0, 1].map(|group| scenario.clients[group].count.high)
    };
    assert_eq!([2, 10, 100].map(counts), [[1, 1], [9, 1], [90, 10]]);
}

#[test]
fn a_run_whose_faults_never_strike_is_not_a_pass() {
    let text = "[[clients]]\n[[faults]]\nkind = 'kill'\ntarget = 'leader'\non = 'granted'\nnth = 5\n";
    let result = Experiment::new(Scenario::parse("idle", text).unwrap()).unwrap().run(1);
    assert!(!result.passed && !result.exercised && result.violations.is_empty());
}

#[test]
fn shrinking_keeps_only_what_the_failure_needs() {
    let mut scenario = built_in("pitfall-paused-holder").unwrap();
    scenario.scale_clients(6).unwrap();
    scenario.faults.extend(built_in("network-partition").unwrap().faults);
    let experiment = Experiment::new(scenario).unwrap();
    let seed = (0..20).find(|seed| experiment.run(*seed).broke("no-lost-update")).unwrap();
    let shrunk = experiment.shrink(seed, Duration::MAX).unwrap();
    assert_eq!(
        (shrunk.run.result.servers, shrunk.run.result.clients, shrunk.run.result.faults_planned),
        (1, 2, 1)
    );
    let replay = Experiment::new(Scenario::parse("shrunk", &shrunk.scenario.to_toml()).unwrap()).unwrap();
    assert!(replay.run(shrunk.run.result.seed).broke("no-lost-update"));
}

#[test]
fn the_seed_thins_faults_and_bunches_them() {
    let times = |keys: &str| {
        let faults = "[[faults]]\nkind = 'restart'\ntarget = 'server'\nat = '10s..100s'\ncount = 20";
        let scenario = Scenario::parse("swarm", &format!("{keys}\n[[clients]]\n{faults}")).unwrap();
        scenario.fixed(1).faults.iter().map(|fault| fault.at.unwrap().high).collect::<BTreeSet<_>>()
    };
    let span = |times: BTreeSet<Duration>| *times.last().unwrap() - *times.first().unwrap();
    assert!(times("fault_percent = 0").is_empty());
    assert_eq!(times("fault_percent = 100\nbunched_percent = 0"), times(""));
    assert!(span(times("")) > Duration::from_secs(30));
    assert!(span(times("bunched_percent = 100")) <= Duration::from_secs(2));
}
