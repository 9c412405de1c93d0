//! The servers' side of a model, and what passes between it and the clients.

use std::fmt::Debug;
use std::hash::Hash;
use std::net::Ipv4Addr;
use std::time::Duration;

use zksim_history::{Event, NodeId, Record, Time};
use zksim_host::ConnectionId;
use zksim_server::{ServerConfig, Service, ServiceTimer, ToClient, Turn};
use zksim_wire::{ConnectRequest, Password, Request};

use crate::Probe;
pub(super) use crate::check::wires::server as server_id;
use crate::check::{Id, Interner};

pub(super) const SESSION_TIMEOUT: Duration = Duration::from_secs(6);

/// Something that reaches a server from a client, named by its place from 0, or from a clock.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Input {
    /// The client opens a connection, in place of any that it had here.
    Hello(usize, ConnectRequest),
    Request(usize, Request),
    /// The client has gone to another server.
    Hangup(usize),
    Timer(ServiceTimer),
}

impl Input {
    pub fn give_to(&self, service: &mut Service, turn: &mut Turn) {
        let connection = |client: &usize| ConnectionId(*client as u64);
        match self {
            Self::Hello(client, hello) => {
                let password = Password([*client as u8; 16]);
                service.handle_disconnect(connection(client));
                service.handle_connect(connection(client), Ipv4Addr::LOCALHOST.into(), hello, password, turn);
            }
            // Replies come in order, so one xid serves for all and no state counts requests.
            Self::Request(client, request) => {
                service.handle_request(connection(client), 1, request.clone(), turn)
            }
            Self::Hangup(client) => service.handle_disconnect(connection(client)),
            Self::Timer(timer) => service.handle_timer(*timer, turn),
        }
    }
}

/// The values that clients and servers exchange.
#[derive(Default)]
pub(super) struct Traffic {
    pub inputs: Interner<Input>,
    pub messages: Interner<ToClient>,
    pub records: Interner<Vec<Record>>,
}

impl Traffic {
    pub fn record(&self, node: NodeId, events: impl Iterator<Item = Event>) -> Option<Id<Vec<Record>>> {
        let stamp = |event| Record { time: Time::ZERO, local_time: Time::ZERO, node, event };
        let records: Vec<Record> = events.map(stamp).collect();
        (!records.is_empty()).then(|| self.records.intern(records))
    }

    /// Takes what a server's step has left for the clients and the checkers.
    pub fn collect(&self, server: usize, turn: &mut Turn) -> Sent {
        let addressed =
            |(connection, message): (ConnectionId, _)| (connection.0 as usize, self.messages.intern(message));
        Sent {
            server,
            to_clients: turn.to_clients.drain(..).map(addressed).collect(),
            records: self.record(NodeId::Server(server_id(server)), turn.events.drain()),
        }
    }
}

/// What one step of one server shows to the outside.
#[derive(Debug)]
pub(super) struct Sent {
    pub server: usize,
    pub to_clients: Vec<(usize, Id<ToClient>)>,
    pub records: Option<Id<Vec<Record>>>,
}

pub(super) fn server_config(server: usize) -> ServerConfig {
    ServerConfig { id: server_id(server), ..ServerConfig::default() }
}

/// Some servers, numbered from 0, and all that lies between them.
pub(super) trait Cluster: Send + Sync + 'static {
    type State: Clone + Eq + Hash + Debug + Send + Sync + 'static;
    type Action: Copy + PartialEq + Debug + Send + Sync + 'static;

    const SERVERS: usize;
    /// What it leaves out, for [`Model::assumptions`](crate::check::Model::assumptions).
    const ASSUMPTION: &'static str;

    fn traffic(&self) -> &Traffic;

    /// Servers that have just started. They serve once their actions have been taken, and until
    /// [`Cluster::arm`] they suffer no fault.
    fn start(&self, sent: &mut dyn FnMut(&Sent)) -> Self::State;

    /// The hard cases that its own faults must reach.
    fn probes(&self) -> Vec<Probe> {
        Vec::new()
    }

    /// Lets the faults begin.
    fn arm(&self, _state: &mut Self::State) {}

    /// Offers the cluster's own steps.
    fn actions(&self, state: &Self::State, offer: impl FnMut(Self::Action));

    /// Whether it has work that goes ahead of the clients'.
    fn is_busy(&self, state: &Self::State) -> bool;

    fn is_fault(_action: Self::Action) -> bool {
        false
    }

    fn act(&self, state: &mut Self::State, action: Self::Action, sent: impl FnMut(&Sent));

    /// A server that has stopped takes no notice.
    fn give(&self, state: &mut Self::State, server: usize, input: Id<Input>, sent: impl FnMut(&Sent));

    /// A server's service, while it serves.
    fn service(&self, state: &Self::State, server: usize) -> Option<&Service>;

    fn tell(&self, state: &Self::State, action: Self::Action) -> String;
}
