//! The real server and client on an input and on ten times as much, to show costs that outgrow the job.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use tokio::time::timeout;
use zksim_client::{ANY_VERSION, Client, CreateMode, Pending};
use zksim_host::Env;
use zksim_wire::AddWatchMode;

use super::load::{Load, Operation};
use super::rig::{Cluster, Rig};
use super::storm;
use super::table::figure;
use crate::peers::{PATIENCE, Server, eventually};

const IN_FLIGHT: usize = 512;

/// Three fresh servers, a client at a follower, and the seconds that each step has taken.
struct Trial {
    cluster: Cluster,
    client: Client,
    size: u32,
    steps: Vec<(&'static str, f64)>,
    step_began: Instant,
}

impl Trial {
    /// Ends a step, and begins the next.
    fn took(&mut self, step: &'static str) {
        self.steps.push((step, self.step_began.elapsed().as_secs_f64()));
        self.step_began = Instant::now();
    }

    fn children(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.size).map(|number| format!("/n{number}"))
    }

    /// Kills every server, starts them again, and waits until the client is served.
    async fn restart(&mut self) -> Result<()> {
        for node in 0..self.cluster.addresses.len() {
            self.cluster.ensemble.kill(node).await?;
        }
        self.cluster.ensemble.restart_all().await?;
        eventually("the client to return", async || Ok(self.client.exists("/").await.ok())).await.map(drop)
    }
}

pub async fn run(rig: &Rig) -> Result<()> {
    grow(rig, "nodes", 1_000_000, wide_tree).await?;
    grow(rig, "levels", 5000, deep_tree).await?;
    grow(rig, "bytes", 1_000_000, large_values).await?;
    grow(rig, "watches", 100_000, many_watches).await?;
    grow(rig, "nodes", 100_000, many_ephemerals).await
}

async fn grow(rig: &Rig, unit: &str, large: u32, work: impl AsyncFn(&mut Trial) -> Result<()>) -> Result<()> {
    let run = async |size| {
        let cluster = rig.fresh(Server::Zksim, 3).await?;
        let client = storm::connect(&cluster, [Env::tokio()].into_iter()).await?.remove(0);
        let mut trial = Trial { cluster, client, size, steps: Vec::new(), step_began: Instant::now() };
        work(&mut trial).await.with_context(|| format!("with {size} {unit}"))?;
        anyhow::Ok(trial.steps)
    };
    let size = rig.count(large);
    for ((step, small), (_, large)) in run(size / 10).await?.into_iter().zip(run(size).await?) {
        let [ratio, small, large] = [large / small, small * 1e3, large * 1e3].map(figure);
        let cells = [step.to_owned(), format!("{size} {unit}"), large, small, format!("{ratio}x")];
        rig.tables.line(&["Work", "Size", "ms", "ms at a tenth of the size", "Growth"], &cells)?;
    }
    Ok(())
}

/// Makes the calls in order with many in flight, and returns their answers.
async fn pipeline<T>(calls: impl Iterator<Item = impl Pending<T>>) -> Result<Vec<T>> {
    let (mut calls, mut in_flight, mut answers) = (calls.fuse(), VecDeque::new(), Vec::new());
    loop {
        in_flight.extend(calls.by_ref().take(IN_FLIGHT - in_flight.len()));
        let Some(oldest) = in_flight.pop_front() else { return Ok(answers) };
        answers.push(oldest.await?);
    }
}

async fn wide_tree(trial: &mut Trial) -> Result<()> {
    let (client, data) = (trial.client.clone(), Bytes::from_static(&[b'x'; 100]));
    // The client's follower is the first after the leader.
    let absent = (trial.cluster.ensemble.follower().await? + 1) % trial.cluster.addresses.len();
    trial.cluster.ensemble.kill(absent).await?;
    pipeline(trial.children().map(|path| client.create(&path, data.clone(), CreateMode::Persistent))).await?;
    trial.took("Create children of one node, 100 B each, with a follower down");
    trial.cluster.ensemble.restart(absent).await?;
    trial.took("That follower catches up");
    ensure!(client.get_children("/").await?.0.len() > trial.size as usize, "children are missing");
    trial.took("List them");
    trial.restart().await?;
    trial.took("Kill and restart every server");
    // A snapshot is due once the log is half the size of the tree.
    let load = Load::counted(&trial.cluster.addresses, Operation::Set, trial.size + 100_000).run().await?;
    trial.took("As many sets and 100,000 more, while snapshots are taken");
    trial.steps.push(("The slowest of those sets", load.max_millis / 1e3));
    pipeline(trial.children().map(|path| client.delete(&path, ANY_VERSION))).await?;
    trial.took("Delete the children");
    Ok(())
}

async fn deep_tree(trial: &mut Trial) -> Result<()> {
    let (client, levels) = (trial.client.clone(), 1..=trial.size as usize);
    let paths = || levels.clone().map(|level| "/a".repeat(level));
    let mut watcher = client.add_watch("/a", AddWatchMode::Recursive).await?;
    pipeline(paths().map(|path| client.create(&path, "", CreateMode::Persistent))).await?;
    pipeline(paths().rev().map(|path| client.delete(&path, ANY_VERSION))).await?;
    for _ in 0..2 * trial.size {
        timeout(PATIENCE, watcher.next()).await??;
    }
    trial.took("Create and delete a chain under a recursive watch (100x the bytes of paths)");
    Ok(())
}

async fn large_values(trial: &mut Trial) -> Result<()> {
    let (client, data) = (trial.client.clone(), Bytes::from(vec![b'x'; trial.size as usize]));
    client.create("/large", "", CreateMode::Persistent).await?;
    pipeline((0..200).map(|_| client.set_data("/large", data.clone(), ANY_VERSION))).await?;
    trial.took("200 sets of one value");
    pipeline((0..200).map(|_| client.get_data("/large"))).await?;
    trial.took("200 gets of it");
    trial.restart().await?;
    trial.took("Kill and restart every server after those sets");
    Ok(())
}

async fn many_watches(trial: &mut Trial) -> Result<()> {
    let client = trial.client.clone();
    let watch_each =
        async |paths| pipeline(Iterator::map(paths, |path: String| client.watch_exists(&path))).await;
    let watchers = watch_each(trial.children()).await?;
    trial.took("Watch that many paths from one client");
    trial.restart().await?;
    trial.took("Restart every server, and restore the watches");
    pipeline(trial.children().map(|path| client.create(&path, "", CreateMode::Persistent))).await?;
    for (_, mut watcher) in watchers {
        timeout(PATIENCE, watcher.next()).await??;
    }
    trial.took("Fire each with a create");
    drop(watch_each(trial.children()).await?);
    client.sync("/").await?;
    trial.took("Watch each again, and drop the watchers");
    drop(pipeline((0..trial.size).map(|_| client.watch_exists("/n0"))).await?);
    client.sync("/").await?;
    trial.took("Watch one path that many times, and drop the watchers");
    Ok(())
}

async fn many_ephemerals(trial: &mut Trial) -> Result<()> {
    let client = trial.client.clone();
    pipeline(trial.children().map(|path| client.create(&path, "", CreateMode::Ephemeral))).await?;
    trial.took("Create ephemeral nodes in one session");
    client.close().await;
    trial.took("Close that session");
    Ok(())
}
