//! The client port: admits connections, batches their replies and pushes back on them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use zksim_history::Time;
use zksim_host::{ConnectionId, Network};
use zksim_wire::{ConnectResponse, Reply, Response};

use super::client::{Client, Input, Stage};

/// Watch events cannot be held back, so a client that is this far behind loses its connection.
const MAX_UNSENT: usize = 128 << 20;

/// What has passed through the client port since the server started.
#[derive(Default)]
pub(super) struct Traffic {
    pub received: u64,
    pub sent: u64,
    pub answered: u64,
    pub latency_total: Duration,
    pub latency_min: Option<Duration>,
    pub latency_max: Duration,
}

pub(super) struct Clients {
    /// Zero for no limit.
    max_per_host: usize,
    handshake_timeout: Duration,
    clients: BTreeMap<ConnectionId, Client>,
    per_host: BTreeMap<IpAddr, usize>,
    next_sweep: Time,
    to_flush: Vec<ConnectionId>,
    /// Clients that were held back and may now go on.
    pub released: VecDeque<ConnectionId>,
    /// Connections that ended here, of which the replica has yet to hear.
    pub dropped: VecDeque<ConnectionId>,
    pub traffic: Traffic,
}

impl Clients {
    pub fn new(max_per_host: usize, handshake_timeout: Duration) -> Self {
        Self {
            max_per_host,
            handshake_timeout,
            clients: BTreeMap::new(),
            per_host: BTreeMap::new(),
            next_sweep: Time::NEVER,
            to_flush: Vec::new(),
            released: VecDeque::new(),
            dropped: VecDeque::new(),
            traffic: Traffic::default(),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Client> {
        self.clients.values()
    }

    pub fn get_mut(&mut self, connection: ConnectionId) -> Option<&mut Client> {
        self.clients.get_mut(&connection)
    }

    pub fn next_deadline(&self) -> Time {
        self.next_sweep
    }

    /// Drops the connections that have been silent for too long. Like ZooKeeper, it looks seldom.
    pub fn handle_deadline(&mut self, now: Time, network: &mut dyn Network) {
        if now < self.next_sweep {
            return;
        }
        let silent = self.clients.iter().filter(|(_, client)| client.last_heard + client.patience <= now);
        for connection in silent.map(|(&connection, _)| connection).collect::<Vec<_>>() {
            self.abort(connection, network);
        }
        self.next_sweep = if self.clients.is_empty() { Time::NEVER } else { now + self.handshake_timeout };
    }

    pub fn handle_accepted(
        &mut self,
        connection: ConnectionId,
        address: SocketAddr,
        now: Time,
        network: &mut dyn Network,
    ) {
        let from_host = self.per_host.entry(address.ip()).or_default();
        if self.max_per_host != 0 && *from_host >= self.max_per_host {
            tracing::warn!(%address, "refused a connection: its host has maxClientCnxns={from_host} already");
            return network.close(connection);
        }
        *from_host += 1;
        self.clients.insert(connection, Client::new(address, now, self.handshake_timeout));
        self.next_sweep = self.next_sweep.min(now + self.handshake_timeout);
    }

    pub fn handle_drained(&mut self, connection: ConnectionId) {
        self.touch(connection);
    }

    /// The next thing that a client sent, unless it must wait.
    pub fn next_input(
        &mut self,
        connection: ConnectionId,
        now: Time,
        network: &mut dyn Network,
    ) -> Option<Input> {
        let client = self.clients.get_mut(&connection)?;
        let input = client.next_input(now);
        let should_read = !client.is_held_back();
        if input.is_some() {
            self.traffic.received += 1;
        } else if client.is_reading != should_read {
            client.is_reading = should_read;
            network.set_reading(connection, should_read);
        }
        input
    }

    pub fn greet(&mut self, connection: ConnectionId, response: &ConnectResponse) {
        let Some(client) = self.touch(connection) else { return };
        response.encode(client.socket.batch());
        client.stage = Stage::Open;
        client.patience = Duration::from_millis(response.timeout_millis.unsigned_abs().into());
        client.sent += 1;
        self.traffic.sent += 1;
    }

    pub fn reply(&mut self, connection: ConnectionId, reply: &Reply, now: Time, network: &mut dyn Network) {
        let Some(client) = self.touch(connection) else { return };
        if client.unsent + client.socket.batch_len() > MAX_UNSENT {
            tracing::warn!(address = %client.address, "closed the connection of a client that does not read");
            return self.abort(connection, network);
        }
        reply.encode(client.socket.batch());
        client.sent += 1;
        if !matches!(reply.result, Ok(Response::Notification(_))) {
            let latency = now - client.answered();
            self.traffic.add_latency(latency);
        }
        self.traffic.sent += 1;
    }

    /// Sends at once, because a tool like `nc` has shut its end and the connection is about to go.
    pub fn answer_word(&mut self, connection: ConnectionId, text: String, network: &mut dyn Network) {
        network.send(connection, Bytes::from(text));
        self.close(connection);
    }

    /// Closes a connection once its replies have left.
    pub fn close(&mut self, connection: ConnectionId) {
        if let Some(client) = self.touch(connection) {
            client.stage = Stage::Closing;
        }
    }

    /// Closes a connection now. False if it is not a client's.
    pub fn remove(&mut self, connection: ConnectionId, network: &mut dyn Network) -> bool {
        let Some(client) = self.clients.remove(&connection) else { return false };
        network.close(connection);
        let Entry::Occupied(mut from_host) = self.per_host.entry(client.address.ip()) else {
            panic!("{} was never counted", client.address);
        };
        *from_host.get_mut() -= 1;
        if *from_host.get() == 0 {
            from_host.remove();
        }
        true
    }

    /// Sends each connection's replies in one piece.
    pub fn flush(&mut self, network: &mut dyn Network) {
        let mut to_flush = mem::take(&mut self.to_flush);
        for connection in to_flush.drain(..) {
            let Some(client) = self.clients.get_mut(&connection) else { continue };
            client.needs_flush = false;
            client.unsent = client.socket.flush(connection, network);
            if client.unsent > 0 {
                network.report_drained(connection);
            }
            if client.stage == Stage::Closing && client.unsent == 0 {
                self.remove(connection, network);
            } else if client.is_held_back() && client.may_ask() {
                self.released.push_back(connection);
            }
        }
        self.to_flush = to_flush;
    }

    fn abort(&mut self, connection: ConnectionId, network: &mut dyn Network) {
        self.remove(connection, network);
        self.dropped.push_back(connection);
    }

    /// A client that the next flush must visit.
    fn touch(&mut self, connection: ConnectionId) -> Option<&mut Client> {
        let client = self.clients.get_mut(&connection)?;
        if !mem::replace(&mut client.needs_flush, true) {
            self.to_flush.push(connection);
        }
        Some(client)
    }
}

impl Traffic {
    fn add_latency(&mut self, latency: Duration) {
        self.answered += 1;
        self.latency_total += latency;
        self.latency_min = Some(self.latency_min.map_or(latency, |least| least.min(latency)));
        self.latency_max = self.latency_max.max(latency);
    }
}
