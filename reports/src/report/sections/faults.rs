//! What faults cost: over one run, by the way the leader is lost, and by session timeout.

use zksim_history::Time;

use super::{Content, Points, all_seeds, first_seed, said, worst};
use crate::Metric::{
    self, AcquireP50, Blocked, Failover, Leaderless, LongestStall, LongestWait, RequestP50, RequestP99,
};
use crate::chart::{Chart, Scale, Series, Style};
use crate::faults::Band;
use crate::table::counted;
use crate::{Point, Spread, Table, number};

pub const OVER_TIME: &str = "The scenario runs with its own faults, which are the shaded bands. Each dot is a \
    grant, at the moment when it was made.";
pub const FAILOVER: &str = "The leader is struck during a grant, and stays so for a minute. A kill resets its \
    sockets, so its followers know at once; the other faults leave them waiting out the sync limit. Clients wait \
    longer still if their sessions lapse meanwhile, since the new leader gives each a full timeout before it \
    removes their nodes.";
pub const DEAD_HOLDER: &str = "A holder is killed and never returns. Its node goes when its session expires: a \
    timeout after the leader last heard of it, rounded up to a tick. The time runs from the kill to the next grant.";

fn seconds(time: Time) -> f64 {
    time.since_start().as_secs_f64()
}

pub fn over_time(point: &Point) -> Content {
    let waits = point
        .grants
        .iter()
        .map(|grant| (seconds(grant.granted), (grant.granted - grant.asked).as_micros() as f64 / 1e3));
    let mut table = Table::new(["Fault", "From (s)", "For (s)"]);
    let mut bands = Vec::new();
    for (place, Band { start, end, kind, description }) in (1..).zip(&point.faults) {
        table.push([
            format!("{place}. {description}"),
            number(seconds(*start)),
            number((*end - *start).as_secs_f64()),
        ]);
        bands.push((format!("{place}. {kind}"), seconds(*start), seconds(*end)));
    }
    let chart = Chart {
        name: "faults-over-time".to_owned(),
        title: "Time to acquire, over one run".to_owned(),
        x: ("Simulated time (s)".to_owned(), Scale::Linear),
        y: ("Acquire (ms)".to_owned(), Scale::Log),
        series: vec![Series::exact("a grant", Style::Cloud(0), waits)],
        bands,
        seeds: first_seed(point),
    };
    let finding = of_grants(point).or_else(|| of_requests(point));
    Content { finding, charts: vec![chart], table: Some(table).filter(|table| !table.is_empty()) }
}

fn of_grants(point: &Point) -> Option<String> {
    Some(format!(
        "Under {}, the median acquire takes {} ms, and the longest of any seed {} ms. No server leads for {} s.",
        counted(point.faults.len() as f64, "fault"),
        said(point, AcquireP50)?,
        number(worst(point, LongestWait)?),
        said(point, Leaderless)?,
    ))
}

fn of_requests(point: &Point) -> Option<String> {
    let tail =
        said(point, RequestP99).map(|p99| format!(", and the 99th percentile {p99} ms")).unwrap_or_default();
    Some(format!(
        "Under {}, the median request takes {} ms{tail}.",
        counted(point.faults.len() as f64, "fault"),
        said(point, RequestP50)?
    ))
}

pub fn failover(points: Points<'_>) -> Content {
    let chart = |(look, (metric, title)): (usize, (Metric, &str))| {
        let marks =
            (0..).zip(points).filter_map(|(place, point)| Some((f64::from(place), point.spread(metric)?)));
        Chart {
            name: format!("failover-{}", metric.key().replace('_', "-")),
            title: title.to_owned(),
            x: (
                "What strikes the leader".to_owned(),
                Scale::Names(points.iter().map(|point| point.case.variant.clone()).collect()),
            ),
            y: (metric.to_string(), Scale::Linear),
            series: vec![Series {
                name: "median and range".to_owned(),
                style: Style::Marks(look),
                points: marks.collect(),
            }],
            bands: Vec::new(),
            seeds: all_seeds(points[0]),
        }
    };
    let charts = [(Failover, "Time without a working leader"), (LongestStall, "Time without a grant")];
    Content {
        finding: of_failover(points),
        charts: charts.into_iter().enumerate().map(chart).collect(),
        table: None,
    }
}

fn of_failover(points: Points<'_>) -> Option<String> {
    let stalls: Vec<_> =
        points.iter().filter_map(|point| Some((point.median(LongestStall)?, *point))).collect();
    let order = |left: &&(f64, _), right: &&(f64, _)| left.0.total_cmp(&right.0);
    let describe = |(stall, point): &(f64, &Point)| {
        let (fault, failover) = (&point.case.variant, said(point, Failover)?);
        Some(format!("“{fault}”, with a new leader after {failover} s and no grant for {} s", number(*stall)))
    };
    let (mildest, worst) = (describe(stalls.iter().min_by(order)?)?, describe(stalls.iter().max_by(order)?)?);
    Some(format!("The mildest way to lose the leader is {mildest}. The worst is {worst}."))
}

pub fn dead_holder(points: Points<'_>) -> Content {
    let blocked =
        points.iter().filter_map(|point| Some((point.case.session_timeout_seconds, point.spread(Blocked)?)));
    let blocked: Vec<_> = blocked.collect();
    let longest = blocked.iter().fold(0.0, |longest, (timeout, _)| timeout.max(longest));
    let describe = |(timeout, spread): &(f64, Spread)| {
        format!("{} s with a session timeout of {} s", number(spread.median), number(*timeout))
    };
    let finding = blocked.first().zip(blocked.last()).map(|(first, last)| {
        format!("A dead holder blocks the lock for {}, and for {}.", describe(first), describe(last))
    });
    let unmeasured = "Not measured: that takes a client that holds a lock alone, and another that wants it.";
    let finding = finding.or_else(|| Some(unmeasured.to_owned()));
    let chart = Chart {
        name: "dead-holder".to_owned(),
        title: "From a holder's death to the next grant".to_owned(),
        x: ("Session timeout (s)".to_owned(), Scale::Linear),
        y: ("Lock blocked (s)".to_owned(), Scale::Linear),
        series: vec![
            Series { name: "median and range".to_owned(), style: Style::Trend(0), points: blocked },
            Series::exact("the timeout", Style::Guide, [(0.0, 0.0), (longest, longest)]),
        ],
        bands: Vec::new(),
        seeds: all_seeds(points[0]),
    };
    Content { finding, charts: vec![chart], table: None }
}
