//! The stretches of time that lanes show: what each process believed, and what the servers held.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use zksim_history::{
    Access, Applied, AttemptId, Cause, Change, ClientEvent, Event, RecipeEvent, Record, Role, ServerEvent,
    Time, WorldEvent,
};
use zksim_wire::{Path, SessionId, Zxid};

use super::cast::Cast;

/// The keys of `STATES` in the page's script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Looking,
    Following,
    Leading,
    Connected,
    Suspended,
    Lost,
    Waiting,
    Holding,
    Lapsed,
    Offering,
    Listing,
    SessionOpen,
    NodeExists,
    NodeFirst,
    Down,
    Paused,
    CutOff,
}

/// A state, its start and end, and the particulars.
#[derive(Debug, Serialize)]
pub(super) struct Span(State, Time, Time, String);

/// Something of a lane that is in one state at a time. A process takes those before `Link` with it when it stops.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot<'a> {
    Process,
    Role,
    Session,
    Attempt(AttemptId),
    Link,
    CommittedSession(SessionId),
    Node(&'a str),
}

struct Open {
    state: State,
    since: Time,
    /// When a guard runs out, whether or not its holder is running.
    until: Time,
    text: String,
}

struct Fold<'a> {
    cast: &'a Cast<'a>,
    has_clock: bool,
    now: Time,
    open: BTreeMap<(u32, Slot<'a>), Open>,
    closed: Vec<Vec<Span>>,
    /// The newest transaction seen, since every replica reports each one.
    applied: Zxid,
    /// Each ephemeral node's lane, and its number in the order of creation.
    nodes: FxHashMap<&'a str, (u32, u64)>,
    created: u64,
    lines: FxHashMap<&'a str, BTreeMap<u64, &'a str>>,
}

/// Each lane's spans. Without a clock, deadlines mean nothing.
pub(super) fn of<'a>(
    records: &'a [Record],
    cast: &'a Cast<'a>,
    end: Time,
    has_clock: bool,
) -> Vec<Vec<Span>> {
    let mut fold = Fold {
        cast,
        has_clock,
        now: Time::ZERO,
        open: BTreeMap::new(),
        closed: cast.names().map(|_| Vec::new()).collect(),
        applied: Zxid::ZERO,
        nodes: FxHashMap::default(),
        created: 0,
        lines: FxHashMap::default(),
    };
    for record in records {
        fold.now = record.time;
        let lane = cast.lane_of_record(record);
        match &record.event {
            Event::Client(event) => fold.client(lane, event),
            Event::Recipe(event) => fold.recipe(lane, event),
            Event::Server(ServerEvent::Became(role)) => fold.role(lane, *role),
            Event::Server(ServerEvent::Applied(applied)) if applied.zxid > fold.applied => {
                fold.commit(applied)
            }
            Event::Server(_) => {}
            Event::World(event) => fold.world(lane, event),
        }
    }
    fold.now = end;
    while let Some((&(lane, slot), _)) = fold.open.first_key_value() {
        fold.close(lane, slot);
    }
    fold.closed
}

/// How many there are, and the first few by name. The event has them all.
fn providers(nodes: &[Path]) -> String {
    const NAMED: usize = 8;
    let names = Vec::from_iter(nodes.iter().take(NAMED).filter_map(|node| node.rsplit('/').next()));
    let more = if nodes.len() > NAMED { ", …" } else { "" };
    if nodes.is_empty() {
        "no provider".to_owned()
    } else {
        format!("{}: {}{more}", nodes.len(), names.join(", "))
    }
}

impl<'a> Fold<'a> {
    fn begin(&mut self, lane: u32, slot: Slot<'a>, state: State, text: String) {
        self.close(lane, slot);
        self.open.insert((lane, slot), Open { state, since: self.now, until: Time::NEVER, text });
    }

    /// Ends a span, and returns its particulars.
    fn close(&mut self, lane: u32, slot: Slot<'a>) -> Option<&str> {
        let Open { state, since, until, text } = self.open.remove(&(lane, slot))?;
        let spans = &mut self.closed[lane as usize];
        let end = until.max(since).min(self.now);
        if end < self.now {
            spans.push(Span(State::Lapsed, end, self.now, text.clone()));
        }
        Some(&spans.push_mut(Span(state, since, end, text)).3)
    }

    fn role(&mut self, lane: u32, role: Role) {
        let (state, text) = match role {
            Role::Looking => (State::Looking, String::new()),
            Role::Following { leader, epoch } => (State::Following, format!("{leader}, epoch {epoch}")),
            Role::Leading { epoch } => (State::Leading, format!("epoch {epoch}")),
        };
        self.begin(lane, Slot::Role, state, text);
    }

    fn client(&mut self, lane: u32, event: &ClientEvent) {
        let (state, session) = match event {
            ClientEvent::Connected { session, .. } => (State::Connected, session),
            ClientEvent::Suspended { session } => (State::Suspended, session),
            ClientEvent::Lost { session } => (State::Lost, session),
            ClientEvent::Closed { .. } => {
                self.close(lane, Slot::Session);
                return;
            }
            _ => return,
        };
        self.begin(lane, Slot::Session, state, session.to_string());
    }

    fn recipe(&mut self, lane: u32, event: &RecipeEvent) {
        match *event {
            RecipeEvent::Requested { attempt, ref lock, access } => {
                let how = if access == Access::Shared { " to read" } else { "" };
                self.begin(lane, Slot::Attempt(attempt), State::Waiting, format!("{lock}{how}"));
            }
            RecipeEvent::Granted { attempt, token, until } => {
                let text = format!(
                    "{}, token {token}",
                    self.close(lane, Slot::Attempt(attempt)).unwrap_or("a lock")
                );
                self.begin(lane, Slot::Attempt(attempt), State::Holding, text);
                self.extend(lane, attempt, until);
            }
            RecipeEvent::Extended { attempt, until } => self.extend(lane, attempt, until),
            RecipeEvent::Ended { attempt, .. } => _ = self.close(lane, Slot::Attempt(attempt)),
            RecipeEvent::Downgraded { attempt, .. } => {
                if let Some(guard) = self.open.get(&(lane, Slot::Attempt(attempt))) {
                    let (until, text) = (guard.until, format!("{}, downgraded to read", guard.text));
                    self.begin(lane, Slot::Attempt(attempt), State::Holding, text);
                    self.extend(lane, attempt, until);
                }
            }
            RecipeEvent::Offered { attempt, ref node } => {
                self.begin(lane, Slot::Attempt(attempt), State::Offering, node.to_string());
            }
            RecipeEvent::Following { attempt, ref service } => {
                self.begin(
                    lane,
                    Slot::Attempt(attempt),
                    State::Waiting,
                    format!("the providers of {service}"),
                );
            }
            RecipeEvent::Saw { attempt, ref nodes } => {
                self.begin(lane, Slot::Attempt(attempt), State::Listing, providers(nodes));
            }
            RecipeEvent::Queued { .. } | RecipeEvent::Claimed { .. } | RecipeEvent::Issued { .. } => {}
        }
    }

    fn extend(&mut self, lane: u32, attempt: AttemptId, until: Time) {
        let slot = Slot::Attempt(attempt);
        if let Some(lapsed) = self.open.get(&(lane, slot)).filter(|guard| guard.until < self.now) {
            self.begin(lane, slot, State::Holding, lapsed.text.clone());
        }
        if let Some(guard) = self.open.get_mut(&(lane, slot)).filter(|_| self.has_clock) {
            guard.until = until;
        }
    }

    fn world(&mut self, lane: u32, event: &WorldEvent) {
        match event {
            WorldEvent::Stopped => {
                let beliefs = (lane, Slot::Process)..(lane, Slot::Link);
                while let Some((&(_, slot), _)) = self.open.range(beliefs.clone()).next() {
                    self.close(lane, slot);
                }
                self.begin(lane, Slot::Process, State::Down, String::new());
            }
            WorldEvent::Paused => self.begin(lane, Slot::Process, State::Paused, String::new()),
            WorldEvent::Started | WorldEvent::Resumed => _ = self.close(lane, Slot::Process),
            WorldEvent::CutOff => self.begin(lane, Slot::Link, State::CutOff, String::new()),
            WorldEvent::Rejoined => _ = self.close(lane, Slot::Link),
            _ => {}
        }
    }

    fn commit(&mut self, applied: &'a Applied) {
        self.applied = applied.zxid;
        if let Cause::OpenSession { session, .. } = applied.cause
            && let Some(lane) = self.cast.lane_of_session(session)
        {
            self.begin(lane, Slot::CommittedSession(session), State::SessionOpen, session.to_string());
        }
        for change in &applied.changes {
            match change {
                Change::Created { path, owner } => _ = self.create(path, *owner),
                Change::Deleted { path } => _ = self.delete(path),
                Change::SessionEnded { session } => {
                    if let Some(lane) = self.cast.lane_of_session(*session) {
                        self.close(lane, Slot::CommittedSession(*session));
                    }
                }
                Change::DataSet { .. } | Change::AclSet { .. } => {}
            }
        }
    }

    fn create(&mut self, path: &'a str, owner: SessionId) -> Option<()> {
        let lane = self.cast.lane_of_session(owner)?;
        self.created += 1;
        self.nodes.insert(path, (lane, self.created));
        let is_first = self.cast.line_of(path).is_some_and(|line| {
            let line = self.lines.entry(line).or_default();
            line.insert(self.created, path);
            line.len() == 1
        });
        let state = if is_first { State::NodeFirst } else { State::NodeExists };
        self.begin(lane, Slot::Node(path), state, path.to_owned());
        Some(())
    }

    fn delete(&mut self, path: &'a str) -> Option<()> {
        let (lane, number) = self.nodes.remove(path)?;
        self.close(lane, Slot::Node(path));
        let line = self.lines.get_mut(self.cast.line_of(path)?)?;
        line.remove(&number);
        let (_, &next) = line.first_key_value().filter(|(first, _)| number < **first)?;
        self.begin(self.nodes.get(next)?.0, Slot::Node(next), State::NodeFirst, next.to_owned());
        Some(())
    }
}
