//! Applying what has committed, and telling the clients here.

use zksim_store::Operation;
use zksim_wire::{Reply, SessionId, Zxid};

use super::{Duty, Proposal, Service};
use crate::{ToClient, Turn};

/// No leader gives a session's id out twice, so a log that does cannot be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("log entry {zxid} opens session {session}, which is open already")]
pub struct ReopenedSession {
    zxid: Zxid,
    session: SessionId,
}

impl Service {
    /// Applies the next entry of the log, in any role. After an error the server must stop.
    pub fn handle_commit(
        &mut self,
        zxid: Zxid,
        proposal: &Proposal,
        turn: &mut Turn,
    ) -> Result<(), ReopenedSession> {
        let result = self.store.apply(zxid, &proposal.transaction, &mut turn.triggers, &mut turn.events);
        // Watch events go first, so that no reply shows a change of which its reader has not been told.
        self.notify(turn);

        let is_ours = proposal.origin == Some(self.settings.id);
        match proposal.transaction.operation {
            Operation::OpenSession { session, password, .. } => {
                result.map_err(|_| ReopenedSession { zxid, session })?;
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
        Ok(())
    }

    fn notify(&mut self, turn: &mut Turn) {
        for trigger in turn.triggers.drain(..) {
            for watcher in self.watches.fire(&trigger) {
                if trigger.is_visible_to(&self.connections[&watcher].identities) {
                    let event = Reply::notification(trigger.event.clone());
                    turn.to_clients.push_back((watcher, ToClient::Reply(event)));
                }
            }
        }
    }

    /// Hangs up on a session that has ended. A connection that is still resuming it will be told so.
    fn detach(&mut self, session: SessionId, turn: &mut Turn) {
        if let Some(connection) = self.connection_of(session)
            && self.connections[&connection].is_open
        {
            self.close(connection, turn);
        }
    }
}
