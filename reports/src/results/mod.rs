//! The numbers behind a report. Their JSON is what a later report takes as its baseline.

mod metric;
mod observation;

use std::collections::BTreeMap;
use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Serialize};

pub use self::metric::Metric;
pub(crate) use self::metric::Spread;
use self::observation::Latencies;
pub(crate) use self::observation::{Grant, places};
pub use self::observation::{Observation, Observer, Totals};
use crate::faults::Band;

/// The version of the JSON. It changes when a figure changes its meaning.
const FORMAT: u32 = 1;
/// A distribution is sampled ten times for each nine of its percentile, up to p99.9.
const CURVE_STEPS: u32 = 30;

/// A question that a report asks of a set of runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Study {
    /// What each lock costs as clients are added.
    Herd,
    /// How long acquiring takes, by clients and servers.
    Latency,
    /// In what order each lock is granted.
    Fairness,
    /// The scenario with its own faults.
    Faults,
    /// What each way of losing the leader costs.
    Failover,
    /// How long a dead holder blocks the lock, by session timeout.
    DeadHolder,
}

impl Study {
    /// Every study, in the order of the page.
    pub const ALL: [Self; 6] =
        [Self::Herd, Self::Latency, Self::Fairness, Self::Faults, Self::Failover, Self::DeadHolder];

    /// Its name in files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Herd => "herd",
            Self::Latency => "latency",
            Self::Fairness => "fairness",
            Self::Faults => "faults",
            Self::Failover => "failover",
            Self::DeadHolder => "dead-holder",
        }
    }

    pub(crate) fn metrics(self) -> &'static [Metric] {
        use Metric::*;
        match self {
            Self::Herd => &[WakeUps, Requests, Kilobytes, Queueing, Throughput, AcquireP50],
            Self::Latency => &[AcquireP50, AcquireP99, AcquireP999, HandoverP50, HandoverP99, HandoverP999],
            Self::Fairness => &[PlacesLost, AcquireP50, AcquireP99, LongestWait],
            Self::Faults => {
                &[RequestP50, RequestP99, AcquireP50, AcquireP99, LongestWait, Throughput, Leaderless]
            }
            Self::Failover => &[Failover, LongestStall],
            Self::DeadHolder => &[Blocked],
        }
    }
}

/// One setting of a study. It displays as a name that is unique in a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// The study.
    pub study: Study,
    /// What else sets it apart: the lock, the fault, or the session timeout. It may be empty.
    pub variant: String,
    /// How many clients.
    pub clients: u32,
    /// How many servers.
    pub servers: u8,
    /// The longest session timeout that a client asks for.
    pub session_timeout_seconds: f64,
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { study, variant, clients, servers, .. } = self;
        let dash = if variant.is_empty() { "" } else { "-" };
        write!(formatter, "{}{dash}{variant}-{clients}-clients-{servers}-servers", study.name())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub seed: u64,
    pub trace_hash: String,
    pub exercised: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub violation: Option<String>,
    pub figures: BTreeMap<Metric, f64>,
}

/// The runs of one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    #[serde(flatten)]
    pub(crate) case: Case,
    pub(crate) runs: Vec<Run>,
    /// Percentiles of all runs together, each with its milliseconds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) acquire_curve: Vec<(f64, f64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) handover_curve: Vec<(f64, f64)>,
    /// Those of the first run, where the study draws them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) grants: Vec<Grant>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) faults: Vec<Band>,
}

/// To six decimals, so that files stay short and read back as they were written.
fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

impl Point {
    /// Keeps what the case's study needs of its runs.
    pub fn new(case: Case, observations: &[Observation]) -> Self {
        let run = |seen: &Observation| {
            let Totals { seed, trace_hash, exercised, violation, .. } = seen.totals.clone();
            let figure = |metric: &Metric| Some((*metric, rounded(seen.figure(*metric)?)));
            Run {
                seed,
                trace_hash,
                exercised,
                violation,
                figures: case.study.metrics().iter().filter_map(figure).collect(),
            }
        };
        let curve = |latencies: fn(&Observation) -> &Latencies| {
            let mut pooled = Latencies::default();
            for seen in observations.iter().filter(|_| case.study == Study::Latency) {
                pooled.0 += &latencies(seen).0;
            }
            let quantiles = (0..=CURVE_STEPS).map(|step| rounded(1.0 - 0.1_f64.powf(f64::from(step) / 10.0)));
            quantiles
                .filter_map(|quantile| Some((rounded(quantile * 100.0), pooled.millis_at(quantile)?)))
                .collect()
        };
        let drawn = observations.first().filter(|_| matches!(case.study, Study::Fairness | Study::Faults));
        Self {
            runs: observations.iter().map(run).collect(),
            acquire_curve: curve(|seen| &seen.acquire),
            handover_curve: curve(|seen| &seen.handover),
            grants: drawn.map(|seen| seen.grants.clone()).unwrap_or_default(),
            faults: drawn.map(|seen| seen.faults.clone()).unwrap_or_default(),
            case,
        }
    }

    pub(crate) fn spread(&self, metric: Metric) -> Option<Spread> {
        Spread::of(self.runs.iter().filter_map(|run| run.figures.get(&metric).copied()))
    }

    pub(crate) fn median(&self, metric: Metric) -> Option<f64> {
        self.spread(metric).map(|spread| spread.median)
    }
}

/// Everything that a report shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    /// What was studied: a scenario's name.
    pub title: String,
    /// The command that gives these results again.
    pub command: String,
    /// The costs that applied.
    pub profile: String,
    /// The cases and their runs.
    pub points: Vec<Point>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl Results {
    /// The files of a report that can be a baseline: all of its figures, and those of `herd.svg`.
    pub const BASELINES: [&str; 2] = ["results.json", "herd.json"];

    /// Reads the `results.json` of a report.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        match serde_json::from_str::<Versioned<()>>(json)?.format {
            FORMAT => serde_json::from_str(json),
            other => {
                Err(Error::custom(format!("it has format {other}, and this release reads format {FORMAT}")))
            }
        }
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string_pretty(&Versioned { format: FORMAT, content: self }).expect("the keys are text")
            + "\n"
    }

    pub(crate) fn of_study(&self, study: Study) -> Vec<&Point> {
        self.points.iter().filter(|point| point.case.study == study).collect()
    }

    /// How many runs there were.
    pub fn runs(&self) -> usize {
        self.points.iter().map(|point| point.runs.len()).sum()
    }

    /// How many of them exercised nothing, and so have no figures.
    pub fn unexercised(&self) -> usize {
        self.points.iter().flat_map(|point| &point.runs).filter(|run| !run.exercised).count()
    }

    /// Each run that broke a property, in words.
    pub fn failures(&self) -> Vec<String> {
        let failure =
            |case: &Case, run: &Run| Some(format!("{case}, seed {}: {}", run.seed, run.violation.as_ref()?));
        self.points
            .iter()
            .flat_map(|point| point.runs.iter().filter_map(|run| failure(&point.case, run)))
            .collect()
    }
}
