//! One shipped client with its user, and the messages on their way to and from it.
//!
//! Every step here is the client's own business: it commutes with the steps of all other processes.
//! Even an expiry starts here, as a mark among the requests on their way.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use zksim_client::machine::{Effect, Output, RecipeId, Router, SessionConfig, Timer};
use zksim_history::{AttemptId, ClientEvent, ClientId, Events, NodeId, Record, Time, WorldEvent};
use zksim_server::{ServiceTimer, ToClient};
use zksim_wire::{Request, SessionId, xid};

use super::cluster::{Input, SESSION_TIMEOUT, Traffic};
use super::plot::{Part, Usage, User};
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
    /// A holder takes its [`Usage::option`].
    Use,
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
    /// A session that it left is sure to end.
    Forget(SessionId),
}

impl Move {
    pub fn is_fault(self) -> bool {
        use Move::{Break, Cancel, Crash, Expire, GiveUp, Lapse, TimeOut};
        matches!(self, Break { .. } | Expire { .. } | GiveUp { .. } | Crash { .. } | Lapse | TimeOut | Cancel)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Client<R> {
    index: usize,
    /// Gone once it has crashed or retired.
    router: Option<Router<R>>,
    pub user: User,
    /// What a holder could do besides letting go.
    pub option: Option<&'static str>,
    has_deadline: bool,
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
}

impl<P: Plot> Clients<P> {
    pub fn new(limits: Limits, records_replies: bool) -> Self {
        Self {
            limits,
            records_replies,
            states: Interner::default(),
            moves: Memo::new(limits.reductions.memoise),
        }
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
            option: None,
            has_deadline: false,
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
        match client.user {
            User::Idle => client.router.is_none() || client.attempts == self.limits.rounds,
            User::Waiting | User::Holding => P::STAYS,
        }
    }

    /// Offers what can happen at a client.
    pub fn moves(&self, id: Seat<P>, may_fault: bool, traffic: &Traffic, mut offer: impl FnMut(Move)) {
        let (client, has_every_move) = (&self.states[id], self.limits.has_every_move);
        let holds = client.user == User::Holding;
        let moves = [
            (Move::Receive, !client.down.is_empty()),
            (Move::Acquire, client.user == User::Idle && !self.is_done(client)),
            (Move::Release, holds),
            (Move::Linger, holds && client.has_deadline && has_every_move),
            (Move::Use, holds && client.option.is_some()),
        ];
        moves.into_iter().filter(|(_, is_possible)| *is_possible).for_each(|(chosen, _)| offer(chosen));
        if may_fault && has_every_move {
            client.faults().filter(|fault| *fault != Move::Lapse || P::has_guards()).for_each(offer);
        } else if may_fault && client.is_creating(traffic) {
            (0..=1).for_each(|kept| offer(Move::Expire { kept }));
        }
    }

    /// Whether its next move can be taken to come before any step of another process.
    pub fn is_urgent(&self, id: Seat<P>, traffic: &Traffic) -> bool {
        let client = &self.states[id];
        let holds_on = || self.states[self.make(id, Move::Receive, traffic).client].user == User::Holding;
        // A panic is left for the move itself to meet, where it is reported with its run.
        let keeps_guard = || catch_unwind(AssertUnwindSafe(holds_on)).unwrap_or(true);
        self.limits.reductions.eager
            && !client.down.is_empty()
            && (client.user != User::Holding || keeps_guard())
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
            client.make::<P>(chosen, self.limits.clients - 1, &mut output, traffic);
            client.perform(&mut output, traffic);
            client.tell_user(chosen);
            if self.limits.reductions.retire && self.is_done(&client) && client.is_quiet() {
                (client.router, client.hears, client.attempts) = (None, false, 0);
            }
            let records = traffic.record(node(client.index), output.events.drain());
            Moved { client: self.states.intern(client), records }
        })
    }
}

pub(super) fn node(client: usize) -> NodeId {
    NodeId::Client(ClientId(client as u32 + 1))
}

impl<R: Usage> Client<R> {
    pub fn session(&self) -> Option<SessionId> {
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

    fn is_creating(&self, traffic: &Traffic) -> bool {
        self.up.len() == 1 && matches!(traffic.inputs[self.up[0]], Input::Request(_, Request::Create(_)))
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
            (Move::TimeOut, self.user == User::Waiting && self.has_deadline),
            (Move::Cancel, self.user == User::Waiting),
        ];
        cuts.chain(others).filter_map(|(fault, is_possible)| is_possible.then_some(fault))
    }

    fn make<P: Plot<Recipe = R>>(
        &mut self,
        chosen: Move,
        rivals: usize,
        output: &mut Output,
        traffic: &Traffic,
    ) {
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
            Move::Forget(session) => return self.abandoned.retain(|other| *other != session),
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
            Move::Acquire => {
                let part = Part { client: self.index, rivals, attempt: AttemptId(recipe.0) };
                router.start(recipe, P::recipe(part), NOW, output);
            }
            Move::Use => router.update(recipe, NOW, output, R::take_option),
            Move::Release | Move::Cancel => router.stop(recipe, NOW, output),
            Move::Break { .. } => router.handle_disconnected(NOW, output),
            Move::Expire { .. } if !P::has_guards() => {}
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
            Move::Taken(_) | Move::Sent(..) | Move::Forget(_) => {
                unreachable!("the router has no part in {chosen:?}")
            }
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

    fn tell_user(&mut self, chosen: Move) {
        let has_let_go = match chosen {
            Move::Acquire => false,
            Move::Release | Move::Cancel => true,
            _ => self.user == User::Idle,
        };
        let latest = self.router.as_ref().and_then(|router| router.recipe(self.latest_recipe()));
        let recipe = latest.filter(|_| !has_let_go);
        self.user = recipe.map_or(User::Idle, R::user);
        self.option = recipe.and_then(R::option);
        self.has_deadline = recipe.is_some_and(|recipe| recipe.deadline() != Time::NEVER);
    }
}
