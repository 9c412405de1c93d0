//! From the history of one run to its figures.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use zksim_history::{
    AttemptId, ClientEvent, Ending, Event, NodeId, RecipeEvent, Record, Role, ServerEvent, Time, WorldEvent,
};
use zksim_wire::{Path, SessionId, Xid};

use super::Metric;
use crate::faults::{Band, bands};

/// What the runner counted, and what it made of the run.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// The seed.
    pub seed: u64,
    /// The hash that a replay must give.
    pub trace_hash: String,
    /// False if no operation completed, or if it had faults and none struck.
    pub exercised: bool,
    /// The first violation, in words.
    pub violation: Option<String>,
    /// Guards that were released or lost.
    pub releases: u64,
    /// Watch events that reached clients.
    pub notifications: u64,
    /// Bytes between clients and servers, both ways.
    pub bytes: u64,
    /// How long clients' frames waited for a server's CPU, all added up.
    pub server_queueing_ms: f64,
    /// How long no leader was established, after the first.
    pub leaderless_seconds: f64,
}

/// A wait that ended with a guard.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Grant {
    /// Locks are numbered as they are first asked for.
    pub lock: usize,
    pub asked: Time,
    pub granted: Time,
}

/// Times to three significant digits.
#[derive(Clone, Debug)]
pub(crate) struct Latencies(pub Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new(3).expect("three digits are allowed"))
    }
}

impl Latencies {
    fn record(&mut self, duration: Duration) {
        self.0.record(duration.as_micros() as u64).expect("the histogram grows as needed");
    }

    /// Nothing unless a sample can lie above the quantile: the p99 of ten samples is only their maximum.
    pub fn millis_at(&self, quantile: f64) -> Option<f64> {
        let has_enough = self.0.len() as f64 * (1.0 - quantile) > 0.999;
        has_enough.then(|| self.0.value_at_quantile(quantile) as f64 / 1000.0)
    }
}

/// What a report needs of one run. It is far smaller than the history.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub(crate) totals: Totals,
    pub(crate) grants: Vec<Grant>,
    pub(crate) faults: Vec<Band>,
    pub(crate) acquire: Latencies,
    pub(crate) handover: Latencies,
    requests: Latencies,
    /// The longest time from a holder's death to the next grant of its lock.
    blocked: Option<Duration>,
    /// From the first fault to the next leader.
    failover: Option<Duration>,
}

/// A wait for a lock, and then the hold.
struct Attempt {
    lock: usize,
    asked: Time,
    holds: bool,
}

/// Why a lock is about to change hands.
enum Vacancy {
    Released(Time),
    Abandoned(Time),
}

/// Measures a run, one record at a time.
#[derive(Default)]
pub struct Observer {
    seen: Observation,
    fault_records: Vec<Record>,
    invoked: FxHashMap<(SessionId, Xid), Time>,
    locks: FxHashMap<Path, usize>,
    attempts: FxHashMap<NodeId, BTreeMap<AttemptId, Attempt>>,
    vacancies: FxHashMap<usize, Vacancy>,
}

impl Observer {
    /// Takes the next record.
    pub fn observe(&mut self, record: &Record) {
        let &Record { time, node, ref event, .. } = record;
        match event {
            Event::Client(ClientEvent::Invoked { session, xid, .. }) => {
                self.invoked.insert((*session, *xid), time);
            }
            Event::Client(ClientEvent::Replied { session, reply }) => {
                if let Some(sent) = self.invoked.remove(&(*session, reply.xid)) {
                    self.seen.requests.record(time - sent);
                }
            }
            Event::Recipe(event) => _ = self.follow(time, node, event),
            Event::Server(ServerEvent::Became(Role::Leading { .. })) if self.seen.failover.is_none() => {
                self.seen.failover = self.fault_records.first().map(|fault| time - fault.time);
            }
            Event::World(WorldEvent::Stopped) => {
                let attempts = self.attempts.remove(&node).unwrap_or_default().into_values();
                let held = attempts.filter(|attempt| attempt.holds);
                self.vacancies.extend(held.map(|attempt| (attempt.lock, Vacancy::Abandoned(time))));
            }
            Event::World(WorldEvent::FaultBegan { .. } | WorldEvent::FaultEnded { .. }) => {
                self.fault_records.push(record.clone());
            }
            _ => {}
        }
    }

    fn follow(&mut self, now: Time, node: NodeId, event: &RecipeEvent) -> Option<()> {
        let (open, seen) = (self.attempts.entry(node).or_default(), &mut self.seen);
        match event {
            RecipeEvent::Requested { attempt, lock, .. } => {
                let next_number = self.locks.len();
                let lock = *self.locks.entry(lock.clone()).or_insert(next_number);
                open.insert(*attempt, Attempt { lock, asked: now, holds: false });
            }
            RecipeEvent::Granted { attempt, .. } => {
                let attempt = open.get_mut(attempt)?;
                attempt.holds = true;
                let Attempt { lock, asked, .. } = *attempt;
                seen.grants.push(Grant { lock, asked, granted: now });
                seen.acquire.record(now - asked);
                match self.vacancies.remove(&lock)? {
                    Vacancy::Released(since) if asked < since => seen.handover.record(now - since),
                    Vacancy::Released(_) => {}
                    Vacancy::Abandoned(since) => {
                        seen.blocked = seen.blocked.max(Some(now - since.max(asked)))
                    }
                }
            }
            RecipeEvent::Ended { attempt, ending } => {
                let Attempt { lock, holds, .. } = open.remove(attempt)?;
                if holds && *ending == Ending::Released {
                    self.vacancies.insert(lock, Vacancy::Released(now));
                }
            }
            _ => {}
        }
        Some(())
    }

    /// What it saw, once the run is over.
    pub fn finish(self, totals: Totals) -> Observation {
        Observation { totals, faults: bands(&self.fault_records), ..self.seen }
    }
}

impl Observation {
    /// One figure, if the run gives it a meaning.
    pub fn figure(&self, metric: Metric) -> Option<f64> {
        if !self.totals.exercised {
            return None;
        }
        let per = |amount: f64, count: u64| (count > 0).then(|| amount / count as f64);
        let (totals, grants) = (&self.totals, self.grants.len() as u64);
        let waits = self.grants.iter().map(|grant| grant.granted - grant.asked);
        match metric {
            Metric::WakeUps => per(totals.notifications as f64, totals.releases),
            Metric::Requests => per(self.requests.0.len() as f64, grants),
            Metric::Kilobytes => per(totals.bytes as f64 / 1000.0, grants),
            Metric::Queueing => per(totals.server_queueing_ms, grants),
            Metric::Throughput => {
                let busy = self.grants.last()?.granted - self.grants.iter().map(|grant| grant.asked).min()?;
                (!busy.is_zero()).then(|| grants as f64 / busy.as_secs_f64())
            }
            Metric::AcquireP50 => self.acquire.millis_at(0.5),
            Metric::AcquireP99 => self.acquire.millis_at(0.99),
            Metric::AcquireP999 => self.acquire.millis_at(0.999),
            Metric::HandoverP50 => self.handover.millis_at(0.5),
            Metric::HandoverP99 => self.handover.millis_at(0.99),
            Metric::HandoverP999 => self.handover.millis_at(0.999),
            Metric::RequestP50 => self.requests.millis_at(0.5),
            Metric::RequestP99 => self.requests.millis_at(0.99),
            Metric::LongestWait => waits.max().map(|wait| wait.as_secs_f64() * 1000.0),
            Metric::PlacesLost => {
                let lost =
                    places(&self.grants).into_iter().map(|(asked, granted)| granted.saturating_sub(asked));
                lost.max().map(|lost| lost as f64)
            }
            Metric::Leaderless => Some(totals.leaderless_seconds),
            Metric::Failover => self.failover.map(|failover| failover.as_secs_f64()),
            Metric::LongestStall => longest_stall(&self.grants).map(|stall| stall.as_secs_f64()),
            Metric::Blocked => self.blocked.map(|blocked| blocked.as_secs_f64()),
        }
    }
}

/// The longest time in which somebody waited and nobody was granted anything.
fn longest_stall(grants: &[Grant]) -> Option<Duration> {
    let mut waiting_since = Time::NEVER;
    let stalls = grants.windows(2).rev().map(|pair| {
        waiting_since = waiting_since.min(pair[1].asked);
        pair[1].granted - pair[0].granted.max(waiting_since)
    });
    stalls.max()
}

/// For each grant of the busiest lock, its place among the requests and its place among the grants, from 1.
pub(crate) fn places(grants: &[Grant]) -> Vec<(usize, usize)> {
    let mut by_lock = BTreeMap::<usize, Vec<(Time, usize)>>::new();
    for grant in grants {
        let earlier = by_lock.entry(grant.lock).or_default();
        earlier.push((grant.asked, earlier.len() + 1));
    }
    let mut busiest = by_lock.into_values().max_by_key(Vec::len).unwrap_or_default();
    busiest.sort_unstable();
    (1..).zip(busiest).map(|(asked, (_, granted))| (asked, granted)).collect()
}
