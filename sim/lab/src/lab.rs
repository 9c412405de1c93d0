//! A lab from its start to its verdict.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use zksim_history::{Record, ServerId};
use zksim_models::{Judge, JudgeConfig, Judgement, Property, Status};
use zksim_server::{ServerConfig, ServerError};

use crate::control::Control;
use crate::faults::Stage;
use crate::servers::Servers;
use crate::state::State;
use crate::{Command, LockSummary, Port, Refusal, http};

/// The others need events from inside the clients, or time bounds that a real process may miss.
const JUDGED: [Property; 5] = [
    Property::MutualExclusion,
    Property::Fifo,
    Property::EphemeralCleanup,
    Property::Durability,
    Property::Agreement,
];

/// Votes cross loopback at once, and ZooKeeper's 200 ms would be most of a short test.
const ELECTION_WAIT: Duration = Duration::from_millis(5);

/// What a lab runs. The default is three servers with ZooKeeper's usual timing.
#[derive(Clone, Copy, Debug)]
pub struct LabConfig {
    /// How many servers.
    pub servers: u8,
    /// `tickTime`. Sessions last from 2 to 20 ticks.
    pub tick: Duration,
    /// `syncLimit`: ticks for which a server that is cut off goes on answering.
    pub sync_limit: u32,
}

impl Default for LabConfig {
    fn default() -> Self {
        let ServerConfig { tick, sync_limit, .. } = ServerConfig::default();
        Self { servers: 3, tick, sync_limit }
    }
}

/// Why a lab could not start or stop a server.
#[derive(Debug, thiserror::Error)]
pub enum LabError {
    /// No port or folder was to be had.
    #[error("cannot get the lab a port or a folder: {0}")]
    Io(#[from] io::Error),
    /// A server failed.
    #[error(transparent)]
    Server(#[from] ServerError),
    /// The servers elected no leader.
    #[error(transparent)]
    NotServing(#[from] Refusal),
}

/// Servers that serve, and their control.
pub struct Lab {
    control: Arc<Control>,
    connect_string: String,
    control_address: SocketAddr,
    http: JoinSet<io::Result<()>>,
    _data: TempDir,
}

/// What a lab saw.
#[derive(Debug)]
pub struct Outcome {
    /// The properties. Those of grants are judged only if the program reported entering a section.
    pub judgement: Judgement,
    /// Why servers stopped without being told to.
    pub breakdowns: Vec<String>,
    /// How many sessions there were.
    pub sessions: usize,
    /// How many faults struck.
    pub faults_fired: usize,
    /// The faults whose frames never came.
    pub faults_missed: Vec<String>,
    /// The locks that were used.
    pub locks: Vec<LockSummary>,
    /// The start of the history.
    pub records: Vec<Record>,
    /// How many later records were judged but not kept.
    pub records_left_out: u64,
}

impl Lab {
    /// Starts the servers and the control on free loopback ports, and waits until they serve.
    pub async fn start(config: LabConfig) -> Result<Self, LabError> {
        let data = tempfile::Builder::new().prefix("zksim-lab-").tempdir()?;
        let mut ports = Vec::new();
        let configs = server_configs(config, data.path(), &mut ports)?;
        let addresses: Vec<_> = configs.values().map(|server| server.client_address.as_str()).collect();
        let connect_string = addresses.join(",");

        let LabConfig { servers, tick, sync_limit } = config;
        let judged = JUDGED.into();
        let judge = Judge::new(JudgeConfig {
            judged,
            servers: servers.into(),
            tick,
            sync_limit,
            ..Default::default()
        });
        let state = Arc::new(Mutex::new(State::new(servers, judge, ports)));
        let mut servers = Servers::new(state.clone(), configs);
        for id in 1..=config.servers {
            servers.start(ServerId(id)).await?;
        }
        let control = Arc::new(Control { state, servers: servers.into() });
        control.perform(Command::Wait { fault: None }).await?;

        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (control_address, mut http) = (listener.local_addr()?, JoinSet::new());
        http.spawn(http::serve(listener, control.clone()));
        Ok(Self { control, connect_string, control_address, http, _data: data })
    }

    /// The servers' addresses, as clients take them, from `server-1` on.
    pub fn connect_string(&self) -> &str {
        &self.connect_string
    }

    /// Where the control listens, such as `http://127.0.0.1:40123`.
    pub fn control_url(&self) -> String {
        format!("http://{}", self.control_address)
    }

    /// Carries out a command as the control would.
    pub async fn perform(&self, command: Command) -> Result<Value, Refusal> {
        self.control.perform(command).await
    }

    /// Stops the servers, removes their data and judges the run.
    pub async fn finish(mut self) -> Outcome {
        self.http.shutdown().await;
        for server in self.control.servers.lock().await.running.values() {
            server.shut_down().await;
        }
        let mut state = self.control.state.lock();
        let now = state.now();
        let mut judgement = state.judge.take().expect("a lab finishes once").finish(now);
        for orphan in state.locks.orphans(now) {
            let verdict = judgement.verdicts.get_mut(&orphan.property).expect("it is among those judged");
            (verdict.status, verdict.broken) = (Status::Broken, verdict.broken + 1);
            judgement.violations.push(orphan);
        }
        if state.locks.entries == 0 {
            judgement.verdicts.retain(|property, _| !Property::OF_GRANTS.contains(property));
        }
        let missed = state.faults.iter().filter(|fault| matches!(fault.stage, Stage::Armed | Stage::Missed));
        let faults_missed: Vec<_> = missed.map(|fault| fault.description.clone()).collect();
        Outcome {
            judgement,
            breakdowns: state.breakdowns.clone(),
            sessions: state.clients.len(),
            faults_fired: state.faults.len() - faults_missed.len(),
            faults_missed,
            locks: state.locks.summaries(),
            records: std::mem::take(&mut state.records),
            records_left_out: state.records_left_out,
        }
    }
}

/// Gives each server a folder under `data`, and addresses that `ports` keeps for it.
fn server_configs(
    lab: LabConfig,
    data: &Path,
    ports: &mut Vec<Port>,
) -> io::Result<BTreeMap<ServerId, ServerConfig>> {
    let mut reserve = || -> io::Result<String> {
        let port = Port::free()?;
        let address = port.address.to_string();
        ports.push(port);
        Ok(address)
    };
    let ids = (1..=lab.servers).map(ServerId);
    let mut peers = BTreeMap::new();
    for id in ids.clone().filter(|_| lab.servers > 1) {
        peers.insert(id, reserve()?);
    }
    let configure = |id: ServerId| {
        let data_dir = data.join(id.to_string());
        std::fs::create_dir(&data_dir)?;
        let server = ServerConfig {
            id,
            peers: peers.clone(),
            client_address: reserve()?,
            data_dir,
            tick: lab.tick,
            sync_limit: lab.sync_limit,
            election_wait: ELECTION_WAIT,
            max_client_connections: 0,
            ..ServerConfig::default()
        };
        Ok((id, server))
    };
    ids.map(configure).collect()
}
