//! What a scenario may ask for.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use zksim_faults::{Between, Drawable, FaultSpec};
use zksim_recipes::machine::MAX_MACHINES;

use super::sharing::Nodes;
use super::{Cluster, FORMAT, Group, Recipe, Scenario};
use crate::OnTimeout;

/// The most clients that one run may have.
pub const MAX_CLIENTS: u32 = 10_000;
const MAX_FAULTS: u64 = 10_000;
const MAX_ROUNDS: u32 = 1_000_000;
const MILLISECOND: Duration = Duration::from_millis(1);
const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(86_400);

/// A value that is not allowed, and where in the file it stands.
pub(super) struct Mistake {
    /// The table and, for a repeated one, which.
    pub table: Option<(&'static str, usize)>,
    pub key: Option<&'static str>,
    pub cause: String,
}

impl Mistake {
    pub fn of(key: &'static str, cause: impl Display) -> Self {
        Self { table: None, key: Some(key), cause: cause.to_string() }
    }
}

type Checked = Result<(), Mistake>;

fn require(holds: bool, key: &'static str, cause: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Mistake::of(key, cause)) }
}

fn within<T: Drawable>(
    key: &'static str,
    value: impl Into<Option<Between<T>>>,
    allowed: RangeInclusive<T>,
) -> Checked {
    value.into().map_or(Ok(()), |value| {
        let (low, high) = (allowed.start().show(), allowed.end().show());
        let holds = allowed.contains(&value.low) && allowed.contains(&value.high);
        require(holds, key, format_args!("`{key}` is {value}, but must be from {low} to {high}"))
    })
}

fn in_table(name: &'static str, place: usize, checked: Checked) -> Checked {
    checked.map_err(|mistake| Mistake { table: Some((name, place)), ..mistake })
}

pub(super) fn check_format(format: u32) -> Checked {
    let cause = format_args!("this file has format {format}, but this zksim reads format {FORMAT}");
    require(format == FORMAT, "format", cause)
}

pub(super) fn check(scenario: &Scenario) -> Checked {
    within("time_limit", scenario.time_limit, MILLISECOND..=DAY)?;
    within("heal_by", scenario.heal_by, Duration::ZERO..=DAY)?;
    for (key, percents) in
        [("fault_percent", &scenario.fault_percent), ("bunched_percent", &scenario.bunched_percent)]
    {
        let mut percents = percents.iter().flat_map(|percents| &percents.0);
        percents.try_for_each(|percent| within(key, Between::from(*percent), 0..=100))?;
    }
    in_table("cluster", 0, check_cluster(&scenario.cluster))?;
    in_table("costs", 0, check_costs(scenario))?;
    check_clients(&scenario.clients)?;
    check_faults(scenario)
}

fn check_clients(groups: &[Group]) -> Checked {
    let (mut clients, mut nodes) = (0, Nodes::default());
    for (place, group) in groups.iter().enumerate() {
        in_table("clients", place, check_group(group))?;
        in_table("clients", place, nodes.add(group).map_err(|cause| Mistake::of("path", cause)))?;
        clients += group.count.high;
        let cause = format_args!("that makes {clients} clients, but a run has at most {MAX_CLIENTS}");
        in_table("clients", place, require(clients <= MAX_CLIENTS, "count", cause))?;
    }
    let cause = "there are no clients: add a [[clients]] table with a `count` of 1 or more";
    require(clients > 0, "clients", cause)
}

fn check_faults(scenario: &Scenario) -> Checked {
    let Scenario { heal_by, time_limit, .. } = scenario;
    let heals_in_time = scenario.faults.is_empty() || heal_by.high <= time_limit.low;
    let cause = format_args!("faults may last until {heal_by}, past the `time_limit`: lower `heal_by`");
    require(heals_in_time, "time_limit", cause)?;

    let (servers, clients) = (scenario.cluster.most_servers().into(), scenario.most_clients());
    let mut faults = 0;
    let mut check_fault = |fault: &FaultSpec| {
        fault.validate(servers, clients).map_err(|cause| Mistake { table: None, key: None, cause })?;
        for (key, value) in [("at", fault.at), ("after", fault.after), ("for", fault.lasts), ("by", fault.by)]
        {
            within(key, value, Duration::ZERO..=DAY)?;
        }
        // One seed's choices, written out, may have drawn a time after healing.
        let in_time = scenario.seed.is_some() || fault.at.is_none_or(|at| at.low < heal_by.high);
        let cause = format_args!("this fault could never strike: `heal_by` ends all faults at {heal_by}");
        require(in_time, "at", cause)?;
        faults += u64::from(fault.count.map_or(1, |count| count.high));
        let cause = format_args!("that makes {faults} faults, but a run has at most {MAX_FAULTS}");
        require(faults <= MAX_FAULTS, "count", cause)
    };
    scenario
        .faults
        .iter()
        .enumerate()
        .try_for_each(|(place, fault)| in_table("faults", place, check_fault(fault)))
}

fn check_cluster(cluster: &Cluster) -> Checked {
    let sizes = &cluster.servers.0;
    let allowed = !sizes.is_empty() && sizes.iter().all(|size| matches!(size, 1 | 3 | 5));
    require(allowed, "servers", "`servers` must be 1, 3 or 5, or a list of those")?;
    within("tick", cluster.tick, 10 * MILLISECOND..=MINUTE)?;
    within("init_limit", cluster.init_limit, 2..=1000)?;
    within("sync_limit", cluster.sync_limit, 2..=1000)?;
    within("reap_interval", cluster.reap_interval, 10 * MILLISECOND..=60 * MINUTE)?;
    within("diff_entries", cluster.diff_entries, 0..=u32::MAX)?;
    within("zxids_until_rollover", cluster.zxids_until_rollover, 1..=u32::MAX)?;
    within("sequences_until_wrap", cluster.sequences_until_wrap, 1..=1 << 31)?;
    [
        ("snapshot_count", cluster.snapshot_count),
        ("snapshot_chunk_bytes", cluster.snapshot_chunk_bytes),
        ("snapshots_kept", cluster.snapshots_kept),
        ("log_file_bytes", cluster.log_file_bytes),
    ]
    .into_iter()
    .try_for_each(|(key, value)| within(key, value, 1..=1 << 28))
}

fn check_costs(scenario: &Scenario) -> Checked {
    let costs = &scenario.costs;
    within("megabits_per_second", costs.megabits_per_second.map(Between::from), 1..=1_000_000)?;
    costs.durations().try_for_each(|(key, value)| within(key, Between::from(value), Duration::ZERO..=MINUTE))
}

fn check_group(group: &Group) -> Checked {
    within("count", group.count, 0..=MAX_CLIENTS)?;
    within("rounds", group.rounds, 1..=MAX_ROUNDS)?;
    within("spread", group.spread, 1..=MAX_ROUNDS)?;
    within("session_timeout", group.session_timeout, MILLISECOND..=20 * MINUTE)?;
    within("acquire_timeout", group.acquire_timeout, Duration::ZERO..=DAY)?;
    let waits = [
        ("connect_at", group.connect_at),
        ("start_at", group.start_at),
        ("hold", group.hold),
        ("think", group.think),
    ];
    waits.into_iter().try_for_each(|(key, value)| within(key, value, Duration::ZERO..=DAY))?;
    within("permits", group.permits.map(Between::from), 1..=MAX_CLIENTS)?;
    within("machines", group.machines.map(|machines| u32::from(machines).into()), 1..=MAX_MACHINES.into())?;
    let is_share = group.chance.is_none_or(|chance| (0.0..=1.0).contains(&chance));
    require(is_share, "chance", "`chance` is from 0 to 1")?;
    group.path.as_deref().map_or(Ok(()), check_path)?;
    check_keys_take_effect(group)
}

fn check_path(path: &str) -> Checked {
    zksim_wire::path::validate(path)
        .map_err(|cause| Mistake::of("path", format_args!("{path:?} is not a node's path: {cause}")))?;
    let is_reserved = matches!(path.split('/').nth(1), Some("" | "zookeeper"));
    require(!is_reserved, "path", "`path` must be a node of the clients' own, not `/` or in `/zookeeper`")
}

fn check_keys_take_effect(group: &Group) -> Checked {
    let recipes = &group.recipe.0;
    let all = |test: fn(Recipe) -> bool| recipes.iter().copied().all(test);
    let any = |test: fn(Recipe) -> bool| recipes.iter().copied().any(test);
    let has_timeout = group.acquire_timeout.is_some();
    let keys = [
        ("on_timeout", group.on_timeout != OnTimeout::default(), has_timeout, "`acquire_timeout`"),
        ("acquire_timeout", has_timeout, all(Recipe::can_time_out), "one of the shipped locks"),
        ("permits", group.permits.is_some(), *recipes == [Recipe::Semaphore], "recipe = \"semaphore\""),
        (
            "machines",
            group.machines.is_some(),
            *recipes == [Recipe::SnowflakeIds],
            "recipe = \"snowflake-ids\"",
        ),
        ("hold", !group.hold.high.is_zero(), any(Recipe::holds), "a recipe that holds something"),
        (
            "resource",
            group.resource.is_some(),
            all(Recipe::is_exclusive),
            "a recipe with one holder at a time",
        ),
    ];
    for (key, is_set, takes_effect, need) in keys {
        require(!is_set || takes_effect, key, format_args!("`{key}` needs {need}"))?;
    }
    let is_custom = recipes.contains(&Recipe::Custom);
    require(!is_custom || recipes.len() == 1, "recipe", "`custom` cannot be one of a list")?;
    let repeats = group.rounds.high > 1 || !group.think.high.is_zero() || group.spread.is_some();
    require(!is_custom || !repeats, "rounds", "a test's own code runs once: loop inside it")
}
