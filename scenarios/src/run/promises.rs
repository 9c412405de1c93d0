//! What the judge is told of a scenario.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use zksim_client::RetryPolicy;
use zksim_history::ServerId;
use zksim_models::{JudgeConfig, Property};
use zksim_wire::Path;

use crate::{Group, Recipe, Scenario};

/// `scenario` has every choice made.
pub(super) fn judge_config(scenario: &Scenario, waived: &[(String, Property)]) -> JudgeConfig {
    let server = scenario.cluster.server_config(ServerId(1));
    let groups = || scenario.clients.iter().filter(|group| group.count.high > 0);
    let (shortest, longest) = server.session_timeouts();
    // A client times its attempts to connect by the timeout that it asks for, until it has been granted one.
    let asked = groups().map(|group| group.session_timeout.high).max().unwrap_or(shortest);
    let session_timeout = asked.clamp(shortest, longest);

    let mut promises: BTreeMap<Path, BTreeSet<Property>> = BTreeMap::new();
    let naive_locks = groups().filter(|group| group.recipe() == Recipe::Naive);
    let unpromised = naive_locks.map(|group| (group.root(), Property::Fifo));
    for (path, property) in unpromised.chain(waived.iter().cloned()) {
        let promised = promises.entry(path.into()).or_insert_with(|| Property::ALL.iter().copied().collect());
        promised.remove(&property);
    }

    let longest_hold = |group: &Group| match group.recipe() {
        // Only its author knows how long a test's own code holds.
        Recipe::Custom if group.hold.high.is_zero() => Duration::MAX,
        // A writer that downgrades holds twice.
        Recipe::ReadWrite => 2 * group.hold.high + Duration::from_secs(1),
        _ => group.hold.high + Duration::from_secs(1),
    };
    let drift_ppm =
        scenario.faults.iter().filter_map(|fault| fault.ppm).map(|ppm| ppm.high).max().unwrap_or(0);
    JudgeConfig {
        promises,
        servers: scenario.cluster.most_servers().into(),
        tick: server.tick,
        init_limit: server.init_limit,
        sync_limit: server.sync_limit,
        session_timeout,
        reconnect: asked.max(session_timeout) + RetryPolicy::default().max_delay,
        reaper_interval: server.reap_interval,
        drift: f64::from(drift_ppm) / 1e6,
        longest_hold: groups().map(longest_hold).max().unwrap_or_default(),
        first_sequence: server.first_sequence,
        ..JudgeConfig::default()
    }
}
