//! What is measured in a run, and how it varies over runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::number;

macro_rules! metrics {
    ($($variant:ident = $key:literal, $label:literal, $unit:literal;)*) => {
        /// One figure of a run. Times are simulated.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Metric {
            $(#[doc = $label] #[serde(rename = $key)] $variant,)*
        }

        impl Metric {
            /// Its name in JSON and CSV.
            pub(crate) fn key(self) -> &'static str {
                match self { $(Self::$variant => $key,)* }
            }

            fn label(self) -> &'static str {
                match self { $(Self::$variant => $label,)* }
            }

            fn unit(self) -> &'static str {
                match self { $(Self::$variant => $unit,)* }
            }
        }
    };
}

metrics! {
    WakeUps = "wake_ups_per_release", "Wake-ups", "per release";
    Requests = "requests_per_grant", "Requests", "per grant";
    Kilobytes = "kilobytes_per_grant", "Client traffic", "kB per grant";
    Queueing = "queueing_ms_per_grant", "Server queueing", "ms per grant";
    Throughput = "grants_per_second", "Throughput", "grants/s";
    AcquireP50 = "acquire_p50_ms", "Acquire p50", "ms";
    AcquireP99 = "acquire_p99_ms", "Acquire p99", "ms";
    AcquireP999 = "acquire_p999_ms", "Acquire p99.9", "ms";
    HandoverP50 = "handover_p50_ms", "Hand-over p50", "ms";
    HandoverP99 = "handover_p99_ms", "Hand-over p99", "ms";
    HandoverP999 = "handover_p999_ms", "Hand-over p99.9", "ms";
    RequestP50 = "request_p50_ms", "Request p50", "ms";
    RequestP99 = "request_p99_ms", "Request p99", "ms";
    LongestWait = "longest_wait_ms", "Longest wait", "ms";
    PlacesLost = "most_places_lost", "Furthest set back", "places";
    Leaderless = "leaderless_seconds", "Without a leader", "s";
    Failover = "failover_seconds", "Until a new leader", "s";
    LongestStall = "longest_stall_seconds", "Longest time without a grant", "s";
    Blocked = "blocked_seconds", "Lock blocked by a dead holder", "s";
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.label(), self.unit())
    }
}

/// The middle and the ends of repeated measurements. It displays as `median (least–most)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    /// The middle one, or halfway between the two.
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

impl Spread {
    /// The spread of some values, if there are any.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let (least, most) = (*values.first()?, *values.last()?);
        Some(Self { median: values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]), least, most })
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, least, most] = [self.median, self.least, self.most].map(number);
        if least == most {
            formatter.write_str(&median)
        } else {
            write!(formatter, "{median} ({least}–{most})")
        }
    }
}
