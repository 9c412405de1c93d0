//! Running a seed twice, to see that it gives the same run.

use zksim_history::{NodeId, Time};

use crate::{Experiment, Run, Violation};

pub(crate) const DETERMINISM: &str = "determinism";

/// For two runs that differed, when the next two did not.
pub(crate) fn unrepeatable() -> Violation {
    let message =
        "two runs of this seed differed, though not again: look for state that outlives a run".to_owned();
    Violation { property: DETERMINISM.to_owned(), time: Time::ZERO, nodes: Vec::new(), message }
}

impl Experiment {
    /// Runs a seed twice. If the two differ, `determinism` is broken, and the violation names where.
    pub fn record_twice(&self, seed: u64) -> Run {
        let (mut first, second) = (self.record(seed), self.record(seed));
        if let Some((time, node, message)) = difference(&first, &second) {
            let property = DETERMINISM.to_owned();
            first.result.add_violation(Violation { property, time, nodes: vec![node], message });
        }
        first
    }
}

fn difference(first: &Run, second: &Run) -> Option<(Time, NodeId, String)> {
    let shared = first.history.iter().zip(&second.history).take_while(|(one, other)| one == other).count();
    let (one, other) = (first.history.get(shared), second.history.get(shared));
    let Some(record) = one.or(other) else {
        let message = "two runs of this seed had the same events, but sent or stored different bytes";
        return (first.result != second.result).then(|| (Time::ZERO, NodeId::World, message.to_owned()));
    };
    // The short form leaves out data and nanoseconds, which may be all that differs.
    let look_alike = one.map(ToString::to_string) == other.map(ToString::to_string);
    let [one, other] = [one, other].map(|record| match record {
        Some(record) if look_alike => format!("{} ns {} {:?}", record.time.0, record.node, record.event),
        Some(record) => format!("{} {} {}", record.time, record.node, record.event),
        None => "the end of the run".to_owned(),
    });
    let message = format!(
        "two runs of this seed first differ at event {}: `{one}` against `{other}`. Look for state shared between \
         runs, threads, an unbiased `select!` or tokio's `watch`",
        shared + 1
    );
    Some((record.time, record.node, message))
}
