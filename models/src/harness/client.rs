//! One shipped client with its user, and the messages on their way to and from it.
//!
//! Every step here is the client's own business: it commutes with the steps of all other processes.
//! Even an expiry starts here, as a mark among the requests on their way.

use std::collections::VecDeque;

use zksim_client::machine::{Effect, Output, RecipeId, Router, SessionConfig, Timer};
use zksim_history::{
    AttemptId, ClientEvent, ClientId, Event, Events, NodeId, RecipeEvent, Record, Time, WorldEvent,
};
use zksim_server::{ServiceTimer, ToClient};
use zksim_wire::{SessionId, xid};

use super::cluster::{Input, SESSION_TIMEOUT, Traffic};
use super::{Limits, Plot};
use crate::check::{Id, Interner, Memo};

const NOW: Time = Time::ZERO;

/// Something that happens at a client. `kept` counts the oldest messages to the server that precede it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Move {
    Receive,
    Acquire,
    Release,
    /// A holder keeps the lock until its recipe's deadline.
    Linger,
    /// The connection breaks. Other requests, and all replies, are lost.
    Break {
        kept: u8,
    },
    /// The lease runs out, and the leader is to expire the session.
    Expire {
        kept: u8,
    },
    /// The client hears nothing for so long that it gives the session up.
    GiveUp {
        kept: u8,
    },
    Crash {
        kept: u8,
    },
    /// The lease runs out, though the session lives.
    Lapse,
    TimeOut,
    Cancel,
    /// The oldest message to the server reaches this one.
    Taken(u8),
    /// This server sends it something.
    Sent(u8, Id<ToClient>),
}

impl Move {
    pub fn is_fault(self) -> bool {
        !matches!(
            self,
            Self::Receive | Self::Acquire | Self::Release | Self::Linger | Self::Taken(_) | Self::Sent(..)
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum User {
    Idle,
    Waiting,
    Holding,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Client<R> {
    index: usize,
    /// Gone once it has crashed or retired.
    router: Option<Router<R>>,
    pub user: User,
    attempts: u8,
    pub up: VecDeque<Id<Input>>,
    pub down: VecDeque<Id<ToClient>>,
    /// The server that took its latest handshake.
    pub server: u8,
    /// Whether that server's messages still reach it.
    hears: bool,
    /// Sessions that it has left for the leader to expire.
    pub abandoned: Vec<SessionId>,
}

/// The result of a move.
pub(super) struct Moved<R> {
    pub client: Id<Client<R>>,
    pub records: Option<Id<Vec<Record>>>,
}

type Seat<P> = Id<Client<<P as Plot>::Recipe>>;

/// Every state that a client has been in, and the moves between them.
pub(super) struct Clients<P: Plot> {
    limits: Limits,
    /// Whether replies are recorded, which only `durability` needs.
    records_replies: bool,
    pub states: Interner<Client<P::Recipe>>,
    moves: Memo<(Seat<P>, Move), Moved<P::Recipe>>,
    choices: Memo<Seat<P>, Choices>,
}

/// What can happen at a client in one state.
pub(super) struct Choices {
    /// Those that are no fault come first.
    pub moves: Vec<Move>,
    /// Whether one of them can be taken to come before any step of another process.
    pub is_urgent: bool,
}

impl<P: Plot> Clients<P> {
    pub fn new(limits: Limits, records_replies: bool) -> Self {
        let remembers = limits.reductions.memoise;
        let (moves, choices) = (Memo::new(remembers), Memo::new(remembers));
        Self { limits, records_replies, states: Interner::default(), moves, choices }
    }

    /// A client that has sent its first handshake, unless it is one more than the model has.
    pub fn start(&self, index: usize, traffic: &Traffic) -> Seat<P> {
        let mut output = Output::default();
        let config = SessionConfig::new(1, SESSION_TIMEOUT);
        let router = (index < self.limits.clients).then(|| Router::new(config, NOW, &mut output));
        let (up, down, abandoned) = Default::default();
        let mut client = Client {
            index,
            router,
            user: User::Idle,
            attempts: 0,
            up,
            down,
            server: 0,
            hears: false,
            abandoned,
        };
        client.perform(&mut output, traffic);
        self.states.intern(client)
    }

    /// Whether it has nothing more to ask for or to release.
    pub fn is_done(&self, client: &Client<P::Recipe>) -> bool {
        client.router.is_none() || (client.user == User::Idle && client.attempts == self.limits.rounds)
    }

    pub fn choices(&self, id: Seat<P>, traffic: &Traffic) -> &Choices {
        self.choices.get(id, || {
            let client = &self.states[id];
            let mut moves = Vec::from_iter((!client.down.is_empty()).then_some(Move::Receive));
            match client.user {
                User::Idle if !self.is_done(client) => moves.push(Move::Acquire),
                User::Holding if client.has_deadline() => moves.extend([Move::Release, Move::Linger]),
                User::Holding => moves.push(Move::Release),
                _ => {}
            }
            let faults =
                client.faults().filter(|it| self.limits.has_every_fault || matches!(it, Move::Expire { .. }));
            moves.extend(faults);
            let is_urgent = self.limits.reductions.eager
                && !client.down.is_empty()
                && client.user != User::Holding
                && !self.could_be_granted(id, traffic);
            Choices { moves, is_urgent }
        })
    }

    /// A panic is left for the move itself to meet, where it is reported with its run.
    fn could_be_granted(&self, id: Seat<P>, traffic: &Traffic) -> bool {
        let receive = || self.states[self.make(id, Move::Receive, traffic).client].user == User::Holding;
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(receive)).unwrap_or(true)
    }

    pub fn make(&self, id: Seat<P>, chosen: Move, traffic: &Traffic) -> &Moved<P::Recipe> {
        self.moves.get((id, chosen), || {
            let (mut client, mut output) = (self.states[id].clone(), Output::new(Events::new(true)));
            if let (Move::Receive, true, Some(session)) = (chosen, self.records_replies, client.session())
                && let ToClient::Reply(reply) = &traffic.messages[client.down[0]]
                && reply.xid != xid::NOTIFICATION
            {
                output.events.emit(|| ClientEvent::Replied { session, reply: reply.clone() });
            }
            client.make::<P>(chosen, &mut output, traffic);
            client.perform(&mut output, traffic);
            let events: Vec<Event> = output.events.drain().collect();
            events.iter().for_each(|event| client.tell_user(event));
            if self.limits.reductions.retire && self.is_done(&client) && client.is_quiet() {
                (client.router, client.hears, client.attempts) = (None, false, 0);
            }
            let records = traffic.record(node(client.index), events.into_iter());
            Moved { client: self.states.intern(client), records }
        })
    }
}

pub(super) fn node(client: usize) -> NodeId {
    NodeId::Client(ClientId(client as u32 + 1))
}

impl<R: zksim_client::machine::Recipe> Client<R> {
    fn session(&self) -> Option<SessionId> {
        self.router.as_ref()?.session()
    }

    fn latest_recipe(&self) -> RecipeId {
        RecipeId(self.attempts.into())
    }

    fn is_quiet(&self) -> bool {
        let runs =
            |router: &Router<R>| (1..=self.attempts).any(|id| router.recipe(RecipeId(id.into())).is_some());
        self.up.is_empty() && self.down.is_empty() && !self.router.as_ref().is_some_and(runs)
    }

    fn has_deadline(&self) -> bool {
        self.router
            .iter()
            .flat_map(Router::timers)
            .any(|(_, timer)| timer == Timer::Recipe(self.latest_recipe()))
    }

    fn faults(&self) -> impl Iterator<Item = Move> {
        let has_session = self.session().is_some();
        let is_alive = self.router.is_some();
        let cuts = (0..=self.up.len() as u8).flat_map(move |kept| {
            [
                (Move::Break { kept }, is_alive),
                (Move::Expire { kept }, has_session),
                (Move::GiveUp { kept }, has_session),
                (Move::Crash { kept }, has_session),
            ]
        });
        let others = [
            (Move::Lapse, has_session),
            (Move::TimeOut, self.user == User::Waiting && self.has_deadline()),
            (Move::Cancel, self.user == User::Waiting),
        ];
        cuts.chain(others).filter_map(|(fault, is_possible)| is_possible.then_some(fault))
    }

    fn make<P: Plot<Recipe = R>>(&mut self, chosen: Move, output: &mut Output, traffic: &Traffic) {
        let is_hello = |input: &Id<Input>| matches!(traffic.inputs[*input], Input::Hello(..));
        let session = self.session();
        match chosen {
            Move::Taken(server) => {
                if self.up.pop_front().as_ref().is_some_and(is_hello) {
                    (self.server, self.hears) =
                        (server, self.router.is_some() && !self.up.iter().any(is_hello));
                }
                return;
            }
            Move::Sent(server, message) => {
                return self.down.extend((self.hears && server == self.server).then_some(message));
            }
            Move::Break { kept } | Move::GiveUp { kept } | Move::Crash { kept } => {
                self.lose_requests(kept, traffic)
            }
            Move::Expire { kept } => {
                let expiry = ServiceTimer::Expiry(session.expect("only a session expires"));
                self.up.insert(kept.into(), traffic.inputs.intern(Input::Timer(expiry)));
            }
            Move::Receive if traffic.messages[self.down[0]] == ToClient::Close => {
                self.lose_requests(0, traffic)
            }
            Move::Acquire => self.attempts += 1,
            _ => {}
        }
        let (recipe, router) =
            (self.latest_recipe(), self.router.as_mut().expect("only a live client moves"));
        match chosen {
            Move::Receive => match &traffic.messages[self.down.pop_front().expect("a message waits")] {
                ToClient::Greet(response) => router.handle_handshake(response, NOW, output),
                ToClient::Reply(reply) => router.handle_reply(reply.clone(), NOW, output),
                ToClient::Close => router.handle_disconnected(NOW, output),
            },
            Move::Acquire => router.start(recipe, P::recipe(self.index, AttemptId(recipe.0)), NOW, output),
            Move::Release | Move::Cancel => router.stop(recipe, NOW, output),
            Move::Break { .. } => router.handle_disconnected(NOW, output),
            Move::Expire { .. } | Move::Lapse => router.handle_timer(Timer::Lease, NOW, output),
            Move::TimeOut | Move::Linger => router.handle_timer(Timer::Recipe(recipe), NOW, output),
            Move::GiveUp { .. } => {
                self.abandoned.extend(session);
                router.handle_timer(Timer::Expiry, NOW, output);
            }
            Move::Crash { .. } => {
                self.abandoned.extend(session);
                (self.router, self.user, self.hears, self.attempts) = (None, User::Idle, false, 0);
                self.down.clear();
                output.events.emit(|| WorldEvent::Stopped);
            }
            Move::Taken(_) | Move::Sent(..) => unreachable!("the router has no part in {chosen:?}"),
        }
    }

    /// An expiry is no message, so it stays.
    fn lose_requests(&mut self, kept: u8, traffic: &Traffic) {
        let rest = self.up.split_off(kept.into());
        self.up.extend(rest.into_iter().filter(|input| matches!(traffic.inputs[*input], Input::Timer(_))));
    }

    /// Carries out the router's effects. It reconnects at once, since its handshake can be slow instead.
    fn perform(&mut self, output: &mut Output, traffic: &Traffic) {
        let Some(router) = &mut self.router else { return };
        loop {
            if router.timers().any(|(_, timer)| timer == Timer::Reconnect) {
                router.handle_timer(Timer::Reconnect, NOW, output);
            }
            if output.effects.is_empty() {
                return;
            }
            for effect in std::mem::take(&mut output.effects) {
                match effect {
                    Effect::Connect { .. } => router.handle_connected(NOW, output),
                    Effect::Disconnect => {}
                    Effect::Handshake(hello) => {
                        self.hears = false;
                        self.down.clear();
                        self.up.push_back(traffic.inputs.intern(Input::Hello(self.index, hello)));
                    }
                    Effect::Send(request) => {
                        self.up.push_back(traffic.inputs.intern(Input::Request(self.index, request)))
                    }
                }
            }
        }
    }

    fn tell_user(&mut self, event: &Event) {
        match event {
            Event::Recipe(RecipeEvent::Requested { .. }) => self.user = User::Waiting,
            Event::Recipe(RecipeEvent::Granted { .. }) => self.user = User::Holding,
            Event::Recipe(RecipeEvent::Ended { .. }) => self.user = User::Idle,
            _ => {}
        }
    }
}
