//! Real sockets as one queue of events.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use rustc_hash::FxHashMap;
use tokio::task::coop;
use zksim_history::Time;

use super::clock::{Alarm, Clock};
use super::connection::Connection;
use super::listener::Listener;
use super::ready::{ReadyList, Socket, Turn};
use crate::{ConnectionId, ListenerId, Network, NetworkEvent};

/// The most that one connection delivers before the others have had a turn.
const READ_LEN: usize = 64 << 10;

pub(super) struct TokioNetwork {
    listeners: Vec<(Listener, Turn)>,
    connections: FxHashMap<ConnectionId, (Connection, Turn)>,
    connections_made: u64,
    ready: ReadyList,
    alarm: Alarm,
    /// Every connection reads into this, so an idle one holds no buffer.
    scratch: Box<[u8]>,
}

impl TokioNetwork {
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            listeners: Vec::new(),
            connections: FxHashMap::default(),
            connections_made: 0,
            ready: ReadyList::default(),
            alarm: Alarm::new(clock),
            scratch: vec![0; READ_LEN].into(),
        }
    }

    fn add(&mut self, connection: Connection) -> ConnectionId {
        self.connections_made += 1;
        let id = ConnectionId(self.connections_made);
        self.connections.insert(id, (connection, self.ready.add(Socket::Connection(id))));
        id
    }

    /// Applies `change`, which says whether the connection now needs a turn.
    fn update(&mut self, id: ConnectionId, change: impl FnOnce(&mut Connection) -> bool) {
        if let Some((connection, turn)) = self.connections.get_mut(&id)
            && change(connection)
        {
            turn.request();
        }
    }

    /// A turn yields one event at most. A socket that had one goes to the back of the list.
    fn take_turn(&mut self, socket: Socket) -> Poll<NetworkEvent> {
        match socket {
            Socket::Listener(id) => {
                let (listener, turn) = &mut self.listeners[id.0 as usize];
                let (stream, peer) = ready!(listener.poll_accept(&mut Context::from_waker(turn.begin())));
                turn.request();
                let connection = self.add(Connection::accepted(stream));
                Poll::Ready(NetworkEvent::Accepted { listener: id, connection, peer })
            }
            Socket::Connection(id) => {
                let Some((connection, turn)) = self.connections.get_mut(&id) else { return Poll::Pending };
                let context = &mut Context::from_waker(turn.begin());
                let event = ready!(connection.poll_event(context, id, &mut self.scratch));
                match event {
                    NetworkEvent::Closed(_) => drop(self.connections.remove(&id)),
                    _ => turn.request(),
                }
                Poll::Ready(event)
            }
        }
    }
}

impl Network for TokioNetwork {
    fn listen(&mut self, address: &str) -> io::Result<(ListenerId, SocketAddr)> {
        let (listener, bound) = Listener::bind(address)?;
        let id = ListenerId(self.listeners.len() as u32);
        self.listeners.push((listener, self.ready.add(Socket::Listener(id))));
        Ok((id, bound))
    }

    fn connect(&mut self, address: &str) -> ConnectionId {
        self.add(Connection::to(address.to_owned()))
    }

    fn send(&mut self, connection: ConnectionId, bytes: Bytes) {
        self.update(connection, |connection| connection.send(bytes));
    }

    fn unsent(&self, connection: ConnectionId) -> usize {
        self.connections.get(&connection).map_or(0, |(connection, _)| connection.unsent())
    }

    fn report_drained(&mut self, connection: ConnectionId) {
        self.update(connection, |connection| !std::mem::replace(&mut connection.wants_drained, true));
    }

    fn set_reading(&mut self, connection: ConnectionId, reading: bool) {
        self.update(connection, |connection| !std::mem::replace(&mut connection.reading, reading) && reading);
    }

    fn close(&mut self, connection: ConnectionId) {
        if let Some((connection, _)) = self.connections.remove(&connection) {
            connection.close();
        }
    }

    fn poll_event(&mut self, context: &mut Context<'_>, deadline: Time) -> Poll<NetworkEvent> {
        if self.alarm.has_passed(deadline) {
            // A caller whose deadline is always due must still let the runtime's other tasks run.
            ready!(coop::poll_proceed(context)).made_progress();
            return Poll::Ready(NetworkEvent::Deadline);
        }
        loop {
            // Once the task's budget is spent every socket says "later", and would lose its place in line.
            drop(ready!(coop::poll_proceed(context)));
            let Some(socket) = self.ready.next(context.waker()) else {
                return self.alarm.poll(context, deadline).map(|()| NetworkEvent::Deadline);
            };
            if let Poll::Ready(event) = self.take_turn(socket) {
                return Poll::Ready(event);
            }
        }
    }
}
