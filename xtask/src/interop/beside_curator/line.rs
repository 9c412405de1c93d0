//! Our contenders and Curator's in one queue, checked against who should hold the lock.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::task::JoinHandle;
use zksim_client::Client;
use zksim_recipes::{Guard, LeaderLatch, Lock, Mutex, ReadWriteLock, Semaphore};

use crate::interop::contenders::acquire;
use crate::peers::{Program, eventually};

const PERMITS: u32 = 2;
/// Long enough for a wrong grant to show.
const A_WHILE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Ours,
    Curator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Mutex,
    Read,
    Write,
    Permit,
    Latch,
}

enum Standing {
    OursWaits(JoinHandle<Result<Guard>>),
    OursHolds(Guard),
    CuratorWaits,
    CuratorHolds,
}

struct Contender {
    name: String,
    kind: Kind,
    standing: Standing,
}

pub(super) struct Line<'a> {
    client: &'a Client,
    curator: &'a mut Program,
    path: String,
    /// In order of arrival.
    contenders: Vec<Contender>,
}

impl<'a> Line<'a> {
    /// `path` must be new.
    pub fn new(client: &'a Client, curator: &'a mut Program, path: &str) -> Self {
        Self { client, curator, path: path.to_owned(), contenders: Vec::new() }
    }

    /// Adds a contender, and waits until it has its place. All join before any leaves.
    pub async fn join(&mut self, side: Side, kind: Kind) -> Result<()> {
        let (client, path, place) = (self.client, &self.path, self.contenders.len());
        let queue = if kind == Kind::Permit { format!("{path}/locks") } else { path.clone() };
        client.ensure_path(&queue).await?;
        // A semaphore's holder leaves the queue again, so count the nodes ever created.
        let created = async || {
            let stat = client.exists(&queue).await?.context("the queue is gone")?;
            anyhow::Ok((stat.cversion + stat.num_children) / 2)
        };
        let before = created().await?;
        let name = format!("{path}#{place}");
        let (recipe, lock): (_, Lock) = match kind {
            Kind::Mutex => ("mutex", Mutex::new(client, path)?.into()),
            Kind::Read => ("read", ReadWriteLock::new(client, path)?.read().clone()),
            Kind::Write => ("write", ReadWriteLock::new(client, path)?.write().clone()),
            Kind::Permit => ("semaphore", Semaphore::new(client, path, PERMITS)?.into()),
            Kind::Latch => ("latch", LeaderLatch::new(client, path, &name)?.into()),
        };
        let standing = match side {
            Side::Ours => Standing::OursWaits(tokio::spawn(async move { acquire(&lock).await })),
            Side::Curator => {
                self.curator.say(&format!("acquire {name} {recipe} {path} {PERMITS}")).await;
                Standing::CuratorWaits
            }
        };
        self.contenders.push(Contender { name, kind, standing });
        eventually("the queue to grow", async || Ok((created().await? > before).then_some(()))).await
    }

    /// How many of the first should hold the lock.
    fn holders(&self) -> usize {
        let readers = self.contenders.iter().take_while(|it| it.kind == Kind::Read).count();
        let is_semaphore = self.contenders.iter().any(|it| it.kind == Kind::Permit);
        if is_semaphore { PERMITS as usize } else { readers.max(1) }.min(self.contenders.len())
    }

    /// Waits for the grants that are due, and then sees that no other comes.
    pub async fn check(&mut self) -> Result<()> {
        let due = self.holders();
        let (holders, waiters) = self.contenders.split_at_mut(due);
        for Contender { name, standing, .. } in holders {
            match standing {
                Standing::OursWaits(grant) => *standing = Standing::OursHolds(grant.await??),
                Standing::CuratorWaits => {
                    self.curator.expect(&format!("granted {name}")).await?;
                    *standing = Standing::CuratorHolds;
                }
                Standing::OursHolds(_) | Standing::CuratorHolds => {}
            }
        }
        if !waiters.is_empty() {
            tokio::time::sleep(A_WHILE).await;
        }
        for Contender { name, standing, .. } in waiters {
            let is_granted = matches!(standing, Standing::OursWaits(grant) if grant.is_finished());
            ensure!(!is_granted, "ours was granted {name} out of turn");
        }
        self.curator.claim("granted").map_or(Ok(()), |name| bail!("Curator was granted {name} out of turn"))
    }

    /// Turns the writer at the front into a reader.
    pub async fn downgrade_first(&mut self) -> Result<()> {
        self.check().await?;
        let Contender { name, standing, .. } = self.contenders.remove(0);
        let standing = match standing {
            Standing::OursHolds(guard) => Standing::OursHolds(guard.downgrade().ok().context("no writer")?),
            standing => {
                self.curator.ask(&format!("downgrade {name}"), "downgraded").await?;
                standing
            }
        };
        self.contenders.insert(0, Contender { name, kind: Kind::Read, standing });
        Ok(())
    }

    /// Has a holder let go.
    pub async fn release(&mut self, place: usize) -> Result<()> {
        match self.contenders.remove(place) {
            Contender { standing: Standing::OursHolds(guard), .. } => Ok(guard.release().await?),
            Contender { name, .. } => {
                self.curator.ask(&format!("release {name}"), "released").await.map(drop)
            }
        }
    }

    /// Serves everyone, with a check before each release.
    pub async fn drain(&mut self) -> Result<()> {
        while !self.contenders.is_empty() {
            self.check().await?;
            self.release(0).await?;
        }
        Ok(())
    }
}
