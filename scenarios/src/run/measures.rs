//! Counting and timing what happened in a run.

use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use zksim_history::{
    AttemptId, Change, ClientEvent, Ending, Event, NodeId, RecipeEvent, Record, Role, ServerEvent, Time,
    WorldEvent,
};
use zksim_wire::{Path, WatchEventKind, Zxid};
use zksim_world::{Tally, Traffic};

/// The figures of one run. Times are simulated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    /// Requests that were answered, pings aside.
    pub operations: u64,
    /// Guards handed out.
    pub grants: u64,
    /// Guards that their holders let go.
    pub releases: u64,
    /// Guards that lapsed, or whose session or node went.
    pub lost_guards: u64,
    /// Watch events that reached clients.
    pub notifications: u64,
    /// The most clients that one deletion, or one change to a list of children, woke.
    pub most_woken_at_once: u32,
    /// Leaders established, the first included.
    pub elections: u64,
    /// Sessions that a leader ended.
    pub expiries: u64,
    /// The time from each leader stopping or stepping down until the next. One that is cut off still counts.
    pub leaderless_seconds: f64,
    /// From asking for a lock to holding it.
    pub acquire: Option<Percentiles>,
    /// From a release to the grant of a client that was already waiting.
    pub handover: Option<Percentiles>,
    /// Frames from clients to servers.
    pub requests: Traffic,
    /// Frames from servers to clients.
    pub replies: Traffic,
    /// Frames between servers.
    pub quorum: Traffic,
    /// Disk syncs.
    pub syncs: u64,
    /// How long a client's frame waited for a server's CPU, on average.
    pub mean_server_queueing_ms: f64,
}

/// A distribution of simulated times.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    /// The median.
    pub p50_ms: f64,
    /// The 99th percentile.
    pub p99_ms: f64,
    /// The longest.
    pub max_ms: f64,
}

impl Percentiles {
    fn of(mut samples: Vec<Duration>) -> Option<Self> {
        samples.sort_unstable();
        let at =
            |percent: usize| Some(millis(samples[(samples.len() * percent).div_ceil(100).checked_sub(1)?]));
        Some(Self { p50_ms: at(50)?, p99_ms: at(99)?, max_ms: at(100)? })
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

struct Attempt {
    lock: Path,
    asked: Time,
    holds: bool,
}

/// Folds a history into [`Measures`].
#[derive(Default)]
pub(super) struct Meter {
    measures: Measures,
    attempts: FxHashMap<(NodeId, AttemptId), Attempt>,
    last_release: FxHashMap<Path, Time>,
    acquire: Vec<Duration>,
    handover: Vec<Duration>,
    /// The newest transaction seen, since every replica reports each one.
    applied: Zxid,
    /// Watch events for each node since it or one of its children last came or went.
    woken: FxHashMap<Path, u32>,
    leader: Option<NodeId>,
    leaderless_since: Option<Time>,
}

impl Meter {
    pub fn observe(&mut self, Record { time, node, event, .. }: &Record) {
        match event {
            Event::Client(ClientEvent::Replied { .. }) => self.measures.operations += 1,
            Event::Client(ClientEvent::Notified { event, .. }) => {
                self.measures.notifications += 1;
                if matches!(event.kind, WatchEventKind::Deleted | WatchEventKind::ChildrenChanged) {
                    let woken = self.woken.entry(event.path.clone()).or_default();
                    *woken += 1;
                    self.measures.most_woken_at_once = self.measures.most_woken_at_once.max(*woken);
                }
            }
            Event::Recipe(event) => self.observe_recipe(*time, *node, event),
            Event::Server(ServerEvent::Applied(applied)) if applied.zxid > self.applied => {
                self.applied = applied.zxid;
                let expired = matches!(applied.cause, zksim_history::Cause::Expiry { .. });
                for change in &applied.changes {
                    if let Change::Created { path, .. } | Change::Deleted { path } = change
                        && let Some((parent, _)) = zksim_wire::path::split(path)
                    {
                        self.woken.remove(parent);
                    }
                    match change {
                        Change::Deleted { path } => _ = self.woken.remove(path),
                        Change::SessionEnded { .. } => self.measures.expiries += u64::from(expired),
                        _ => {}
                    }
                }
            }
            Event::Server(ServerEvent::Became(Role::Leading { .. })) => {
                self.measures.elections += 1;
                self.leader = Some(*node);
                self.end_leaderless_spell(*time);
            }
            Event::Server(ServerEvent::Became(_)) | Event::World(WorldEvent::Stopped)
                if self.leader == Some(*node) =>
            {
                (self.leader, self.leaderless_since) = (None, Some(*time));
            }
            _ => {}
        }
    }

    fn end_leaderless_spell(&mut self, now: Time) {
        self.measures.leaderless_seconds +=
            self.leaderless_since.take().map_or(0.0, |since| (now - since).as_secs_f64());
    }

    fn observe_recipe(&mut self, time: Time, node: NodeId, event: &RecipeEvent) {
        match event {
            RecipeEvent::Requested { attempt, lock, .. } => {
                self.attempts
                    .insert((node, *attempt), Attempt { lock: lock.clone(), asked: time, holds: false });
            }
            RecipeEvent::Granted { attempt, .. } => {
                let Some(attempt) = self.attempts.get_mut(&(node, *attempt)) else { return };
                attempt.holds = true;
                self.measures.grants += 1;
                self.acquire.push(time - attempt.asked);
                let release =
                    self.last_release.remove(&attempt.lock).filter(|release| attempt.asked < *release);
                self.handover.extend(release.map(|release| time - release));
            }
            RecipeEvent::Ended { attempt, ending } => match self.attempts.remove(&(node, *attempt)) {
                Some(Attempt { holds: true, lock, .. }) if *ending == Ending::Released => {
                    self.measures.releases += 1;
                    self.last_release.insert(lock, time);
                }
                Some(Attempt { holds: true, .. }) => self.measures.lost_guards += 1,
                _ => {}
            },
            _ => {}
        }
    }

    pub fn finish(mut self, now: Time, tally: &Tally) -> Measures {
        self.end_leaderless_spell(now);
        Measures {
            acquire: Percentiles::of(self.acquire),
            handover: Percentiles::of(self.handover),
            requests: tally.requests,
            replies: tally.replies,
            quorum: tally.quorum,
            syncs: tally.syncs,
            mean_server_queueing_ms: millis(tally.server_queueing) / tally.requests.frames.max(1) as f64,
            ..self.measures
        }
    }
}
