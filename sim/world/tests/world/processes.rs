use std::time::Duration;

use zksim_faults::{FaultSpec, Kind, Target};
use zksim_history::{ClientId, NodeId};
use zksim_host::{BoxFuture, Env};
use zksim_world::Breakdown;

use crate::{COSTS, Main, Pair, idle, note, notes, run_with, seconds};

struct Farewell(Env);

impl Drop for Farewell {
    fn drop(&mut self) {
        note(&self.0, "farewell");
    }
}

/// Sleeps 10 s, and says how far its wall clock moved.
fn sleeper(env: Env) -> BoxFuture<()> {
    Box::pin(async move {
        let (_farewell, wall_start) = (Farewell(env.clone()), env.wall_millis());
        env.sleep(seconds(10)).await;
        note(&env, (env.wall_millis() - wall_start + 500).div_euclid(1000));
    })
}

fn sleeper_notes(fault: FaultSpec) -> String {
    notes(1, Pair(idle, sleeper), &[fault]).join("; ")
}

#[test]
fn a_killed_process_runs_no_destructor_that_anyone_sees() {
    let kill = FaultSpec::new(Kind::Kill, Target::AnyClient).at(seconds(1));
    assert_eq!(sleeper_notes(kill.clone()), "");
    assert_eq!(sleeper_notes(kill.lasts(seconds(2))), "13.0000 10; 13.0000 farewell");
}

#[test]
fn a_destructor_that_panics_in_a_killed_process_harms_nobody() {
    struct SpawnsOnTokio;

    impl Drop for SpawnsOnTokio {
        fn drop(&mut self) {
            tokio::spawn(async {});
        }
    }

    let holder: Main = |env| {
        Box::pin(async move {
            let _guard = SpawnsOnTokio;
            note(&env, "holds");
            idle(env).await;
        })
    };
    let restart = FaultSpec::new(Kind::Restart, Target::AnyClient).at(seconds(1));
    assert_eq!(notes(1, Pair(idle, holder), &[restart]), ["0.0000 holds", "1.0000 holds"]);
}

#[test]
fn a_paused_process_wakes_late_with_its_clock_moved_on() {
    let pause = FaultSpec::new(Kind::Pause, Target::AnyClient).at(seconds(9)).lasts(seconds(5));
    assert_eq!(sleeper_notes(pause), "14.0000 14; 14.0000 farewell");
}

#[test]
fn drift_moves_timers_and_a_wall_clock_step_does_not() {
    let slow = FaultSpec::new(Kind::SlowClock, Target::AnyClient).ppm(10_000);
    assert_eq!(sleeper_notes(slow), "10.1010 10; 10.1010 farewell");
    let step = FaultSpec::new(Kind::ClockBack, Target::AnyClient).at(seconds(1)).by(seconds(60));
    assert_eq!(sleeper_notes(step), "10.0000 -50; 10.0000 farewell");
}

fn breakdown(client: Main) -> Breakdown {
    run_with(1, COSTS, Pair(idle, client), &[]).1.breakdown.unwrap()
}

#[test]
fn tokios_own_timer_fails_with_a_message_that_names_env() {
    let breakdown = breakdown(|_| Box::pin(async { tokio::time::sleep(Duration::from_secs(1)).await }));
    let Breakdown::Panic { node: NodeId::Client(ClientId(1)), message } = breakdown else {
        panic!("{breakdown:?}")
    };
    assert!(message.contains("`Env`") && message.contains("processes.rs"), "{message}");
}

#[test]
fn a_task_that_never_waits_ends_the_run() {
    let spinner: Main = |_| {
        Box::pin(std::future::poll_fn(|context| {
            context.waker().wake_by_ref();
            std::task::Poll::Pending
        }))
    };
    assert_eq!(breakdown(spinner), Breakdown::Spinning(NodeId::Client(ClientId(1))));
}
