//! How a machine plugs into a session.

use std::time::Duration;

use zksim_history::{Events, Time};
use zksim_wire::{ErrorCode, Request, Response, SessionId, WatchEvent, Zxid};

use super::Output;
use super::requests::Sender;
use super::session::Session;

/// Names a recipe within its client. News for all recipes reaches them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecipeId(pub u64);

/// What a recipe is told.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// It has been added. This comes first.
    Started,
    /// There is a connection, with credentials and watches restored.
    Connected,
    /// The connection is gone, but the session may live on.
    Suspended,
    /// The answer to its oldest unanswered request. After `ConnectionLoss` that may or may not have happened.
    Reply(Result<Response, ErrorCode>),
    /// One of its watches fired.
    Watch(WatchEvent),
    /// The session is gone with its watches, and no more replies will come. A new session follows.
    SessionLost,
    /// The lease grew or ran out.
    LeaseChanged,
    /// Its [`Recipe::deadline`] has come.
    Deadline,
    /// Its user no longer wants it.
    Stop,
    /// The client is closing. This comes last.
    Closed,
}

/// A request was not sent, since the server would let its watch replace one of another mode on that path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchConflict;

/// A machine that runs on a session.
pub trait Recipe {
    /// Takes one step.
    fn handle(&mut self, input: Input, context: &mut Context<'_>);

    /// Whether it can be dropped, with its watches. It must have no request unanswered.
    fn is_finished(&self) -> bool;

    /// When it wants [`Input::Deadline`].
    fn deadline(&self) -> Time {
        Time::NEVER
    }

    /// Whether the session should spend requests on keeping a lease.
    fn needs_lease(&self) -> bool {
        false
    }
}

/// What a recipe can see and do during one step.
#[derive(Debug)]
pub struct Context<'a> {
    pub(super) recipe: RecipeId,
    pub(super) now: Time,
    pub(super) session: &'a mut Session,
    pub(super) output: &'a mut Output,
}

impl Context<'_> {
    /// The monotonic clock.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The session, if it is connected.
    pub fn connection(&self) -> Option<SessionId> {
        self.session.connection()
    }

    /// The session timeout: as negotiated, or as configured while there is no session.
    pub fn session_timeout(&self) -> Duration {
        self.session.timeout()
    }

    /// The newest state that a reply has shown.
    pub fn last_zxid(&self) -> Zxid {
        self.session.requests.last_zxid
    }

    /// Sends a request. A watch that it sets is this recipe's. One that is refused gets no [`Input::Reply`].
    ///
    /// # Panics
    ///
    /// If there is no [`Context::connection`].
    pub fn send(&mut self, request: Request) -> Result<(), WatchConflict> {
        assert!(self.connection().is_some(), "{:?} sent {request:?} with no connection", self.recipe);
        if self.session.requests.watches.conflicts(&request) {
            return Err(WatchConflict);
        }
        self.session.requests.send(Sender::Recipe(self.recipe), request, self.now, self.output);
        Ok(())
    }

    /// Drops the watches that this recipe has. One whose request is unanswered is not yet among them.
    pub fn unwatch(&mut self) {
        self.session.unwatch(self.recipe, self.now, self.output);
    }

    /// A future time before which no server can expire the session, if one is known.
    pub fn lease(&self) -> Option<Time> {
        self.session.requests.lease.until().filter(|until| self.now < *until)
    }

    /// The lease, if enough of it is left to renew it in time.
    pub fn ample_lease(&self) -> Option<Time> {
        self.session.requests.lease.ample(self.now)
    }

    /// Where the recipe reports what it did.
    pub fn events(&mut self) -> &mut Events {
        &mut self.output.events
    }
}
