//! One request from a program: waiting for a connection, retrying if that is safe, and any watch it sets.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use zksim_history::Time;
use zksim_wire::{ErrorCode, Request, Response};

use crate::machine::{Context, Input, Recipe, WatchConflict};
use crate::watcher::WatchFeed;
use crate::{Config, Error};

pub(crate) const MAX_UNANSWERED_CALLS: usize = 100_000;

pub(crate) type Answer = Result<Response, Error>;

/// A caller waiting for its answer. Each takes a place, so that calls cannot pile up without bound.
pub(crate) struct Caller {
    answer: oneshot::Sender<Answer>,
    place: OwnedSemaphorePermit,
}

impl Caller {
    pub fn admit(places: &Arc<Semaphore>) -> Result<(Self, oneshot::Receiver<Answer>), Error> {
        let place =
            places.clone().try_acquire_owned().map_err(|_| Error::TooManyCalls(MAX_UNANSWERED_CALLS))?;
        let (answer, receiver) = oneshot::channel();
        Ok((Self { answer, place }, receiver))
    }

    fn answer(self, answer: Answer) {
        // Whoever the answer wakes may call again at once.
        drop(self.place);
        _ = self.answer.send(answer);
    }
}

pub(crate) struct Call {
    request: Request,
    retries_left: u32,
    connection_timeout: Duration,
    /// Set while it waits for a connection.
    send_by: Option<Time>,
    caller: Option<Caller>,
    feed: Option<WatchFeed>,
}

impl Call {
    pub fn new(request: Request, caller: Caller, feed: Option<WatchFeed>, config: &Config) -> Self {
        // A repeated write could happen twice, or fail against its own first try.
        let retries_left = if request.is_write() { 0 } else { config.retry.max_retries };
        let connection_timeout = config.connection_timeout;
        Self { request, retries_left, connection_timeout, send_by: None, caller: Some(caller), feed }
    }

    fn send(&mut self, context: &mut Context<'_>) {
        if context.connection().is_none() {
            self.send_by = Some(context.now() + self.connection_timeout);
            return;
        }
        self.send_by = None;
        if let Err(WatchConflict) = context.send(self.request.clone()) {
            self.fail(Error::WatchConflict);
        }
    }

    fn fail(&mut self, error: Error) {
        if let Some(feed) = self.feed.take() {
            feed.end(error.clone());
        }
        if let Some(caller) = self.caller.take() {
            caller.answer(Err(error));
        }
    }

    fn handle_reply(&mut self, result: Result<Response, ErrorCode>, context: &mut Context<'_>) {
        let is_exists = matches!(self.request, Request::Exists { .. });
        match result {
            Err(ErrorCode::ConnectionLoss) if self.retries_left > 0 => {
                self.retries_left -= 1;
                self.send(context);
            }
            Err(ErrorCode::ConnectionLoss) => self.fail(Error::ConnectionLoss),
            Err(code) if !(is_exists && code == ErrorCode::NoNode) => self.fail(code.into()),
            result => self.caller.take().expect("one answer per call").answer(result.map_err(Error::from)),
        }
    }
}

impl Recipe for Call {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        let is_persistent = matches!(self.request, Request::AddWatch { .. });
        match (input, &self.feed) {
            (Input::Started, _) => self.send(context),
            (Input::Connected, _) if self.send_by.is_some() => self.send(context),
            // A server replays nothing for a persistent watch.
            (Input::Connected, Some(feed)) if is_persistent => feed.push(Err(Error::EventsMissed)),
            (Input::Reply(result), _) => self.handle_reply(result, context),
            (Input::Watch(event), Some(feed)) => {
                feed.push(Ok(event));
                self.feed.take_if(|_| !is_persistent);
            }
            (Input::Stop, _) => self.feed = None,
            (Input::Deadline, _) => self.fail(Error::Unreachable),
            (Input::SessionLost, _) => self.fail(Error::SessionLost),
            (Input::Closed, _) => self.fail(Error::Closed),
            _ => {}
        }
    }

    fn is_finished(&self) -> bool {
        self.caller.is_none() && self.feed.is_none()
    }

    fn deadline(&self) -> Time {
        self.send_by.unwrap_or(Time::NEVER)
    }
}
