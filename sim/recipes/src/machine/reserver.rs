//! Holding a machine id, and reserving time for it.
//!
//! `machine-N` is ephemeral and says who has id N now. `clock-N` is persistent and holds the last
//! timestamp ever reserved for it. That moves only by compare-and-set, so reservations cannot overlap
//! even when a paused generator has lost its machine id without knowing.

use std::collections::BTreeSet;
use std::sync::Arc;

use zksim_client::machine::{Context, Input, Recipe};
use zksim_client::{Config, Reporting};
use zksim_history::{AttemptId, RecipeEvent};
use zksim_wire::{Children, Create, CreateMode, ErrorCode, Path, Request, Response, SessionId, path};

use super::minter::{LAST_TIMESTAMP, MAX_MACHINES, timestamp};
use super::node::{self, Naming, OwnNode, State};
use super::{NodePlan, Reservation};
use crate::Error;

const MACHINE: &str = "machine-";
/// One write buys this many milliseconds, and a restart wastes at most as many.
const RESERVED_MILLIS: i64 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Clock {
    Unknown,
    Missing,
    At { last: i64, version: i32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    Survey,
    Claim(node::Step),
    ReadClock,
    Reserve(Reservation),
}

/// A machine id that it has or is trying for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Claim {
    machine: u16,
    node: OwnNode,
    clock: Clock,
}

/// Makes [`Reservation`]s when asked. It takes a machine id for the first, and again after a lost session.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reserver {
    id: AttemptId,
    plan: Arc<NodePlan>,
    machines: u16,
    claim: Option<Claim>,
    /// The earliest timestamp of the reservation that is wanted, if one is.
    wanted: Option<i64>,
    asked: Option<Step>,
    reserved: Result<Option<Reservation>, Error>,
    is_over: bool,
}

impl Reserver {
    /// Uses the first `machines` ids under `parent` on the server. No two on a session may share an `id`.
    pub fn new(id: AttemptId, parent: &str, machines: u16, config: &Config) -> Self {
        assert!((1..=MAX_MACHINES).contains(&machines), "{machines} machine ids");
        let plan = Arc::new(NodePlan::under(parent, MACHINE, config));
        Self {
            id,
            plan,
            machines,
            claim: None,
            wanted: None,
            asked: None,
            reserved: Ok(None),
            is_over: false,
        }
    }

    pub(crate) fn plan(&self) -> &NodePlan {
        &self.plan
    }

    /// Asks for the reservation that follows `used`, unless that has been made already.
    pub fn reserve(&mut self, used: Option<Reservation>, wall_millis: i64, context: &mut Context<'_>) {
        if self.reserved == Ok(used) {
            self.wanted = Some(timestamp(wall_millis).max(used.map_or(0, |used| used.last + 1)));
            self.advance(context);
        }
    }

    fn clock_path(&self, machine: u16) -> Path {
        path::join(&self.plan.path, &format!("clock-{machine}"))
    }

    fn next(&self, session: SessionId) -> Result<Option<(Step, Request)>, Error> {
        let wanted = self.wanted.filter(|_| !self.is_over);
        let Some(claim) = &self.claim else {
            let survey =
                Request::GetChildren { path: self.plan.path.clone(), watch: false, with_stat: false };
            return Ok(wanted.map(|_| (Step::Survey, survey)));
        };
        if let Some((step, request)) = claim.node.next(!self.is_over, session) {
            return Ok(Some((Step::Claim(step), request)));
        }
        let (Some(wanted), path) = (wanted, self.clock_path(claim.machine)) else { return Ok(None) };
        let (first, version) = match claim.clock {
            Clock::Unknown => return Ok(Some((Step::ReadClock, Request::GetData { path, watch: false }))),
            Clock::Missing => (wanted, None),
            Clock::At { last, version } => (wanted.max(last.saturating_add(1)), Some(version)),
        };
        let last = first.saturating_add(RESERVED_MILLIS - 1);
        if last > LAST_TIMESTAMP {
            return Err(Error::TimeExhausted(path));
        }
        let data = Some(last.to_string().into());
        let write = match version {
            Some(version) => Request::SetData { path, data, version },
            None => Request::Create(Create { data, ..self.plan.create(path, CreateMode::Persistent) }),
        };
        Ok(Some((Step::Reserve(Reservation { machine: claim.machine, first, last }), write)))
    }

    fn advance(&mut self, context: &mut Context<'_>) {
        let Some(session) = context.connection().filter(|_| self.asked.is_none()) else { return };
        match self.next(session) {
            Ok(Some((step, request))) => {
                self.asked = Some(step);
                context.send(request).expect("a reserver sets no watch");
            }
            Ok(None) => {}
            Err(error) => {
                (self.reserved, self.is_over) = (Err(error), true);
                self.advance(context);
            }
        }
    }

    fn choose(&mut self, children: &Children) -> Result<(), Error> {
        let held: BTreeSet<u16> =
            children.iter().filter_map(|name| name.strip_prefix(MACHINE)?.parse().ok()).collect();
        let free: Vec<u16> = (0..self.machines).filter(|machine| !held.contains(machine)).collect();
        // Generators that start together should not all try for the same one.
        let choice =
            self.id.0.checked_rem(free.len() as u64).ok_or(Error::MachineIdsExhausted(self.machines))?;
        let machine = free[choice as usize];
        let mut node =
            OwnNode::new(Arc::new(self.plan.named(&format!("{MACHINE}{machine}"))), Naming::Signed);
        node.nonce = self.id.0;
        self.claim = Some(Claim { machine, node, clock: Clock::Unknown });
        Ok(())
    }

    fn handle_reply(
        &mut self,
        result: Result<Response, ErrorCode>,
        context: &mut Context<'_>,
    ) -> Result<(), Error> {
        let step = self.asked.take().expect("a reply answers a request");
        let Some(claim) = &mut self.claim else {
            return match result {
                Ok(Response::Children { children, .. }) => self.choose(&children),
                Ok(_) | Err(ErrorCode::NoNode) => self.choose(&Children::default()),
                Err(ErrorCode::ConnectionLoss) => Ok(()),
                Err(error) => Err(error.into()),
            };
        };
        match (step, result, context.connection()) {
            (Step::Claim(step), _, None) => claim.node.unanswered(step),
            (Step::Claim(step), result, Some(session)) => {
                claim.node.answered(step, result, session)?;
                if let Some((node, _)) = claim.node.present().filter(|_| !self.is_over) {
                    context.events().emit(|| RecipeEvent::Claimed { session, node: node.clone() });
                }
                self.claim.take_if(|claim| claim.node.state == State::Taken);
            }
            (Step::ReadClock, Ok(Response::Data { data, stat }), _) => {
                let last = data.and_then(|text| str::from_utf8(&text).ok()?.parse().ok());
                claim.clock = Clock::At { last: last.unwrap_or(LAST_TIMESTAMP), version: stat.version };
            }
            (Step::ReadClock, Err(ErrorCode::NoNode), _) => claim.clock = Clock::Missing,
            (
                Step::Reserve(reservation),
                Ok(Response::Stat(stat) | Response::Created { stat: Some(stat), .. }),
                _,
            ) => {
                claim.clock = Clock::At { last: reservation.last, version: stat.version };
                (self.reserved, self.wanted) = (Ok(Some(reservation)), None);
            }
            // A write whose reply was lost may have happened, but it may also have been somebody else's.
            (
                _,
                Ok(_) | Err(ErrorCode::ConnectionLoss | ErrorCode::BadVersion | ErrorCode::NodeExists),
                _,
            ) => {
                claim.clock = Clock::Unknown;
            }
            (_, Err(error), _) => return Err(error.into()),
        }
        Ok(())
    }
}

impl Recipe for Reserver {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        match input {
            Input::Reply(result) => {
                if let Err(error) = self.handle_reply(result, context) {
                    (self.reserved, self.is_over) = (Err(error), true);
                }
            }
            Input::SessionLost => (self.claim, self.asked) = (None, None),
            Input::Stop => self.is_over = true,
            _ => {}
        }
        self.advance(context);
    }

    fn is_finished(&self) -> bool {
        self.is_over && self.asked.is_none() && self.claim.as_ref().is_none_or(|claim| claim.node.is_absent())
    }
}

impl Reporting for Reserver {
    /// The latest reservation, or why there will be no more.
    type Status = Result<Option<Reservation>, Error>;

    fn status(&self) -> Self::Status {
        self.reserved.clone()
    }
}
