//! Deciding when each fault of a plan begins and ends, and on whom.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use zksim_history::{NodeId, Record, Time};

use crate::{Asked, Direction, Fault, Kind, LinkRule, Roster, Signal, Target, are_linked};

/// A fault with its processes known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blow {
    /// Its place in the plan.
    pub index: usize,
    /// What it does and to whom. Faults of processes, disks and clocks have no peers.
    pub rule: LinkRule,
    /// The size of a drift.
    pub ppm: u32,
    /// How long it lasts, if not until healing.
    pub lasts: Option<Duration>,
}

/// What the owner of the sockets and disks must do now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cue {
    /// Put a fault in force.
    Begin(Blow),
    /// Lift it.
    End(Blow),
}

#[derive(Clone, Debug)]
enum Stage {
    /// Waits for so many more events.
    Listening(u32),
    /// Strikes at that time, or as soon after as its targets exist.
    Due {
        at: Time,
        source: Option<NodeId>,
    },
    /// Was due, and waits for its targets.
    Aiming {
        source: Option<NodeId>,
    },
    InForce {
        blow: Blow,
        until: Time,
    },
    Over,
}

/// Follows a run and cues the faults of its plan.
#[derive(Clone, Debug)]
pub struct Director {
    plan: Vec<(Fault, Stage)>,
    roster: Roster,
    /// A bit for each signal that some fault waits for, since nearly every event gives one.
    awaited: u32,
    aiming: bool,
    deadline: Time,
}

impl Director {
    /// A director for `plan`, in a run with so many servers and clients.
    pub fn new(plan: Vec<Fault>, servers: u8, clients: u32) -> Self {
        let staged = plan.into_iter().map(|fault| {
            let stage = match fault.signal() {
                Some(_) => Stage::Listening(fault.nth),
                None => Stage::Due { at: Time::ZERO + fault.at, source: None },
            };
            (fault, stage)
        });
        let roster = Roster::new(servers, clients);
        let mut director =
            Self { plan: staged.collect(), roster, awaited: 0, aiming: false, deadline: Time::NEVER };
        director.take_stock();
        director
    }

    /// Who is what.
    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    /// Who is what, to tell it what no event says.
    pub fn roster_mut(&mut self) -> &mut Roster {
        &mut self.roster
    }

    /// When [`Director::next_cue`] next has something to say.
    pub fn deadline(&self) -> Time {
        self.deadline
    }

    /// Whether a fault waits for this signal.
    pub fn awaits(&self, signal: Signal) -> bool {
        self.awaited & 1 << signal as u32 != 0
    }

    /// Whether every fault has struck and every lasting one has been lifted.
    pub fn is_done(&self) -> bool {
        self.plan.iter().all(|(_, stage)| matches!(stage, Stage::Over))
    }

    /// Follows the run.
    pub fn observe(&mut self, record: &Record) {
        if self.roster.observe(record) && self.aiming {
            for (_, stage) in &mut self.plan {
                if let Stage::Aiming { source } = *stage {
                    *stage = Stage::Due { at: record.time, source };
                }
            }
            self.take_stock();
        }
        if let Some(signal) = Signal::of(&record.event) {
            self.signal(record.time, signal, record.node, None);
        }
    }

    /// Tells it of a signal at `node`, with what was asked if it concerns a frame.
    pub fn signal(&mut self, now: Time, signal: Signal, node: NodeId, asked: Option<&Asked>) {
        if !self.awaits(signal) {
            return;
        }
        let mut changed = false;
        for (fault, stage) in &mut self.plan {
            let Stage::Listening(left) = stage else { continue };
            let could_be = |target: &Target| match target {
                Target::Source => true,
                Target::AnyClient | Target::Clients => matches!(node, NodeId::Client(_)),
                _ => self.roster.candidates(*target).contains(&node),
            };
            let matches = fault.signal() == Some(signal)
                && now >= Time::ZERO + fault.at
                && asked.is_none_or(|asked| fault.aim.matches(asked))
                && fault.source.iter().all(could_be)
                && (fault.kind.own_signal().is_none() || fault.target.iter().any(could_be));
            if matches {
                *left -= 1;
                if *left == 0 {
                    *stage = Stage::Due { at: now + fault.after, source: Some(node) };
                    changed = true;
                }
            }
        }
        if changed {
            self.take_stock();
        }
    }

    /// The next thing to do by `now`. Carry it out before asking again: it may change who is what.
    pub fn next_cue(&mut self, now: Time) -> Option<Cue> {
        if now < self.deadline {
            return None;
        }
        let cue = (0..self.plan.len()).find_map(|index| self.advance(index, now));
        self.take_stock();
        cue
    }

    /// Calls off the faults that have not struck, and makes those in force end now.
    pub fn heal(&mut self, now: Time) {
        for (_, stage) in &mut self.plan {
            match stage {
                Stage::InForce { until, .. } => *until = now,
                _ => *stage = Stage::Over,
            }
        }
        self.take_stock();
    }

    fn advance(&mut self, index: usize, now: Time) -> Option<Cue> {
        let (fault, stage) = &self.plan[index];
        let (cue, next) = match stage {
            Stage::Due { at, source } if *at <= now => match self.aim(index, *source) {
                None => (None, Stage::Aiming { source: *source }),
                Some(blow) if fault.kind.lasts() => {
                    let until = blow.lasts.map_or(Time::NEVER, |duration| now + duration);
                    (Some(Cue::Begin(blow.clone())), Stage::InForce { blow, until })
                }
                Some(blow) => (Some(Cue::Begin(blow)), Stage::Over),
            },
            Stage::InForce { blow, until } if *until <= now => (Some(Cue::End(blow.clone())), Stage::Over),
            _ => return None,
        };
        self.plan[index].1 = next;
        cue
    }

    /// Nothing while a target does not exist, or the fault would touch no link.
    fn aim(&self, index: usize, source: Option<NodeId>) -> Option<Blow> {
        let (fault, roster) = (&self.plan[index].0, &self.roster);
        let named = if fault.kind.own_signal().is_some() { &[Target::Source][..] } else { &fault.target };
        let mut targets = roster.resolve(named, fault.pick, source)?;
        let clients = || {
            targets.iter().filter_map(|node| match node {
                NodeId::Client(client) => Some(*client),
                _ => None,
            })
        };
        let other_servers = || roster.servers().filter(|server| !targets.contains(server));
        let peers: BTreeSet<NodeId> = match fault.kind {
            // If the pick falls on the target itself, the next candidate is meant.
            _ if !fault.peers.is_empty() => [fault.pick, fault.pick.wrapping_add(1)]
                .into_iter()
                .filter_map(|pick| roster.resolve(&fault.peers, pick, source))
                .find(|peers| are_linked(&targets, peers))?,
            Kind::Partition => Some(other_servers().collect()).filter(|peers| are_linked(&targets, peers))?,
            Kind::Isolate => {
                other_servers().chain(roster.clients().filter(|node| !targets.contains(node))).collect()
            }
            Kind::Bridge => {
                let mut others: Vec<_> = other_servers().collect();
                let first = (fault.pick as usize).checked_rem(others.len())?;
                others.rotate_left(first);
                let far_half = others.split_off(others.len() / 2);
                targets = others.into_iter().collect();
                far_half.into_iter().collect()
            }
            Kind::LoseRequest | Kind::LoseReply => roster.servers().collect(),
            Kind::MoveSession => {
                let server_of = |client| roster.session_of(client).and(roster.server_of(client));
                clients().map(|client| server_of(client).map(NodeId::Server)).collect::<Option<_>>()?
            }
            Kind::ExpireSession => {
                clients().try_for_each(|client| roster.session_of(client).map(drop))?;
                [NodeId::Server(roster.leader()?)].into()
            }
            kind if kind.takes_peers() => roster.servers().chain(roster.clients()).collect(),
            _ => BTreeSet::new(),
        };
        let rule = LinkRule { kind: fault.kind, targets, peers, direction: fault.direction, by: fault.by };
        Some(Blow { index, rule, ppm: fault.ppm, lasts: fault.duration() })
    }

    /// Works out again what the faults are waiting for.
    fn take_stock(&mut self) {
        (self.awaited, self.aiming, self.deadline) = (0, false, Time::NEVER);
        for (fault, stage) in &self.plan {
            match stage {
                Stage::Listening(_) => self.awaited |= fault.signal().map_or(0, |signal| 1 << signal as u32),
                Stage::Aiming { .. } => self.aiming = true,
                Stage::Due { at, .. } | Stage::InForce { until: at, .. } => {
                    self.deadline = self.deadline.min(*at)
                }
                Stage::Over => {}
            }
        }
    }
}

impl fmt::Display for Blow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |nodes: &BTreeSet<NodeId>| match nodes.len() {
            ..=5 => nodes.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
            count => format!("{count} processes"),
        };
        let LinkRule { kind, targets, peers, direction, by } = &self.rule;
        write!(formatter, "{kind} {}", list(targets))?;
        if matches!(kind, Kind::Partition | Kind::Bridge | Kind::MoveSession) {
            write!(formatter, " from {}", list(peers))?;
        }
        if *direction != Direction::Both {
            write!(formatter, " ({direction} only)")?;
        }
        if kind.takes_amount() {
            write!(formatter, " by {by:?}")?;
        }
        if kind.is_drift() {
            write!(formatter, " by {} ppm", self.ppm)?;
        }
        Ok(())
    }
}
