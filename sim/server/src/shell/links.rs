//! The connections between servers: one for each pair, which the higher id dials.
//!
//! Both ends open with a [`Hello`], and every later frame is one of Zab's messages. Zab keeps an
//! established link alive and notices when it falls silent.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::{BufMut, Bytes};
use serde::{Deserialize, Serialize};
use zksim_history::{ServerId, Time};
use zksim_host::{ConnectionId, Network};
use zksim_wire::write_frame;
use zksim_zab::Message;

use super::socket::Socket;

/// Changes whenever the messages between servers do.
const PROTOCOL: [u8; 8] = *b"zksim/1\n";
const MAX_HELLO_LEN: usize = 512;
/// Well above a full batch of entries, or a report on half a million sessions.
const MAX_MESSAGE_LEN: usize = 16 << 20;
/// How many accepted connections may owe their hello. A newer one displaces the oldest.
const MAX_STRANGERS: usize = 64;
const FIRST_BACK_OFF: Duration = Duration::from_millis(2);
const LONGEST_BACK_OFF: Duration = Duration::from_millis(250);

#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Hello {
    protocol: [u8; 8],
    from: ServerId,
    to: ServerId,
    /// Servers that count majorities differently must not vote together.
    ensemble: Vec<ServerId>,
}

/// What the links have to tell Zab.
pub(super) enum LinkEvent {
    Up(ServerId),
    Down(ServerId),
    Message(ServerId, Message),
}

struct Peer {
    address: String,
    link: Option<(ConnectionId, Socket)>,
    dial_at: Time,
    back_off: Duration,
}

/// A connection whose other end has not said hello.
struct Greeting {
    socket: Socket,
    dialled: Option<ServerId>,
    give_up_at: Time,
}

pub(super) struct Links {
    id: ServerId,
    ensemble: Vec<ServerId>,
    patience: Duration,
    max_unsent: usize,
    peers: BTreeMap<ServerId, Peer>,
    greetings: BTreeMap<ConnectionId, Greeting>,
    changes: VecDeque<LinkEvent>,
}

impl Links {
    /// `addresses` has each other server's quorum address.
    pub fn new(zab: &zksim_zab::Config, addresses: impl Iterator<Item = (ServerId, String)>) -> Self {
        let peers = addresses.map(|(peer, address)| {
            let dial_at = if peer < zab.id { Time::ZERO } else { Time::NEVER };
            (peer, Peer { address, link: None, dial_at, back_off: FIRST_BACK_OFF })
        });
        Self {
            id: zab.id,
            ensemble: zab.voters.clone(),
            patience: zab.tick.saturating_mul(zab.sync_limit),
            max_unsent: zab.backlog_bytes,
            peers: peers.collect(),
            greetings: BTreeMap::new(),
            changes: VecDeque::new(),
        }
    }

    pub fn next_deadline(&self) -> Time {
        let dials = self.peers.values().map(|peer| peer.dial_at);
        dials.chain(self.greetings.values().map(|greeting| greeting.give_up_at)).min().unwrap_or(Time::NEVER)
    }

    pub fn handle_deadline(&mut self, now: Time, network: &mut dyn Network) {
        while let Some((&late, _)) = self.greetings.iter().find(|(_, greeting)| greeting.give_up_at <= now) {
            self.close(late, now, network);
        }
        for (&id, peer) in self.peers.iter_mut().filter(|(_, peer)| peer.dial_at <= now) {
            peer.dial_at = Time::NEVER;
            self.greetings
                .insert(network.connect(&peer.address), Greeting::new(Some(id), now + self.patience));
        }
    }

    pub fn handle_accepted(&mut self, connection: ConnectionId, now: Time, network: &mut dyn Network) {
        let strangers = self.greetings.iter().rev().filter(|(_, greeting)| greeting.dialled.is_none());
        if let Some(oldest) = strangers.map(|(&stranger, _)| stranger).nth(MAX_STRANGERS - 1) {
            self.close(oldest, now, network);
        }
        self.greetings.insert(connection, Greeting::new(None, now + self.patience));
    }

    pub fn handle_connected(&mut self, connection: ConnectionId, network: &mut dyn Network) {
        let Some(peer) = self.greetings.get(&connection).and_then(|greeting| greeting.dialled) else {
            return;
        };
        let hello = self.hello(self.id, peer);
        let socket = &mut self.greetings.get_mut(&connection).expect("it was just there").socket;
        put(&hello, socket);
        socket.flush(connection, network);
    }

    /// Takes in bytes. Call [`Links::next_event`] until it has no more.
    pub fn handle_received(
        &mut self,
        connection: ConnectionId,
        bytes: Bytes,
        now: Time,
        network: &mut dyn Network,
    ) {
        if let Some((_, socket)) = self.link_mut(connection) {
            return socket.frames.push(bytes);
        }
        let Some(greeting) = self.greetings.get_mut(&connection) else { return };
        greeting.socket.frames.push(bytes);
        let dialled = greeting.dialled;
        let hello = match greeting.socket.frames.next_frame() {
            Ok(None) => return,
            Ok(Some(frame)) => postcard::from_bytes::<Hello>(&frame).ok(),
            Err(_) => None,
        };
        match hello.filter(|hello| hello.protocol == PROTOCOL) {
            Some(hello) if self.expects(&hello, dialled) => {
                return self.establish(connection, hello.from, now, network);
            }
            Some(hello) => tracing::warn!(
                "refused a quorum connection from {} to {} of {}: this is {} of {}. Compare their `server.N` lines",
                hello.from,
                hello.to,
                numbers(&hello.ensemble),
                self.id,
                numbers(&self.ensemble),
            ),
            None => tracing::warn!("refused a quorum connection that does not speak this server's protocol"),
        }
        self.close(connection, now, network);
    }

    /// The next change of a link, or the next message.
    pub fn next_event(&mut self, now: Time, network: &mut dyn Network) -> Option<LinkEvent> {
        if let Some(change) = self.changes.pop_front() {
            return Some(change);
        }
        let (peer, frame) = self
            .peers
            .iter_mut()
            .find_map(|(&id, peer)| Some((id, peer.link.as_mut()?.1.frames.next_frame().transpose()?)))?;
        match frame.ok().and_then(|frame| postcard::from_bytes(&frame).ok()) {
            Some(message) => Some(LinkEvent::Message(peer, message)),
            None => {
                tracing::warn!(%peer, "closed a quorum link that carried something other than a message");
                self.disconnect(peer, now, network);
                Some(LinkEvent::Down(peer))
            }
        }
    }

    pub fn send(&mut self, peer: ServerId, message: &Message) {
        if let Some(Peer { link: Some((_, socket)), .. }) = self.peers.get_mut(&peer) {
            put(message, socket);
        }
    }

    /// Sends what was written. True if that cost a peer its link, which [`Links::next_event`] reports.
    pub fn flush(&mut self, now: Time, network: &mut dyn Network) -> bool {
        let mut stuck = None;
        for (connection, socket) in self.peers.values_mut().filter_map(|peer| peer.link.as_mut()) {
            if socket.batch_len() > 0 && socket.flush(*connection, network) > self.max_unsent {
                stuck = Some(*connection);
            }
        }
        let Some(connection) = stuck else { return false };
        self.close(connection, now, network);
        true
    }

    /// Ends a link that Zab counts as down already.
    pub fn disconnect(&mut self, id: ServerId, now: Time, network: &mut dyn Network) {
        if let Some((connection, mut socket)) = self.peers.get_mut(&id).and_then(|peer| peer.link.take()) {
            socket.flush(connection, network);
            network.close(connection);
            self.dial_again(id, now);
        }
    }

    /// Ends a connection at any stage, whether or not the other end did so first.
    pub fn close(&mut self, connection: ConnectionId, now: Time, network: &mut dyn Network) {
        if let Some((peer, _)) = self.link_mut(connection) {
            self.disconnect(peer, now, network);
            self.changes.push_back(LinkEvent::Down(peer));
        } else if let Some(greeting) = self.greetings.remove(&connection) {
            network.close(connection);
            if let Some(peer) = greeting.dialled {
                self.dial_again(peer, now);
            }
        }
    }

    fn hello(&self, from: ServerId, to: ServerId) -> Hello {
        Hello { protocol: PROTOCOL, from, to, ensemble: self.ensemble.clone() }
    }

    fn expects(&self, hello: &Hello, dialled: Option<ServerId>) -> bool {
        let may_dial = hello.from > self.id && self.peers.contains_key(&hello.from);
        dialled.map_or(may_dial, |peer| peer == hello.from) && *hello == self.hello(hello.from, self.id)
    }

    fn establish(&mut self, connection: ConnectionId, id: ServerId, now: Time, network: &mut dyn Network) {
        let Greeting { mut socket, dialled, .. } =
            self.greetings.remove(&connection).expect("it was greeting");
        socket.frames.set_limit(MAX_MESSAGE_LEN);
        if dialled.is_none() {
            put(&self.hello(self.id, id), &mut socket);
            // The peer would not have dialled if it still had the link that we have.
            self.disconnect(id, now, network);
        }
        let peer = self.peers.get_mut(&id).expect("only a peer is expected");
        peer.link = Some((connection, socket));
        peer.back_off = FIRST_BACK_OFF;
        self.changes.push_back(LinkEvent::Up(id));
    }

    fn dial_again(&mut self, id: ServerId, now: Time) {
        if let Some(peer) = self.peers.get_mut(&id).filter(|_| id < self.id) {
            peer.dial_at = now + peer.back_off;
            peer.back_off = LONGEST_BACK_OFF.min(peer.back_off * 2);
        }
    }

    fn link_mut(&mut self, connection: ConnectionId) -> Option<(ServerId, &mut Socket)> {
        self.peers.iter_mut().find_map(|(&id, peer)| match &mut peer.link {
            Some((link, socket)) if *link == connection => Some((id, socket)),
            _ => None,
        })
    }
}

impl Greeting {
    fn new(dialled: Option<ServerId>, give_up_at: Time) -> Self {
        Self { socket: Socket::new(MAX_HELLO_LEN), dialled, give_up_at }
    }
}

fn numbers(ensemble: &[ServerId]) -> String {
    format!("{:?}", ensemble.iter().map(|id| id.0).collect::<Vec<_>>())
}

fn put(value: &impl Serialize, socket: &mut Socket) {
    write_frame(socket.batch(), |out| {
        _ = postcard::to_io(value, out.writer()).expect("memory takes any bytes")
    });
}
