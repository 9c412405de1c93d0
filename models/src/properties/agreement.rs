//! `agreement`: replicas apply one sequence of transactions and reach one state.
//!
//! Whoever applies a zxid first defines it. Each epoch has one leader, who alone issues its zxids.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use zksim_history::{Applied, CatchUp, Event, NodeId, Record, Role, ServerEvent, Time, WorldEvent};
use zksim_wire::Zxid;

use crate::judge::{Facts, Findings, Probe, Property};

const PROPERTY: Property = Property::Agreement;
/// A replica further behind than this is judged again once it has caught up.
const REMEMBERED_COMMITS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Commit {
    zxid: Zxid,
    /// A hash of its cause and changes.
    content: u64,
    digest: u64,
    time: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Agreement {
    commits: VecDeque<Commit>,
    /// The latest commit that is no longer remembered.
    forgotten: Zxid,
    leaders: BTreeMap<u32, NodeId>,
    /// What each serving server is.
    roles: BTreeMap<NodeId, Role>,
    /// Servers that restored a state which no commit produced. They must replace it before they serve.
    astray: BTreeSet<NodeId>,
}

impl Agreement {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        let node = record.node;
        match &record.event {
            Event::Server(ServerEvent::Applied(applied)) => self.apply(node, applied, facts, findings),
            Event::Server(ServerEvent::Restored { zxid, digest }) => {
                self.restore(node, *zxid, *digest, findings)
            }
            Event::Server(ServerEvent::Became(Role::Looking) | ServerEvent::Halted { .. })
            | Event::World(WorldEvent::Stopped) => {
                self.roles.remove(&node);
            }
            Event::Server(ServerEvent::Became(role)) => self.serve(node, *role, facts, findings),
            Event::Server(ServerEvent::Proposed { zxid })
                if self.roles.get(&node) != Some(&Role::Leading { epoch: zxid.epoch() }) =>
            {
                let message = format_args!("{node} issued {zxid} without leading epoch {}", zxid.epoch());
                findings.broke(PROPERTY, &[node], message);
            }
            Event::Server(ServerEvent::CatchingUp { by, .. }) => {
                findings.reach_if(Probe::FollowerTruncated, *by == CatchUp::Truncate);
                findings.reach_if(Probe::FollowerSentSnapshot, *by == CatchUp::Snapshot);
            }
            Event::World(WorldEvent::AtRest) => {
                for (server, missing) in self.laggards(facts) {
                    if facts.is_overdue(missing.time, findings.bounds.recovery, record.time) {
                        let message = format_args!("{server} serves, and never applied {}", missing.zxid);
                        findings.broke(PROPERTY, &[server], message);
                    }
                }
            }
            _ => {}
        }
    }

    pub fn is_settled(&self, facts: &Facts) -> bool {
        self.laggards(facts).next().is_none()
    }

    fn laggards(&self, facts: &Facts) -> impl Iterator<Item = (NodeId, &Commit)> {
        self.roles.keys().filter_map(|server| Some((*server, self.after(facts.applied_by(*server))?)))
    }

    fn after(&self, zxid: Zxid) -> Option<&Commit> {
        self.commits.get(self.commits.partition_point(|commit| commit.zxid <= zxid))
    }

    fn apply(&mut self, server: NodeId, applied: &Applied, facts: &Facts, findings: &mut Findings) {
        let (zxid, previous, digest) = (applied.zxid, facts.applied_by(server), applied.digest);
        let content = FxBuildHasher.hash_one((applied.wall_millis, &applied.cause, &applied.changes));
        if zxid > facts.committed {
            self.commits.push_back(Commit { zxid, content, digest, time: findings.now });
            if self.commits.len() > REMEMBERED_COMMITS {
                self.forgotten = self.commits.pop_front().expect("there are commits").zxid;
            }
        }
        let mut object = |message: std::fmt::Arguments<'_>| findings.broke(PROPERTY, &[server], message);
        match self.after(previous) {
            _ if previous < self.forgotten => {}
            None => object(format_args!("{server} applied {zxid} after {previous}")),
            Some(next) if next.zxid != zxid => {
                object(format_args!(
                    "{server} applied {zxid} after {previous}, where others applied {}",
                    next.zxid
                ));
            }
            Some(next) if next.content != content => {
                object(format_args!("{server} differs from the first to apply {zxid}: it {applied}"));
            }
            Some(next) if next.digest != digest => {
                object(format_args!("{server} reached another state at {zxid} than the first to apply it"));
            }
            Some(_) => {}
        }
    }

    fn restore(&mut self, server: NodeId, zxid: Zxid, digest: u64, findings: &mut Findings) {
        self.astray.remove(&server);
        if zxid <= self.forgotten {
            return;
        }
        match self.after(Zxid(zxid.0 - 1)).filter(|commit| commit.zxid == zxid) {
            Some(commit) if commit.digest == digest => findings.reach(Probe::StateRestored),
            Some(_) => {
                let message = format_args!("{server} restored a state for {zxid} that no replica had there");
                findings.broke(PROPERTY, &[server], message);
            }
            None => {
                self.astray.insert(server);
            }
        }
    }

    fn serve(&mut self, server: NodeId, role: Role, facts: &Facts, findings: &mut Findings) {
        self.roles.insert(server, role);
        if self.astray.remove(&server) {
            let zxid = facts.applied_by(server);
            findings.broke(
                PROPERTY,
                &[server],
                format_args!("{server} serves {zxid}, which never committed"),
            );
        }
        if let Role::Leading { epoch } = role
            && let Some(other) = self.leaders.insert(epoch, server).filter(|other| *other != server)
        {
            let message = format_args!("{other} and {server} both led epoch {epoch}");
            findings.broke(PROPERTY, &[other, server], message);
        }
    }
}
