//! The one task that drives a [`Replica`] with a host's sockets, disk and clocks.
//!
//! It works in rounds. A round takes every input that is ready, and only then sends and starts the
//! next group commit, so the busier the server, the more each write and each sync carries.

mod client;
mod clients;
mod links;
mod socket;
mod words;

use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::mpsc;
use zksim_history::{Role, ServerEvent, Time};
use zksim_host::{ConnectionId, Env, ListenerId, Network, NetworkEvent};
use zksim_wire::{ErrorCode, Password, Reply, Zxid};
use zksim_zab::Zab;

use self::client::Input;
use self::clients::Clients;
use self::links::{LinkEvent, Links};
use self::words::Subject;
use crate::storage::{Done, Recovered, Storage};
use crate::{Replica, ServerConfig, ServerError, Service, ToClient, ToHost, Turn};

/// Bounds how long a reply can wait for the end of its round.
const EVENTS_PER_ROUND: usize = 256;
/// After this many rounds the task lets others on its thread run.
const ROUNDS_PER_POLL: usize = 32;
const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);

type Action = Box<dyn FnOnce(&mut Replica, &mut Turn) + Send>;

/// An operator's request.
pub(crate) enum Command {
    Run(Action),
    ShutDown,
}

pub(crate) struct Shell {
    env: Env,
    config: ServerConfig,
    started: Time,
    replica: Replica,
    turn: Turn,
    storage: Storage,
    network: Box<dyn Network>,
    client_listener: ListenerId,
    pub client_address: SocketAddr,
    clients: Clients,
    links: Links,
    /// The earliest timer at the end of the last round. Only an input can move it, and each ends in a flush.
    deadline: Time,
    logged_role: Option<Role>,
    /// Set once the task should end.
    outcome: Option<Result<(), ServerError>>,
}

impl Shell {
    /// Recovers the data folder and binds the ports.
    pub async fn open(env: Env, config: ServerConfig) -> Result<Self, ServerError> {
        let (storage, Recovered { store, durable }) = Storage::open(&env, &config).await?;
        let mut network = env.network();
        let mut listen = |address: &String| {
            network.listen(address).map_err(|cause| ServerError::Listen { address: address.clone(), cause })
        };
        if config.peers.len() > 1 {
            listen(&config.peers[&config.id])?;
        }
        let (client_listener, client_address) = listen(&config.client_address)?;

        let zab = config.zab();
        let others = config.peers.clone().into_iter().filter(|&(peer, _)| peer != config.id);
        let links = Links::new(&zab, others);
        let clients =
            Clients::new(config.max_client_connections, LONGEST_HANDSHAKE.min(config.session_timeouts().1));
        let mut turn = Turn::new(env.events());
        let started = env.now();
        (turn.now, turn.wall_millis) = (started, env.wall_millis());
        let replica = Replica::new(&config, zab, store, durable, &mut turn);
        Ok(Self {
            env,
            config,
            started,
            replica,
            turn,
            storage,
            network,
            client_listener,
            client_address,
            clients,
            links,
            deadline: Time::NEVER,
            logged_role: None,
            outcome: None,
        })
    }

    /// Serves until it is shut down or cannot go on.
    pub async fn run(mut self, commands: &mut mpsc::UnboundedReceiver<Command>) -> Result<(), ServerError> {
        self.perform();
        self.flush();
        let outcome = std::future::poll_fn(|context| {
            for _ in 0..ROUNDS_PER_POLL {
                let had_input = self.take_disk_work(context)
                    | self.take_commands(commands, context)
                    | self.take_traffic(context);
                if let Some(outcome) = self.outcome.take() {
                    return Poll::Ready(outcome);
                }
                if !had_input {
                    return Poll::Pending;
                }
                self.flush();
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
        drop(self.network);
        self.storage.close().await;
        outcome
    }

    fn read_clocks(&mut self) {
        (self.turn.now, self.turn.wall_millis) = (self.env.now(), self.env.wall_millis());
    }

    fn take_disk_work(&mut self, context: &mut Context<'_>) -> bool {
        if self.outcome.is_some() {
            return false;
        }
        let Poll::Ready(done) = self.storage.poll_done(context) else { return false };
        self.read_clocks();
        match done {
            Ok(Done::Step) => self.with_zab(Zab::handle_disk_done),
            Ok(Done::Snapshot(zxid)) => self.env.observe(ServerEvent::Snapshotted { zxid }),
            Err(error) => self.outcome = Some(Err(error.into())),
        }
        true
    }

    fn take_commands(
        &mut self,
        commands: &mut mpsc::UnboundedReceiver<Command>,
        context: &mut Context<'_>,
    ) -> bool {
        if self.outcome.is_some() {
            return false;
        }
        let Poll::Ready(Some(command)) = commands.poll_recv(context) else { return false };
        self.read_clocks();
        match command {
            Command::Run(run) => run(&mut self.replica, &mut self.turn),
            Command::ShutDown => self.outcome = Some(Ok(())),
        }
        self.perform();
        true
    }

    fn take_traffic(&mut self, context: &mut Context<'_>) -> bool {
        let mut had_input = false;
        while let Some(connection) = self.clients.released.pop_front() {
            self.read_clocks();
            self.serve(connection);
            had_input = true;
        }
        for _ in 0..EVENTS_PER_ROUND {
            if self.outcome.is_some() {
                break;
            }
            let Poll::Ready(event) = self.network.poll_event(context, self.deadline) else { break };
            had_input = true;
            let was_deadline = event == NetworkEvent::Deadline;
            self.read_clocks();
            self.handle_event(event);
            if was_deadline {
                break;
            }
        }
        had_input
    }

    fn handle_event(&mut self, event: NetworkEvent) {
        let (now, network) = (self.turn.now, &mut *self.network);
        match event {
            NetworkEvent::Accepted { listener, connection, peer } if listener == self.client_listener => {
                self.clients.handle_accepted(connection, peer, now, network);
            }
            NetworkEvent::Accepted { connection, .. } => self.links.handle_accepted(connection, now, network),
            NetworkEvent::Connected(connection) => self.links.handle_connected(connection, network),
            NetworkEvent::Received(connection, bytes) => match self.clients.get_mut(connection) {
                Some(client) => {
                    client.socket.frames.push(bytes);
                    return self.serve(connection);
                }
                None => self.links.handle_received(connection, bytes, now, network),
            },
            NetworkEvent::Drained(connection) => self.clients.handle_drained(connection),
            NetworkEvent::Closed(connection) => {
                if self.clients.remove(connection, network) {
                    self.with_service(|service, _| service.handle_disconnect(connection));
                } else {
                    self.links.close(connection, now, network);
                }
            }
            NetworkEvent::Deadline => {
                self.links.handle_deadline(now, network);
                self.clients.handle_deadline(now, network);
                self.replica.handle_deadline(&mut self.turn);
                self.perform();
            }
        }
        self.take_link_events();
    }

    fn take_link_events(&mut self) {
        while self.outcome.is_none()
            && let Some(event) = self.links.next_event(self.turn.now, &mut *self.network)
        {
            self.with_zab(|zab, now, effects| match event {
                LinkEvent::Up(peer) => zab.handle_link_up(peer, now, effects),
                LinkEvent::Down(peer) => zab.handle_link_down(peer, now, effects),
                LinkEvent::Message(peer, message) => zab.handle_message(peer, message, now, effects),
            });
        }
    }

    /// Handles what a client has sent, until it runs out or must wait.
    fn serve(&mut self, connection: ConnectionId) {
        while self.outcome.is_none()
            && let Some(input) = self.clients.next_input(connection, self.turn.now, &mut *self.network)
        {
            match input {
                Input::Request(xid, request) => {
                    self.with_service(|service, turn| service.handle_request(connection, xid, request, turn));
                }
                Input::Malformed(xid, op) => {
                    self.with_service(|service, turn| service.handle_malformed(connection, xid, op, turn))
                }
                Input::Connect(address, request) => {
                    let password = self.new_password();
                    self.with_service(|service, turn| {
                        service.handle_connect(connection, address, &request, password, turn)
                    });
                }
                Input::Word(word) => {
                    let subject = Subject {
                        config: &self.config,
                        address: self.client_address,
                        replica: &self.replica,
                        clients: &self.clients,
                        uptime: self.turn.now - self.started,
                    };
                    self.clients.answer_word(connection, subject.answer(word), &mut *self.network);
                }
                Input::UnknownOpCode(xid) => {
                    let refusal = Reply { xid, zxid: Zxid(-1), result: Err(ErrorCode::Unimplemented) };
                    self.clients.reply(connection, &refusal, self.turn.now, &mut *self.network);
                    self.hang_up(connection);
                }
                Input::Garbage(error) => {
                    tracing::warn!(%error, "closed a client's connection");
                    self.hang_up(connection);
                }
            }
        }
    }

    /// Never all zeros, which is how a missing password reads.
    fn new_password(&self) -> Password {
        Password((u128::from(self.env.random()) << 64 | u128::from(self.env.random())).max(1).to_le_bytes())
    }

    fn hang_up(&mut self, connection: ConnectionId) {
        self.clients.close(connection);
        self.with_service(|service, _| service.handle_disconnect(connection));
    }

    fn with_service(&mut self, input: impl FnOnce(&mut Service, &mut Turn)) {
        self.replica.with_service(&mut self.turn, input);
        self.perform();
    }

    fn with_zab(&mut self, input: impl FnOnce(&mut Zab, Time, &mut zksim_zab::Effects)) {
        self.replica.with_zab(&mut self.turn, input);
        self.perform();
    }

    /// Does what the replica asked. Bytes gather in each socket's batch.
    fn perform(&mut self) {
        let (now, network) = (self.turn.now, &mut *self.network);
        self.env.observe_all(&mut self.turn.events);
        while let Some((connection, effect)) = self.turn.to_clients.pop_front() {
            match effect {
                ToClient::Reply(reply) => self.clients.reply(connection, &reply, now, network),
                ToClient::Greet(response) => self.clients.greet(connection, &response),
                ToClient::Close => self.clients.close(connection),
            }
        }
        while let Some(effect) = self.turn.to_host.pop_front() {
            match effect {
                ToHost::Send(peer, message) => self.links.send(peer, &message),
                ToHost::Disconnect(peer) => self.links.disconnect(peer, now, network),
                ToHost::Disk(operation) => self.storage.submit(operation),
                ToHost::Halt(reason) => self.outcome = Some(Err(ServerError::Replica(reason))),
            }
        }
        while let Some(connection) = self.clients.dropped.pop_front() {
            self.replica.with_service(&mut self.turn, |service, _| service.handle_disconnect(connection));
        }
    }

    /// Ends a round.
    fn flush(&mut self) {
        while self.outcome.is_none() {
            self.replica.flush(&mut self.turn);
            self.perform();
            let lost_a_link = self.links.flush(self.turn.now, &mut *self.network);
            if lost_a_link {
                // Zab may have more to say about that.
                self.take_link_events();
                continue;
            }
            self.clients.flush(&mut *self.network);
            self.log_role();
            let sockets_deadline = self.links.next_deadline().min(self.clients.next_deadline());
            self.deadline = self.replica.next_deadline().min(sockets_deadline);
            return self.storage.snapshot_if_due(self.replica.service().store());
        }
    }

    fn log_role(&mut self) {
        let role = self.replica.zab().role();
        if self.logged_role.replace(role) != Some(role) {
            tracing::info!("{} {}", self.config.id, ServerEvent::Became(role));
        }
    }
}
