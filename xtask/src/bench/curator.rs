//! A JVM with Curator in it, which `CuratorBench.java` runs on our commands.

use std::fmt;

use anyhow::{Context, Result};

use super::load::Operation;
use super::rig::Cluster;
use super::storm::Storm;
use crate::peers::{Peers, Program};

/// A set of sessions. The JVM opens it when it is first named, and keeps it.
pub struct Sessions {
    count: u32,
    /// Connect strings, which the sessions take in turn.
    servers: Vec<String>,
}

impl Sessions {
    /// Spread evenly, and each tied to its server, which makes runs repeat.
    pub fn pinned(cluster: &Cluster, count: u32) -> Self {
        Self { count, servers: cluster.addresses.iter().map(ToString::to_string).collect() }
    }

    /// Free to move, as they must be when a server dies.
    pub fn roaming(cluster: &Cluster, count: u32) -> Self {
        Self { count, servers: vec![cluster.ensemble.connect_string()] }
    }
}

impl fmt::Display for Sessions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.count, self.servers.join(";"))
    }
}

pub struct Curator(Program);

impl Curator {
    pub async fn start(peers: &Peers) -> Result<Self> {
        let mut java = peers.curator(&["-Xmx2g"]).await?;
        java.arg("CuratorBench");
        Program::start("Curator", java).map(Self)
    }

    /// How many seconds the sessions took to open.
    pub async fn connect(&mut self, sessions: &Sessions) -> Result<f64> {
        self.ask(&format!("connect {sessions}")).await
    }

    /// Sends `count` requests from eight sessions, 64 at a time each. Returns the servers' CPU seconds for one.
    pub async fn operate(&mut self, cluster: &Cluster, operation: Operation, count: u32) -> Result<f64> {
        let sessions = Sessions::pinned(cluster, 8);
        self.connect(&sessions).await?;
        let before = cluster.cpu_seconds()?;
        self.ask(&format!("{} {sessions} {count}", operation.name())).await?;
        let seconds = cluster.cpu_seconds()? - before;
        // Later rows should find the tree as small as this one did.
        if operation == Operation::Create {
            self.ask(&format!("delete {sessions} {count}")).await?;
        }
        Ok(seconds / f64::from(count))
    }

    /// The seconds from the first acquire to the last release.
    pub async fn storm(&mut self, sessions: &Sessions, Storm { lock, rounds }: Storm) -> Result<f64> {
        self.ask(&format!("{lock} {sessions} {rounds}")).await
    }

    /// Ten rounds on the mutex with a hold of 1 ms, and `crash` during the hold halfway. Then it closes and ends.
    pub async fn test(mut self, sessions: &Sessions, crash: impl Future<Output = Result<()>>) -> Result<()> {
        self.0.ask(&format!("test {sessions} 10"), "halfway").await?;
        crash.await?;
        self.ask("go on").await?;
        self.0.finish(0).await
    }

    /// The limit on waiting starts afresh at each sign of progress.
    async fn ask(&mut self, command: &str) -> Result<f64> {
        self.0.say(command).await;
        loop {
            let answer = self.0.expect("answer:").await?;
            if answer != "working" {
                return answer.parse().with_context(|| format!("Curator answered {answer:?}"));
            }
        }
    }
}
