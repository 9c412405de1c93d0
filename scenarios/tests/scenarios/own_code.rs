use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use zksim_scenarios::prelude::*;
use zksim_scenarios::{Experiment, Violation};

fn first_violation(describe: impl Fn(&mut Simulation) + Send + Sync + 'static) -> Violation {
    Experiment::describe(describe).unwrap().record_twice(1).result.violations.remove(0)
}

#[test]
fn a_counter_behind_the_mutex_counts_every_increment_through_a_leader_crash() {
    let summary = simulate(0..4, |sim| {
        let counter = Resource::unfenced(0);
        let total = counter.clone();
        sim.clients(3, move |client, env| {
            let counter = counter.clone();
            async move {
                let guard = Mutex::new(&client, "/lock")?.acquire().await?;
                let seen = counter.read(&env, guard.token()).await?;
                Ok(counter.write(&env, &seen, seen.value + 1).await?)
            }
        });
        sim.fault(FaultSpec::new(Kind::Kill, Target::Leader).on(Signal::Granted));
        sim.at_rest(
            "all-counted",
            move || if total.peek() == 3 { Ok(()) } else { Err(format!("{}", total.peek())) },
        );
    });
    assert_eq!((summary.runs, summary.faults_fired["kill"], summary.grants), (4, 4, 12));
}

#[test]
fn a_panic_is_a_failure_that_names_its_place() {
    let violation = first_violation(|sim| _ = sim.clients(1, |_, _| async { panic!("out of {}", "luck") }));
    assert_eq!(violation.property, "no-panic");
    assert!(
        violation.message.contains("out of luck at") && violation.message.contains("own_code.rs"),
        "{violation}"
    );
}

#[test]
fn an_error_is_a_failure() {
    let violation = first_violation(|sim| {
        _ = sim.clients(1, |client, _| async move { Ok(client.delete("/none", -1).await?) })
    });
    assert!(violation.property == "no-error" && violation.message.contains("NoNode"), "{violation}");
}

#[test]
fn work_that_never_ends_is_a_failure() {
    let violation = first_violation(|sim| {
        sim.scenario.time_limit = Duration::from_secs(30).into();
        sim.clients(1, |_, _| std::future::pending());
    });
    assert!(violation.property == "termination" && violation.message.contains("client-1"), "{violation}");
}

#[test]
fn an_invariant_is_checked_after_every_event() {
    let violation = first_violation(|sim| {
        sim.clients(1, |client, _| async move { Ok(client.ensure_path("/forbidden").await?) });
        sim.invariant("nothing-forbidden", |record| {
            if record.to_string().contains("created /forbidden") {
                Err("it was created".to_owned())
            } else {
                Ok(())
            }
        });
    });
    assert_eq!(violation.property, "nothing-forbidden");
}

#[test]
fn an_invariant_that_stays_broken_hides_no_other() {
    let experiment = Experiment::describe(|sim| {
        sim.clients(1, |client, _| async move {
            for number in 0..30 {
                client.ensure_path(&format!("/{number}")).await?;
            }
            Ok(())
        });
        sim.invariant("noisy", |_| Err("again".to_owned()));
        sim.at_rest("late", || Err("at last".to_owned()));
    });
    let result = experiment.unwrap().run(1);
    assert!(result.events > 100 && result.broke("late"), "{:?}", result.violations);
    assert_eq!(result.properties["noisy"].broken, result.events);
}

#[test]
#[should_panic(expected = "determinism broke")]
fn even_a_short_test_runs_a_seed_twice() {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    simulate(7..8, |sim| {
        sim.clients(1, |client, _| async move {
            Ok(client.ensure_path(&format!("/{}", RUNS.fetch_add(1, Relaxed))).await?)
        });
    });
}

#[test]
fn state_that_outlives_a_run_is_caught_at_the_first_event_that_differs() {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    let violation = first_violation(|sim| {
        sim.clients(1, |client, _| async move {
            Ok(client.ensure_path(&format!("/{}", RUNS.fetch_add(1, Relaxed))).await?)
        });
    });
    assert_eq!(violation.property, "determinism");
    assert!(violation.message.contains("/0` against") && violation.message.contains("/1`"), "{violation}");
}

#[test]
#[expect(clippy::disallowed_types, reason = "users' code has them")]
fn the_order_of_a_hash_map_follows_from_the_seed() {
    let sweep = Sweep { verify_determinism: true, ..(0..2).into() };
    let summary = simulate_with(sweep, |sim| {
        let paths: std::collections::HashSet<_> = (0..10).map(|number| format!("/{number}")).collect();
        sim.clients(1, move |client, _| {
            let paths = paths.clone();
            async move {
                for path in paths {
                    client.ensure_path(&path).await?;
                }
                Ok(())
            }
        });
    });
    assert_eq!(summary.run_twice, 2);
}

#[test]
fn the_lock_checkers_judge_a_lock_of_ones_own() {
    let violation = first_violation(|sim| {
        sim.clients(2, |client, env| async move {
            let mut report = LockReport::exclusive(&env, "/lock");
            // It looks and then creates, and takes no notice of losing the race in between.
            if client.exists("/lock").await?.is_none() {
                _ = client.create("/lock", "", CreateMode::Ephemeral).await;
                report.granted(Zxid(env.now().0 as i64));
                env.sleep(Duration::from_secs(1)).await;
            }
            Ok(())
        })
        .start_at = Duration::from_secs(2).into();
    });
    assert_eq!((violation.property.as_str(), violation.nodes.len()), ("mutual-exclusion", 2));
}

#[test]
fn a_call_to_tokios_own_timer_fails_with_a_message_that_names_env() {
    let violation = first_violation(|sim| {
        sim.clients(1, |_, _| async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            Ok(())
        });
    });
    assert!(violation.property == "no-panic" && violation.message.contains("`Env`"), "{violation}");
}

#[test]
fn an_assertion_in_a_check_breaks_that_check_at_its_time() {
    let violation = first_violation(|sim| {
        sim.clients(1, |client, _| async move { Ok(client.ensure_path("/a").await?) });
        sim.at_rest("tidy", || panic!("left over"));
    });
    assert!(violation.property == "tidy" && violation.message.contains("left over") && violation.time.0 > 0);
}
