//! What the rows share: warmed servers and clients, the effort to spend, and the output.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::{Mutex, MutexGuard, OnceCell};

use super::curator::{Curator, Sessions};
use super::load::{Load, Operation};
use super::storm::Storm;
use super::table::Tables;
use super::usage;
use crate::choice::LOCKS;
use crate::peers::{Ensemble, Layout, Peers, Server};

/// The heap that ZooKeeper's own start script gives, with the JVM's default compilers and collector.
pub const SERVER_JVM: &[&str] = &["-Xmx1000m"];
const WARM_UP: Duration = Duration::from_secs(30);
/// A short run has this much less of everything.
const SHORTER: u32 = 10;

/// Running servers.
pub struct Cluster {
    pub ensemble: Ensemble,
    /// A follower first and the leader last, so that both kinds of server get their clients alike.
    pub addresses: Vec<SocketAddr>,
}

impl Cluster {
    /// The CPU time of all its servers so far.
    pub fn cpu_seconds(&self) -> Result<f64> {
        self.ensemble.process_ids().map(usage::cpu_seconds).sum()
    }
}

pub struct Rig {
    pub peers: Peers,
    pub tables: Tables,
    is_short: bool,
    curator: OnceCell<Mutex<Curator>>,
    /// Apache's and ours, each alone and in threes.
    warmed: [[OnceCell<Cluster>; 2]; 2],
    warmed_by_storms: OnceCell<()>,
}

impl Rig {
    pub fn new(is_short: bool) -> Result<Self> {
        Ok(Self {
            peers: Peers::find()?,
            tables: Tables::new(!is_short),
            is_short,
            curator: OnceCell::new(),
            warmed: Default::default(),
            warmed_by_storms: OnceCell::new(),
        })
    }

    /// The numbers of the samples to take, which also serve as seeds.
    pub fn samples(&self, in_full: u64) -> impl Iterator<Item = u64> + use<> {
        1..=if self.is_short { 1 } else { in_full }
    }

    pub fn count(&self, in_full: u32) -> u32 {
        if self.is_short { in_full.div_ceil(SHORTER) } else { in_full }
    }

    pub fn millis(&self, in_full: u32) -> Duration {
        Duration::from_millis(self.count(in_full).into())
    }

    /// New servers, with ZooKeeper's usual tick and with syncs on.
    pub async fn fresh(&self, server: Server, nodes: usize) -> Result<Cluster> {
        let (tick, reap_interval) = (Duration::from_secs(2), Duration::from_secs(60));
        let layout = Layout { tick, reap_interval, jvm_flags: SERVER_JVM, ..Layout::new(server, nodes) };
        let mut ensemble = layout.start(&self.peers).await?;
        let follower = ensemble.follower().await?;
        let addresses = (0..nodes).map(|node| ensemble.address((follower + node) % nodes)).collect();
        Ok(Cluster { ensemble, addresses })
    }

    /// The one client JVM, which every warm-up warms too.
    pub async fn curator(&self) -> Result<MutexGuard<'_, Curator>> {
        let start = async || Curator::start(&self.peers).await.map(Mutex::new);
        Ok(self.curator.get_or_try_init(start).await?.lock().await)
    }

    /// One or three servers that last the run. Apache's have served each kind of load that is measured.
    pub async fn warmed(&self, server: Server, nodes: usize) -> Result<&Cluster> {
        let start = async || {
            let cluster = self.fresh(server, nodes).await?;
            let load = async || {
                let (servers, duration) = (&cluster.addresses, self.millis(500));
                for operation in [Operation::Get, Operation::Set] {
                    Load::pipelined(servers, operation, duration).run().await?;
                    Load::single(servers, operation, duration).run().await?;
                }
                for operation in [Operation::Get, Operation::Set, Operation::Create] {
                    self.curator().await?.operate(&cluster, operation, self.count(10_000)).await?;
                }
                Ok(())
            };
            if server == Server::Apache {
                self.warm_up(load).await.context("while warming Apache ZooKeeper")?;
            }
            anyhow::Ok(cluster)
        };
        self.warmed[usize::from(server == Server::Zksim)][usize::from(nodes > 1)].get_or_try_init(start).await
    }

    /// Three of Apache's servers, which like the client JVM have been through storms on both locks.
    pub async fn warmed_for_storms(&self) -> Result<&Cluster> {
        let cluster = self.warmed(Server::Apache, 3).await?;
        let storms = async || {
            for (lock, rounds) in LOCKS.into_iter().zip([10, 1]) {
                let sessions = Sessions::pinned(cluster, self.count(100));
                self.curator().await?.storm(&sessions, Storm { lock, rounds }).await?;
            }
            Ok(())
        };
        self.warmed_by_storms.get_or_try_init(async || self.warm_up(storms).await).await?;
        Ok(cluster)
    }

    async fn warm_up(&self, work: impl AsyncFn() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        loop {
            work().await?;
            if self.is_short || start.elapsed() >= WARM_UP {
                return Ok(());
            }
        }
    }
}
