//! `linearizable-writes`: replies match the reference tree in zxid order, a session's requests keep
//! their order, and its reads never go back.
//!
//! A write must commit between its request and its reply, and commits come in zxid order. That makes
//! the order respect real time. A read is judged against the state at the zxid in its reply.

use std::collections::VecDeque;
use std::net::Ipv4Addr;

use rustc_hash::FxHashMap;
use zksim_history::{Applied, Cause, Change, ClientEvent, Event, NodeId, Record, WorldEvent};
use zksim_wire::{ErrorCode, Reply, Request, Response, SessionId, Xid, Zxid, xid};

use crate::judge::{Facts, Findings, Probe, Property};
use crate::reference::{Answer, Caller, Tree, same_answer};

const PROPERTY: Property = Property::LinearizableWrites;

#[derive(Debug)]
struct Asked {
    xid: Xid,
    request: Request,
    caller: Caller,
    /// Its place among the session's requests, from 1.
    order: u64,
    /// The latest write that had been answered, to anyone, when it was asked.
    acknowledged: Zxid,
    /// A write's zxid and right answer, once it has committed.
    outcome: Option<(Zxid, Answer)>,
}

#[derive(Debug)]
struct Conversation {
    user: NodeId,
    caller: Caller,
    /// The unanswered requests of the present connection.
    in_flight: VecDeque<Asked>,
    /// Writes of earlier connections, which may yet commit.
    in_doubt: Vec<Asked>,
    asked: u64,
    /// The order of the latest write that took effect.
    last_written: u64,
    seen: Zxid,
}

#[derive(Debug)]
pub(crate) struct LinearizableWrites {
    tree: Tree,
    conversations: FxHashMap<SessionId, Conversation>,
    acknowledged: Zxid,
    /// The servers' tree is no longer the reference tree, so that every later comparison would be noise.
    has_diverged: bool,
}

impl LinearizableWrites {
    pub fn new(first_sequence: i32) -> Self {
        let tree = Tree::new(first_sequence);
        Self { tree, conversations: FxHashMap::default(), acknowledged: Zxid::ZERO, has_diverged: false }
    }

    /// The reference tree, as long as the servers agree with it.
    pub fn tree(&self) -> Option<&Tree> {
        (!self.has_diverged).then_some(&self.tree)
    }

    pub fn is_settled(&self) -> bool {
        self.conversations.values().all(|conversation| conversation.in_flight.is_empty())
    }

    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        match &record.event {
            _ if self.has_diverged => {}
            Event::Client(ClientEvent::Connected { session, .. }) => {
                let caller = Caller::new(*session, address_of(record.node));
                let fresh = || Conversation::new(record.node, caller.clone());
                let conversation = self.conversations.entry(*session).or_insert_with(fresh);
                conversation.hang_up();
                (conversation.user, conversation.caller) = (record.node, caller);
            }
            Event::Client(ClientEvent::Suspended { session }) => {
                self.conversations.entry(*session).and_modify(Conversation::hang_up);
            }
            Event::Client(ClientEvent::Lost { session } | ClientEvent::Closed { session }) => {
                self.leave(*session)
            }
            Event::World(WorldEvent::Stopped) => facts.sessions_of(record.node).for_each(|it| self.leave(it)),
            Event::Client(ClientEvent::Invoked { session, xid, request }) => {
                if let Some(conversation) = self.conversations.get_mut(session) {
                    conversation.ask(*xid, request, self.acknowledged);
                }
            }
            // Credentials are answered on arrival, out of turn.
            Event::Client(ClientEvent::Replied {
                reply: Reply { xid: xid::AUTH, .. } | Reply { result: Ok(Response::Sasl(_)), .. },
                ..
            }) => {}
            Event::Client(ClientEvent::Replied { session, reply }) => {
                if let Err(objection) = self.judge_reply(*session, reply, facts, findings) {
                    let (node, xid) = (record.node, reply.xid);
                    findings.broke(
                        PROPERTY,
                        &[node],
                        format_args!("the reply to #{xid} of {node} {objection}"),
                    );
                }
            }
            _ => {
                if let Some(applied) = facts.commit_in(record) {
                    self.commit(record.node, applied, facts, findings);
                }
            }
        }
    }

    fn leave(&mut self, session: SessionId) {
        if self.tree.is_open(session) {
            self.conversations.entry(session).and_modify(Conversation::hang_up);
        } else {
            self.conversations.remove(&session);
        }
    }

    fn commit(&mut self, server: NodeId, applied: &Applied, facts: &Facts, findings: &mut Findings) {
        let ends = applied.changes.iter().find_map(|change| match change {
            Change::SessionEnded { session } => Some(*session),
            _ => None,
        });
        let mut nodes = vec![server];
        if let Err(objection) = self.replay(applied, findings) {
            if let Cause::Request { session, .. } = &applied.cause {
                nodes.extend(self.conversations.get(session).map(|conversation| conversation.user));
            }
            findings.broke(PROPERTY, &nodes, format_args!("{server} {applied}, but {objection}"));
            self.has_diverged = true;
        }
        if let Some(session) = ends.filter(|session| !facts.users.contains_key(session)) {
            self.conversations.remove(&session);
        }
    }

    fn replay(&mut self, applied: &Applied, findings: &mut Findings) -> Result<(), String> {
        let is_open = matches!(applied.cause, Cause::Request { session, .. } if self.tree.is_open(session));
        let mut transaction = self.tree.begin(applied.zxid, applied.wall_millis);
        match &applied.cause {
            Cause::OpenSession { session, .. } => transaction.open_session(*session),
            Cause::Expiry { session, .. } => transaction.end_session(*session),
            Cause::Reap { .. } if applied.changes.is_empty() => {}
            Cause::Reap { path } => transaction.reap(path),
            Cause::Request { .. } if !is_open => {}
            Cause::Request { error: Some(ErrorCode::SessionMoved), .. } => {
                findings.reach(Probe::MovedWriteRefused)
            }
            Cause::Request { session, xid, error } => {
                let conversation = self.conversations.get_mut(session).ok_or("its client never connected")?;
                let doubted = conversation.in_doubt.iter().position(|asked| asked.xid == *xid);
                let mut unanswered = doubted.map(|place| conversation.in_doubt.swap_remove(place));
                findings.reach_if(Probe::UnansweredWriteCommitted, unanswered.is_some());
                let waiting = |asked: &&mut Asked| asked.xid == *xid && asked.outcome.is_none();
                let asked = unanswered.as_mut().or_else(|| conversation.in_flight.iter_mut().find(waiting));
                let asked =
                    asked.filter(|asked| asked.request.is_write()).ok_or("no such write is outstanding")?;
                if !applied.changes.is_empty() && asked.order < conversation.last_written {
                    return Err("a later write of the same session had already committed".into());
                }
                conversation.last_written = conversation.last_written.max(asked.order);
                let answer = transaction.write(&asked.caller, &asked.request);
                if answer.as_ref().err() != error.as_ref() {
                    return Err(format!("the reference tree answers {:?} with {answer:?}", asked.request));
                }
                asked.outcome = Some((applied.zxid, answer));
            }
        }
        let expected = transaction.commit();
        // A session's nodes go in no set order, and it does no harm to end a session twice.
        let matters =
            |change: &&Change| expected.contains(change) || !matches!(change, Change::SessionEnded { .. });
        let is_the_same = expected == applied.changes
            || (applied.changes.iter().filter(matters).count() == expected.len()
                && expected.iter().all(|change| applied.changes.contains(change))
                && expected.last().is_none_or(|last| matches!(last, Change::SessionEnded { .. })));
        if is_the_same { Ok(()) } else { Err(format!("the reference tree's changes are {expected:?}")) }
    }

    fn judge_reply(
        &mut self,
        session: SessionId,
        reply: &Reply,
        facts: &Facts,
        findings: &mut Findings,
    ) -> Result<(), String> {
        let conversation = self.conversations.get_mut(&session).ok_or("came without a connection")?;
        let asked = conversation.in_flight.pop_front().ok_or("answers no request")?;
        let (zxid, request) = (reply.zxid, &asked.request);
        if asked.xid != reply.xid {
            return Err(format!("came before that to #{}", asked.xid));
        }
        // These say nothing of the tree, and a server may give them without asking the leader.
        let is_refusal = matches!(reply.result, Err(ErrorCode::SessionExpired | ErrorCode::SessionMoved))
            || (matches!(request, Request::Reconfig) && reply.result.is_err());
        if is_refusal && asked.outcome.is_none() {
            return Ok(());
        }
        let seen = conversation.seen;
        // A client must not count these as seen while other watches are still to be restored.
        if !matches!(request, Request::SetWatches(_)) {
            conversation.seen = zxid;
        }
        if zxid < seen {
            return Err(format!("shows the state at {zxid}, after the session had seen {seen}"));
        }
        let wrong =
            |right: &Answer| Err(format!("is {:?} at {zxid}, but {request:?} gives {right:?}", reply.result));
        match &asked.outcome {
            Some((committed, _)) if *committed != zxid || zxid == seen => Err(format!(
                "shows {zxid}, but the write committed as {committed} and the session had seen {seen}"
            )),
            Some((_, right)) => {
                self.acknowledged = self.acknowledged.max(zxid);
                if same_answer(right, &reply.result) { Ok(()) } else { wrong(right) }
            }
            None if *request == Request::CloseSession && !self.tree.is_open(session) => Ok(()),
            None if request.is_write() => {
                Err(format!("is {:?}, but the write has not committed", reply.result))
            }
            None if zxid > facts.committed && zxid.counter() != 0 => {
                Err(format!("shows {zxid}, yet to commit"))
            }
            None => {
                findings.reach_if(Probe::StaleRead, zxid < facts.committed);
                // A sync needs no quorum, so a deposed leader can answer it. It covers its own epoch only.
                let floor = asked.acknowledged;
                if matches!(request, Request::Sync { .. }) && zxid < floor && zxid.epoch() == floor.epoch() {
                    return Err(format!(
                        "is a sync that reached {zxid}, though {floor} was answered before it began"
                    ));
                }
                match self.tree.at(zxid) {
                    _ if matches!(request, Request::CheckWatches { .. } | Request::RemoveWatches { .. }) => {
                        Ok(())
                    }
                    Some(view) if !view.confirms(&asked.caller, request, &reply.result) => {
                        wrong(&view.read(&asked.caller, request))
                    }
                    _ => Ok(()),
                }
            }
        }
    }
}

impl Conversation {
    fn new(user: NodeId, caller: Caller) -> Self {
        let (in_flight, in_doubt) = Default::default();
        Self { user, caller, in_flight, in_doubt, asked: 0, last_written: 0, seen: Zxid::ZERO }
    }

    fn ask(&mut self, xid: Xid, request: &Request, acknowledged: Zxid) {
        if let Request::Auth { scheme, credentials } = request {
            return self.caller.authenticate(scheme, credentials.as_deref().unwrap_or_default());
        }
        if matches!(request, Request::Sasl { .. }) {
            return;
        }
        self.asked += 1;
        let (request, caller) = (request.clone(), self.caller.clone());
        self.in_flight.push_back(Asked {
            xid,
            request,
            caller,
            order: self.asked,
            acknowledged,
            outcome: None,
        });
    }

    fn hang_up(&mut self) {
        let may_commit = |asked: &Asked| asked.request.is_write() && asked.outcome.is_none();
        self.in_doubt.extend(self.in_flight.drain(..).filter(may_commit));
    }
}

/// The address that the simulated network gives a client.
fn address_of(node: NodeId) -> Ipv4Addr {
    match node {
        NodeId::Client(client) => Ipv4Addr::from_bits(Ipv4Addr::new(10, 0, 0, 0).to_bits() + client.0),
        _ => Ipv4Addr::LOCALHOST,
    }
}
