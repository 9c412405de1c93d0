//! The scenario behind each case of a report.

use std::time::Duration;

use anyhow::{Result, anyhow};
use zksim_reports::{Case, Study};
use zksim_scenarios::faults::{FaultSpec, Kind, Signal, Target};
use zksim_scenarios::{Experiment, Profile, Scenario, built_in};

use crate::choice::{LOCKS, use_lock};

const STORM_SIZES: [u32; 5] = [10, 30, 100, 300, 1000];
/// A single storm of a few clients turns on a few races, so the smaller ones are repeated.
const GRANTS_FOR_HERD: u32 = 1000;
/// Enough for a 99.9th percentile in each run.
const GRANTS_FOR_LATENCY: u32 = 2000;
/// A naive lock's work grows with the rounds and the square of the clients. This much takes seconds.
const MOST_HERD_WORK: u64 = 1_000_000;
const LONGEST_RUN: Duration = Duration::from_secs(86_400);
/// The scenario's own `time_limit` does not allow for a fault that a study adds.
const TIME_FOR_A_FAULT: Duration = Duration::from_secs(3600);
const SESSION_TICKS: [u32; 4] = [2, 5, 10, 20];
const LEADER_FAULTS: [Kind; 4] = [Kind::Kill, Kind::PowerLoss, Kind::Pause, Kind::Isolate];

/// The workloads from which the cases are made.
pub struct Plan {
    pub title: String,
    /// For the studies that add clients.
    storm: Scenario,
    /// For the others.
    steady: Scenario,
    herd_sizes: Vec<u32>,
    latency_sizes: Vec<u32>,
    is_standard: bool,
}

impl Plan {
    /// The standard workloads, or the user's. What a file leaves to the seed is settled once, so that runs compare.
    pub fn new(own: Option<Scenario>, seed: u64, sizes: &[u32], profile: Option<Profile>) -> Self {
        let settle = |scenario: Scenario| {
            let mut scenario = scenario.fixed(seed);
            scenario.clients.retain(|group| group.count.high > 0);
            scenario.profile = profile.map_or(scenario.profile, Into::into);
            scenario
        };
        let is_standard = own.is_none();
        let storm = own.clone().or_else(|| built_in("lock-storm")).expect("it is built in");
        let steady = own
            .unwrap_or_else(|| Scenario::parse("steady", include_str!("steady.toml")).expect("it is valid"));
        let (storm, steady) = (without_faults(&settle(storm)), settle(steady));

        let mut herd_sizes = match sizes {
            [] if is_standard => STORM_SIZES.into(),
            [] => sizes_around(&storm),
            _ => sizes.to_vec(),
        };
        herd_sizes.sort_unstable();
        herd_sizes.dedup();
        let step = if sizes.is_empty() && is_standard { 2 } else { 1 };
        let latency_sizes = herd_sizes.iter().copied().step_by(step).collect();
        let title =
            if is_standard { "Locks under contention and faults".to_owned() } else { steady.name.clone() };
        Self { title, storm, steady, herd_sizes, latency_sizes, is_standard }
    }

    pub fn profile(&self) -> String {
        let is_changed = self.steady.costs != Default::default();
        format!("{}{}", if is_changed { "modified " } else { "" }, self.steady.profile.0[0])
    }

    pub fn cases(&self, studies: impl Iterator<Item = Study>) -> Result<Vec<(Case, Experiment)>> {
        let mut cases = Vec::new();
        for study in studies {
            for (variant, mut scenario) in self.variants(study)? {
                let timeouts = scenario.clients.iter().map(|group| group.session_timeout.high);
                let case = Case {
                    study,
                    variant,
                    clients: scenario.most_clients(),
                    servers: scenario.cluster.most_servers(),
                    session_timeout_seconds: timeouts.max().unwrap_or_default().as_secs_f64(),
                };
                (scenario.name, scenario.description) = (case.to_string(), String::new());
                cases.push((case, Experiment::new(scenario)?));
            }
        }
        Ok(cases)
    }

    fn variants(&self, study: Study) -> Result<Vec<(String, Scenario)>> {
        let calm = without_faults(&self.steady);
        let takes_locks = calm.clients.iter().any(|group| group.recipe.0[0].is_lock());
        Ok(match study {
            Study::Faults => vec![(String::new(), self.steady.clone())],
            _ if !takes_locks => Vec::new(),
            Study::Herd => self.storms(&self.herd_sizes)?.iter().flat_map(with_each_lock).collect(),
            Study::Latency => self
                .storms(&self.latency_sizes)?
                .iter()
                .flat_map(|storm| self.on_each_ensemble(storm))
                .collect(),
            Study::Fairness if self.is_standard => with_each_lock(&saturated(calm)).collect(),
            Study::Fairness => {
                let affordable = self.herd_sizes[self.herd_sizes.len() - 1];
                self.storms(&[calm.most_clients().min(affordable)])?.iter().flat_map(with_each_lock).collect()
            }
            Study::Failover => {
                LEADER_FAULTS.map(|kind| (kind.to_string(), losing_the_leader(&calm, kind))).into()
            }
            Study::DeadHolder => SESSION_TICKS.map(|ticks| losing_a_holder(&calm, ticks)).into(),
        })
    }

    fn storms(&self, sizes: &[u32]) -> Result<Vec<Scenario>> {
        let scale = |clients: &u32| {
            let mut storm = self.storm.clone();
            // More clients take longer to have their turns, which is no failure to finish.
            let longer = storm.time_limit.high * clients.div_ceil(storm.most_clients().max(1));
            storm.time_limit = longer.min(LONGEST_RUN).into();
            if self.is_standard {
                storm.clients[0].rounds = (GRANTS_FOR_HERD / clients.max(&1)).max(1).into();
            }
            storm.scale_clients((*clients).into()).map(|()| storm).map_err(|cause| anyhow!(cause))
        };
        sizes.iter().map(scale).collect()
    }

    fn on_each_ensemble(&self, storm: &Scenario) -> [(String, Scenario); 3] {
        [1, 3, 5].map(|servers| {
            let mut storm = storm.clone();
            storm.cluster.servers = servers.into();
            if self.is_standard {
                storm.clients[0].rounds = GRANTS_FOR_LATENCY.div_ceil(storm.most_clients()).into();
            }
            (String::new(), storm)
        })
    }
}

fn without_faults(scenario: &Scenario) -> Scenario {
    Scenario { faults: Vec::new(), ..scenario.clone() }
}

/// The scenario's own size, and the nearest others that are quick to run.
fn sizes_around(scenario: &Scenario) -> Vec<u32> {
    let (own, groups) = (scenario.most_clients(), scenario.clients.len() as u32);
    let rounds = scenario.clients.iter().map(|group| u64::from(group.rounds.high)).max().unwrap_or(1);
    let largest = ((MOST_HERD_WORK / rounds.max(1)).isqrt() as u32).max(groups).max(2);
    let top = (own * 10).min(largest);
    let sizes = [top / 10, top * 3 / 10, top, own].into_iter();
    sizes.filter(|size| (groups.max(2)..=largest).contains(size)).collect()
}

fn with_each_lock(scenario: &Scenario) -> impl Iterator<Item = (String, Scenario)> + use<> {
    let with_lock = |lock| {
        let mut scenario = scenario.clone();
        use_lock(&mut scenario, lock).then(|| (lock.to_string(), scenario))
    };
    LOCKS.map(with_lock).into_iter().flatten()
}

/// Order matters only while there is a queue.
fn saturated(mut steady: Scenario) -> Scenario {
    steady.clients[0].think = (Duration::ZERO..=Duration::from_millis(100)).into();
    steady.clients[0].rounds = 15.into();
    steady
}

/// A fault that strikes at a grant in the first half of the work.
fn at_a_grant(scenario: &Scenario, kind: Kind, target: Target) -> FaultSpec {
    let grants = scenario.clients.iter().filter(|group| group.recipe.0[0].is_lock());
    let grants = grants
        .fold(0_u32, |sum, group| sum.saturating_add(group.count.high.saturating_mul(group.rounds.high)));
    FaultSpec::new(kind, target).on(Signal::Granted).nth(1..=(grants / 2).clamp(1, 200))
}

fn with_only(calm: &Scenario, fault: FaultSpec) -> Scenario {
    let time_limit = (calm.time_limit.high + TIME_FOR_A_FAULT).min(LONGEST_RUN).into();
    Scenario { faults: vec![fault], heal_by: time_limit, time_limit, ..calm.clone() }
}

fn losing_the_leader(calm: &Scenario, kind: Kind) -> Scenario {
    let fault = at_a_grant(calm, kind, Target::Leader).lasts(Duration::from_secs(60));
    let mut scenario = with_only(calm, fault);
    scenario.cluster.servers = calm.cluster.most_servers().max(3).into();
    scenario
}

fn losing_a_holder(calm: &Scenario, session_ticks: u32) -> (String, Scenario) {
    let timeout = calm.cluster.tick.high * session_ticks;
    let fault = at_a_grant(calm, Kind::Kill, Target::Source);
    let mut scenario = with_only(calm, fault);
    scenario.clients.iter_mut().for_each(|group| group.session_timeout = timeout.into());
    (format!("{}s", timeout.as_secs_f64()), scenario)
}
