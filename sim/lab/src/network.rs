//! A server's real sockets, seen through the faults.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use zksim_history::{ServerId, Time};
use zksim_host::{ConnectionId, ListenerId, Network, NetworkEvent};
use zksim_server::ServerConfig;

use crate::pipe::Pipe;
use crate::state::{Shared, State};

pub(crate) struct FaultyNetwork {
    real: Box<dyn Network>,
    state: Shared,
    config: ServerConfig,
    client_listener: Option<ListenerId>,
    /// A connection that another server dialled has none, and passes straight through.
    pipes: BTreeMap<ConnectionId, Pipe>,
    /// What has got past the faults.
    events: VecDeque<NetworkEvent>,
    liftings_seen: u64,
}

impl FaultyNetwork {
    pub fn new(real: Box<dyn Network>, state: Shared, config: ServerConfig) -> Self {
        let (pipes, events) = Default::default();
        Self { real, state, config, client_listener: None, pipes, events, liftings_seen: 0 }
    }

    fn id(&self) -> ServerId {
        self.config.id
    }

    /// Changes a pipe and passes on what can go. False if the connection has no pipe.
    fn update(&mut self, connection: ConnectionId, change: impl FnOnce(&mut Pipe, &mut State)) -> bool {
        let Some(pipe) = self.pipes.get_mut(&connection) else { return false };
        let (state, was_idle) = (&mut *self.state.lock(), self.events.is_empty());
        change(pipe, state);
        if !pipe.pump(state, &mut *self.real, &mut self.events) {
            self.pipes.remove(&connection);
        }
        if was_idle
            && !self.events.is_empty()
            && let Some(task) = state.networks.get(&self.config.id)
        {
            task.wake_by_ref();
        }
        true
    }

    /// Hands an event to its pipe, or else straight to the server.
    fn take_in(&mut self, event: NetworkEvent) {
        let is_absorbed = match event.clone() {
            NetworkEvent::Received(id, bytes) => self.update(id, |pipe, state| pipe.received(bytes, state)),
            NetworkEvent::Closed(id) => self.update(id, Pipe::peer_closed),
            NetworkEvent::Accepted { listener, connection, .. } if Some(listener) == self.client_listener => {
                self.pipes.insert(connection, Pipe::from_client(connection, self.id()));
                false
            }
            NetworkEvent::Connected(id) | NetworkEvent::Drained(id) => {
                self.pipes.get(&id).is_some_and(|pipe| pipe.is_given_up)
            }
            _ => false,
        };
        if !is_absorbed {
            self.events.push_back(event);
        }
    }
}

impl Network for FaultyNetwork {
    fn listen(&mut self, address: &str) -> io::Result<(ListenerId, SocketAddr)> {
        self.state.lock().spare_ports.retain(|port| port.address.to_string() != address);
        let (listener, bound) = self.real.listen(address)?;
        if address == self.config.client_address {
            self.client_listener = Some(listener);
        }
        Ok((listener, bound))
    }

    fn connect(&mut self, address: &str) -> ConnectionId {
        let peer = self.config.peers.iter().find(|(_, known)| *known == address);
        let peer = *peer.unwrap_or_else(|| panic!("{} dialled {address}, which is no server", self.id())).0;
        let connection = self.real.connect(address);
        self.pipes.insert(connection, Pipe::to_server(connection, self.id(), peer));
        connection
    }

    fn send(&mut self, connection: ConnectionId, bytes: Bytes) {
        if !self.update(connection, |pipe, _| pipe.send(bytes.clone())) {
            self.real.send(connection, bytes);
        }
    }

    fn unsent(&self, connection: ConnectionId) -> usize {
        self.real.unsent(connection) + self.pipes.get(&connection).map_or(0, Pipe::unsent)
    }

    fn report_drained(&mut self, connection: ConnectionId) {
        if !self.update(connection, |pipe, _| pipe.wants_drained = true) {
            self.real.report_drained(connection);
        }
    }

    fn set_reading(&mut self, connection: ConnectionId, reading: bool) {
        if !self.update(connection, |pipe, _| pipe.wants_reading = reading) {
            self.real.set_reading(connection, reading);
        }
    }

    fn close(&mut self, connection: ConnectionId) {
        use NetworkEvent::{Closed, Connected, Drained, Received};
        self.events.retain(
            |event| !matches!(event, Connected(id) | Received(id, _) | Drained(id) | Closed(id) if *id == connection),
        );
        if !self.update(connection, |pipe, _| pipe.close()) {
            self.real.close(connection);
        }
    }

    fn poll_event(&mut self, context: &mut Context<'_>, deadline: Time) -> Poll<NetworkEvent> {
        let liftings = {
            let mut state = self.state.lock();
            state.networks.insert(self.config.id, context.waker().clone());
            state.liftings
        };
        if std::mem::replace(&mut self.liftings_seen, liftings) != liftings {
            for connection in Vec::from_iter(self.pipes.keys().copied()) {
                self.update(connection, |_, _| {});
            }
        }
        loop {
            if let Some(event) = self.events.pop_front() {
                return Poll::Ready(event);
            }
            let event = ready!(self.real.poll_event(context, deadline));
            self.take_in(event);
        }
    }
}

impl Drop for FaultyNetwork {
    fn drop(&mut self) {
        let state = &mut *self.state.lock();
        self.pipes.values_mut().for_each(|pipe| pipe.note_disconnect(state));
    }
}
