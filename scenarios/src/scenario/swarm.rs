//! How many faults a run has, and how close together, is itself left to the seed.

use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;
use zksim_faults::{Fault, FaultSpec, OneOrMore, expand, stream};

use super::Scenario;

const BUNCH_WIDTH: Duration = Duration::from_secs(2);
/// A bunched fault's distance is the width halved up to so many times, so that every scale is tried.
const HALVINGS: u32 = 8;

/// The faults that `seed` makes of the scenario's.
pub(super) fn plan(scenario: &Scenario, seed: u64) -> Vec<Fault> {
    let random = &mut stream(seed, "swarm", 0);
    let mut share = |percent: &Option<OneOrMore<u32>>| {
        percent.as_ref().map(|percent| f64::from(percent.draw(random)) / 100.0)
    };
    let (kept, bunched) = (share(&scenario.fault_percent), share(&scenario.bunched_percent));

    let thinned = |spec: &FaultSpec| FaultSpec {
        chance: kept.map(|kept| kept * spec.chance.unwrap_or(1.0)).or(spec.chance),
        ..spec.clone()
    };
    let mut plan = expand(&scenario.faults.iter().map(thinned).collect::<Vec<_>>(), seed);

    if let Some(bunched) = bunched {
        let mut timed: Vec<_> = plan.iter_mut().filter(|fault| !fault.at.is_zero()).collect();
        let moment = timed.choose(random).map(|fault| fault.at).unwrap_or_default();
        for fault in &mut timed {
            if random.random_bool(bunched) {
                let reach = BUNCH_WIDTH / (1 << random.random_range(0..=HALVINGS));
                let distance = Duration::from_micros(random.random_range(0..=reach.as_micros() as u64));
                fault.at = moment.saturating_sub(distance);
            }
        }
    }
    plan
}
