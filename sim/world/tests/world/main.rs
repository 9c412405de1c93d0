//! Each fault does to a small program what it does in real life.

mod disks;
mod links;
mod processes;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use zksim_faults::{FaultSpec, expand};
use zksim_history::{Event, NodeId, ServerId, Time, WorldEvent};
use zksim_host::{BoxFuture, Env};
use zksim_wire::SessionId;
use zksim_world::{Cast, Costs, Outcome, Setup, World};

const COSTS: Costs = Costs {
    latency: Duration::from_micros(150),
    jitter: Duration::ZERO,
    megabits_per_second: 1_000_000,
    sync: Duration::from_millis(1),
    sync_jitter: Duration::ZERO,
    request: Duration::ZERO,
    message: Duration::ZERO,
    client_message: Duration::ZERO,
    kilobyte: Duration::ZERO,
};

type Main = fn(Env) -> BoxFuture<()>;

/// One server and one client.
struct Pair(Main, Main);

impl Cast for Pair {
    async fn script(&self, world: &World) {
        world.run_until(Time::ZERO + seconds(20)).await;
    }

    fn boot(&self, node: NodeId, env: Env) -> BoxFuture<()> {
        if matches!(node, NodeId::Server(_)) { self.0(env) } else { self.1(env) }
    }

    fn expire(&self, _: ServerId, _: SessionId) {
        unreachable!("these programs have no sessions");
    }
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn note(env: &Env, text: impl ToString) {
    env.observe(WorldEvent::Note(text.to_string()));
}

fn idle(_: Env) -> BoxFuture<()> {
    Box::pin(std::future::pending())
}

/// Each note, after the true time of it in seconds.
fn run_with(seed: u64, costs: Costs, pair: Pair, faults: &[FaultSpec]) -> (Vec<String>, Outcome) {
    faults.iter().for_each(|fault| fault.validate(1, 1).unwrap());
    let (notes, plan) = (Arc::new(Mutex::new(Vec::new())), expand(faults, seed));
    let written = notes.clone();
    let observer = Box::new(move |record: &zksim_history::Record| {
        if let Event::World(WorldEvent::Note(text)) = &record.event {
            written.lock().push(format!("{:.4} {text}", record.time.since_start().as_secs_f64()));
        }
    });
    let outcome =
        zksim_world::run(seed, move || (Setup { servers: 1, clients: 1, costs, plan, observer }, pair));
    (std::mem::take(&mut notes.lock()), outcome)
}

fn notes(seed: u64, pair: Pair, faults: &[FaultSpec]) -> Vec<String> {
    let (notes, outcome) = run_with(seed, COSTS, pair, faults);
    assert_eq!(outcome.breakdown, None);
    notes
}
