//! The smaller scenarios that shrinking tries.

use std::time::Duration;

use zksim_faults::{Between, FaultSpec};

use super::Best;
use crate::{Cluster, Group, Profile, Recipe, Scenario};

/// Gives choices back to the seed: whom faults strike, then at which event of how much work, then when.
pub(super) fn loosened(scenario: &Scenario) -> [Scenario; 3] {
    let anyone = edited(scenario, |copy| copy.faults.iter_mut().for_each(|fault| fault.pick = None));
    let any_event = edited(&anyone, |copy| {
        copy.faults.iter_mut().flat_map(|fault| &mut fault.nth).for_each(|nth| nth.low = 1);
        // Fewer clients finish sooner, perhaps before the faults.
        let groups = copy.clients.iter_mut().filter(|group| group.recipe() != Recipe::Custom);
        groups.for_each(|group| group.rounds.high = group.rounds.high.max(20));
    });
    let any_time = edited(&any_event, |copy| {
        copy.faults.iter_mut().flat_map(|fault| &mut fault.at).for_each(|at| at.low = Duration::ZERO);
    });
    [anyone, any_event, any_time]
}

fn edited(scenario: &Scenario, edit: impl FnOnce(&mut Scenario)) -> Scenario {
    let mut copy = scenario.clone();
    edit(&mut copy);
    copy
}

/// First without those that never struck or struck too late to matter, then without halves, quarters...
pub(super) fn without_faults(Best { scenario, result, .. }: &Best) -> Vec<Scenario> {
    let in_time = result.faults.iter().filter(|fault| fault.time <= result.violations[0].time);
    let mut in_time: Vec<_> = in_time.map(|fault| fault.index).collect();
    in_time.sort_unstable();
    let relevant = in_time.iter().map(|index| scenario.faults[*index].clone()).collect();
    let mut candidates = vec![edited(scenario, |copy| copy.faults = relevant)];
    let count = scenario.faults.len();
    for length in
        std::iter::successors(Some(count), |length| Some(length / 2)).take_while(|length| *length > 0)
    {
        let without =
            |start: usize| edited(scenario, |copy| _ = copy.faults.drain(start..count.min(start + length)));
        candidates.extend((0..count).step_by(length).map(without));
    }
    candidates
}

fn each_group(scenario: &Scenario, edits: &[fn(&mut Group)]) -> Vec<Scenario> {
    let apply = |edit: fn(&mut Group), place: usize| edited(scenario, |copy| edit(&mut copy.clients[place]));
    edits.iter().flat_map(|edit| (0..scenario.clients.len()).map(move |place| apply(*edit, place))).collect()
}

pub(super) fn with_fewer_clients(best: &Best) -> Vec<Scenario> {
    each_group(
        &best.scenario,
        &[
            |group| group.count = 0.into(),
            |group| group.count = group.count.high.div_ceil(2).into(),
            |group| group.count = group.count.high.saturating_sub(1).into(),
        ],
    )
}

pub(super) fn with_less_work(best: &Best) -> Vec<Scenario> {
    each_group(
        &best.scenario,
        &[
            |group| group.rounds = 1.into(),
            |group| group.rounds = group.rounds.high.div_ceil(2).into(),
            |group| group.spread = None,
            |group| group.think = Between::default(),
            |group| group.hold = Between::default(),
            |group| group.start_at = Between::default(),
            |group| group.connect_at = Between::default(),
            |group| group.acquire_timeout = None,
            |group| group.resource = None,
            |group| group.close = false,
        ],
    )
}

pub(super) fn with_a_plainer_cluster(Best { scenario, .. }: &Best) -> Vec<Scenario> {
    let edits: [fn(&mut Cluster); 8] = [
        |cluster| cluster.servers = cluster.most_servers().saturating_sub(2).max(1).into(),
        |cluster| cluster.snapshot_count = None,
        |cluster| cluster.snapshot_chunk_bytes = None,
        |cluster| cluster.snapshots_kept = None,
        |cluster| cluster.log_file_bytes = None,
        |cluster| cluster.diff_entries = None,
        |cluster| cluster.zxids_until_rollover = None,
        |cluster| cluster.sequences_until_wrap = None,
    ];
    let clusters = edits.map(|edit| edited(scenario, |copy| edit(&mut copy.cluster)));
    clusters.into_iter().chain([edited(scenario, |copy| copy.profile = Profile::Lan.into())]).collect()
}

/// Earlier faults let the work shrink further.
pub(super) fn with_plainer_faults(Best { scenario, .. }: &Best) -> Vec<Scenario> {
    let edits: [fn(&mut FaultSpec); 5] = [
        |fault| fault.nth = fault.nth.map(|nth| nth.high / 2).filter(|nth| *nth > 1).map(Between::from),
        |fault| fault.at = fault.at.map(|at| at.high.as_secs() / 2).filter(|at| *at > 0).map(seconds),
        |fault| fault.after = None,
        |fault| {
            let half = fault.lasts.map(|lasts| lasts.high.as_secs() / 2).filter(|half| *half > 0);
            fault.lasts = half.map(seconds).or(fault.lasts);
        },
        |fault| {
            for time in [&mut fault.at, &mut fault.lasts, &mut fault.by].into_iter().flatten() {
                *time = Duration::from_millis(time.high.as_millis() as u64).into();
            }
        },
    ];
    let apply =
        |edit: fn(&mut FaultSpec), place: usize| edited(scenario, |copy| edit(&mut copy.faults[place]));
    edits.iter().flat_map(|edit| (0..scenario.faults.len()).map(move |place| apply(*edit, place))).collect()
}

fn seconds(count: u64) -> Between<Duration> {
    Duration::from_secs(count).into()
}
