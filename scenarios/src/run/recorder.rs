//! Hands each record to the checkers, the meter and the user's invariants.

use std::collections::BTreeMap;

use zksim_history::{Event, NodeId, Record, WorldEvent};
use zksim_models::{Judge, JudgeConfig};
use zksim_world::{Breakdown, Outcome};

use super::measures::Meter;
use super::result::{FiredFault, HELD, KEPT_PER_PROPERTY};
use super::{Run, RunResult, Violation};
use crate::Scenario;
use crate::simulation::Invariant;

pub(super) struct Recorder {
    pub judge: Judge,
    meter: Meter,
    invariants: Vec<(String, Invariant)>,
    /// The first few of each property that the judge does not know of.
    own_violations: Vec<Violation>,
    /// How often each of those broke. A broken invariant tends to break again after every event.
    times_broken: BTreeMap<String, u64>,
    faults: Vec<FiredFault>,
    history: Option<Vec<Record>>,
}

impl Recorder {
    pub fn new(config: JudgeConfig, invariants: Vec<(String, Invariant)>, keep_history: bool) -> Self {
        Self {
            judge: Judge::new(config),
            meter: Meter::default(),
            invariants,
            own_violations: Vec::new(),
            times_broken: BTreeMap::new(),
            faults: Vec::new(),
            history: keep_history.then(Vec::new),
        }
    }

    pub fn observe(&mut self, record: &Record) {
        if let Some(history) = &mut self.history {
            history.push(record.clone());
        }
        self.judge.observe(record);
        self.meter.observe(record);
        let mut report = |property: &str, message: String| {
            let times = self.times_broken.entry(property.to_owned()).or_default();
            *times += 1;
            if *times <= KEPT_PER_PROPERTY {
                let (property, time, nodes) = (property.to_owned(), record.time, vec![record.node]);
                self.own_violations.push(Violation { property, time, nodes, message });
            }
        };
        match &record.event {
            Event::World(WorldEvent::Broke { property, message }) => report(property, message.clone()),
            Event::World(WorldEvent::FaultBegan { index, kind, description }) => {
                self.faults.push(FiredFault {
                    index: *index,
                    time: record.time,
                    kind: (*kind).to_owned(),
                    description: description.clone(),
                })
            }
            _ => {}
        }
        for (name, check) in &mut self.invariants {
            if let Err(message) = zksim_world::catch_panic(|| check(record)).flatten() {
                report(name, message);
            }
        }
    }

    pub fn has_violations(&self) -> bool {
        !self.own_violations.is_empty() || !self.judge.violations().is_empty()
    }

    pub fn conclude(self, scenario: &Scenario, seed: u64, outcome: Outcome) -> Run {
        let Outcome { breakdown, ended, tally } = outcome;
        let judgement = self.judge.finish(ended);
        let measures = self.meter.finish(ended, &tally);
        let exercised = measures.operations > 0 && (scenario.faults.is_empty() || !self.faults.is_empty());
        let mut properties: BTreeMap<_, _> = judgement
            .verdicts
            .iter()
            .map(|(property, verdict)| (property.name().to_owned(), *verdict))
            .collect();
        let has_resource =
            scenario.clients.iter().any(|group| group.resource.is_some() && group.count.high > 0);
        let own_properties = self.invariants.into_iter().map(|(name, _)| name);
        for name in own_properties.chain(has_resource.then(|| crate::resource::NO_LOST_UPDATE.to_owned())) {
            properties.entry(name).or_insert(HELD);
        }
        let mut result = RunResult {
            scenario: scenario.name.clone(),
            seed,
            passed: exercised && judgement.passed(),
            exercised,
            trace_hash: format!("{:016x}", tally.trace_hash),
            servers: scenario.cluster.most_servers(),
            clients: scenario.most_clients(),
            profile: scenario.profile.0[0],
            events: tally.events,
            simulated_seconds: ended.since_start().as_secs_f64(),
            faults_planned: scenario.faults.len(),
            faults_fired: self.faults.len(),
            faults: self.faults,
            measures,
            properties,
            violations: judgement.violations.into_iter().map(Violation::from).collect(),
            excused_guards: judgement.excused_guards,
            probes: judgement.probes,
        };
        result.violations.sort_by_key(|violation| violation.time);
        let breakdown = breakdown.map(|breakdown| {
            let (property, node, message) = explain(breakdown);
            Violation { property: property.to_owned(), time: ended, nodes: vec![node], message }
        });
        for violation in self.own_violations.into_iter().chain(breakdown) {
            result.add_violation(violation);
        }
        for (property, times) in self.times_broken {
            let not_kept = times.saturating_sub(KEPT_PER_PROPERTY);
            result.properties.entry(property).and_modify(|verdict| verdict.broken += not_kept);
        }
        Run { result, history: self.history.unwrap_or_default() }
    }
}

fn explain(breakdown: Breakdown) -> (&'static str, NodeId, String) {
    match breakdown {
        Breakdown::Panic { node, message } => ("no-panic", node, message),
        Breakdown::Spinning(node) => {
            ("termination", node, "a task keeps running without ever waiting for time to pass".to_owned())
        }
        Breakdown::Blocked => {
            ("termination", NodeId::World, "a task blocked its thread, or looped without an await".to_owned())
        }
    }
}
