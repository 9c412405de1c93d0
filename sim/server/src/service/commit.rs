//! Applying what has committed, and telling the clients here.

use zksim_store::Operation;
use zksim_wire::{Reply, SessionId, Zxid};

use super::{Duty, Proposal, Service};
use crate::{ToClient, Turn};

impl Service {
    /// Applies the next entry of the log, in any role.
    pub fn handle_commit(&mut self, zxid: Zxid, proposal: &Proposal, turn: &mut Turn) {
        let result = self.store.apply(zxid, &proposal.transaction, &mut turn.triggers, &mut turn.events);
        // Watch events go first, so that no reply shows a change of which its reader has not been told.
        self.notify(turn);

        let operation = &proposal.transaction.operation;
        let is_ours = proposal.origin == Some(self.settings.id);
        match *operation {
            Operation::OpenSession { session, password, .. } => {
                assert!(result.is_ok(), "session id {session} was issued twice");
                if is_ours {
                    self.finish_opening(session, password, turn);
                }
            }
            Operation::Write { session, xid, .. } | Operation::Refused { session, xid, .. } => {
                if is_ours && let Some(connection) = self.connection_of(session) {
                    self.finish_write(connection, xid, result, turn);
                    self.answer_ready(connection, turn);
                }
            }
            Operation::CloseSession { session, xid } => {
                if is_ours && let Some(connection) = self.connection_of(session) {
                    self.finish_write(connection, xid, result, turn);
                }
                self.detach(session, turn);
            }
            Operation::Expire { session, .. } => self.detach(session, turn),
            Operation::Reap { .. } => {}
        }

        if let Duty::Leading(leader) = &mut self.duty {
            for (to, answer) in leader.handle_commit(proposal, turn) {
                self.answer(to, answer, turn);
            }
        }
    }

    fn notify(&mut self, turn: &mut Turn) {
        for trigger in turn.triggers.drain(..) {
            for watcher in self.watches.fire(&trigger) {
                if trigger.is_visible_to(&self.connections[&watcher].identities) {
                    turn.to_clients
                        .push_back((watcher, ToClient::Reply(Reply::notification(trigger.event.clone()))));
                }
            }
        }
    }

    /// Hangs up on a session that has ended. A connection that is still resuming it will be told so.
    fn detach(&mut self, session: SessionId, turn: &mut Turn) {
        if let Some(connection) =
            self.connection_of(session).filter(|connection| self.connections[connection].is_open)
        {
            self.close(connection, turn);
        }
    }
}
