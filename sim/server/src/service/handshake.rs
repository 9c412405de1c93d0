//! Opening, resuming and closing connections.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use zksim_host::ConnectionId;
use zksim_store::Identities;
use zksim_wire::{ConnectRequest, ConnectResponse, Password, SessionId};

use super::{Connection, Duty, Question, Service};
use crate::{ToClient, Turn};

impl Service {
    /// A new connection sent its handshake. If it asks for a new session, that gets `fresh_password`.
    pub fn handle_connect(
        &mut self,
        connection: ConnectionId,
        address: IpAddr,
        request: &ConnectRequest,
        fresh_password: Password,
        turn: &mut Turn,
    ) {
        // A client that has seen newer state must find a server that has it too.
        if matches!(self.duty, Duty::Idle) || request.last_zxid_seen > self.store.zxid() {
            return turn.to_clients.push_back((connection, ToClient::Close));
        }
        let wanted = Duration::from_millis(request.timeout_millis.try_into().unwrap_or(0));
        let (shortest, longest) = self.settings.session_timeouts;
        let timeout = wanted.max(shortest).min(longest);
        let session = request.session;
        let (password, question) = if session == SessionId::NONE {
            self.opening.push_back(connection);
            (fresh_password, Question::Open { timeout, password: fresh_password })
        } else {
            // ZooKeeper does this before it looks at the password.
            if let Some(older) = self.connection_of(session) {
                self.close(older, turn);
            }
            self.attached.insert(session, connection);
            (request.password, Question::Resume { connection, session, timeout, password: request.password })
        };
        let identities = Arc::new(Identities::new(address));
        let state =
            Connection { session, password, timeout, is_open: false, identities, queue: VecDeque::new() };
        assert!(self.connections.insert(connection, state).is_none(), "{connection:?} shook hands twice");
        self.ask(question, turn);
    }

    /// A connection is gone, and its watches with it. Its session lives on, and its writes may commit.
    pub fn handle_disconnect(&mut self, connection: ConnectionId) {
        let Some(gone) = self.connections.remove(&connection) else { return };
        self.watches.remove_watcher(connection);
        if gone.session == SessionId::NONE {
            self.opening.retain(|&waiting| waiting != connection);
        } else {
            self.attached.remove(&gone.session);
        }
    }

    pub(super) fn close(&mut self, connection: ConnectionId, turn: &mut Turn) {
        self.handle_disconnect(connection);
        turn.to_clients.push_back((connection, ToClient::Close));
    }

    /// A session that this server asked for has committed. If its client has left, it will expire.
    pub(super) fn finish_opening(&mut self, session: SessionId, password: Password, turn: &mut Turn) {
        let place = self.opening.iter().position(|waiting| self.connections[waiting].password == password);
        let Some(connection) = place.and_then(|place| self.opening.remove(place)) else { return };
        // Only a client that guessed the id could be here already.
        if let Some(impostor) = self.connection_of(session) {
            self.close(impostor, turn);
        }
        self.attached.insert(session, connection);
        let state = self.connections.get_mut(&connection).expect("a waiting connection is known");
        state.session = session;
        greet(connection, state, turn);
    }

    pub(super) fn finish_resuming(&mut self, connection: ConnectionId, granted: bool, turn: &mut Turn) {
        let Some(state) = self.connections.get_mut(&connection) else { return };
        if state.is_open || state.session == SessionId::NONE {
            return;
        }
        // The session may have ended while the answer was on its way.
        if granted && self.store.session(state.session).is_some() {
            greet(connection, state, turn);
        } else {
            turn.to_clients.push_back((connection, ToClient::Greet(ConnectResponse::EXPIRED)));
            self.close(connection, turn);
        }
    }
}

fn greet(connection: ConnectionId, state: &mut Connection, turn: &mut Turn) {
    state.is_open = true;
    let timeout_millis = state.timeout.as_millis().try_into().unwrap_or(i32::MAX);
    let response = ConnectResponse { timeout_millis, session: state.session, password: state.password };
    turn.to_clients.push_back((connection, ToClient::Greet(response)));
}
