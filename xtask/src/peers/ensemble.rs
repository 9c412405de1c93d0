//! An ensemble of Apache ZooKeeper or of our server, one process a node.

use std::fmt::{self, Write};
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio::time::timeout;
use zksim_lab::Port;

use super::relay::Relay;
use super::{Peers, SHORT_LIVED_JVM, eventually, nudge, tail};

/// Whose server it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    /// Apache ZooKeeper.
    Apache,
    /// `zksim-server`.
    Zksim,
}

/// What to start.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Whose server.
    pub server: Server,
    /// How many. One runs standalone.
    pub nodes: usize,
    /// `tickTime`. The limits and the longest session are fixed times, whatever the tick.
    pub tick: Duration,
    /// How often containers and TTL nodes are reaped.
    pub reap_interval: Duration,
    /// Whether the servers talk through relays, which [`Ensemble::cut_off`] needs.
    pub relayed: bool,
    /// Further lines for `zoo.cfg`.
    pub more_settings: &'static str,
    /// For Apache ZooKeeper.
    pub jvm_flags: &'static [&'static str],
}

impl Layout {
    /// How long a follower goes on without its leader.
    const SYNC_LIMIT: Duration = Duration::from_secs(20);
    const MAX_SESSION_TIMEOUT: Duration = Duration::from_secs(120);

    /// An ensemble for a short test.
    pub fn new(server: Server, nodes: usize) -> Self {
        let (tick, reap_interval) = (Duration::from_millis(250), Duration::from_millis(500));
        Self {
            server,
            nodes,
            tick,
            reap_interval,
            relayed: false,
            more_settings: "",
            jvm_flags: SHORT_LIVED_JVM,
        }
    }

    /// Starts the servers on free loopback ports, and waits until they all serve.
    pub async fn start(self, peers: &Peers) -> Result<Ensemble> {
        let root = tempfile::Builder::new().prefix("zksim-ensemble-").tempdir()?;
        let mut ensemble =
            Ensemble { layout: self, nodes: Vec::new(), relays: Vec::new(), nudges: JoinSet::new(), root };
        for number in 1..=self.nodes {
            let folder = ensemble.root.path().join(number.to_string());
            let mut command = self.command(peers).await?;
            command.arg(folder.join("zoo.cfg")).stdin(Stdio::null()).kill_on_drop(true);
            let (client, peer) = (Port::free()?, [Port::free()?, Port::free()?]);
            ensemble.nodes.push(Node { folder, command, process: None, client, peer });
        }
        for node in 0..self.nodes {
            ensemble.configure(node).await?;
            ensemble.launch(node)?;
        }
        ensemble.leader().await?;
        if self.server == Server::Apache && self.nodes > 1 {
            for node in 0..self.nodes {
                ensemble.nudges.spawn(nudge::prepare(ensemble.address(node)).await?);
            }
        }
        Ok(ensemble)
    }

    async fn command(self, peers: &Peers) -> Result<Command> {
        if self.server == Server::Zksim {
            return peers.zksim_server().await;
        }
        let mut java = peers.zookeeper(self.jvm_flags).await?;
        java.arg(format!("-Dznode.container.checkIntervalMs={}", self.reap_interval.as_millis()));
        java.args([
            "-Dzookeeper.jmx.log4j.disable=true",
            "org.apache.zookeeper.server.quorum.QuorumPeerMain",
        ]);
        Ok(java)
    }

    fn settings(self) -> String {
        let limit = Self::SYNC_LIMIT.div_duration_f64(self.tick).ceil();
        let particular = match self.server {
            Server::Apache => "admin.enableServer=false\nextendedTypesEnabled=true".to_owned(),
            Server::Zksim => format!("znode.container.checkIntervalMs={}", self.reap_interval.as_millis()),
        };
        format!(
            "tickTime={}\ninitLimit={limit}\nsyncLimit={limit}\nmaxSessionTimeout={}\nmaxClientCnxns=0\n\
             clientPortAddress=127.0.0.1\n4lw.commands.whitelist=*\n{particular}\n{}\n",
            self.tick.as_millis(),
            Self::MAX_SESSION_TIMEOUT.as_millis(),
            self.more_settings,
        )
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.server == Server::Apache { "Apache ZooKeeper" } else { "zksim-server" };
        write!(formatter, "{name} x{}", self.nodes)
    }
}

struct Node {
    folder: PathBuf,
    command: Command,
    process: Option<Child>,
    client: Port,
    /// For the quorum and for elections.
    peer: [Port; 2],
}

/// Running servers, numbered from 0. Dropping it kills them and removes their data.
pub struct Ensemble {
    layout: Layout,
    nodes: Vec<Node>,
    /// Each with the two nodes that it joins.
    relays: Vec<([usize; 2], Relay)>,
    nudges: JoinSet<()>,
    root: TempDir,
}

impl Ensemble {
    /// Where a node serves clients.
    pub fn address(&self, node: usize) -> SocketAddr {
        self.nodes[node].client.address
    }

    /// Every node's address, as clients take them.
    pub fn connect_string(&self) -> String {
        self.nodes.iter().map(|node| node.client.address.to_string()).collect::<Vec<_>>().join(",")
    }

    /// The process of each running node.
    pub fn process_ids(&self) -> impl Iterator<Item = u32> {
        self.nodes.iter().filter_map(|node| node.process.as_ref()?.id())
    }

    /// Waits until every running node serves, and returns the one that leads.
    pub async fn leader(&mut self) -> Result<usize> {
        let found = eventually("every running server to serve", async || {
            let mut leader = None;
            for node in 0..self.nodes.len() {
                let Some(process) = &mut self.nodes[node].process else { continue };
                if let Some(status) = process.try_wait()? {
                    bail!("server {} ended with {status}", node + 1);
                }
                let status = self.four_letters(node, "srvr").await.unwrap_or_default();
                match status.lines().find_map(|line| line.strip_prefix("Mode: ")) {
                    Some("leader" | "standalone") => leader = Some(node),
                    Some(_) => {}
                    None => return Ok(None),
                }
            }
            Ok(leader)
        });
        found.await.map_err(|error| self.explain(error))
    }

    /// A node that follows, or the only one.
    pub async fn follower(&mut self) -> Result<usize> {
        Ok((self.leader().await? + 1) % self.nodes.len())
    }

    /// A node's answer to a four-letter word.
    pub async fn four_letters(&self, node: usize, word: &str) -> Result<String> {
        let mut stream = TcpStream::connect(self.address(node)).await?;
        stream.write_all(word.as_bytes()).await?;
        let mut answer = String::new();
        timeout(Duration::from_secs(5), stream.read_to_string(&mut answer)).await??;
        Ok(answer)
    }

    /// Sends a node SIGKILL, and waits until it is gone.
    pub async fn kill(&mut self, node: usize) -> Result<()> {
        Ok(self.nodes[node].process.take().context("the server is not running")?.kill().await?)
    }

    /// Starts a killed node on the data that it left, and waits until every running node serves.
    pub async fn restart(&mut self, node: usize) -> Result<()> {
        self.launch(node)?;
        self.leader().await.map(drop)
    }

    /// Starts every killed node at once, and waits until they all serve.
    pub async fn restart_all(&mut self) -> Result<()> {
        for node in 0..self.nodes.len() {
            if self.nodes[node].process.is_none() {
                self.launch(node)?;
            }
        }
        self.leader().await.map(drop)
    }

    /// Kills the leader and starts it again, after the others, if there are any, have replaced it.
    pub async fn crash_leader(&mut self) -> Result<()> {
        let leader = self.leader().await?;
        self.kill(leader).await?;
        if self.nodes.len() > 1 {
            self.leader().await?;
        }
        self.restart(leader).await
    }

    /// Silences a node's links to the other servers for good. Its clients still reach it.
    pub fn cut_off(&self, node: usize) {
        assert!(self.layout.relayed, "only a relayed ensemble can be cut");
        self.relays.iter().filter(|(ends, _)| ends.contains(&node)).for_each(|(_, relay)| relay.cut());
    }

    /// Adds the end of each node's log to an error.
    pub fn explain(&self, error: Error) -> Error {
        let log = |(index, node): (usize, &Node)| {
            let text = fs::read_to_string(node.folder.join("log")).unwrap_or_default();
            format!("\n  server {}:{}", index + 1, tail(text.lines()))
        };
        let logs: String = self.nodes.iter().enumerate().map(log).collect();
        anyhow!("{error:#}\n  {} logged:{logs}", self.layout)
    }

    async fn configure(&mut self, index: usize) -> Result<()> {
        let node = &self.nodes[index];
        let data = node.folder.join("data");
        let mut config = self.layout.settings();
        writeln!(config, "dataDir={}\nclientPort={}", data.display(), node.client.address.port())?;
        for (other_index, other) in self.nodes.iter().enumerate().filter(|_| self.layout.nodes > 1) {
            let mut addresses = other.peer.each_ref().map(|port| port.address);
            for address in addresses.iter_mut().filter(|_| self.layout.relayed && other_index != index) {
                let relay = Relay::to(*address).await?;
                *address = relay.address;
                self.relays.push(([index, other_index], relay));
            }
            writeln!(config, "server.{}={}:{}", other_index + 1, addresses[0], addresses[1].port())?;
        }
        fs::create_dir_all(&data)?;
        fs::write(data.join("myid"), (index + 1).to_string())?;
        Ok(fs::write(node.folder.join("zoo.cfg"), config)?)
    }

    fn launch(&mut self, node: usize) -> Result<()> {
        let node = &mut self.nodes[node];
        let log = File::options().create(true).append(true).open(node.folder.join("log"))?;
        node.process = Some(node.command.stdout(log.try_clone()?).stderr(log).spawn()?);
        Ok(())
    }
}
