//! The faults that have been asked for, and how far each has got.

use serde::Serialize;
use zksim_faults::{Aim, Asked, LinkRule};
use zksim_history::{NodeId, ServerId, WorldEvent};

use crate::Side;
use crate::state::State;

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
    /// Adds a fault and returns its index. Any but a trap is in force at once.
    pub fn add_fault(&mut self, kind: &'static str, description: String, effect: Effect) -> usize {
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
        let (whose, path) =
            (client.map_or("a new client".into(), |it| it.to_string()), asked.path.as_deref());
        let fault = &mut self.faults[index];
        fault.description =
            format!("{} of {whose}: {} {}", fault.kind, asked.operation, path.unwrap_or_default());
        self.strike(index);
        Some(if holds { Catch::Hold(index) } else { Catch::Drop })
    }
}
