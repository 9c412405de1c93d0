//! Keeping a session alive across connections, and replacing it when it is lost.

use std::sync::Arc;
use std::time::Duration;

use zksim_history::{ClientEvent, Time};
use zksim_wire::{ConnectRequest, ConnectResponse, ErrorCode, Password, Reply, Request, SessionId};

use super::requests::{Requests, Sender, first_error};
use super::{Effect, Input, Output, RecipeId};

/// How long a client hears from no server before it gives up a session with this timeout.
fn local_expiry(timeout: Duration) -> Duration {
    timeout + timeout / 3
}

/// What a session needs to know.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionConfig {
    /// How many servers there are. They are tried in turn from the first.
    pub servers: usize,
    /// The session timeout to ask for.
    pub session_timeout: Duration,
    /// The longest that one attempt to connect may take.
    pub connection_timeout: Duration,
    /// The longest that closing may take.
    pub close_timeout: Duration,
    /// The pause before the first attempt to reconnect. It doubles each time that every server has failed.
    pub first_delay: Duration,
    /// The longest pause.
    pub max_delay: Duration,
    /// Auth requests for every connection.
    pub credentials: Vec<Request>,
}

impl SessionConfig {
    /// No credentials, and pauses that do not grow.
    pub fn new(servers: usize, session_timeout: Duration) -> Self {
        Self {
            servers,
            session_timeout,
            connection_timeout: session_timeout,
            close_timeout: session_timeout,
            first_delay: session_timeout / 100,
            max_delay: session_timeout / 100,
            credentials: Vec::new(),
        }
    }
}

/// Something that happens when its time comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Timer {
    /// The lease runs out. This one may be fired even when it is not listed.
    Lease,
    /// No server has been heard for so long that the session is given up.
    Expiry,
    /// Closing has taken too long.
    Close,
    /// The server has been silent for too long, so the connection is dropped.
    Silence,
    /// The pause before the next attempt to connect is over.
    Reconnect,
    /// Nothing has been sent for a while.
    Ping,
    /// The lease may be ready for renewal.
    Renewal,
    /// A recipe's deadline.
    Recipe(RecipeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Phase {
    Pausing { until: Time },
    Dialing { until: Time },
    Greeting { sent: Time, until: Time },
    Connected,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Established {
    id: SessionId,
    password: Password,
    timeout: Duration,
    last_heard: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Session {
    pub requests: Requests,
    config: Arc<SessionConfig>,
    phase: Phase,
    established: Option<Established>,
    server: usize,
    delay: Duration,
    next_renewal: Option<Time>,
    close_by: Option<Time>,
}

impl Session {
    pub fn new(config: SessionConfig, now: Time, output: &mut Output) -> Self {
        assert!(config.servers > 0, "a session needs a server");
        let mut session = Self {
            requests: Requests::default(),
            phase: Phase::Closed,
            established: None,
            server: 0,
            delay: config.first_delay,
            next_renewal: None,
            close_by: None,
            config: Arc::new(config),
        };
        session.dial(now, output);
        session
    }

    pub fn id(&self) -> Option<SessionId> {
        self.established.map(|established| established.id)
    }

    pub fn connection(&self) -> Option<SessionId> {
        self.id().filter(|_| self.phase == Phase::Connected && !self.is_closing())
    }

    pub fn timeout(&self) -> Duration {
        self.established.map_or(self.config.session_timeout, |established| established.timeout)
    }

    pub fn is_closing(&self) -> bool {
        self.close_by.is_some()
    }

    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    pub fn timers(&self, lease_needed: bool) -> impl Iterator<Item = (Time, Timer)> + use<> {
        let timeout = self.timeout();
        let last_heard = self.established.map(|established| established.last_heard);
        let connection = match self.phase {
            Phase::Pausing { until } => Some((until, Timer::Reconnect)),
            Phase::Dialing { until } | Phase::Greeting { until, .. } => Some((until, Timer::Silence)),
            Phase::Connected => last_heard.map(|heard| (heard + timeout * 2 / 3, Timer::Silence)),
            Phase::Closed => None,
        };
        let may_ping = self.connection().is_some() && !self.requests.is_pinging();
        [
            self.requests.lease.until().filter(|_| lease_needed).map(|until| (until, Timer::Lease)),
            last_heard.map(|heard| (heard + local_expiry(timeout), Timer::Expiry)),
            self.close_by.filter(|_| !self.is_closed()).map(|by| (by, Timer::Close)),
            connection,
            may_ping.then(|| (self.requests.last_sent + timeout / 3, Timer::Ping)),
            self.next_renewal.map(|at| (at, Timer::Renewal)),
        ]
        .into_iter()
        .flatten()
    }

    pub fn handle_timer(&mut self, timer: Timer, now: Time, output: &mut Output) {
        match timer {
            Timer::Lease => self.requests.lapse_lease(output),
            Timer::Expiry => self.lose(now, output),
            Timer::Close => self.finish(output),
            Timer::Silence => self.hang_up(now, output),
            Timer::Reconnect => self.dial(now, output),
            Timer::Ping => self.requests.send(Sender::Upkeep, Request::Ping, now, output),
            // Every step ends with a look at the lease.
            Timer::Renewal => {}
            Timer::Recipe(recipe) => output.tell(recipe, Input::Deadline),
        }
    }

    fn dial(&mut self, now: Time, output: &mut Output) {
        // Every server gets a try within one session timeout.
        let share = self.timeout() / u32::try_from(self.config.servers).unwrap_or(u32::MAX);
        self.phase = Phase::Dialing { until: now + share.min(self.config.connection_timeout) };
        output.effects.push(Effect::Connect { server: self.server });
    }

    pub fn handle_connected(&mut self, now: Time, output: &mut Output) {
        let Phase::Dialing { until } = self.phase else { panic!("connected while {:?}", self.phase) };
        self.phase = Phase::Greeting { sent: now, until };
        output.effects.push(Effect::Handshake(ConnectRequest {
            last_zxid_seen: self.requests.last_zxid,
            timeout_millis: i32::try_from(self.config.session_timeout.as_millis()).unwrap_or(i32::MAX),
            session: self.id().unwrap_or(SessionId::NONE),
            password: self.established.map(|established| established.password).unwrap_or_default(),
        }));
    }

    pub fn handle_handshake(&mut self, response: &ConnectResponse, now: Time, output: &mut Output) {
        let Phase::Greeting { sent, .. } = self.phase else { panic!("greeted while {:?}", self.phase) };
        let session = response.session;
        if response.is_expired() || self.id().is_some_and(|id| id != session) {
            return self.lose(now, output);
        }
        let timeout = Duration::from_millis(response.timeout_millis.unsigned_abs().into());
        self.established =
            Some(Established { id: session, password: response.password, timeout, last_heard: now });
        (self.phase, self.delay) = (Phase::Connected, self.config.first_delay);
        self.requests.last_sent = sent;
        self.requests.lease.connected(sent, timeout);
        output.events.emit(|| ClientEvent::Connected { session, timeout });
        if self.is_closing() {
            return self.requests.send(Sender::Close, Request::CloseSession, now, output);
        }
        self.restore(now, output);
        output.tell_all(Input::Connected);
    }

    /// Goes ahead of every recipe's request, or a read could show a change before its watch fires.
    fn restore(&mut self, now: Time, output: &mut Output) {
        let credentials = [&self.config.credentials[..], &self.requests.credentials].concat();
        for request in credentials.into_iter().chain(self.requests.watches.restore(self.requests.last_zxid)) {
            self.requests.send(Sender::Restore, request, now, output);
        }
    }

    pub fn handle_reply(&mut self, reply: Reply, now: Time, output: &mut Output) {
        use ErrorCode::{ConnectionLoss, OperationTimeout, RequestTimeout, SessionMoved, Throttled};
        assert_eq!(self.phase, Phase::Connected, "{reply:?} came with no connection");
        if let Some(established) = &mut self.established {
            established.last_heard = now;
        }
        match first_error(&reply.result) {
            Some(ErrorCode::SessionExpired | ErrorCode::UnknownSession) => self.lose(now, output),
            Some(ConnectionLoss | OperationTimeout | RequestTimeout | SessionMoved | Throttled) => {
                self.hang_up(now, output);
            }
            _ => match self.requests.receive(reply, now, output) {
                Some(Sender::Close) => self.finish(output),
                Some(_) => {}
                None => self.hang_up(now, output),
            },
        }
    }

    fn hang_up(&mut self, now: Time, output: &mut Output) {
        output.effects.push(Effect::Disconnect);
        self.handle_disconnected(now, output);
    }

    pub fn handle_disconnected(&mut self, now: Time, output: &mut Output) {
        if let (Phase::Connected, Some(session)) = (self.phase, self.id()) {
            output.events.emit(|| ClientEvent::Suspended { session });
            output.tell_all(Input::Suspended);
            self.requests.disconnected(output);
        }
        self.pause(now);
    }

    fn pause(&mut self, now: Time) {
        // A longer pause could cost a session that a server would still resume.
        self.phase = Phase::Pausing { until: now + self.delay.min(self.timeout() / 8) };
        self.server = (self.server + 1) % self.config.servers;
        if self.server == 0 {
            self.delay = self.delay.saturating_mul(2).min(self.config.max_delay);
        }
    }

    /// Gives up the session, if there is one, and goes for a new one.
    fn lose(&mut self, now: Time, output: &mut Output) {
        if self.is_closing() {
            return self.finish(output);
        }
        if let Some(session) = self.end(output) {
            output.events.emit(|| ClientEvent::Lost { session });
            output.tell_all(Input::SessionLost);
        }
        self.pause(now);
    }

    fn finish(&mut self, output: &mut Output) {
        if let Some(session) = self.end(output) {
            output.events.emit(|| ClientEvent::Closed { session });
        }
        self.phase = Phase::Closed;
    }

    fn end(&mut self, output: &mut Output) -> Option<SessionId> {
        if !matches!(self.phase, Phase::Pausing { .. }) {
            output.effects.push(Effect::Disconnect);
        }
        self.requests.session_ended();
        self.established.take().map(|established| established.id)
    }

    pub fn close(&mut self, now: Time, output: &mut Output) {
        if self.is_closing() {
            return;
        }
        self.close_by = Some(now + self.config.close_timeout);
        output.tell_all(Input::Closed);
        match (self.phase, self.id()) {
            (Phase::Connected, _) => self.requests.send(Sender::Close, Request::CloseSession, now, output),
            (_, None) => self.finish(output),
            // Reconnecting to close frees the session's nodes a whole timeout sooner.
            (_, Some(_)) => {}
        }
    }

    pub fn unwatch(&mut self, recipe: RecipeId, now: Time, output: &mut Output) {
        for path in self.requests.watches.unwatch(recipe) {
            let removals = self.requests.watches.tidy(&path);
            if self.connection().is_some() {
                for removal in removals {
                    self.requests.send(Sender::Upkeep, removal, now, output);
                }
            }
        }
    }

    /// Takes the next step towards a longer lease, if one is `needed`.
    pub fn tend_lease(&mut self, needed: bool, now: Time, output: &mut Output) {
        self.next_renewal = None;
        if needed && self.connection().is_some() && !self.requests.renewing {
            match self.requests.lease.renewal(now) {
                Some(request) => self.requests.send(Sender::Renewal, request, now, output),
                None => self.next_renewal = self.requests.lease.next_renewal(now),
            }
        }
    }
}
