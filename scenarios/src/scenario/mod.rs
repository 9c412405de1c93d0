//! What a scenario file says.

mod cluster;
mod file;
mod group;
mod limits;
mod profile;
mod recipe;
mod sharing;
mod swarm;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use zksim_faults::{Between, FaultSpec, OneOrMore, stream};

pub use cluster::Cluster;
pub use file::ScenarioError;
pub use group::Group;
pub use limits::MAX_CLIENTS;
pub use profile::{CostOverrides, Profile};
pub use recipe::Recipe;

/// The newest format that this release reads, and the one it writes.
const FORMAT: u32 = 1;

/// A cluster, its clients and what goes wrong. With a seed, it decides a run completely.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// The version of the file's format.
    pub format: u32,
    /// What results call it. A file's name stands in for it.
    #[serde(skip)]
    pub name: String,
    /// What it is about, in a sentence.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The seed to use when none is given.
    #[serde(with = "file::seed")]
    pub seed: Option<u64>,
    /// What work costs. The seed picks one of a list.
    pub profile: OneOrMore<Profile>,
    /// Faults heal at this time, or sooner once the plan or the work is done.
    pub heal_by: Between<Duration>,
    /// A client that is still working at this time has failed.
    pub time_limit: Between<Duration>,
    /// Scales the `chance` of every fault, in per cent. The seed picks one of a list.
    pub fault_percent: Option<OneOrMore<u32>>,
    /// How many faults in a hundred are moved close to one moment. The seed picks one of a list.
    pub bunched_percent: Option<OneOrMore<u32>>,
    /// The servers.
    pub cluster: Cluster,
    /// Changes to the profile.
    #[serde(skip_serializing_if = "CostOverrides::is_empty")]
    pub costs: CostOverrides,
    /// The clients, numbered from 1 through all groups in order.
    pub clients: Vec<Group>,
    /// What goes wrong.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<FaultSpec>,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            format: FORMAT,
            name: "test".to_owned(),
            description: String::new(),
            seed: None,
            profile: Profile::Lan.into(),
            heal_by: Duration::from_secs(120).into(),
            time_limit: Duration::from_secs(3600).into(),
            fault_percent: None,
            bunched_percent: None,
            cluster: Cluster::default(),
            costs: CostOverrides::default(),
            clients: Vec::new(),
            faults: Vec::new(),
        }
    }
}

impl Scenario {
    /// The scenario that `seed` makes of this one, with every choice made. Under that seed it gives the
    /// same run. A fault is left out if its target is not among the servers and clients drawn.
    #[must_use]
    pub fn fixed(&self, seed: u64) -> Self {
        let random = &mut stream(seed, "scenario", 0);
        let groups =
            self.clients.iter().zip(0..).map(|(group, place)| group.fixed(&mut stream(seed, "group", place)));
        let mut fixed = Self {
            seed: Some(seed),
            profile: self.profile.draw(random).into(),
            heal_by: self.heal_by.draw(random).into(),
            time_limit: self.time_limit.draw(random).into(),
            cluster: self.cluster.fixed(random),
            clients: groups.collect(),
            faults: swarm::plan(self, seed).iter().map(FaultSpec::from).collect(),
            fault_percent: None,
            bunched_percent: None,
            format: FORMAT,
            name: self.name.clone(),
            description: self.description.clone(),
            costs: self.costs,
        };
        fixed.drop_impossible_faults();
        fixed
    }

    pub(crate) fn drop_impossible_faults(&mut self) {
        let (servers, clients) = (self.cluster.most_servers(), self.most_clients());
        self.faults.retain(|fault| fault.validate(servers.into(), clients).is_ok());
    }

    /// How many clients there are, at most.
    pub fn most_clients(&self) -> u32 {
        self.clients.iter().fold(0, |sum, group| sum.saturating_add(group.count.high))
    }

    /// Makes it `total` clients, shared among the groups as they are now, with at least one in each.
    pub fn scale_clients(&mut self, total: i64) -> Result<(), String> {
        let groups = self.clients.len() as i64;
        if !(groups..=MAX_CLIENTS.into()).contains(&total) {
            return Err(format!(
                "{total} clients is out of range: `{}` takes {groups} to {MAX_CLIENTS}",
                self.name
            ));
        }
        let (mut left, mut weight_left) = (total, i64::from(self.most_clients()));
        for (group, later_groups) in self.clients.iter_mut().zip((0..groups).rev()) {
            let weight = i64::from(group.count.high);
            let share = (left * weight).checked_div(weight_left).unwrap_or(0).clamp(1, left - later_groups);
            (left, weight_left) = (left - share, weight_left - weight);
            group.count = (share as u32).into();
        }
        Ok(())
    }
}
