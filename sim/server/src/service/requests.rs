//! A connection's pipeline: writes go to the leader at once, and every reply waits its turn.

use std::sync::Arc;

use zksim_host::ConnectionId;
use zksim_store::{Identities, Operation, Transaction};
use zksim_wire::{ErrorCode, OpCode, Reply, Request, Response, SessionId, Xid, Zxid};

use super::connection::Pending;
use super::{Duty, Question, Service};
use crate::{ToClient, Turn};

impl Service {
    /// A request arrived. The driver holds a connection's requests back until it has been greeted.
    pub fn handle_request(&mut self, connection: ConnectionId, xid: Xid, request: Request, turn: &mut Turn) {
        let Some(state) = self.connections.get_mut(&connection) else { return };
        assert!(state.is_open, "{connection:?} asked {request:?} before it was greeted");
        let session = state.session;

        // Credentials are answered on arrival, and are no sign of life.
        match &request {
            Request::Auth { scheme, credentials } => {
                let credentials = credentials.as_deref().unwrap_or_default();
                let result = Arc::make_mut(&mut state.identities).authenticate(scheme, credentials);
                reply(connection, xid, Zxid::ZERO, result.map(|()| Response::Empty), turn);
                if result.is_err() {
                    self.close(connection, turn);
                }
                return;
            }
            // A ZooKeeper without SASL answers with no token, and the connection gains no identity.
            Request::Sasl { .. } => {
                return reply(connection, xid, Zxid::ZERO, Ok(Response::Sasl(None)), turn);
            }
            _ => {}
        }

        match &mut self.duty {
            Duty::Following { unreported } => _ = unreported.insert(session, state.timeout),
            Duty::Leading(leader) => {
                leader.note_contact(session, state.timeout, turn);
                // Unlike a follower, the leader knows that a connection is stale without being told.
                if !request.is_write() && leader.has_moved(session, self.settings.id) {
                    return self.close(connection, turn);
                }
            }
            Duty::Idle => panic!("{connection:?} outlived the server's role"),
        }

        if request.is_write() {
            state.queue.push_back((xid, Pending::Write));
            // The leader stamps the time.
            let transaction = Transaction::request(session, xid, &request, &state.identities, 0);
            self.ask(Question::Write(transaction), turn);
        } else if matches!(request, Request::Sync { .. }) {
            state.queue.push_back((xid, Pending::Sync(request)));
            self.ask(Question::Sync(connection), turn);
        } else if state.queue.is_empty() {
            let identities = state.identities.clone();
            self.read(connection, session, xid, &request, &identities, turn);
        } else {
            state.queue.push_back((xid, Pending::Read(request, state.identities.clone())));
        }
    }

    /// A request arrived whose body does not fit its opcode. It is refused in its turn.
    pub fn handle_malformed(&mut self, connection: ConnectionId, xid: Xid, op: OpCode, turn: &mut Turn) {
        let Some(state) = self.connections.get_mut(&connection) else { return };
        if op.is_write() {
            // Like any other write that fails, it uses up a zxid.
            state.queue.push_back((xid, Pending::Write));
            let operation =
                Operation::Refused { session: state.session, xid, error: ErrorCode::MarshallingError };
            self.ask(Question::Write(Transaction { wall_millis: 0, operation }), turn);
        } else {
            state.queue.push_back((xid, Pending::Malformed));
            self.answer_ready(connection, turn);
        }
    }

    /// The oldest request of an open connection was a write, and has been applied.
    pub(super) fn finish_write(
        &mut self,
        connection: ConnectionId,
        xid: Xid,
        result: Result<Response, ErrorCode>,
        turn: &mut Turn,
    ) {
        let Some(state) = self.connections.get_mut(&connection).filter(|state| state.is_open) else { return };
        let oldest = state.queue.pop_front();
        assert!(
            oldest == Some((xid, Pending::Write)),
            "write #{xid} of {} overtook {oldest:?}",
            state.session
        );
        // A client that lives on a stale connection must reconnect, or it would be refused for ever.
        if matches!(result, Err(ErrorCode::SessionMoved)) {
            return self.close(connection, turn);
        }
        reply(connection, xid, self.store.zxid(), result, turn);
    }

    pub(super) fn finish_sync(&mut self, connection: ConnectionId, turn: &mut Turn) {
        let Some(state) = self.connections.get_mut(&connection) else { return };
        for (_, pending) in &mut state.queue {
            if let Pending::Sync(request) = pending {
                *pending = Pending::Read(request.clone(), state.identities.clone());
                break;
            }
        }
        self.answer_ready(connection, turn);
    }

    /// Answers from the front of the queue, up to the next request that waits for the leader.
    pub(super) fn answer_ready(&mut self, connection: ConnectionId, turn: &mut Turn) {
        let is_ready =
            |(_, pending): &mut (Xid, Pending)| matches!(pending, Pending::Read(..) | Pending::Malformed);
        while let Some(state) = self.connections.get_mut(&connection)
            && let Some((xid, pending)) = state.queue.pop_front_if(is_ready)
        {
            let session = state.session;
            match pending {
                Pending::Read(request, identities) => {
                    self.read(connection, session, xid, &request, &identities, turn)
                }
                _ => reply(connection, xid, self.store.zxid(), Err(ErrorCode::MarshallingError), turn),
            }
        }
    }

    fn read(
        &mut self,
        connection: ConnectionId,
        session: SessionId,
        xid: Xid,
        request: &Request,
        identities: &Identities,
        turn: &mut Turn,
    ) {
        let mut missed = Vec::new();
        let result = self.watches.answer(connection, request, &self.store, session, identities, &mut missed);
        for event in missed {
            turn.to_clients.push_back((connection, ToClient::Reply(Reply::notification(event))));
        }
        let xid = if matches!(request, Request::Ping) { zksim_wire::xid::PING } else { xid };
        reply(connection, xid, self.store.zxid(), result, turn);
    }
}

fn reply(
    connection: ConnectionId,
    xid: Xid,
    zxid: Zxid,
    result: Result<Response, ErrorCode>,
    turn: &mut Turn,
) {
    turn.to_clients.push_back((connection, ToClient::Reply(Reply { xid, zxid, result })));
}
