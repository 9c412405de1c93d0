//! What the page says of each study, and the parts that all have in common.

mod fairness;
mod faults;
mod herd;
mod latency;

use crate::chart::{Chart, Scale, Series, Style};
use crate::{Case, Metric, Point, Results, Spread, Study, Table, number};

pub(super) struct Section {
    pub id: &'static str,
    pub title: &'static str,
    /// What the data shows.
    pub finding: String,
    /// What was run, and what the figures mean.
    pub method: &'static str,
    pub charts: Vec<Chart>,
    pub tables: Vec<Table>,
}

/// A section's own parts. There is no finding if the runs lack the figures for it.
struct Content {
    finding: Option<String>,
    charts: Vec<Chart>,
    table: Option<Table>,
}

/// The points of one study. There is at least one.
type Points<'a> = &'a [&'a Point];

impl Section {
    pub fn of(study: Study, results: &Results) -> Option<Self> {
        let points = Some(results.of_study(study)).filter(|points| !points.is_empty())?;
        let (title, method, Content { finding, mut charts, table }) = match study {
            Study::Herd => ("Herd effect", herd::METHOD, herd::content(&points)),
            Study::Latency => ("Latency", latency::METHOD, latency::content(&points)),
            Study::Fairness => ("Fairness", fairness::METHOD, fairness::content(&points)),
            Study::Faults => ("Latency under faults", faults::OVER_TIME, faults::over_time(points[0])),
            Study::Failover => ("Losing the leader", faults::FAILOVER, faults::failover(&points)),
            Study::DeadHolder => ("A dead holder", faults::DEAD_HOLDER, faults::dead_holder(&points)),
        };
        charts.retain(|chart| !chart.is_empty());
        let finding = finding.unwrap_or_else(|| "These runs made too few grants to say.".to_owned());
        let tables = table.into_iter().chain([figures(&points)]).collect();
        Some(Self { id: study.name(), title, finding, method, charts, tables })
    }
}

fn figures(points: Points<'_>) -> Table {
    let study = points[0].case.study;
    let variant = match study {
        Study::Herd | Study::Fairness => Some("Lock"),
        Study::Failover => Some("Fault"),
        Study::DeadHolder => Some("Session timeout"),
        Study::Latency | Study::Faults => None,
    };
    let settings = variant.into_iter().chain(["Clients", "Servers"]).map(String::from);
    let mut table = Table::new(settings.chain(study.metrics().iter().map(Metric::to_string)));
    for point @ Point { case, .. } in points {
        let settings = variant
            .map(|_| case.variant.clone())
            .into_iter()
            .chain([clients(point), case.servers.to_string()]);
        let figure = |metric: &Metric| {
            point.spread(*metric).map_or_else(|| "–".to_owned(), |spread| spread.to_string())
        };
        table.push(settings.chain(study.metrics().iter().map(figure)));
    }
    table
}

fn clients(point: &Point) -> String {
    number(point.case.clients.into())
}

/// A median, for a sentence.
fn said(point: &Point, metric: Metric) -> Option<String> {
    point.median(metric).map(number)
}

/// The most that any seed gave, for a sentence.
fn worst(point: &Point, metric: Metric) -> Option<f64> {
    point.spread(metric).map(|spread| spread.most)
}

/// "a, b and c".
fn listed(items: impl Iterator<Item = Option<String>>) -> Option<String> {
    let mut items: Vec<_> = items.collect::<Option<_>>()?;
    let last = items.pop()?;
    Some(if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) })
}

fn first_seed(point: &Point) -> String {
    point.runs.first().map(|run| format!("seed {}", run.seed)).unwrap_or_default()
}

fn all_seeds(point: &Point) -> String {
    match point.runs.as_slice() {
        [first, .., last] => format!("seeds {} to {}", first.seed, last.seed),
        _ => first_seed(point),
    }
}

/// The points by the name of their series, in the order in which the names first come.
fn grouped<'a>(points: Points<'a>, name: impl Fn(&Case) -> String) -> Vec<(String, Vec<&'a Point>)> {
    let mut groups: Vec<(String, Vec<_>)> = Vec::new();
    for point in points {
        let name = name(&point.case);
        match groups.iter_mut().find(|(known, _)| *known == name) {
            Some((_, group)) => group.push(*point),
            None => groups.push((name, vec![*point])),
        }
    }
    groups
}

/// One figure against the number of clients, with a line for each `name`.
fn by_clients(points: Points<'_>, metric: Metric, title: &str, name: impl Fn(&Case) -> String) -> Chart {
    let series = grouped(points, name).into_iter().enumerate().map(|(look, (name, group))| {
        let points =
            group.iter().filter_map(|point| Some((point.case.clients.into(), point.spread(metric)?)));
        Series { name, style: Style::Trend(look), points: points.collect() }
    });
    // A narrow range is easier to read from zero.
    let medians = Spread::of(points.iter().filter_map(|point| point.median(metric)));
    let is_wide = metric != Metric::Throughput && medians.is_some_and(|all| all.most > 20.0 * all.least);
    Chart {
        name: format!("{}-{}", points[0].case.study.name(), metric.key().replace('_', "-")),
        title: title.to_owned(),
        x: ("Clients".to_owned(), Scale::Sizes),
        y: (metric.to_string(), if is_wide { Scale::Log } else { Scale::Linear }),
        series: series.collect(),
        bands: Vec::new(),
        seeds: format!("median and range of {}", all_seeds(points[0])),
    }
}
