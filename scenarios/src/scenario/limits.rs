//! What a scenario may ask for.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use zksim_faults::{Between, Drawable};
use zksim_recipes::machine::MAX_MACHINES;

use super::{Cluster, FORMAT, Group, Scenario};
use crate::{OnTimeout, Recipe};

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

type Checked = Result<(), Mistake>;

fn require(holds: bool, key: &'static str, cause: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Mistake { table: None, key: Some(key), cause: cause.to_string() }) }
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
    let mut clients = 0;
    for (place, group) in scenario.clients.iter().enumerate() {
        in_table("clients", place, check_group(group))?;
        let is_alone =
            !scenario.clients[..place].iter().any(|other| group.spoils(other) || other.spoils(group));
        let cause = "`naive` and `operations` cannot share a `path` with another recipe";
        in_table("clients", place, require(is_alone, "path", cause))?;
        clients += group.count.high;
        let cause = format_args!("that makes {clients} clients, but a run has at most {MAX_CLIENTS}");
        in_table("clients", place, require(clients <= MAX_CLIENTS, "count", cause))?;
    }
    require(
        clients > 0,
        "clients",
        "there are no clients: add a [[clients]] table with a `count` of 1 or more",
    )?;
    let heals_in_time = scenario.faults.is_empty() || scenario.heal_by.high <= scenario.time_limit.low;
    let cause =
        format_args!("faults may last until {}, past the `time_limit`: lower `heal_by`", scenario.heal_by);
    require(heals_in_time, "time_limit", cause)?;
    let mut faults = 0;
    for (place, fault) in scenario.faults.iter().enumerate() {
        let valid = fault.validate(scenario.cluster.most_servers().into(), clients);
        in_table("faults", place, valid.map_err(|cause| Mistake { table: None, key: None, cause }))?;
        for (key, value) in [("at", fault.at), ("after", fault.after), ("for", fault.lasts), ("by", fault.by)]
        {
            in_table("faults", place, within(key, value, Duration::ZERO..=DAY))?;
        }
        let in_time = fault.at.is_none_or(|at| at.low < scenario.heal_by.high);
        let cause =
            format_args!("this fault could never strike: `heal_by` ends all faults at {}", scenario.heal_by);
        in_table("faults", place, require(in_time, "at", cause))?;
        faults += u64::from(fault.count.map_or(1, |count| count.high));
        let cause = format_args!("that makes {faults} faults, but a run has at most {MAX_FAULTS}");
        in_table("faults", place, require(faults <= MAX_FAULTS, "count", cause))?;
    }
    Ok(())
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
    require(
        group.chance.is_none_or(|chance| (0.0..=1.0).contains(&chance)),
        "chance",
        "`chance` is from 0 to 1",
    )?;
    if let Some(path) = &group.path {
        if let Err(cause) = zksim_wire::path::validate(path) {
            require(false, "path", format_args!("{path:?} is not a node's path: {cause}"))?;
        }
        let is_reserved = matches!(path.split('/').nth(1), Some("" | "zookeeper"));
        require(
            !is_reserved,
            "path",
            "`path` must be a node of the clients' own, not `/` or in `/zookeeper`",
        )?;
    }
    let heeds_timeout = group.on_timeout == OnTimeout::default() || group.acquire_timeout.is_some();
    require(heeds_timeout, "on_timeout", "`on_timeout` needs `acquire_timeout`")?;
    within("permits", group.permits.map(Between::from), 1..=MAX_CLIENTS)?;
    within("machines", group.machines.map(|machines| u32::from(machines).into()), 1..=MAX_MACHINES.into())?;
    let recipes = &group.recipe.0;
    for (key, is_set, recipe) in [
        ("permits", group.permits.is_some(), Recipe::Semaphore),
        ("machines", group.machines.is_some(), Recipe::SnowflakeIds),
    ] {
        require(!is_set || *recipes == [recipe], key, format_args!("`{key}` needs recipe = \"{recipe}\""))?;
    }
    let never_holds =
        |recipe: &Recipe| matches!(recipe, Recipe::SequentialIds | Recipe::Operations | Recipe::Reads);
    let heeds_hold = group.hold.high.is_zero() || !recipes.iter().all(never_holds);
    require(heeds_hold, "hold", "`hold` needs a recipe that holds something")?;
    let repeats = group.rounds.high > 1 || !group.think.high.is_zero() || group.spread.is_some();
    require(
        !repeats || *recipes != [Recipe::Custom],
        "rounds",
        "a test's own code runs once: loop inside it",
    )?;
    let can_time_out = group.acquire_timeout.is_none() || recipes.iter().copied().all(Recipe::can_time_out);
    require(can_time_out, "acquire_timeout", "`acquire_timeout` needs one of the shipped locks")?;
    let is_exclusive = recipes.iter().copied().all(Recipe::is_exclusive);
    require(
        is_exclusive || group.resource.is_none(),
        "resource",
        "`resource` needs a recipe with one holder at a time",
    )
}
