//! Our mutex on Apache ZooKeeper, under faults.

use std::cell::Cell;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::{sleep, timeout};
use zksim_history::{ClientId, NodeId};
use zksim_host::{Env, Observer};
use zksim_models::{Judge, JudgeConfig, Probe, Property};
use zksim_recipes::Mutex;

use super::Setting;
use super::contenders::{LONG_SESSION, acquire, connect, puppet};
use crate::peers::{Ensemble, Layout, PATIENCE, Server, eventually};

/// Expires well before a follower gives its leader up.
const SHORT_SESSION: Duration = Duration::from_secs(6);
const GRANTS_PER_ROUND: usize = 100;

async fn until_queued(mutex: &Mutex, length: usize) -> Result<()> {
    eventually("the queue to grow", async || Ok((mutex.participants().await?.len() == length).then_some(())))
        .await
}

pub(super) async fn on_apache(setting: &Setting) -> Result<()> {
    let check = async |ensemble: &mut Ensemble| {
        let (sink, records) = mpsc::channel();
        let observer = Observer::new(move |record| _ = sink.send(record));
        let (servers, grants, is_over) = (ensemble.connect_string(), Cell::new(0), Cell::new(false));
        let contend = async |number| {
            let env = observer.env(NodeId::Client(ClientId(number)));
            let client = connect(&env, servers.clone(), LONG_SESSION).await?;
            let mutex = Mutex::new(&client, "/locks/judged")?;
            while !is_over.get() {
                let guard = acquire(&mutex).await?;
                grants.set(grants.get() + 1);
                sleep(Duration::from_millis(2)).await;
                guard.release().await?;
            }
            anyhow::Ok((client, mutex))
        };
        let crashes = setting.rounds(2, 20);
        let crash = super::crash_leader_amid(ensemble, crashes, &grants, GRANTS_PER_ROUND);
        let crash = async { crash.await.map(|()| is_over.set(true)) };
        let ((_client, mutex), ..) =
            tokio::try_join!(contend(1), contend(2), contend(3), contend(4), contend(5), crash)?;
        until_queued(&mutex, 0).await.context("a node was left in the queue")?;

        let judged = Property::OF_GRANTS.iter().copied().collect();
        let mut judge = Judge::new(JudgeConfig { judged, ..JudgeConfig::default() });
        records.try_iter().for_each(|record| judge.observe(&record));
        let judgement = judge.finish(observer.now());
        ensure!(judgement.passed(), "{}", judgement.violations[0]);
        for probe in [Probe::ContendedGrant, Probe::ServedInTurn, Probe::TokenAcrossEpochs] {
            ensure!(judgement.probes.contains(&probe), "the run never reached {probe}");
        }
        Ok(format!(
            "mutual-exclusion, fencing and fifo held over {} grants and {crashes} leader kills",
            grants.get()
        ))
    };
    setting.on(Layout::new(Server::Apache, 3), check).await
}

pub(super) async fn cut_off_follower(setting: &Setting) -> Result<()> {
    for server in [Server::Apache, Server::Zksim] {
        for _ in 0..setting.rounds(1, 6) {
            let layout = Layout { relayed: true, ..Layout::new(server, 3) };
            setting.on(layout, async |ensemble| cut_both_holders_off(setting, ensemble).await).await?;
        }
    }
    Ok(())
}

/// Each holds a lock of its own through one follower, with a rival waiting at the leader.
async fn cut_both_holders_off(setting: &Setting, ensemble: &mut Ensemble) -> Result<String> {
    let (env, leader, follower) = (Env::tokio(), ensemble.leader().await?, ensemble.follower().await?);
    let mut curator = puppet(setting, ensemble.address(follower).to_string(), SHORT_SESSION).await?;
    curator.ask("acquire holder mutex /curators", "granted holder").await?;
    let holder = connect(&env, ensemble.address(follower).to_string(), SHORT_SESSION).await?;
    let guard = acquire(&Mutex::new(&holder, "/ours")?.into()).await?;
    let rival = connect(&env, ensemble.address(leader).to_string(), LONG_SESSION).await?;
    let (ours, curators) = (Mutex::new(&rival, "/ours")?, Mutex::new(&rival, "/curators")?);

    let cut = async {
        until_queued(&ours, 2).await?;
        until_queued(&curators, 2).await?;
        ensure!(guard.is_valid(), "our guard lapsed before the cut");
        ensemble.cut_off(follower);
        let cut_at = Instant::now();
        timeout(PATIENCE, guard.lost()).await.context("our guard never reported its loss")?;
        Ok((cut_at, Instant::now()))
    };
    let overtake_ours = async {
        let _rival_guard = acquire(&ours).await?;
        ensure!(!guard.is_valid(), "our guard was still valid when its rival was granted");
        Ok(Instant::now())
    };
    let overtake_curator = async {
        let _rival_guard = acquire(&curators).await?;
        let granted_at = Instant::now();
        curator.ask("read /curators", "answered").await?;
        ensure!(curator.claim("state SUSPENDED").is_none(), "Curator heard of the cut in time");
        Ok(granted_at)
    };
    let ((cut_at, lost_at), ours_at, curators_at) = tokio::try_join!(cut, overtake_ours, overtake_curator)?;
    ensure!(lost_at < ours_at, "our guard reported its loss only after its rival was granted");
    let [lost, ours, curators] = [lost_at, ours_at, curators_at].map(|at| (at - cut_at).as_secs_f64());
    Ok(format!(
        "our guard reported its loss after {lost:.1} s and its rival was granted after {ours:.1} s; \
         Curator's rival was granted after {curators:.1} s, with the holder still connected"
    ))
}
