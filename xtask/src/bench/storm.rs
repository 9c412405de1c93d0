//! Many real clients on one lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::task::JoinSet;
use zksim_client::{Client, Config};
use zksim_host::Env;
use zksim_recipes::{Lock, Mutex, NaiveLock};
use zksim_scenarios::Recipe;

use super::curator::Sessions;
use super::rig::{Cluster, Rig};
use super::table::{Samples, Target};
use crate::peers::PATIENCE;

/// As in the `lock-storm` scenario and in `CuratorBench.java`.
const SESSION_TIMEOUT: Duration = Duration::from_secs(40);
/// Apache ZooKeeper's listen backlog is 50.
const CONNECTING_AT_ONCE: usize = 32;

/// Every client starts at once, and takes and releases the lock so many times with no hold.
#[derive(Clone, Copy)]
pub struct Storm {
    pub lock: Recipe,
    pub rounds: u32,
}

/// How a storm went.
pub struct Weathered {
    /// From the first acquire to the last release.
    pub seconds: f64,
    /// The time that each acquire took.
    pub acquire_millis: Samples,
}

/// One of our clients for each of `envs`, spread evenly over the servers.
pub async fn connect(cluster: &Cluster, envs: impl Iterator<Item = Env>) -> Result<Vec<Client>> {
    let mut clients: Vec<Client> = Vec::new();
    for (env, server) in envs.zip(cluster.addresses.iter().cycle()) {
        let config = Config::new(server.to_string()).with_session_timeout(SESSION_TIMEOUT);
        clients.push(Client::new(&env, Config { connection_timeout: PATIENCE, ..config })?);
        if let Some(earlier) = clients.iter().nth_back(CONNECTING_AT_ONCE) {
            earlier.connected().await?;
        }
    }
    for client in &clients {
        client.connected().await?;
    }
    Ok(clients)
}

pub async fn close(clients: Vec<Client>) {
    JoinSet::from_iter(clients.into_iter().map(|client| async move { client.close().await }))
        .join_all()
        .await;
}

impl Storm {
    /// Runs it with our clients and locks, and fails if two hold at once.
    pub async fn run(self, clients: &[Client]) -> Result<Weathered> {
        let path = format!("/storm-{:x}", clients[0].env().random());
        let (start, is_held, mut contenders) = (Instant::now(), Arc::<AtomicBool>::default(), JoinSet::new());
        for client in clients {
            let lock = match self.lock {
                Recipe::Naive => NaiveLock::new(client, &path)?.into(),
                _ => Mutex::new(client, &path)?.into(),
            };
            contenders.spawn(contend(lock, self.rounds, is_held.clone()));
        }
        let mut waits = Vec::new();
        while let Some(contender) = contenders.join_next().await {
            waits.extend(contender??);
        }
        Ok(Weathered { seconds: start.elapsed().as_secs_f64(), acquire_millis: waits.into_iter().collect() })
    }
}

async fn contend(lock: Lock, rounds: u32, is_held: Arc<AtomicBool>) -> Result<Vec<f64>> {
    let mut waits = Vec::new();
    for _ in 0..rounds {
        let asked = Instant::now();
        let guard = lock.acquire_timeout(PATIENCE).await?.context("a lock was never granted")?;
        waits.push(asked.elapsed().as_secs_f64() * 1e3);
        ensure!(!is_held.swap(true, Ordering::SeqCst), "two clients held the lock");
        // On one thread, no other holder could otherwise be seen.
        tokio::task::yield_now().await;
        is_held.store(false, Ordering::SeqCst);
        guard.release().await?;
    }
    Ok(waits)
}

pub async fn mutex(rig: &Rig) -> Result<()> {
    let (cluster, count) = (rig.warmed_for_storms().await?, rig.count(1000));
    let storm = Storm { lock: Recipe::Fair, rounds: 2 };
    let grants = f64::from(count * storm.rounds);
    let clients = connect(cluster, (0..count).map(|_| Env::tokio())).await?;
    let [mut curators, mut ours] = <[Samples; 2]>::default();
    for _ in rig.samples(5) {
        curators.push(grants / rig.curator().await?.storm(&Sessions::pinned(cluster, count), storm).await?);
        ours.push(grants / storm.run(&clients).await?.seconds);
    }
    close(clients).await;
    let work = format!("Mutex on Apache ZooKeeper, {count} clients: grants/s, Curator's and ours");
    rig.tables.compare("mutex", &work, Some(&curators), &ours, Target::Times(2.0))
}
