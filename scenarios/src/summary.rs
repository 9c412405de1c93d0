//! Totals over many runs, which add up in any order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use zksim_models::{Probe, Status, Verdict};

use crate::RunResult;

const SEEDS_KEPT_PER_CAUSE: usize = 10;

/// What a set of runs came to. Only `wall_seconds` depends on how they were run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// How many runs.
    pub runs: u64,
    /// How many broke a property.
    pub failed: u64,
    /// How many broke none, but exercised nothing.
    pub unexercised: u64,
    /// How many were run twice, to check determinism.
    pub run_twice: u64,
    /// Whether some of the seeds that were asked for were not run.
    pub interrupted: bool,
    /// Real time, added up over shards.
    pub wall_seconds: f64,
    /// Simulated time.
    pub simulated_seconds: f64,
    /// The sum of the runs' trace hashes, as 16 hex digits.
    #[serde(with = "hex")]
    pub trace_hash: u64,
    /// Records in the histories.
    pub events: u64,
    /// Guards handed out.
    pub grants: u64,
    /// Leaders established.
    pub elections: u64,
    /// Sessions that a leader ended.
    pub expiries: u64,
    /// Guards excused from `mutual-exclusion`.
    pub excused_guards: u64,
    /// The most clients that one change woke, in any run.
    pub most_woken_at_once: u32,
    /// How many faults of each kind struck.
    pub faults_fired: BTreeMap<String, u64>,
    /// How each property fared.
    pub properties: BTreeMap<String, Verdict>,
    /// In how many runs each hard case was reached.
    pub probes: BTreeMap<Probe, u64>,
    /// The failures, by the first property that broke and how.
    pub causes: BTreeMap<String, Cause>,
}

/// Failures that look alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    /// How many runs.
    pub runs: u64,
    /// The lowest of their seeds.
    pub seeds: Vec<u64>,
}

impl From<&RunResult> for Summary {
    fn from(run: &RunResult) -> Self {
        let mut faults_fired = BTreeMap::new();
        for fault in &run.faults {
            *faults_fired.entry(fault.kind.clone()).or_default() += 1;
        }
        let cause = run.cause().map(|name| (name, Cause { runs: 1, seeds: vec![run.seed] }));
        Self {
            runs: 1,
            failed: u64::from(cause.is_some()),
            unexercised: u64::from(cause.is_none() && !run.exercised),
            simulated_seconds: run.simulated_seconds.round(),
            trace_hash: u64::from_str_radix(&run.trace_hash, 16).expect("a trace hash is hex"),
            events: run.events,
            grants: run.measures.grants,
            elections: run.measures.elections,
            expiries: run.measures.expiries,
            excused_guards: run.excused_guards,
            most_woken_at_once: run.measures.most_woken_at_once,
            faults_fired,
            properties: run.properties.clone(),
            probes: run.probes.iter().map(|probe| (*probe, 1)).collect(),
            causes: cause.into_iter().collect(),
            ..Self::default()
        }
    }
}

impl RunResult {
    /// What sets its failure apart from others: the first property that broke, and how.
    pub(crate) fn cause(&self) -> Option<String> {
        let first = self.violations.first()?;
        Some(format!("{}: {}", first.property, without_particulars(&first.message)))
    }
}

/// Blanks the names, paths and times in a message, so that one bug's failures share it.
fn without_particulars(message: &str) -> String {
    const WORDS_KEPT: usize = 16;
    let is_particular =
        |word: &str| !word.contains(".rs:") && word.contains(|c: char| c.is_ascii_digit() || c == '/');
    let mut words: Vec<_> =
        message.split_whitespace().map(|word| if is_particular(word) { "_" } else { word }).collect();
    words.dedup();
    words.truncate(WORDS_KEPT);
    words.join(" ")
}

impl Summary {
    /// Adds other runs to these.
    pub fn merge(&mut self, other: Self) {
        self.runs += other.runs;
        self.failed += other.failed;
        self.unexercised += other.unexercised;
        self.run_twice += other.run_twice;
        self.interrupted |= other.interrupted;
        self.wall_seconds += other.wall_seconds;
        self.simulated_seconds += other.simulated_seconds;
        self.trace_hash = self.trace_hash.wrapping_add(other.trace_hash);
        self.events += other.events;
        self.grants += other.grants;
        self.elections += other.elections;
        self.expiries += other.expiries;
        self.excused_guards += other.excused_guards;
        self.most_woken_at_once = self.most_woken_at_once.max(other.most_woken_at_once);
        merge_maps(&mut self.faults_fired, other.faults_fired, |count, more| *count += more);
        merge_maps(&mut self.probes, other.probes, |count, more| *count += more);
        merge_maps(&mut self.properties, other.properties, |verdict, other| {
            verdict.broken += other.broken;
            verdict.unpromised += other.unpromised;
            if verdict.status == Status::NotPromised || other.status == Status::Broken {
                verdict.status = other.status;
            }
        });
        merge_maps(&mut self.causes, other.causes, |cause, other| {
            cause.runs += other.runs;
            cause.seeds.extend(other.seeds);
            cause.seeds.sort_unstable();
            cause.seeds.truncate(SEEDS_KEPT_PER_CAUSE);
        });
    }

    /// Whether it says less than was asked: it was interrupted, or most of its runs exercised nothing.
    pub fn is_incomplete(&self) -> bool {
        self.interrupted || Self::is_mostly_idle(self.runs, self.unexercised)
    }

    /// Whether there were no runs, or most of them exercised nothing.
    pub fn is_mostly_idle(runs: u64, unexercised: u64) -> bool {
        runs == 0 || unexercised * 2 > runs
    }

    /// The hard cases that no run reached.
    pub fn probes_missed(&self) -> impl Iterator<Item = Probe> {
        Probe::ALL.iter().copied().filter(|probe| !self.probes.contains_key(probe))
    }
}

fn merge_maps<K: Ord, V>(map: &mut BTreeMap<K, V>, other: BTreeMap<K, V>, merge: impl Fn(&mut V, V)) {
    for (key, value) in other {
        match map.get_mut(&key) {
            Some(known) => merge(known, value),
            None => _ = map.insert(key, value),
        }
    }
}

/// JSON readers round numbers past 2^53.
mod hex {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(hash: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{hash:016x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        u64::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(serde::de::Error::custom)
    }
}
