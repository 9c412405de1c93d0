//! One connection of a server, with what the faults keep back in each direction.

use std::collections::VecDeque;

use bytes::Bytes;
use zksim_history::{ClientEvent, NodeId, ServerId};
use zksim_host::{ConnectionId, Network, NetworkEvent};

use crate::Side;
use crate::faults::{Catch, Stage};
use crate::state::State;
use crate::tap::{Frame, Tap};

enum Item {
    Frame(Frame),
    Close,
}

/// One direction.
#[derive(Default)]
struct Lane {
    items: VecDeque<Item>,
    /// The fault that holds the first item.
    held_by: Option<usize>,
}

enum Peer {
    /// A server that this one dialled. The faults of their link act at this end, in both directions.
    Server(ServerId),
    Client(Box<Tap>),
}

pub(crate) struct Pipe {
    id: ConnectionId,
    server: ServerId,
    peer: Peer,
    incoming: Lane,
    outgoing: Lane,
    /// Whether the history counts the client as connected here.
    is_connected: bool,
    /// The server has closed it, and must hear no more of it.
    pub is_given_up: bool,
    pub wants_reading: bool,
    pub wants_drained: bool,
}

impl Pipe {
    pub fn to_server(id: ConnectionId, server: ServerId, peer: ServerId) -> Self {
        Self::new(id, server, Peer::Server(peer))
    }

    pub fn from_client(id: ConnectionId, server: ServerId) -> Self {
        Self::new(id, server, Peer::Client(Box::new(Tap::new())))
    }

    fn new(id: ConnectionId, server: ServerId, peer: Peer) -> Self {
        Self {
            id,
            server,
            peer,
            incoming: Lane::default(),
            outgoing: Lane::default(),
            is_connected: false,
            is_given_up: false,
            wants_reading: true,
            wants_drained: false,
        }
    }

    pub fn received(&mut self, bytes: Bytes, state: &mut State) {
        let frames = match &mut self.peer {
            Peer::Server(_) => vec![Frame::opaque(bytes)],
            Peer::Client(tap) => tap.requests(bytes),
        };
        for mut frame in frames {
            // The client has asked, whether or not the server ever hears.
            self.record(frame.event.take(), state);
            self.incoming.items.push_back(Item::Frame(frame));
        }
    }

    pub fn peer_closed(&mut self, state: &mut State) {
        self.note_disconnect(state);
        self.incoming.items.push_back(Item::Close);
    }

    pub fn send(&mut self, bytes: Bytes) {
        let frames = match &mut self.peer {
            Peer::Server(_) => vec![Frame::opaque(bytes)],
            Peer::Client(tap) => tap.replies(&bytes),
        };
        self.outgoing.items.extend(frames.into_iter().map(Item::Frame));
    }

    pub fn close(&mut self) {
        self.is_given_up = true;
        self.outgoing.items.push_back(Item::Close);
    }

    /// How many of the server's bytes are kept back.
    pub fn unsent(&self) -> usize {
        let len = |item: &Item| if let Item::Frame(frame) = item { frame.bytes.len() } else { 0 };
        self.outgoing.items.iter().map(len).sum()
    }

    /// Passes on whatever the faults allow. Returns whether the connection still exists.
    pub fn pump(
        &mut self,
        state: &mut State,
        network: &mut dyn Network,
        events: &mut VecDeque<NetworkEvent>,
    ) -> bool {
        for side in [Side::Reply, Side::Request] {
            while let Some(item) = self.next(side, state) {
                match (item, side) {
                    (Item::Frame(frame), Side::Reply) => {
                        self.record(frame.event, state);
                        network.send(self.id, frame.bytes);
                    }
                    (Item::Frame(_), Side::Request) if self.is_given_up => {}
                    (Item::Frame(frame), Side::Request) => {
                        events.push_back(NetworkEvent::Received(self.id, frame.bytes));
                    }
                    (Item::Close, _) => {
                        self.note_disconnect(state);
                        network.close(self.id);
                        events.extend((!self.is_given_up).then_some(NetworkEvent::Closed(self.id)));
                        return false;
                    }
                }
            }
        }
        // What is kept back stays in the socket, so that its sender is pushed back on.
        network.set_reading(self.id, self.wants_reading && self.incoming.items.is_empty());
        if self.outgoing.items.is_empty() && std::mem::take(&mut self.wants_drained) {
            network.report_drained(self.id);
        }
        true
    }

    /// The next item that may go this way. A dropped frame becomes a close.
    fn next(&mut self, side: Side, state: &mut State) -> Option<Item> {
        let (server, peer) = (NodeId::Server(self.server), self.peer_node(state));
        let (lane, is_cut) = match side {
            Side::Request => (&mut self.incoming, peer.is_some_and(|peer| state.is_cut(peer, server))),
            Side::Reply => (&mut self.outgoing, peer.is_some_and(|peer| state.is_cut(server, peer))),
        };
        if is_cut || lane.held_by.is_some_and(|fault| state.faults[fault].stage == Stage::InForce) {
            return None;
        }
        if let Item::Frame(Frame { asked, .. }) = lane.items.front_mut()? {
            match asked.take().and_then(|asked| state.catch(side, peer, &asked)) {
                Some(Catch::Drop) => return Some(Item::Close),
                Some(Catch::Hold(fault)) => {
                    lane.held_by = Some(fault);
                    return None;
                }
                None => {}
            }
        }
        lane.items.pop_front()
    }

    fn peer_node(&self, state: &State) -> Option<NodeId> {
        match &self.peer {
            Peer::Server(server) => Some(NodeId::Server(*server)),
            Peer::Client(tap) => state.clients.get(&tap.session).copied().map(NodeId::Client),
        }
    }

    fn record(&mut self, event: Option<ClientEvent>, state: &mut State) {
        let (Some(event), Some(node @ NodeId::Client(client))) = (event, self.peer_node(state)) else {
            return;
        };
        match event {
            ClientEvent::Connected { .. } => {
                self.is_connected = true;
                state.roster.attach(client, self.server);
            }
            ClientEvent::Suspended { .. } | ClientEvent::Closed { .. } => self.is_connected = false,
            _ => {}
        }
        state.record(node, event);
    }

    pub fn note_disconnect(&mut self, state: &mut State) {
        if self.is_connected
            && let Peer::Client(tap) = &self.peer
        {
            self.record(Some(ClientEvent::Suspended { session: tap.session }), state);
        }
    }
}
