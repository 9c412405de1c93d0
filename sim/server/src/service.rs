//! The request-handling machine: everything between client connections and an abstract log.

mod commit;
mod connection;
mod handshake;
mod leader;
mod message;
mod requests;
mod sessions;

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Duration;

use zksim_history::{Role, ServerEvent, ServerId, Time};
use zksim_host::ConnectionId;
use zksim_store::{Store, Watches};
use zksim_wire::{Path, SessionId};

pub use self::commit::ReopenedSession;
use self::connection::Connection;
use self::leader::Leader;
pub use self::message::{Answer, Proposal, Question};
use crate::{ServerConfig, ToClient, ToLog, Turn};

/// The part of a [`ServerConfig`] that request handling uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Settings {
    id: ServerId,
    tick: Duration,
    session_timeouts: (Duration, Duration),
    reap_interval: Duration,
}

/// Something that a leader does when a deadline comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ServiceTimer {
    /// Propose to end a session that has been silent.
    Expiry(SessionId),
    /// Propose to remove the emptied containers and lapsed TTL nodes.
    Reap,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Duty {
    Idle,
    Following { unreported: BTreeMap<SessionId, Duration> },
    Leading(Leader),
}

/// One server's sessions, requests and watches, over any log that keeps the promises of [`ToLog`].
///
/// It serves nobody until [`Service::take_role`]. The driver names connections, and must not give a
/// new one the name of one that is open.
///
/// ```
/// use zksim_history::Role;
/// use zksim_host::ConnectionId;
/// use zksim_server::{ServerConfig, Service, ToClient, ToLog, Turn};
/// use zksim_wire::{ConnectRequest, Password, SessionId, Zxid};
///
/// let mut turn = Turn::default();
/// let mut service = Service::new(&ServerConfig::default(), Default::default(), &mut turn);
/// service.take_role(Role::Leading { epoch: 1 }, &mut turn);
///
/// let hello = ConnectRequest {
///     last_zxid_seen: Zxid::ZERO,
///     timeout_millis: 6000,
///     session: SessionId::NONE,
///     password: Password::default(),
/// };
/// service.handle_connect(ConnectionId(1), [127, 0, 0, 1].into(), &hello, Password([7; 16]), &mut turn);
/// let Some(ToLog::Propose(open)) = turn.to_log.pop_front() else { panic!("a session is a write") };
/// assert!(turn.to_clients.is_empty());
///
/// service.handle_commit(Zxid::new(1, 1), &open, &mut turn)?;
/// assert!(matches!(turn.to_clients.pop_front(), Some((ConnectionId(1), ToClient::Greet(_)))));
/// # Ok::<(), zksim_server::ReopenedSession>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Service {
    settings: Settings,
    duty: Duty,
    store: Store,
    watches: Watches<ConnectionId>,
    connections: BTreeMap<ConnectionId, Connection>,
    /// The one connection here that has, or is resuming, each session.
    attached: BTreeMap<SessionId, ConnectionId>,
    /// The connections that wait for a new session, oldest first.
    opening: VecDeque<ConnectionId>,
}

impl Service {
    /// Starts from a state that has committed.
    pub fn new(config: &ServerConfig, store: Store, turn: &mut Turn) -> Self {
        turn.events.emit(|| restored(&store));
        let &ServerConfig { id, tick, reap_interval, .. } = config;
        Self {
            settings: Settings { id, tick, session_timeouts: config.session_timeouts(), reap_interval },
            duty: Duty::Idle,
            store,
            watches: Watches::default(),
            connections: BTreeMap::new(),
            attached: BTreeMap::new(),
            opening: VecDeque::new(),
        }
    }

    /// The state that has been applied.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Each path that each session watches here.
    pub fn watches(&self) -> Vec<(SessionId, Path)> {
        let census = self.watches.census().into_iter();
        census.map(|(watcher, path)| (self.connections[&watcher].session, path)).collect()
    }

    /// How many watches there are, as ZooKeeper counts them.
    pub(crate) fn watch_count(&self) -> usize {
        self.watches.count()
    }

    /// The sessions that have a connection here.
    pub(crate) fn connected_sessions(&self) -> impl Iterator<Item = SessionId> {
        self.attached.keys().copied()
    }

    /// The connection that has a session here.
    pub fn connection_of(&self, session: SessionId) -> Option<ConnectionId> {
        self.attached.get(&session).copied()
    }

    /// Starts or stops serving, and closes every connection. All that has committed must have been
    /// applied, and no two leaders may share an epoch.
    pub fn take_role(&mut self, role: Role, turn: &mut Turn) {
        turn.events.emit(|| ServerEvent::Became(role));
        let closed = mem::take(&mut self.connections).into_keys();
        turn.to_clients.extend(closed.map(|connection| (connection, ToClient::Close)));
        (self.watches, self.attached, self.opening) = Default::default();
        self.duty = match role {
            Role::Looking => Duty::Idle,
            Role::Following { .. } => Duty::Following { unreported: BTreeMap::new() },
            Role::Leading { epoch } => {
                Duty::Leading(Leader::new(epoch, &self.settings, &self.store, turn.now))
            }
        };
    }

    /// Replaces the state by the leader's, while not serving.
    pub fn restore(&mut self, store: Store, turn: &mut Turn) {
        assert_eq!(self.duty, Duty::Idle, "the state was replaced under clients");
        turn.events.emit(|| restored(&store));
        self.store = store;
    }

    /// What a follower answers to the leader's ping. It reports contact at no other time.
    pub fn take_contact_report(&mut self) -> Question {
        Question::Contact(match &mut self.duty {
            Duty::Following { unreported } => mem::take(unreported).into_iter().collect(),
            Duty::Idle | Duty::Leading(_) => Vec::new(),
        })
    }

    /// A follower asked the leader something.
    pub fn handle_question(&mut self, from: ServerId, question: Question, turn: &mut Turn) {
        if let Duty::Leading(leader) = &mut self.duty
            && let Some(answer) = leader.handle_question(from, question, &self.store, turn)
        {
            self.answer(from, answer, turn);
        }
    }

    /// The leader answered.
    pub fn handle_answer(&mut self, answer: Answer, turn: &mut Turn) {
        match answer {
            Answer::Resumed { connection, granted } => self.finish_resuming(connection, granted, turn),
            Answer::Synced(connection) => self.finish_sync(connection, turn),
        }
    }

    /// A follower lost its link to this leader. It may come back as a new process.
    pub fn handle_follower_left(&mut self, follower: ServerId) {
        if let Duty::Leading(leader) = &mut self.duty {
            leader.forget_answers_to(follower);
        }
    }

    /// As leader, proposes to end a session before its time. False if that proposed nothing.
    pub fn force_expiry(&mut self, session: SessionId, turn: &mut Turn) -> bool {
        match &mut self.duty {
            Duty::Leading(leader) => leader.expire(session, true, turn),
            Duty::Idle | Duty::Following { .. } => false,
        }
    }

    /// The timers that are set, with their deadlines. Only a leader has any.
    pub fn timers(&self) -> impl Iterator<Item = (ServiceTimer, Time)> {
        let leader = match &self.duty {
            Duty::Leading(leader) => Some(leader),
            Duty::Idle | Duty::Following { .. } => None,
        };
        leader.into_iter().flat_map(Leader::timers)
    }

    /// The timer that is due first.
    pub fn next_timer(&self) -> Option<(ServiceTimer, Time)> {
        // The reaper's comes first, then the expiries in order.
        self.timers().take(2).min_by_key(|&(_, deadline)| deadline)
    }

    /// Fires one of [`Service::timers`], whether or not it is due.
    pub fn handle_timer(&mut self, timer: ServiceTimer, turn: &mut Turn) {
        let Duty::Leading(leader) = &mut self.duty else { return };
        match timer {
            ServiceTimer::Expiry(session) => _ = leader.expire(session, false, turn),
            ServiceTimer::Reap => leader.reap(&self.store, self.settings.reap_interval, turn),
        }
    }

    fn ask(&mut self, question: Question, turn: &mut Turn) {
        match self.duty {
            Duty::Leading(_) => self.handle_question(self.settings.id, question, turn),
            Duty::Following { .. } => turn.to_log.push_back(ToLog::Ask(question)),
            Duty::Idle => panic!("a server that is not serving asked {question:?}"),
        }
    }

    fn answer(&mut self, to: ServerId, answer: Answer, turn: &mut Turn) {
        if to == self.settings.id {
            self.handle_answer(answer, turn);
        } else {
            turn.to_log.push_back(ToLog::Answer(to, answer));
        }
    }
}

fn restored(store: &Store) -> ServerEvent {
    ServerEvent::Restored { zxid: store.zxid(), digest: store.digest() }
}
