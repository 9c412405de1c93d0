//! A process's side of its sockets: the calls it makes, and the CPU time that they cost.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use zksim_faults::{Signal, Target};
use zksim_history::{NodeId, Time};
use zksim_host::{ConnectionId, ListenerId, Network, NetworkEvent};
use zksim_wire::whole_frames;

use crate::host::SimHost;
use crate::mailbox::{Letter, Mailbox, Packet};
use crate::sockets::{dialling_end, other_end};
use crate::state::State;
use crate::tally::Happening;

const LENGTH_PREFIX: usize = 4;

pub(crate) struct SimNetwork {
    host: SimHost,
    mailbox: usize,
}

impl SimNetwork {
    pub fn new(host: SimHost) -> Self {
        let mut state = host.shared.state.lock();
        let mailbox = state.sockets.mailboxes.len();
        state.sockets.mailboxes.push(Mailbox::default());
        state.processes[host.life.process].mailboxes.push(mailbox);
        drop(state);
        Self { host, mailbox }
    }

    /// Does nothing if the process is dead or the connection is gone.
    fn with_socket<T: Default>(
        &self,
        connection: ConnectionId,
        act: impl FnOnce(&mut State, usize, Time) -> T,
    ) -> T {
        let socket = connection.0 as usize;
        match self.host.lock_if_alive() {
            Some(mut state) if state.sockets.all[socket].mailbox == Some(self.mailbox) => {
                let now = state.timers.now();
                act(&mut state, socket, now)
            }
            _ => T::default(),
        }
    }
}

/// Addresses exist only inside the simulation: client N is 10.0.0.N and server N is 10.1.0.N.
fn address_of(node: NodeId, port: u16) -> SocketAddr {
    let offset = match node {
        NodeId::Client(client) => client.0,
        NodeId::Server(server) => 1 << 16 | u32::from(server.0),
        NodeId::World => 0,
    };
    SocketAddr::from((Ipv4Addr::from_bits(10 << 24 | offset), port))
}

fn split_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    Some((host, port.parse().ok()?))
}

impl Network for SimNetwork {
    fn listen(&mut self, address: &str) -> io::Result<(ListenerId, SocketAddr)> {
        let (_, port) = split_address(address).ok_or(io::ErrorKind::InvalidInput)?;
        let mut state = self.host.lock_if_alive().ok_or(io::ErrorKind::NetworkDown)?;
        let process = self.host.life.process;
        if state.sockets.listeners.contains_key(&(process, port)) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        let count = &mut state.sockets.mailboxes[self.mailbox].listeners;
        let listener = ListenerId(std::mem::replace(count, *count + 1));
        state.sockets.listeners.insert((process, port), (self.mailbox, listener));
        Ok((listener, address_of(state.processes[process].id, port)))
    }

    fn connect(&mut self, address: &str) -> ConnectionId {
        let mut state = self.host.shared.state.lock();
        let (from, now) = (self.host.life.process, state.timers.now());
        let destination = split_address(address).and_then(|(host, port)| match host.parse().ok()? {
            Target::Server(server) if usize::from(server.0) <= state.servers => Some((server, port)),
            _ => None,
        });
        let to = destination.map_or(from, |(server, _)| state.index_of(NodeId::Server(server)));
        let socket = state.add_connection(from, self.mailbox, to);
        match destination {
            _ if !self.host.life.is_alive() => state.sockets.all[socket].mailbox = None,
            None => state.post(socket, Packet::Close, now),
            Some((server, port)) => {
                if let NodeId::Client(client) = state.processes[from].id {
                    state.director.roster_mut().attach(client, server);
                    state.sockets.all[socket].conversation = state.awaits_frames().then(Box::default);
                }
                state.tally.hash(Happening::Send, now, socket, address.as_bytes());
                state.transmit(socket, Packet::Dial(port), now);
            }
        }
        ConnectionId(socket as u64)
    }

    fn send(&mut self, connection: ConnectionId, bytes: Bytes) {
        self.with_socket(connection, |state, socket, now| {
            if state.awaits_frames() && state.sockets.all[dialling_end(socket)].conversation.is_some() {
                state.send_frame_by_frame(socket, bytes, now);
            } else {
                state.send(socket, bytes, now);
            }
        });
    }

    fn unsent(&self, connection: ConnectionId) -> usize {
        self.with_socket(connection, |state, socket, _| state.unsent(socket))
    }

    fn report_drained(&mut self, connection: ConnectionId) {
        self.with_socket(connection, |state, socket, now| {
            state.sockets.all[socket].wants_drained = true;
            state.report_if_drained(socket, now);
        });
    }

    fn set_reading(&mut self, connection: ConnectionId, reading: bool) {
        self.with_socket(connection, |state, socket, now| {
            let set_aside = &mut state.sockets.all[socket].set_aside;
            if !reading {
                set_aside.get_or_insert_default();
            } else if let Some(letters) = set_aside.take() {
                let mailbox = &mut state.sockets.mailboxes[self.mailbox];
                mailbox.put_back(letters);
                mailbox.alarm.ring_by(now, &mut state.timers);
            }
        });
    }

    fn close(&mut self, connection: ConnectionId) {
        self.with_socket(connection, State::close_socket);
    }

    fn poll_event(&mut self, context: &mut Context<'_>, deadline: Time) -> Poll<NetworkEvent> {
        let Some(mut state) = self.host.lock_if_alive() else { return Poll::Pending };
        let (state, index) = (&mut *state, self.host.life.process);
        let now = state.timers.now();
        let process = &mut state.processes[index];
        let deadline = process.clock.moment_of(deadline);
        if self.host.life.is_paused() {
            process.parked.push(context.waker().clone());
            return Poll::Pending;
        }
        if deadline <= now {
            return Poll::Ready(NetworkEvent::Deadline);
        }
        // Like an event loop, it takes all that has arrived, and is then busy for what that cost.
        if process.cpu_free_at <= now || process.batch_time == now {
            process.batch_time = now;
            while let Some(letter) = state.sockets.mailboxes[self.mailbox].take_arrived(now) {
                if let Some(event) = state.deliver(letter, now) {
                    return Poll::Ready(event);
                }
            }
        }
        let mailbox = &mut state.sockets.mailboxes[self.mailbox];
        let next_event = mailbox.next_arrival().max(state.processes[index].cpu_free_at).min(deadline);
        mailbox.alarm.attend(now, context.waker());
        mailbox.alarm.ring_by(next_event, &mut state.timers);
        Poll::Pending
    }
}

impl Drop for SimNetwork {
    fn drop(&mut self) {
        if let Some(mut state) = self.host.lock_if_alive() {
            state.close_mailbox(self.mailbox);
        }
    }
}

impl State {
    fn awaits_frames(&self) -> bool {
        self.director.awaits(Signal::Request) || self.director.awaits(Signal::Reply)
    }

    /// Whether this end and the other belong to clients.
    fn client_ends(&self, socket: usize) -> (bool, bool) {
        let is_client = |socket: usize| self.sockets.all[socket].process >= self.servers;
        (is_client(socket), is_client(other_end(socket)))
    }

    /// Returns when the work could begin.
    fn spend_cpu(
        &mut self,
        socket: usize,
        per_frame: Duration,
        frames: u32,
        bytes: usize,
        now: Time,
    ) -> Time {
        let free_at = &mut self.processes[self.sockets.all[socket].process].cpu_free_at;
        let start = now.max(*free_at);
        *free_at = start + self.costs.cpu(per_frame, frames, bytes);
        start
    }

    fn send(&mut self, socket: usize, bytes: Bytes, now: Time) {
        let frames = whole_frames(&bytes).count() as u32;
        let (traffic, per_frame) = match self.client_ends(socket) {
            (true, _) => (&mut self.tally.requests, self.costs.client_message),
            (false, true) => (&mut self.tally.replies, self.costs.message),
            (false, false) => (&mut self.tally.quorum, self.costs.message),
        };
        traffic.frames += u64::from(frames);
        traffic.bytes += bytes.len() as u64;
        self.tally.hash(Happening::Send, now, socket, &bytes);
        self.spend_cpu(socket, per_frame, frames, bytes.len(), now);
        self.sockets.all[socket].unread += bytes.len();
        self.transmit(socket, Packet::Data(bytes, frames), now);
    }

    /// Shows each frame to the director first, so that a fault can fall between two of them.
    fn send_frame_by_frame(&mut self, socket: usize, mut bytes: Bytes, now: Time) {
        let client_end = dialling_end(socket);
        while !bytes.is_empty() {
            let length = whole_frames(&bytes).next().map_or(bytes.len(), <[u8]>::len);
            let frame = bytes.split_to(length);
            let body = frame.slice(LENGTH_PREFIX.min(length)..);
            let conversation = self.sockets.all[client_end].conversation.as_mut();
            let (signal, asked) = if socket == client_end {
                (Signal::Request, conversation.and_then(|conversation| conversation.request(body)))
            } else {
                (Signal::Reply, conversation.and_then(|conversation| conversation.reply(&body)))
            };
            if asked.is_some() {
                self.signal(signal, self.sockets.all[client_end].process, asked.as_ref());
            }
            if self.sockets.all[socket].mailbox.is_none() {
                return;
            }
            self.send(socket, frame, now);
        }
    }

    fn deliver(&mut self, letter: Letter, now: Time) -> Option<NetworkEvent> {
        let socket = letter.socket;
        let receiver = &mut self.sockets.all[socket];
        receiver.mailbox?;
        if let (Some(set_aside), Packet::Data(..) | Packet::Close) = (&mut receiver.set_aside, &letter.packet)
        {
            set_aside.push(letter);
            return None;
        }
        self.tally.hash(Happening::Delivery, now, socket, &[]);
        let connection = ConnectionId(socket as u64);
        Some(match letter.packet {
            Packet::Dial(_) => unreachable!("the kernel answers a dial"),
            Packet::Accept(listener) => {
                let dialler = self.processes[self.sockets.all[other_end(socket)].process].id;
                NetworkEvent::Accepted {
                    listener,
                    connection,
                    peer: address_of(dialler, socket as u16 | 0x8000),
                }
            }
            Packet::Connected => NetworkEvent::Connected(connection),
            Packet::Drained => NetworkEvent::Drained(connection),
            Packet::Close => {
                self.close_socket(socket, now);
                NetworkEvent::Closed(connection)
            }
            Packet::Data(bytes, frames) => {
                let (at_client, from_client) = self.client_ends(socket);
                let per_frame = match (at_client, from_client) {
                    (true, _) => self.costs.client_message,
                    (false, true) => self.costs.request,
                    (false, false) => self.costs.message,
                };
                let waited = self.spend_cpu(socket, per_frame, frames, bytes.len(), now) - letter.arrival;
                if from_client {
                    self.tally.server_queueing += waited * frames;
                    self.tally.longest_server_queueing = self.tally.longest_server_queueing.max(waited);
                }
                self.sockets.all[other_end(socket)].unread -= bytes.len();
                self.report_if_drained(other_end(socket), now);
                NetworkEvent::Received(connection, bytes)
            }
        })
    }
}
