//! One try at a lock, from asking for it until its nodes are gone.

use std::time::Duration;

use zksim_client::Reporting;
use zksim_client::machine::{Context, Input, Recipe};
use zksim_history::{AttemptId, Ending, RecipeEvent, Time};
use zksim_wire::{ErrorCode, Response, SessionId, Zxid};

use super::node::{Naming, State};
use super::place::{Goal, Place, Step};
use super::queue::READER;
use super::{LockPlan, Refusal};

/// The longest hold that sends nothing. A longer one renews the lease and watches its own node.
const BRIEF_HOLD: Duration = Duration::from_millis(250);

/// How long an attempt waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Patience {
    /// When it gives up.
    pub until: Time,
    /// Whether it waits for rivals at all.
    pub queues: bool,
}

impl Patience {
    /// For as long as it takes.
    pub const UNLIMITED: Self = Self { until: Time::NEVER, queues: true };
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// Its user let go of a valid guard.
    Released,
    /// It gave up, or its user did.
    Withdrawn,
    /// Its guard stopped being valid.
    Lost,
    /// The client was closed while it waited.
    Closed,
    /// A request was refused.
    Refused(Refusal),
}

/// Where an attempt stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// It has no guard yet.
    Waiting,
    /// It has a guard.
    Holding {
        /// The czxid of the node with which it queued.
        token: Zxid,
        /// When the guard lapses unless it is extended.
        until: Time,
    },
    /// It is removing its nodes, or has.
    Over(Outcome),
}

/// Which of an attempt's places. Only a semaphore has a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Gate,
    Lock,
}

/// One try at any kind of lock. [`Input::Stop`] releases or withdraws it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attempt {
    id: AttemptId,
    lock: LockPlan,
    patience: Patience,
    status: Status,
    /// When the hold stops being brief, if it still is.
    brief_until: Option<Time>,
    /// The unanswered request.
    asked: Option<(Stage, Step)>,
    /// Whether a racing attempt has reported when it first found the lock taken.
    has_raced: bool,
}

impl Attempt {
    /// The id goes into its nodes' names, so no two attempts on a session may share one.
    pub fn new(id: AttemptId, mut lock: LockPlan, patience: Patience) -> Self {
        lock.places_mut().for_each(|place| place.node.nonce = id.0);
        Self { id, lock, patience, status: Status::Waiting, brief_until: None, asked: None, has_raced: false }
    }

    /// Whether it holds a write lock.
    pub fn can_downgrade(&self) -> bool {
        matches!(self.status, Status::Holding { .. }) && self.lock.is_writer()
    }

    /// Turns a held write lock into a read lock that keeps its place in line.
    pub fn downgrade(&mut self, context: &mut Context<'_>) {
        self.check_guard(context);
        if self.can_downgrade() {
            self.lock.place.node.naming = Naming::Sequential(READER);
            let node = self.lock.place.node.new_path().expect("a writer knows its node while it holds");
            context.events().emit(|| RecipeEvent::Downgraded { attempt: self.id, node });
        }
        self.advance(context);
    }

    fn place(&mut self, stage: Stage) -> &mut Place {
        match (stage, &mut self.lock.gate) {
            (Stage::Gate, Some(gate)) => gate,
            _ => &mut self.lock.place,
        }
    }

    /// The place whose node fixes the attempt's order and token.
    fn line(&self) -> &Place {
        self.lock.gate.as_ref().unwrap_or(&self.lock.place)
    }

    fn end(&mut self, outcome: Outcome, context: &mut Context<'_>) {
        if !matches!(self.status, Status::Over(_)) {
            let ending = match outcome {
                Outcome::Released => Ending::Released,
                Outcome::Withdrawn | Outcome::Closed => Ending::Withdrawn,
                Outcome::Lost => Ending::Lost,
                Outcome::Refused(_) => Ending::Failed,
            };
            context.events().emit(|| RecipeEvent::Ended { attempt: self.id, ending });
        }
        (self.status, self.brief_until) = (Status::Over(outcome), None);
    }

    fn handle_reply(&mut self, result: Result<Response, ErrorCode>, context: &mut Context<'_>) {
        let (stage, step) = self.asked.take().expect("a reply answers a request");
        let Some(session) = context.connection() else { return self.place(stage).unanswered(step) };
        let was_present = self.line().node.present().is_some();
        if let Err(error) = self.place(stage).answered(step, result, session) {
            return self.end(Outcome::Refused(error.into()), context);
        }
        if self.status == Status::Waiting && !was_present {
            self.report_queued(session, context);
        }
    }

    /// Reports a new node in line. A racer has none, so it reports when it first found the lock taken.
    fn report_queued(&mut self, session: SessionId, context: &mut Context<'_>) {
        let line = &self.line().node;
        let (node, token) = match line.present() {
            Some((node, czxid)) => (node.clone(), czxid),
            None if line.state == State::Taken && !self.has_raced => {
                (line.plan().path.clone(), context.last_zxid())
            }
            _ => return,
        };
        self.has_raced = !self.lock.is_queue();
        context.events().emit(|| RecipeEvent::Queued { attempt: self.id, session, node, token });
    }

    /// The old session's nodes may linger, but they can go at any moment. A waiter starts afresh.
    fn lose_session(&mut self) {
        self.lock.places_mut().for_each(Place::reset);
        (self.asked, self.has_raced) = (None, false);
    }

    /// Extends the guard, or ends it for good.
    fn check_guard(&mut self, context: &mut Context<'_>) {
        let Status::Holding { token, until: promised } = self.status else { return };
        match context.lease().filter(|_| context.now() < promised && !self.lock.place.node.is_absent()) {
            None => self.end(Outcome::Lost, context),
            Some(until) if until > promised => {
                self.status = Status::Holding { token, until };
                context.events().emit(|| RecipeEvent::Extended { attempt: self.id, until });
            }
            Some(_) => {}
        }
    }

    fn check_turn(&mut self, context: &mut Context<'_>) {
        if self.status != Status::Waiting {
            return;
        }
        if !self.patience.queues && self.lock.places().any(Place::is_blocked) {
            self.end(Outcome::Withdrawn, context);
        } else if self.lock.place.has_turn()
            // The listing may be stale, and only a lease shows that the node is still there.
            && let Some(until) = context.ample_lease()
            && let Some((_, token)) = self.line().node.present()
        {
            self.status = Status::Holding { token, until };
            // This ends well within an ample lease, so the session watches the lease before it can lapse.
            self.brief_until = Some(context.now() + BRIEF_HOLD.min(context.session_timeout() / 32));
            context.events().emit(|| RecipeEvent::Granted { attempt: self.id, token, until });
        }
    }

    /// Which place to work on, and to what end.
    fn goal(&self) -> (Stage, Goal) {
        let gate = self.lock.gate.as_ref();
        match self.status {
            Status::Waiting if gate.is_some_and(|gate| !gate.has_turn()) => (Stage::Gate, Goal::Reach),
            Status::Waiting => (Stage::Lock, Goal::Reach),
            Status::Holding { .. } if gate.is_some_and(|gate| !gate.node.is_absent()) => {
                (Stage::Gate, Goal::Leave)
            }
            Status::Holding { .. } if self.brief_until.is_some() => (Stage::Lock, Goal::Reach),
            Status::Holding { .. } => (Stage::Lock, Goal::Guard),
            Status::Over(_) if self.lock.place.node.is_absent() => (Stage::Gate, Goal::Leave),
            Status::Over(_) => (Stage::Lock, Goal::Leave),
        }
    }

    /// Sends the next request towards the goal, if there is one and nothing is unanswered.
    fn advance(&mut self, context: &mut Context<'_>) {
        let (stage, goal) = self.goal();
        let session = context.connection().filter(|_| self.asked.is_none());
        let next = session.and_then(|session| self.place(stage).next(goal, session));
        if goal == Goal::Leave || !self.lock.places().any(Place::is_watching) {
            context.unwatch();
        }
        let Some((step, request)) = next else { return };
        match context.send(request) {
            Ok(()) => self.asked = Some((stage, step)),
            Err(conflict) => {
                self.end(Outcome::Refused(conflict.into()), context);
                self.advance(context);
            }
        }
    }
}

impl Recipe for Attempt {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        self.check_guard(context);
        match (input, self.status) {
            (Input::Started, _) => context.events().emit(|| RecipeEvent::Requested {
                attempt: self.id,
                lock: self.lock.path.clone(),
                access: self.lock.access,
            }),
            (Input::Reply(result), _) => self.handle_reply(result, context),
            (Input::Watch(event), _) => {
                let (stage, _) = self.goal();
                self.place(stage).handle_watch(&event);
            }
            (Input::SessionLost, _) => self.lose_session(),
            (Input::Deadline | Input::Stop, Status::Waiting) => self.end(Outcome::Withdrawn, context),
            (Input::Deadline, _) => self.brief_until = None,
            (Input::Stop, Status::Holding { .. }) => self.end(Outcome::Released, context),
            (Input::Closed, Status::Holding { .. }) => self.end(Outcome::Lost, context),
            (Input::Closed, Status::Waiting) => self.end(Outcome::Closed, context),
            _ => {}
        }
        self.check_guard(context);
        self.check_turn(context);
        self.advance(context);
    }

    fn is_finished(&self) -> bool {
        matches!(self.status, Status::Over(_))
            && self.asked.is_none()
            && self.lock.places().all(|place| place.node.is_absent())
    }

    fn deadline(&self) -> Time {
        match self.status {
            Status::Waiting => self.patience.until,
            _ => self.brief_until.unwrap_or(Time::NEVER),
        }
    }

    fn needs_lease(&self) -> bool {
        match self.status {
            Status::Waiting => self.lock.place.has_turn(),
            Status::Holding { .. } => self.brief_until.is_none(),
            Status::Over(_) => false,
        }
    }
}

impl Reporting for Attempt {
    type Status = Status;

    fn status(&self) -> Status {
        self.status
    }
}
