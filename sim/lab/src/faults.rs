//! The faults that have been asked for, and how far each has got.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;
use zksim_faults::{Aim, Asked, Blow, Direction, Kind, LinkRule, Operation, are_linked, check_path};
use zksim_history::{ClientId, NodeId, ServerId, WorldEvent};

use crate::state::State;
use crate::{Refusal, Side, Trap, Who};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stage {
    /// It waits for its frame.
    Armed,
    InForce,
    Over,
    /// It was healed before its frame came.
    Missed,
}

pub(crate) enum Effect {
    /// It is over as soon as it begins.
    Instant,
    /// The servers that are still down.
    Crash(Vec<ServerId>),
    Link(LinkRule),
    Trap {
        side: Side,
        aim: Aim,
        client: Option<NodeId>,
        holds: bool,
    },
}

pub(crate) struct Fault {
    pub kind: &'static str,
    pub description: String,
    pub effect: Effect,
    pub stage: Stage,
}

/// What becomes of a frame that a fault has caught.
pub(crate) enum Catch {
    Drop,
    /// Until this fault is lifted.
    Hold(usize),
}

impl State {
    /// Faults are numbered from 1, as the history shows them.
    pub fn fault_index(&self, number: usize) -> Result<usize, Refusal> {
        let index = number.checked_sub(1).filter(|index| *index < self.faults.len());
        index.ok_or_else(|| Refusal::conflict(format!("there has been no fault {number}")))
    }

    pub fn add_fault_on(&mut self, kind: Kind, targets: &[impl ToString], effect: Effect) -> usize {
        let targets: Vec<_> = targets.iter().map(ToString::to_string).collect();
        self.add_fault(kind.name(), format!("{kind} {}", targets.join(", ")), effect)
    }

    pub fn freeze(&mut self, client: ClientId) -> usize {
        self.cut(
            Kind::Isolate,
            [NodeId::Client(client)].into(),
            self.roster.servers().collect(),
            Direction::Both,
        )
    }

    pub fn partition(
        &mut self,
        target: &Who,
        from: Option<&Who>,
        direction: Direction,
    ) -> Result<usize, Refusal> {
        let targets = self.resolve(target)?;
        let others = from.map_or_else(|| Ok(self.roster.servers().collect()), |from| self.resolve(from))?;
        let peers = &others - &targets;
        if !are_linked(&targets, &peers) {
            return Err(Refusal::bad("there is no link between those two sides to cut"));
        }
        Ok(self.cut(Kind::Partition, targets, peers, direction))
    }

    fn cut(
        &mut self,
        kind: Kind,
        targets: BTreeSet<NodeId>,
        peers: BTreeSet<NodeId>,
        direction: Direction,
    ) -> usize {
        let rule = LinkRule { kind, targets, peers, direction, by: Duration::ZERO };
        let blow = Blow { index: self.faults.len(), rule, ppm: 0, lasts: None };
        self.add_fault(kind.name(), blow.to_string(), Effect::Link(blow.rule))
    }

    pub fn set_trap(&mut self, trap: Trap, holds: bool) -> Result<usize, Refusal> {
        let Trap { frame: side, operation, path, client } = trap;
        if let Some(path) = &path {
            check_path(path, operation).map_err(Refusal::bad)?;
        }
        let kind = match (holds, side) {
            (false, Side::Request) => Kind::LoseRequest.name(),
            (false, Side::Reply) => Kind::LoseReply.name(),
            (true, Side::Request) => "hold-request",
            (true, Side::Reply) => "hold-reply",
        };
        let client = client.map(|who| self.resolve_client(&who)).transpose()?.map(NodeId::Client);
        let what = operation.map_or("any operation", Operation::name);
        let description = format!("{kind}: the next of {what} on {}", path.as_deref().unwrap_or("any path"));
        Ok(self.add_fault(
            kind,
            description,
            Effect::Trap { side, aim: Aim { operation, path }, client, holds },
        ))
    }

    /// Adds a fault and returns its index. Any but a trap is in force at once.
    fn add_fault(&mut self, kind: &'static str, description: String, effect: Effect) -> usize {
        let index = self.faults.len();
        let waits = matches!(effect, Effect::Trap { .. });
        self.faults.push(Fault { kind, description, effect, stage: Stage::Armed });
        if waits {
            self.armed.push(index);
        } else {
            self.strike(index);
        }
        index
    }

    fn strike(&mut self, index: usize) {
        let fault = &mut self.faults[index];
        fault.stage = Stage::InForce;
        if let Effect::Link(rule) = &fault.effect {
            self.links.impose(index, rule.clone());
        }
        let lasts = !matches!(fault.effect, Effect::Instant | Effect::Trap { holds: false, .. });
        let began =
            WorldEvent::FaultBegan { index, kind: fault.kind, description: fault.description.clone() };
        self.record(NodeId::World, began);
        if !lasts {
            self.lift(index);
        }
    }

    pub fn lift(&mut self, index: usize) {
        let stage = &mut self.faults[index].stage;
        match stage {
            Stage::Armed => {
                *stage = Stage::Missed;
                self.armed.retain(|armed| *armed != index);
            }
            Stage::InForce => {
                *stage = Stage::Over;
                self.links.lift(index);
                self.record(NodeId::World, WorldEvent::FaultEnded { index });
                self.liftings += 1;
                self.networks.values().for_each(|network| network.wake_by_ref());
            }
            Stage::Over | Stage::Missed => {}
        }
    }

    /// Springs the oldest trap that waits for this frame. A client has no name during its first handshake.
    pub fn catch(&mut self, frame: Side, client: Option<NodeId>, asked: &Asked) -> Option<Catch> {
        let (place, holds) = self.armed.iter().enumerate().find_map(|(place, index)| {
            let Effect::Trap { side, aim, client: wanted, holds } = &self.faults[*index].effect else {
                return None;
            };
            let is_theirs = wanted.is_none() || *wanted == client;
            (*side == frame && is_theirs && aim.matches(asked)).then_some((place, *holds))
        })?;
        let index = self.armed.remove(place);
        let whose = client.map_or("a new client".into(), |client| client.to_string());
        let path = asked.path.as_deref().unwrap_or_default();
        let fault = &mut self.faults[index];
        fault.description = format!("{} of {whose}: {} {path}", fault.kind, asked.operation);
        self.strike(index);
        Some(if holds { Catch::Hold(index) } else { Catch::Drop })
    }
}
