//! A session's unanswered requests, and what their answers do to its watches and its lease.

use std::collections::VecDeque;

use zksim_history::Time;
use zksim_wire::{ErrorCode, OpResult, Path, Reply, Request, Response, Zxid, xid};

use super::lease::{Evidence, Lease};
use super::watches::Watches;
use super::{Effect, Input, Output, RecipeId};

/// Whom a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sender {
    Recipe(RecipeId),
    /// The session, to bring its credentials and watches to a new connection.
    Restore,
    /// The session, to keep itself alive and to remove watches.
    Upkeep,
    /// The session, to lengthen its lease.
    Renewal,
    /// The session, to end itself.
    Close,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Unanswered {
    sender: Sender,
    evidence: Evidence,
    watched: Option<Path>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Requests {
    pub watches: Watches,
    pub lease: Lease,
    /// The newest state that the session has seen.
    pub last_zxid: Zxid,
    pub last_sent: Time,
    /// Whether a renewal is unanswered.
    pub renewing: bool,
    /// Credentials that a server accepted from a recipe.
    pub credentials: Vec<Request>,
    /// Requests that are answered in order.
    ordered: VecDeque<Unanswered>,
    /// Credentials are answered ahead of other requests.
    authenticating: VecDeque<(Sender, Request)>,
    ping: Option<Evidence>,
}

impl Requests {
    pub fn is_pinging(&self) -> bool {
        self.ping.is_some()
    }

    pub fn send(&mut self, sender: Sender, request: Request, now: Time, output: &mut Output) {
        if let Request::Auth { .. } = request {
            // A server does not count credentials as contact, so they put off no ping.
            self.authenticating.push_back((sender, request.clone()));
        } else {
            let evidence = self.lease.sending(&request, now);
            self.last_sent = now;
            self.renewing |= sender == Sender::Renewal;
            match request {
                Request::Ping => self.ping = Some(evidence),
                _ => self.ordered.push_back(Unanswered {
                    sender,
                    evidence,
                    watched: self.watches.asking(&request),
                }),
            }
        }
        output.effects.push(Effect::Send(request));
    }

    /// Routes a frame from the server and says whom it was for, or `None` if it answers nothing.
    pub fn receive(&mut self, reply: Reply, now: Time, output: &mut Output) -> Option<Sender> {
        let sender = match (reply.xid, &reply.result) {
            (_, Ok(Response::Notification(event))) => {
                self.watches.fire(event, output);
                Sender::Upkeep
            }
            (xid::PING, result) => {
                self.lease.answered(self.ping.take()?, result, now);
                Sender::Upkeep
            }
            (xid::AUTH, result) => {
                let (sender, request) = self.authenticating.pop_front()?;
                if result.is_ok() && sender != Sender::Restore && !self.credentials.contains(&request) {
                    self.credentials.push(request);
                }
                sender
            }
            _ => self.receive_ordered(&reply, now, output)?,
        };
        if let Sender::Recipe(recipe) = sender {
            output.tell(recipe, Input::Reply(reply.result));
        }
        Some(sender)
    }

    fn receive_ordered(&mut self, reply: &Reply, now: Time, output: &mut Output) -> Option<Sender> {
        let Unanswered { sender, evidence, watched } = self.ordered.pop_front()?;
        // The mark must not pass a change whose watch is in a later batch, yet to be restored.
        if sender != Sender::Restore {
            self.last_zxid = self.last_zxid.max(reply.zxid);
        }
        if self.lease.answered(evidence, &reply.result, now) {
            output.tell_all(Input::LeaseChanged);
        }
        if sender == Sender::Renewal {
            self.renewing = false;
            self.lease.renewal_answered(evidence, &reply.result);
        }
        if let (Some(path), Sender::Recipe(recipe)) = (watched, sender) {
            self.watches.answered(&path, recipe, &reply.result);
            for removal in self.watches.tidy(&path) {
                self.send(Sender::Upkeep, removal, now, output);
            }
        }
        Some(sender)
    }

    pub fn lapse_lease(&mut self, output: &mut Output) {
        self.lease.lapse(self.ordered.iter_mut().map(|unanswered| &mut unanswered.evidence));
        output.tell_all(Input::LeaseChanged);
    }

    /// Fails whatever is unanswered.
    pub fn disconnected(&mut self, output: &mut Output) {
        let ordered = self.ordered.drain(..).map(|unanswered| unanswered.sender);
        for sender in self.authenticating.drain(..).map(|(sender, _)| sender).chain(ordered) {
            if let Sender::Recipe(recipe) = sender {
                output.tell(recipe, Input::Reply(Err(ErrorCode::ConnectionLoss)));
            }
        }
        (self.ping, self.renewing) = (None, false);
        self.watches.disconnected();
        self.lease.disconnected();
    }

    /// Forgets all but the credentials. Opening a session is a write, so the next one starts up to date.
    pub fn session_ended(&mut self) {
        *self = Self { credentials: std::mem::take(&mut self.credentials), ..Self::default() };
    }
}

/// An answer's error. A multi carries even one about the session in its first result.
pub(super) fn first_error(result: &Result<Response, ErrorCode>) -> Option<ErrorCode> {
    match result {
        Ok(Response::Multi(results)) => match results.first()? {
            OpResult::Failed(error) => Some(*error),
            _ => None,
        },
        _ => result.as_ref().err().copied(),
    }
}
