//! How long acquiring and handing over take, by clients and by servers.

use super::{Content, Points, all_seeds, by_clients, clients, listed, said};
use crate::Metric::{AcquireP50, AcquireP99, AcquireP999, HandoverP50, HandoverP99, HandoverP999};
use crate::chart::{Chart, Scale, Series, Style};
use crate::table::counted;
use crate::{Case, Point};

pub const METHOD: &str = "There are no faults. Acquire runs from asking for a lock to holding it. Hand-over runs \
    from a release to the grant of a client that was already waiting. A client asks again only after its last round, \
    so these are the waits of a closed loop. A percentile is left out where a run has too few samples for it.";

fn servers(case: &Case) -> String {
    counted(case.servers.into(), "server")
}

pub fn content(points: Points<'_>) -> Content {
    let mut sizes: Vec<_> = points.iter().map(|point| point.case.clients).collect();
    sizes.sort_unstable();
    let middle = sizes[sizes.len() / 2];
    let middle: Vec<_> = points.iter().copied().filter(|point| point.case.clients == middle).collect();
    let charts = vec![
        by_clients(points, AcquireP50, "Acquire, median", servers),
        by_clients(points, HandoverP50, "Hand-over, median", servers),
        by_clients(points, AcquireP99, "Acquire, 99th percentile", servers),
        by_clients(points, HandoverP99, "Hand-over, 99th percentile", servers),
        by_clients(points, AcquireP999, "Acquire, 99.9th percentile", servers),
        by_clients(points, HandoverP999, "Hand-over, 99.9th percentile", servers),
        distribution(&middle, "Acquire", |point| &point.acquire_curve),
        distribution(&middle, "Hand-over", |point| &point.handover_curve),
    ];
    Content { finding: finding(points, &middle), charts, table: None }
}

fn distribution(points: Points<'_>, what: &str, curve: fn(&Point) -> &[(f64, f64)]) -> Chart {
    let series = |(look, point): (usize, &&Point)| {
        Series::exact(servers(&point.case), Style::Curve(look), curve(point).iter().copied())
    };
    Chart {
        name: format!("latency-{}-distribution", what.to_lowercase()),
        title: format!("{what} with {} clients", clients(points[0])),
        x: ("Percentile".to_owned(), Scale::Nines),
        y: (format!("{what} (ms)"), Scale::Linear),
        series: points.iter().enumerate().map(series).collect(),
        bands: Vec::new(),
        seeds: format!("all samples of {}", all_seeds(points[0])),
    }
}

fn finding(points: Points<'_>, middle: Points<'_>) -> Option<String> {
    let usual = middle[middle.len() / 2];
    let with_usual_servers = points.iter().filter(|point| point.case.servers == usual.case.servers);
    let by_size = with_usual_servers
        .map(|point| Some(format!("{} ms with {} clients", said(point, AcquireP50)?, clients(point))));
    let by_servers = middle
        .iter()
        .map(|point| Some(format!("{} ms on {}", said(point, HandoverP50)?, servers(&point.case))));
    Some(format!(
        "On {}, the median acquire takes {}. With {} clients, the median hand-over takes {}.",
        servers(&usual.case),
        listed(by_size)?,
        clients(usual),
        listed(by_servers)?,
    ))
}
