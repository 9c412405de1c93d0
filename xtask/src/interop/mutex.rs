//! Our mutex on real servers, alone and beside Curator's.

use std::cell::Cell;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::{sleep, timeout};
use zksim_client::{Client, Config};
use zksim_history::{ClientId, NodeId};
use zksim_host::{Env, Observer};
use zksim_models::{Judge, JudgeConfig, Probe, Property};
use zksim_recipes::{Guard, Mutex};

use super::Setting;
use crate::peers::{Ensemble, Layout, PATIENCE, Program, SHORT_LIVED_JVM, Server, eventually};

/// Outlasts any election, however busy the machine.
const LONG_SESSION: Duration = Duration::from_secs(100);
/// Expires well before a follower gives its leader up.
const SHORT_SESSION: Duration = Duration::from_secs(4);
const GRANTS_PER_ROUND: usize = 100;
/// Long enough for a wrong grant to show.
const A_WHILE: Duration = Duration::from_millis(200);

async fn connect(env: &Env, servers: String, session_timeout: Duration) -> Result<Client> {
    let config = Config { connection_timeout: PATIENCE, session_timeout, ..Config::new(servers) };
    Ok(Client::connect(env, config).await?)
}

async fn puppet(setting: &Setting, servers: String, session_timeout: Duration) -> Result<Program> {
    let mut java = setting.peers.curator(SHORT_LIVED_JVM).await?;
    java.args(["CuratorPuppet", &servers, &session_timeout.as_millis().to_string()]);
    let mut curator = Program::start("Curator", java)?;
    curator.expect("ready").await?;
    Ok(curator)
}

async fn acquire(mutex: &Mutex) -> Result<Guard> {
    mutex.acquire_timeout(PATIENCE).await?.context("our mutex was never granted")
}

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

pub(super) async fn beside_curator(setting: &Setting) -> Result<()> {
    let check = async |ensemble: &mut Ensemble| {
        let mut curator = puppet(setting, ensemble.connect_string(), LONG_SESSION).await?;
        let client = connect(&Env::tokio(), ensemble.connect_string(), LONG_SESSION).await?;
        let mutex = || Mutex::new(&client, "/locks/shared");
        let (onlooker, rounds) = (mutex()?, setting.rounds(3, 30));
        // Names start with random ids, so a lock that sorted by them would soon be caught out.
        for _ in 0..rounds {
            let first = acquire(&mutex()?).await?;
            curator.say("acquire second mutex /locks/shared").await;
            until_queued(&onlooker, 2).await?;
            let waiter = mutex()?;
            let third = tokio::spawn(async move { acquire(&waiter).await });
            until_queued(&onlooker, 3).await?;
            curator.say("acquire fourth mutex /locks/shared").await;
            until_queued(&onlooker, 4).await?;

            let nobody_else_holds = async |curator: &mut Program, is_ours_granted: &dyn Fn() -> bool| {
                sleep(A_WHILE).await;
                ensure!(curator.claim("granted").is_none(), "Curator was granted out of turn");
                ensure!(!is_ours_granted(), "ours was granted out of turn");
                Ok(())
            };
            nobody_else_holds(&mut curator, &|| third.is_finished()).await?;
            first.release().await?;
            curator.expect("granted second").await?;
            nobody_else_holds(&mut curator, &|| third.is_finished()).await?;
            curator.ask("release second", "released second").await?;
            let third = third.await??;
            nobody_else_holds(&mut curator, &|| false).await?;
            third.release().await?;
            curator.expect("granted fourth").await?;
            curator.ask("release fourth", "released fourth").await?;
            until_queued(&onlooker, 0).await?;
        }
        Ok(format!(
            "ours, Curator's, ours and Curator's held one at a time and in that order, {rounds} times"
        ))
    };
    setting.on(Layout::new(Server::Apache, 1), &check).await?;
    setting.on(Layout::new(Server::Zksim, 3), &check).await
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
    let guard = acquire(&Mutex::new(&holder, "/ours")?).await?;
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
