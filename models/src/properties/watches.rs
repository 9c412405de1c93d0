//! `watches`: a watch fires once for each change that it covers, before any reply that shows the
//! change, and follows the setWatches rules across a reconnection. At rest no lock has a watch left.
//!
//! A connection delivers in order, so its stream of replies and events is walked along the reference
//! tree's past, however far behind its server is.

use std::collections::{BTreeMap, VecDeque};

use zksim_history::{ClientEvent, Event, NodeId, Record, ServerEvent, Time, WorldEvent};
use zksim_wire::{ErrorCode, Path, Reply, Request, SessionId, SetWatches, WatchEvent, Xid, Zxid};

use crate::judge::{Facts, Findings, Probe, Property};
use crate::reference::{Tree, WatchTable};

#[derive(Debug)]
struct Owed {
    zxid: Zxid,
    event: WatchEvent,
    is_optional: bool,
}

#[derive(Debug, Default)]
struct Connection {
    table: WatchTable,
    /// The changes through this one have been put to the table.
    position: Zxid,
    owed: VecDeque<Owed>,
    /// Events taken for optional ones since the last reply. Each may instead have been a later twin.
    ambiguous: Vec<WatchEvent>,
    /// The unanswered requests that concern watches.
    asked: VecDeque<(Xid, Request)>,
    /// Events that came while a setWatches was unanswered. Only its reply says what they were due to.
    early: Vec<WatchEvent>,
    /// The latest state that a reply, other than to a setWatches, has shown on this connection.
    shown: Option<Zxid>,
    /// The latest state that the session's earlier connections accounted for.
    carried: Zxid,
    is_open: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Watches {
    connections: BTreeMap<SessionId, Connection>,
    last_commit: Time,
}

impl Watches {
    pub fn observe(&mut self, record: &Record, tree: &Tree, facts: &Facts, findings: &mut Findings) {
        match &record.event {
            Event::Client(event) => {
                if let Err(objection) = self.follow(event, tree, findings) {
                    let node = record.node;
                    findings.broke(Property::Watches, &[node], format_args!("{node} {objection}"));
                }
            }
            Event::World(WorldEvent::Stopped) => facts.sessions_of(record.node).for_each(|session| {
                self.connections.remove(&session);
            }),
            Event::World(WorldEvent::AtRest)
                if facts.is_overdue(self.last_commit, findings.bounds.recovery, record.time) =>
            {
                self.demand_all(tree, facts, findings);
            }
            Event::Server(ServerEvent::WatchesHeld(held)) => {
                report_leaked_watches(record.node, held, facts, findings)
            }
            _ if facts.commit_in(record).is_some() => self.last_commit = record.time,
            _ => {}
        }
    }

    /// Whether every event that is owed has arrived.
    pub fn is_settled(&self, tree: &Tree) -> bool {
        self.connections.values().filter(|connection| connection.is_open).all(|connection| {
            let mut table = connection.table.clone();
            let is_required = |owed: &Owed| owed.is_required(&connection.ambiguous);
            let mut is_owed = connection.owed.iter().any(is_required);
            for touch in tree.touches_after(connection.position).take_while(|_| !connection.table.is_empty())
            {
                table.fire(&touch.change, |_| is_owed |= !touch.is_private);
            }
            !is_owed
        })
    }

    fn demand_all(&mut self, tree: &Tree, facts: &Facts, findings: &mut Findings) {
        for (session, connection) in self.connections.iter_mut().filter(|(_, connection)| connection.is_open)
        {
            if let (Some(missing), Some(user)) =
                (connection.reach(facts.committed, tree), facts.users.get(session))
            {
                let Owed { zxid, event: WatchEvent { kind, path }, .. } = missing;
                findings.broke(
                    Property::Watches,
                    &[*user],
                    format_args!("{user} never got {kind:?} {path} of {zxid}"),
                );
            }
        }
    }

    fn follow(&mut self, event: &ClientEvent, tree: &Tree, findings: &mut Findings) -> Result<(), String> {
        let (ClientEvent::Connected { session, .. }
        | ClientEvent::Suspended { session }
        | ClientEvent::Lost { session }
        | ClientEvent::Closed { session }
        | ClientEvent::Invoked { session, .. }
        | ClientEvent::Replied { session, .. }
        | ClientEvent::Notified { session, .. }) = event;
        let connection = self.connections.entry(*session).or_default();
        match event {
            ClientEvent::Connected { .. } | ClientEvent::Suspended { .. } => {
                let carried = connection.shown.unwrap_or(connection.carried);
                let is_open = matches!(event, ClientEvent::Connected { .. });
                *connection = Connection { carried, is_open, ..Connection::default() };
            }
            ClientEvent::Lost { .. } | ClientEvent::Closed { .. } => {
                self.connections.remove(session);
            }
            ClientEvent::Invoked { xid, request, .. } if WatchTable::is_concerned_by(request) => {
                connection.asked.push_back((*xid, request.clone()));
            }
            // The server drops a connection's watches along with its session, at a moment of its choice.
            _ if !tree.is_open(*session) => connection.is_open = false,
            _ if !connection.table.is_empty() && tree.at(connection.position).is_none() => {
                connection.is_open = false;
            }
            _ if !connection.is_open => {}
            ClientEvent::Replied { reply, .. } if reply.zxid != Zxid::ZERO => {
                return connection.take_reply(reply, tree, findings);
            }
            ClientEvent::Notified { event, .. } => {
                findings.reach(Probe::WatchFired);
                match connection.asked.front() {
                    Some((_, Request::SetWatches(_))) => connection.early.push(event.clone()),
                    _ => return connection.take_event(event, tree),
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Owed {
    fn is_required(&self, ambiguous: &[WatchEvent]) -> bool {
        !self.is_optional && !ambiguous.contains(&self.event)
    }
}

impl Connection {
    /// Puts later changes to the table, through `limit` or until `is_enough`, a whole transaction at a time.
    fn advance(&mut self, tree: &Tree, limit: Zxid, is_enough: impl Fn(&VecDeque<Owed>) -> bool) {
        for touch in tree.touches_after(self.position) {
            let is_done = self.table.is_empty() || touch.zxid > limit || is_enough(&self.owed);
            if touch.zxid > self.position && is_done {
                break;
            }
            self.position = touch.zxid;
            let owed = |event| Owed { zxid: touch.zxid, event, is_optional: touch.is_private };
            self.table.fire(&touch.change, |event| self.owed.push_back(owed(event)));
        }
    }

    /// Moves to the state at `zxid`, and returns an event that should have come by then, if any.
    fn reach(&mut self, zxid: Zxid, tree: &Tree) -> Option<Owed> {
        self.advance(tree, zxid, |_| false);
        self.position = self.position.max(zxid);
        let due = self.owed.partition_point(|owed| owed.zxid <= zxid);
        let ambiguous = std::mem::take(&mut self.ambiguous);
        self.owed.drain(..due).find(|owed| owed.is_required(&ambiguous))
    }

    fn take_event(&mut self, event: &WatchEvent, tree: &Tree) -> Result<(), String> {
        self.advance(tree, Zxid(i64::MAX), |owed| owed.iter().any(|owed| owed.event == *event));
        let WatchEvent { kind, path } = event;
        let place = self.owed.iter().position(|owed| owed.event == *event);
        let taken = place.and_then(|place| self.owed.remove(place));
        let Owed { zxid, is_optional, .. } =
            taken.ok_or_else(|| format!("got {kind:?} {path}, which no watch of its was owed"))?;
        if is_optional && !self.ambiguous.contains(event) {
            self.ambiguous.push(event.clone());
        }
        let earlier = self.owed.partition_point(|owed| owed.zxid < zxid);
        match self.owed.drain(..earlier).find(|owed| owed.is_required(&self.ambiguous)) {
            Some(Owed { event: skipped, .. }) => {
                Err(format!("got {kind:?} {path} ahead of the earlier {:?} {}", skipped.kind, skipped.path))
            }
            None => Ok(()),
        }
    }

    fn take_reply(&mut self, reply: &Reply, tree: &Tree, findings: &mut Findings) -> Result<(), String> {
        let request = self.asked.pop_front_if(|(xid, _)| *xid == reply.xid).map(|(_, request)| request);
        if matches!(reply.result, Err(ErrorCode::SessionExpired | ErrorCode::SessionMoved)) {
            self.is_open = false;
            return Ok(());
        }
        if let Some(Request::SetWatches(watches)) = request {
            return self.restore(*watches, reply.zxid, tree, findings);
        }
        std::mem::take(&mut self.early).iter().try_for_each(|event| self.take_event(event, tree))?;
        self.shown = Some(reply.zxid);
        let missing = self.reach(reply.zxid, tree);
        // ZooKeeper confirms a watch that any connection has, so only a denial can be wrong.
        let is_right = match &request {
            Some(Request::CheckWatches { path, watcher }) => {
                reply.result.is_ok() || !self.table.contains(path, *watcher)
            }
            Some(Request::RemoveWatches { path, watcher }) => {
                reply.result.is_ok() == self.table.remove(path, *watcher)
            }
            Some(request) => {
                self.table.register(request, &reply.result);
                true
            }
            None => true,
        };
        match missing {
            Some(owed) => Err(seen_first(reply.zxid, &owed.event)),
            None if is_right => Ok(()),
            None => Err(format!("got {:?} for {:?}", reply.result, request.expect("it was about watches"))),
        }
    }

    fn restore(
        &mut self,
        mut watches: SetWatches,
        zxid: Zxid,
        tree: &Tree,
        findings: &mut Findings,
    ) -> Result<(), String> {
        // A client that names a later state than it has accounted for would skip the changes between.
        // An honest one may, if an event was withheld or a recursive watch replaced its child watch.
        let mut between = tree.touches_after(self.carried).take_while(|touch| touch.zxid <= watches.since);
        if watches.recursive.is_empty() && !between.any(|touch| touch.is_private) {
            watches.since = watches.since.min(self.carried);
        }
        let Some(view) = tree.at(zxid) else {
            self.is_open = false;
            return Ok(());
        };
        if let Some(shown) = self.shown
            && let Some(event) =
                tree.at(shown).and_then(|view| WatchTable::default().restore(&watches, view).pop())
        {
            self.is_open = false;
            return Err(seen_first(shown, &event));
        }
        self.advance(tree, zxid, |_| false);
        self.position = zxid;
        for event in self.table.restore(&watches, view) {
            findings.reach(Probe::WatchFiredOnReconnect);
            let is_optional = view.is_private(&event.path);
            self.owed.push_back(Owed { zxid, event, is_optional });
        }
        std::mem::take(&mut self.early).iter().try_for_each(|event| self.take_event(event, tree))?;
        self.reach(zxid, tree).map_or(Ok(()), |owed| Err(seen_first(zxid, &owed.event)))
    }
}

fn seen_first(zxid: Zxid, WatchEvent { kind, path }: &WatchEvent) -> String {
    format!("saw the state at {zxid} before its watch reported {kind:?} {path}")
}

pub(crate) fn report_leaked_watches(
    server: NodeId,
    held: &[(SessionId, Path)],
    facts: &Facts,
    findings: &mut Findings,
) {
    for (session, path) in held.iter().filter(|(_, path)| facts.belongs_to_a_lock(path)) {
        if let Some(&user) =
            facts.users.get(session).filter(|user| facts.attempts_of(**user).next().is_none())
        {
            let message =
                format_args!("{user} is done with its locks, but {server} still holds its watch on {path}");
            findings.broke(Property::Watches, &[user, server], message);
        }
    }
}
