//! The same storms, with the same client and locks, in the simulator and on Apache ZooKeeper.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use zksim_history::{ClientEvent, ClientId, Event, NodeId};
use zksim_host::Observer;
use zksim_scenarios::{CostOverrides, Experiment};

use super::load::{Load, Operation};
use super::rig::{Cluster, Rig};
use super::storm::{self, Storm};
use super::table::{Samples, figure};
use super::usage;
use crate::choice::{LOCKS, find_scenario};

/// Clients, and their rounds. A small crowd goes round often enough for its median to mean something.
const CROWDS: [(u32, u32); 3] = [(10, 30), (100, 3), (1000, 1)];
/// Each figure, with the least and the most that the prediction may be of the truth.
const FIGURES: [(&str, f64, f64); 3] =
    [("wake-ups per release", 0.7, 1.3), ("requests per grant", 0.7, 1.3), ("median acquire, ms", 0.5, 2.0)];
const HEADING: &[&str] = &[
    "Lock",
    "Clients",
    "Figure",
    "Apache ZooKeeper",
    "Simulated, fitted",
    "Ratio",
    "Verdict",
    "Simulated, `lan`",
];
/// About the size of a listing of a thousand waiters.
const LARGE_KILOBYTES: u32 = 60;

/// One storm's value for each of [`FIGURES`].
type Figures = [f64; 3];

pub async fn run(rig: &Rig) -> Result<()> {
    let cluster = rig.warmed_for_storms().await?;
    let fitted = fit(rig, cluster).await?;
    for lock in LOCKS {
        for (clients, rounds) in CROWDS {
            let (clients, storm, mut runs) = (rig.count(clients).max(2), Storm { lock, rounds }, Vec::new());
            for seed in rig.samples(3) {
                runs.push([observe(storm, clients, cluster).await?, predict(storm, clients, fitted, seed)?]);
            }
            let lan = predict(storm, clients, CostOverrides::default(), 1)?;
            for (index, (name, least, most)) in FIGURES.into_iter().enumerate() {
                let [real, fitted] =
                    [0, 1].map(|side| runs.iter().map(|run| run[side][index]).collect::<Samples>());
                let ratio = fitted.median() / real.median();
                let cells = [
                    lock.to_string(),
                    clients.to_string(),
                    name.to_owned(),
                    real.to_string(),
                    fitted.to_string(),
                    format!("{}x", figure(ratio)),
                    rig.tables.verdict((least..=most).contains(&ratio)),
                    figure(lan[index]),
                ];
                rig.tables.line(HEADING, &cells)?;
            }
        }
    }
    Ok(())
}

/// Works the costs out from plain gets and sets, and prints both. No lock has a part in it.
async fn fit(rig: &Rig, cluster: &Cluster) -> Result<CostOverrides> {
    let single = |operation| Load::single(&cluster.addresses, operation, rig.millis(500));
    let [mut get, mut large_get, mut set, mut serving, mut asking] = <[Samples; 5]>::default();
    for _ in rig.samples(3) {
        get.push(single(Operation::Get).run().await?.p50_millis * 1e3);
        let large = Load { bytes: LARGE_KILOBYTES * 1000, ..single(Operation::Get) };
        large_get.push(large.run().await?.p50_millis * 1e3);
        set.push(single(Operation::Set).run().await?.p50_millis * 1e3);

        // Simulated servers have a core each. Going by the rate makes them as slow as real ones that share.
        let before = usage::cpu_seconds(std::process::id())?;
        let crowded = Load { clients: 48, ..single(Operation::Get) }.run().await?;
        serving.push(cluster.addresses.len() as f64 * 1e6 / crowded.operations_per_second);
        asking.push((usage::cpu_seconds(std::process::id())? - before) * 1e6 / crowded.operations as f64);
    }

    // A get cannot tell the cost of its request from that of its reply, so they keep `lan`'s proportion.
    let (request, message) = (serving.median() * 5.0 / 6.0, serving.median() / 6.0);
    let one_way = (get.median() - serving.median() - asking.median()).max(0.0) / 2.0;
    // A set at a follower adds four messages: to the leader, the proposal, its acknowledgement and the commit.
    let sync = (set.median() - get.median() - 4.0 * (one_way + 2.0 * message)).max(0.0);
    let kilobyte = (large_get.median() - get.median()).max(0.0) / f64::from(2 * LARGE_KILOBYTES);

    let [one_way_text, sync_text] = [one_way, sync].map(|mean| format!("{} on average", figure(mean)));
    let client_message = asking.median() / 2.0;
    let serving_text = format!("`request` {}, `message` {}", figure(request), figure(message));
    for (measured, micros, cost) in [
        ("A server's time for each get, under 48 clients", &serving, serving_text),
        (
            "The client's CPU for each of those",
            &asking,
            format!("`client_message` {}", figure(client_message)),
        ),
        ("One get", &get, format!("`latency` and `jitter` {one_way_text}")),
        ("One set, at a follower", &set, format!("`sync` and `sync_jitter` {sync_text}")),
        ("One get of 60 kB", &large_get, format!("`kilobyte` {}", figure(kilobyte))),
    ] {
        let heading = &["Single operation on Apache ZooKeeper", "µs", "Fitted cost, µs"];
        rig.tables.line(heading, &[measured.to_owned(), micros.to_string(), cost])?;
    }

    let micros = |micros: f64| Some(Duration::from_secs_f64(micros / 1e6));
    // As in `lan`, the random part adds half as much again to a hop, and doubles a sync, on average.
    Ok(CostOverrides {
        latency: micros(one_way / 1.5),
        jitter: micros(one_way / 1.5),
        sync: micros(sync / 2.0),
        sync_jitter: micros(sync),
        request: micros(request),
        message: micros(message),
        client_message: micros(client_message),
        kilobyte: micros(kilobyte),
        // Loopback has no wire, so a byte costs only CPU.
        megabits_per_second: Some(1_000_000),
    })
}

fn predict(storm: Storm, clients: u32, costs: CostOverrides, seed: u64) -> Result<Figures> {
    let mut scenario = find_scenario("lock-storm")?;
    let group = &mut scenario.clients[0];
    (group.recipe, group.count, group.rounds) = (storm.lock.into(), clients.into(), storm.rounds.into());
    scenario.costs = costs;
    let result = Experiment::new(scenario)?.run(seed);
    ensure!(result.passed, "seed {seed} of a simulated storm failed: {:?}", result.violations);
    let measures = result.measures;
    Ok([
        measures.notifications as f64 / measures.releases as f64,
        measures.operations as f64 / measures.grants as f64,
        measures.acquire.context("nothing was granted")?.p50_ms,
    ])
}

/// Counts the same events as the simulator does.
async fn observe(storm: Storm, count: u32, cluster: &Cluster) -> Result<Figures> {
    let counts = Arc::<[AtomicU32; 2]>::default();
    let observer = Observer::new({
        let counts = counts.clone();
        move |record| match record.event {
            Event::Client(ClientEvent::Notified { .. }) => _ = counts[0].fetch_add(1, Ordering::Relaxed),
            Event::Client(ClientEvent::Replied { .. }) => _ = counts[1].fetch_add(1, Ordering::Relaxed),
            _ => {}
        }
    });
    let envs = (1..=count).map(|number| observer.env(NodeId::Client(ClientId(number))));
    let clients = storm::connect(cluster, envs).await?;
    let weathered = storm.run(&clients).await?;
    let [woken, answered] = counts
        .each_ref()
        .map(|total| f64::from(total.load(Ordering::Relaxed)) / f64::from(count * storm.rounds));
    storm::close(clients).await;
    Ok([woken, answered, weathered.acquire_millis.median()])
}
