//! Feeds a history to every checker.

mod config;
mod facts;
mod findings;
mod property;

use zksim_history::{Event, Record, Time, WorldEvent};

pub(crate) use config::is_within;
pub use config::{Bounds, JudgeConfig};
pub(crate) use facts::{Attempt, Contender, Facts};
pub(crate) use findings::Findings;
pub use findings::{Judgement, Status, Verdict, Violation};
pub use property::{Probe, Property, UnknownProperty};

use crate::properties::{
    Agreement, Discovery, Durability, EphemeralCleanup, Epochs, Fencing, Fifo, LinearizableWrites,
    LossNotice, MutualExclusion, Progress, Reaping, SessionSafety, UniqueIds, Watches,
};

/// The checkers of recipes and their nodes. They keep no more than the present, so a model's states merge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct LockCheckers {
    exclusion: MutualExclusion,
    fencing: Fencing,
    fifo: Fifo,
    cleanup: EphemeralCleanup,
    discovery: Discovery,
    ids: UniqueIds,
}

impl LockCheckers {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        self.exclusion.observe(record, facts, findings);
        self.fencing.observe(record, facts, findings);
        self.fifo.observe(record, facts, findings);
        self.cleanup.observe(record, facts, findings);
        self.discovery.observe(record, facts, findings);
        self.ids.observe(record, facts, findings);
    }
}

/// Judges one history, a record at a time.
///
/// ```
/// use zksim_history::{Access, AttemptId, ClientId, NodeId, RecipeEvent, Record, Time};
/// use zksim_models::{Judge, JudgeConfig, Property};
///
/// let mut judge = Judge::new(JudgeConfig::default());
/// for client in [1, 2] {
///     let (attempt, token) = (AttemptId(0), zksim_wire::Zxid::new(1, client));
///     let requested = RecipeEvent::Requested { attempt, lock: "/lock".into(), access: Access::Exclusive };
///     for event in [requested, RecipeEvent::Granted { attempt, token, until: Time::NEVER }] {
///         let node = NodeId::Client(ClientId(client));
///         judge.observe(&Record { time: Time::ZERO, local_time: Time::ZERO, node, event: event.into() });
///     }
/// }
/// assert_eq!(judge.finish(Time::ZERO).violations[0].property, Property::MutualExclusion);
/// ```
#[derive(Debug)]
pub struct Judge {
    findings: Findings,
    facts: Facts,
    locks: LockCheckers,
    session_safety: SessionSafety,
    loss_notice: LossNotice,
    durability: Durability,
    agreement: Agreement,
    epochs: Epochs,
    progress: Progress,
    /// Absent if the history lacks the requests and transactions to replay.
    replay: Option<LinearizableWrites>,
    reaping: Reaping,
    watches: Watches,
}

impl Judge {
    /// A judge that has seen nothing. `reaping` and `watches` bring `linearizable-writes` with them,
    /// since they rest on its reference tree.
    pub fn new(mut config: JudgeConfig) -> Self {
        if config.judged.contains(&Property::Reaping) || config.judged.contains(&Property::Watches) {
            config.judged.insert(Property::LinearizableWrites);
        }
        let replays = config.judged.contains(&Property::LinearizableWrites);
        Self {
            replay: replays.then(|| LinearizableWrites::new(config.first_sequence)),
            findings: Findings::new(config),
            facts: Facts::default(),
            locks: LockCheckers::default(),
            session_safety: SessionSafety::default(),
            loss_notice: LossNotice::default(),
            durability: Durability::default(),
            agreement: Agreement::default(),
            epochs: Epochs::default(),
            progress: Progress::default(),
            reaping: Reaping::default(),
            watches: Watches::default(),
        }
    }

    /// Takes the next record.
    pub fn observe(&mut self, record: &Record) {
        self.findings.now = record.time;
        if matches!(record.event, Event::World(WorldEvent::FaultBegan { .. })) {
            // The fault is about to excuse whatever is late.
            self.review(record.time);
        }
        self.facts.begin(record);
        let (facts, findings) = (&self.facts, &mut self.findings);
        self.durability.observe(record, facts, findings);
        self.agreement.observe(record, facts, findings);
        self.epochs.observe(record, || self.durability.synced_by(record.node), facts, findings);
        self.locks.observe(record, facts, findings);
        self.session_safety.observe(record, facts, findings);
        self.loss_notice.observe(record, facts, findings);
        self.progress.observe(record, facts, findings);
        if let Some(replay) = &mut self.replay {
            replay.observe(record, facts, findings);
            if let Some(tree) = replay.tree() {
                self.reaping.observe(record, tree, facts, findings);
                self.watches.observe(record, tree, facts, findings);
            }
        }
        self.facts.end(record);
    }

    /// Reports whatever is overdue at `now`. A runner may call this now and then to stop a stuck run early.
    pub fn review(&mut self, now: Time) {
        self.findings.now = now;
        let (facts, findings) = (&self.facts, &mut self.findings);
        self.progress.review(facts, findings);
        self.locks.cleanup.review(facts, findings);
        self.locks.discovery.review(facts, findings);
        self.loss_notice.review(facts, findings);
        if let Some(tree) = self.replay.as_ref().and_then(LinearizableWrites::tree) {
            self.reaping.review(tree, facts, findings);
        }
    }

    /// The violations so far.
    pub fn violations(&self) -> &[Violation] {
        &self.findings.violations
    }

    /// Whether nothing is left to wait for, so that a run may be declared at rest before [`Bounds::settle`].
    pub fn is_settled(&self) -> bool {
        let replay_is_settled = |replay: &LinearizableWrites| {
            replay.tree().is_none_or(|tree| {
                replay.is_settled()
                    && self.reaping.is_settled(tree, self.findings.now)
                    && self.watches.is_settled(tree)
            })
        };
        self.facts.attempts.is_empty()
            && self.progress.is_settled()
            && self.loss_notice.is_settled()
            && self.agreement.is_settled(&self.facts)
            && self.locks.cleanup.is_settled(&self.facts)
            && self.locks.discovery.is_settled()
            && self.replay.as_ref().is_none_or(replay_is_settled)
    }

    /// Ends the history at `now`.
    pub fn finish(mut self, now: Time) -> Judgement {
        self.review(now);
        self.findings.conclude(&self.facts.locks)
    }
}
