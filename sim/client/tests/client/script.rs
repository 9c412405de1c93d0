//! A router whose server and clock are played by the test.

use std::time::Duration;

use zksim_client::machine::{Context, Effect, Input, Output, Recipe, RecipeId, Router, SessionConfig};
use zksim_history::Time;
use zksim_wire::{
    ConnectRequest, ConnectResponse, ErrorCode, OpResult, Password, Reply, Request, Response, SessionId,
    Stat, WatchEvent, WatchEventKind, Zxid, xid,
};

pub const TIMEOUT: Duration = Duration::from_secs(12);
pub const SESSION: SessionId = SessionId(7);

pub fn at(millis: u64) -> Time {
    Time::ZERO + Duration::from_millis(millis)
}

/// Keeps what it is told.
#[derive(Debug, Default)]
pub struct Listener {
    heard: Vec<Input>,
    pub needs_lease: bool,
    /// What it sends whenever a connection comes.
    pub greeting: Option<Request>,
}

impl Recipe for Listener {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        if let (Input::Connected, Some(request)) = (&input, &self.greeting) {
            context.send(request.clone()).unwrap();
        }
        self.heard.push(input);
    }

    fn is_finished(&self) -> bool {
        self.heard.contains(&Input::Stop)
    }

    fn needs_lease(&self) -> bool {
        self.needs_lease
    }
}

/// A client with the listeners 0 and 1.
pub struct Script {
    pub router: Router<Listener>,
    pub output: Output,
    pub now: Time,
    pub zxid: Zxid,
}

impl Script {
    pub fn dialing(config: SessionConfig) -> Self {
        let mut output = Output::default();
        let mut router = Router::new(config, Time::ZERO, &mut output);
        (0..2).for_each(|id| router.start(RecipeId(id), Listener::default(), Time::ZERO, &mut output));
        Self { router, output, now: Time::ZERO, zxid: Zxid(1) }
    }

    pub fn connected() -> Self {
        let mut script = Self::dialing(SessionConfig::new(3, TIMEOUT));
        script.greet(SESSION);
        (0..2).for_each(|id| _ = script.heard(id));
        script
    }

    /// Lets the pending connection open, and answers its handshake.
    pub fn greet(&mut self, session: SessionId) -> ConnectRequest {
        self.greet_with(session, TIMEOUT)
    }

    pub fn greet_with(&mut self, session: SessionId, timeout: Duration) -> ConnectRequest {
        while !matches!(self.effects().last(), Some(Effect::Connect { .. })) {
            self.fire_next();
        }
        self.router.handle_connected(self.now, &mut self.output);
        let [Effect::Handshake(request)] = &self.effects()[..] else { panic!("no handshake") };
        let timeout_millis = if session == SessionId::NONE { 0 } else { timeout.as_millis() as i32 };
        let response = ConnectResponse { timeout_millis, session, password: Password([9; 16]) };
        self.router.handle_handshake(&response, self.now, &mut self.output);
        request.clone()
    }

    pub fn disconnect(&mut self) {
        self.router.handle_disconnected(self.now, &mut self.output);
    }

    pub fn effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.output.effects)
    }

    pub fn sent(&mut self) -> Vec<Request> {
        let request =
            |effect| if let Effect::Send(request) = effect { request } else { panic!("{effect:?}") };
        self.effects().into_iter().map(request).collect()
    }

    pub fn with<T>(&mut self, id: u64, act: impl FnOnce(&mut Listener, &mut Context<'_>) -> T) -> T {
        let mut result = None;
        self.router
            .update(RecipeId(id), self.now, &mut self.output, |it, context| result = Some(act(it, context)));
        result.unwrap()
    }

    pub fn heard(&mut self, id: u64) -> Vec<Input> {
        self.with(id, |listener, _| std::mem::take(&mut listener.heard))
    }

    pub fn lease(&mut self) -> Option<Time> {
        self.with(0, |_, context| context.lease())
    }

    pub fn stop(&mut self, id: u64) {
        self.router.stop(RecipeId(id), self.now, &mut self.output);
    }

    pub fn send(&mut self, id: u64, request: Request) {
        self.with(id, |_, context| context.send(request.clone())).unwrap();
        assert_eq!(self.output.effects.pop(), Some(Effect::Send(request)));
    }

    pub fn ask(&mut self, id: u64, request: Request) {
        self.send(id, request.clone());
        self.grant(&request);
    }

    pub fn reply(&mut self, result: Result<Response, ErrorCode>) {
        self.router.handle_reply(Reply { xid: 1, zxid: self.zxid, result }, self.now, &mut self.output);
    }

    /// Answers the oldest request, which is `request`, with success.
    pub fn grant(&mut self, request: &Request) {
        let (xid, response) = match request {
            Request::Ping => (xid::PING, Response::Empty),
            Request::Auth { .. } => (xid::AUTH, Response::Empty),
            Request::Multi(_) => (1, Response::Multi(vec![OpResult::Checked])),
            _ => (1, Response::Stat(Stat::default())),
        };
        self.router.handle_reply(
            Reply { xid, zxid: self.zxid, result: Ok(response) },
            self.now,
            &mut self.output,
        );
    }

    pub fn notify(&mut self, kind: WatchEventKind, path: &str) -> Input {
        let event = WatchEvent { kind, path: path.into() };
        self.router.handle_reply(Reply::notification(event.clone()), self.now, &mut self.output);
        Input::Watch(event)
    }

    pub fn fire_next(&mut self) {
        let (due, timer) = self.router.next_timer().unwrap();
        self.now = self.now.max(due);
        self.router.handle_timer(timer, self.now, &mut self.output);
    }

    /// Lets time pass with a server that answers at once, and gives what it was asked.
    pub fn serve_until(&mut self, end: Time) -> Vec<Request> {
        let mut served = Vec::new();
        loop {
            let requests = self.sent();
            match self.router.next_timer() {
                _ if !requests.is_empty() => requests.iter().for_each(|request| self.grant(request)),
                Some((due, _)) if due <= end => self.fire_next(),
                _ => break,
            }
            served.extend(requests);
        }
        self.now = end;
        served
    }
}

pub fn get(path: &str, watch: bool) -> Request {
    Request::GetData { path: path.into(), watch }
}

pub fn write() -> Request {
    Request::Delete { path: "/node".into(), version: -1 }
}
