//! What goes into the machines with every input, and what comes out.

use std::collections::VecDeque;

use zksim_history::{Events, ServerId, Time};
use zksim_host::ConnectionId;
use zksim_wire::{ConnectResponse, Reply};
use zksim_zab::DiskOp;

use crate::{Answer, Proposal, Question};

/// The clocks that a machine may read, and the queues that it fills.
///
/// The driver sets the clocks before an input. Afterwards it records the events and then performs each
/// queue from the front. One `Turn` serves any number of inputs.
#[derive(Debug, Default)]
pub struct Turn {
    /// The monotonic clock. A model may leave it at zero.
    pub now: Time,
    /// Milliseconds since 1970, which decide ctime, mtime and the lapse of TTL nodes, and nothing else.
    pub wall_millis: i64,
    /// What happened.
    pub events: Events,
    /// What to do with client connections.
    pub to_clients: VecDeque<(ConnectionId, ToClient)>,
    /// What a [`Service`](crate::Service) asks of its log. A [`Replica`](crate::Replica) leaves none.
    pub to_log: VecDeque<ToLog>,
    /// What a [`Replica`](crate::Replica) asks of its links and disk.
    pub to_host: VecDeque<ToHost>,
    // Scratch space, which inside a machine would be part of its state.
    pub(crate) from_zab: zksim_zab::Effects,
    pub(crate) triggers: Vec<zksim_store::Trigger>,
}

impl Turn {
    /// Clocks at zero, and nothing to do.
    pub fn new(events: Events) -> Self {
        Self { events, ..Self::default() }
    }
}

/// Something to do with a client's connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ToClient {
    /// Answer its handshake.
    Greet(ConnectResponse),
    /// Send a reply or a watch event.
    Reply(Reply),
    /// Close it after what came before. The machine has already forgotten it.
    Close,
}

/// Something for the log, or for another server by way of the log's links.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ToLog {
    /// Give this the next zxid. Once it commits, pass it to every server's
    /// [`Service::handle_commit`](crate::Service::handle_commit), in order.
    Propose(Proposal),
    /// Pass this to the leader's [`Service::handle_question`](crate::Service::handle_question), in order.
    Ask(Question),
    /// Pass this to a follower's [`Service::handle_answer`](crate::Service::handle_answer): after every
    /// commit so far, and before that of any later proposal.
    Answer(ServerId, Answer),
}

/// Something to do with a link or the disk.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ToHost {
    /// Send this on the link to the peer.
    Send(ServerId, zksim_zab::Message),
    /// Close the link to the peer and drop what is unread on it. The machine already counts it as down.
    Disconnect(ServerId),
    /// Hand this to the disk.
    Disk(DiskOp),
    /// Stop the server, and give the machine no more input.
    Halt(String),
}
