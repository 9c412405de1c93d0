//! Clients of one store. A request waits until the test serves it, and its results arrive at once.

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::time::Duration;

use zksim_client::machine::{Context, Effect, Output, Recipe, RecipeId, Router, SessionConfig, Timer};
use zksim_history::{Event, Events, RecipeEvent, Time};
use zksim_store::{Identities, Operation, Store, Transaction, Watches};
use zksim_wire::{
    ConnectRequest, ConnectResponse, ErrorCode, Password, Reply, Request, Response, SessionId, WatchEvent,
    Zxid,
};

const TIMEOUT: Duration = Duration::from_secs(12);
const RECIPE: RecipeId = RecipeId(0);
/// The session through which a test meddles.
const OUTSIDER: SessionId = SessionId(1);

pub struct Seat<R> {
    pub router: Router<R>,
    output: Output,
    pub waiting: VecDeque<Request>,
    pub events: Vec<RecipeEvent>,
    pub wake_ups: usize,
}

pub struct Bench<R> {
    pub seats: Vec<Seat<R>>,
    pub now: Time,
    store: Store,
    watches: Watches<usize>,
    /// Falls, so that names sort against the order of arrival.
    next_session: i64,
}

/// Something that can go wrong with a client's oldest waiting request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    LostRequest,
    LostReply,
    Expiry,
    /// The client gives up a session that lives on.
    GivingUp,
}

pub const MISHAPS: [Mishap; 4] = [Mishap::LostRequest, Mishap::LostReply, Mishap::Expiry, Mishap::GivingUp];

fn anyone() -> Identities {
    Identities::new(Ipv4Addr::LOCALHOST.into())
}

impl<R: Recipe> Bench<R> {
    pub fn new(first_sequence: i32) -> Self {
        let (store, watches) = (Store::new(first_sequence), Watches::default());
        let mut bench = Self { seats: Vec::new(), now: Time::ZERO, store, watches, next_session: 1000 };
        bench.open(OUTSIDER);
        bench
    }

    /// Connects a new client that runs `recipe`, and gives its number.
    pub fn seat(&mut self, recipe: R) -> usize {
        let mut output = Output::new(Events::new(true));
        let router = Router::new(SessionConfig::new(1, TIMEOUT), self.now, &mut output);
        self.seats.push(Seat { router, output, waiting: VecDeque::new(), events: Vec::new(), wake_ups: 0 });
        let client = self.seats.len() - 1;
        self.step(client, |router, now, output| router.start(RECIPE, recipe, now, output));
        client
    }

    /// Seats a client and serves everybody until all is quiet.
    pub fn join(&mut self, recipe: R) -> usize {
        let client = self.seat(recipe);
        self.run();
        client
    }

    pub fn recipe(&self, client: usize) -> Option<&R> {
        self.seats[client].router.recipe(RECIPE)
    }

    pub fn update(&mut self, client: usize, change: impl FnOnce(&mut R, &mut Context<'_>)) {
        self.step(client, |router, now, output| router.update(RECIPE, now, output, change));
    }

    pub fn stop(&mut self, client: usize) {
        self.step(client, |router, now, output| router.stop(RECIPE, now, output));
    }

    pub fn fire(&mut self, client: usize, timer: Timer) {
        self.step(client, |router, now, output| router.handle_timer(timer, now, output));
    }

    pub fn reach_deadline(&mut self, client: usize) {
        self.fire(client, Timer::Recipe(RECIPE));
    }

    fn step(&mut self, client: usize, act: impl FnOnce(&mut Router<R>, Time, &mut Output)) {
        let seat = &mut self.seats[client];
        act(&mut seat.router, self.now, &mut seat.output);
        let recipe_event = |event| if let Event::Recipe(event) = event { Some(event) } else { None };
        seat.events.extend(seat.output.events.drain().filter_map(recipe_event));
        for effect in std::mem::take(&mut seat.output.effects) {
            match effect {
                Effect::Connect { .. } => self.step(client, Router::handle_connected),
                Effect::Handshake(hello) => self.greet(client, &hello),
                Effect::Send(request) => self.seats[client].waiting.push_back(request),
                Effect::Disconnect => {}
            }
        }
        if self.seats[client].router.timers().any(|(_, timer)| timer == Timer::Reconnect) {
            self.fire(client, Timer::Reconnect);
        }
    }

    fn greet(&mut self, client: usize, hello: &ConnectRequest) {
        self.watches.remove_watcher(client);
        self.seats[client].waiting.clear();
        let mut session = hello.session;
        if session == SessionId::NONE {
            self.next_session -= 1;
            session = SessionId(self.next_session);
            self.open(session);
        }
        let response =
            ConnectResponse { timeout_millis: hello.timeout_millis, session, password: Password([1; 16]) };
        self.step(client, |router, now, output| router.handle_handshake(&response, now, output));
    }

    fn open(&mut self, session: SessionId) {
        self.commit(Operation::OpenSession { session, timeout: TIMEOUT, password: Password([1; 16]) });
    }

    pub fn commit(&mut self, operation: Operation) {
        self.apply(&Transaction { wall_millis: 0, operation }).unwrap();
    }

    fn apply(&mut self, transaction: &Transaction) -> Result<Response, ErrorCode> {
        let (zxid, mut triggers) = (Zxid(self.store.zxid().0 + 1), Vec::new());
        let result = self.store.apply(zxid, transaction, &mut triggers, &mut Events::default());
        for trigger in triggers {
            for client in Vec::from_iter(self.watches.fire(&trigger)) {
                self.notify(client, trigger.event.clone());
            }
        }
        result
    }

    fn notify(&mut self, client: usize, event: WatchEvent) {
        self.seats[client].wake_ups += 1;
        self.step(client, |router, now, output| router.handle_reply(Reply::notification(event), now, output));
    }

    fn carry_out(
        &mut self,
        client: usize,
        session: SessionId,
        request: &Request,
    ) -> Result<Response, ErrorCode> {
        if request.is_write() {
            return self.apply(&Transaction::request(session, 1, request, &anyone(), 0));
        }
        let mut missed = Vec::new();
        let result = self.watches.answer(client, request, &self.store, session, &anyone(), &mut missed);
        missed.into_iter().for_each(|event| self.notify(client, event));
        result
    }

    pub fn meddle(&mut self, request: &Request) -> Result<Response, ErrorCode> {
        self.carry_out(usize::MAX, OUTSIDER, request)
    }

    pub fn delete(&mut self, path: &str) {
        self.meddle(&Request::Delete { path: path.into(), version: -1 }).unwrap();
    }

    pub fn session(&self, client: usize) -> SessionId {
        self.seats[client].router.session().unwrap()
    }

    /// Serves a client's oldest request, if it has one.
    pub fn serve(&mut self, client: usize) -> bool {
        let Some(request) = self.seats[client].waiting.pop_front() else { return false };
        let result = self.carry_out(client, self.session(client), &request);
        let reply = Reply { xid: 1, zxid: self.store.zxid(), result };
        self.step(client, |router, now, output| router.handle_reply(reply, now, output));
        true
    }

    pub fn run(&mut self) {
        let is_quiet =
            (0..1000).any(|_| (0..self.seats.len()).filter(|client| self.serve(*client)).count() == 0);
        assert!(is_quiet, "the clients never stop asking");
    }

    /// Gives the session that the client had.
    pub fn suffer(&mut self, client: usize, mishap: Mishap) -> SessionId {
        let session = self.session(client);
        self.watches.remove_watcher(client);
        if let (Mishap::LostReply, Some(request)) = (mishap, self.seats[client].waiting.pop_front()) {
            _ = self.carry_out(client, session, &request);
        }
        match mishap {
            Mishap::LostRequest | Mishap::LostReply => self.step(client, Router::handle_disconnected),
            Mishap::Expiry | Mishap::GivingUp => self.fire(client, Timer::Expiry),
        }
        if mishap == Mishap::Expiry {
            self.expire(session);
        }
        session
    }

    pub fn expire(&mut self, session: SessionId) {
        self.commit(Operation::Expire { session, forced: false });
    }

    /// The nodes of a client's present session.
    pub fn nodes(&mut self, client: usize) -> Vec<String> {
        match self.carry_out(client, self.session(client), &Request::GetEphemerals { prefix: "/".into() }) {
            Ok(Response::Ephemerals(paths)) => paths.iter().map(|path| path.to_string()).collect(),
            other => panic!("{other:?}"),
        }
    }

    /// Checks that a client's recipe has finished and left nothing on the server.
    #[track_caller]
    pub fn assert_gone(&mut self, client: usize, case: &str) {
        assert!(self.recipe(client).is_none(), "{case}: it still runs");
        assert_eq!(self.nodes(client), [""; 0], "{case}");
        assert!(
            self.watches.census().iter().all(|(watcher, _)| *watcher != client),
            "{case}: it left a watch"
        );
    }
}
