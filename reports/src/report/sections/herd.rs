//! The fair lock against the naive one, as clients are added.

use super::{Content, Points, by_clients, clients, said};
use crate::Metric::{AcquireP50, Kilobytes, Queueing, Requests, Throughput, WakeUps};

pub const METHOD: &str = "The same clients take each lock, with no faults. A waiter for the fair lock watches the \
    node ahead of its own; every waiter for the naive lock watches one node. A release wakes only those whose watch \
    is set at that moment, and not those still retrying after the release before. Requests leave out pings. Traffic \
    is every byte between clients and servers, and queueing adds up what all requests waited for a server's CPU.";

pub fn content(points: Points<'_>) -> Content {
    let charts = [
        (WakeUps, "Clients woken by one release"),
        (Throughput, "Grants in a simulated second"),
        (Requests, "Requests for one grant"),
        (Kilobytes, "Bytes for one grant"),
        (Queueing, "Waiting for a server"),
        (AcquireP50, "Median time to acquire"),
    ];
    let charts = charts
        .map(|(metric, title)| by_clients(points, metric, title, |case| format!("{} lock", case.variant)));
    Content { finding: finding(points), charts: charts.into(), table: None }
}

fn finding(points: Points<'_>) -> Option<String> {
    let of_lock = |lock: &'static str| points.iter().filter(move |point| point.case.variant == lock);
    let (fewest, fair, naive) =
        (of_lock("fair").next()?, of_lock("fair").next_back()?, of_lock("naive").next_back()?);
    let mut finding = format!(
        "With {} clients, a release wakes on average {} of them under the naive lock and {} under the fair \
         lock. The naive lock makes {} grants a second at {} requests each, and the fair lock {} at {}.",
        clients(fair),
        said(naive, WakeUps)?,
        said(fair, WakeUps)?,
        said(naive, Throughput)?,
        said(naive, Requests)?,
        said(fair, Throughput)?,
        said(fair, Requests)?,
    );
    if fewest.case != fair.case {
        finding += &format!(
            " The fair lock pays for listing its queue: a grant moves {} kB with {} clients, and {} kB with {}.",
            said(fewest, Kilobytes)?,
            clients(fewest),
            said(fair, Kilobytes)?,
            clients(fair),
        );
    }
    Some(finding)
}
