//! A running server, and the handle that operates it.

use std::io;
use std::net::SocketAddr;

use tokio::sync::{mpsc, oneshot};
use zksim_history::{Role, ServerEvent};
use zksim_host::{Env, Task};
use zksim_store::Store;
use zksim_wire::{Path, SessionId};

use crate::shell::{Command, Shell};
use crate::{Replica, ServerConfig, ServiceTimer, StorageError, Timer, Turn};

/// Why a server could not start, or stopped by itself.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    /// The settings cannot work.
    #[error("{0}")]
    Settings(String),
    /// A port could not be bound.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// As configured.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The data folder cannot be read, written or trusted.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// Something that committed cannot be applied.
    #[error("{0}")]
    Replica(String),
}

/// The server has stopped, so it took no command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the server has stopped")]
pub struct Stopped;

/// A server at one moment.
#[derive(Clone, Debug)]
pub struct Status {
    /// Its part in the ensemble.
    pub role: Role,
    /// What it has applied: the last zxid, the tree and every session of the ensemble.
    pub store: Store,
    /// The sessions that have a connection here.
    pub connected: Vec<SessionId>,
    /// Each path that each of them watches.
    pub watches: Vec<(SessionId, Path)>,
}

/// A running server. It goes on if this is dropped.
#[derive(Debug)]
pub struct Server {
    client_address: SocketAddr,
    handle: ServerHandle,
    task: Task<Result<(), ServerError>>,
}

impl Server {
    /// Recovers the data folder, binds the ports and starts to look for a leader.
    pub async fn start(env: Env, config: ServerConfig) -> Result<Self, ServerError> {
        config.check().map_err(ServerError::Settings)?;
        let observer = env.clone();
        let report =
            move |error: &ServerError| observer.observe(ServerEvent::Halted { reason: error.to_string() });
        let shell = Shell::open(env.clone(), config).await.inspect_err(&report)?;
        let client_address = shell.client_address;
        let (commands, mut inbox) = mpsc::unbounded_channel();
        let task = env.spawn(async move { shell.run(&mut inbox).await.inspect_err(report) });
        Ok(Self { client_address, handle: ServerHandle(commands), task })
    }

    /// Where clients connect, which matters if port 0 was asked for.
    pub fn client_address(&self) -> SocketAddr {
        self.client_address
    }

    /// A handle that operates it.
    pub fn handle(&self) -> ServerHandle {
        self.handle.clone()
    }

    /// Waits until it has been shut down, or has met an error that it cannot work past.
    pub async fn stopped(self) -> Result<(), ServerError> {
        self.task.await
    }
}

/// Operates a server. Each command is posted at once, and takes effect even if its future is dropped.
#[derive(Clone, Debug)]
pub struct ServerHandle(mpsc::UnboundedSender<Command>);

impl ServerHandle {
    /// Proposes to end a session before its time. False unless this server leads and the session is alive.
    pub fn expire_session(&self, session: SessionId) -> impl Future<Output = Result<bool, Stopped>> + use<> {
        self.run(move |replica, turn| {
            replica.with_service(turn, |service, turn| service.force_expiry(session, turn))
        })
    }

    /// Proposes to remove the emptied containers and lapsed TTL nodes. False unless this server leads.
    pub fn reap_now(&self) -> impl Future<Output = Result<bool, Stopped>> + use<> {
        self.run(|replica, turn| {
            replica.handle_timer(Timer::Service(ServiceTimer::Reap), turn);
            matches!(replica.zab().role(), Role::Leading { .. })
        })
    }

    /// Records [`ServerEvent::WatchesHeld`].
    pub fn report_watches(&self) -> impl Future<Output = Result<(), Stopped>> + use<> {
        self.run(|replica, turn| turn.events.emit(|| ServerEvent::WatchesHeld(replica.service().watches())))
    }

    /// Describes the server.
    pub fn status(&self) -> impl Future<Output = Result<Status, Stopped>> + use<> {
        self.run(|replica, _| {
            let service = replica.service();
            Status {
                role: replica.zab().role(),
                store: service.store().clone(),
                connected: service.connected_sessions().collect(),
                watches: service.watches(),
            }
        })
    }

    /// Stops the server, and waits until it has let go of its ports and its data folder. All that it
    /// acknowledged is on disk already, and its sessions live on.
    pub fn shut_down(&self) -> impl Future<Output = ()> + use<> {
        let commands = self.0.clone();
        _ = commands.send(Command::ShutDown);
        async move { commands.closed().await }
    }

    fn run<T: Send + 'static, F: FnOnce(&mut Replica, &mut Turn) -> T + Send + 'static>(
        &self,
        command: F,
    ) -> impl Future<Output = Result<T, Stopped>> + use<T, F> {
        let (done, output) = oneshot::channel();
        _ = self.0.send(Command::Run(Box::new(|replica, turn| _ = done.send(command(replica, turn)))));
        async { output.await.map_err(|_| Stopped) }
    }
}
