//! Scenario files, workloads, sweeps and shrinking: test coordination code under simulated faults.
//!
//! ```
//! use std::time::Duration;
//! use zksim_scenarios::prelude::*;
//!
//! simulate(0..3, |sim| {
//!     let counter = Resource::fenced(0);
//!     sim.clients(3, move |client, env| {
//!         let counter = counter.clone();
//!         async move {
//!             let guard = Mutex::new(&client, "/lock")?.acquire().await?;
//!             if let Ok(seen) = counter.read(&env, guard.token()).await {
//!                 _ = counter.write(&env, &seen, seen.value + 1).await;
//!             }
//!             Ok(())
//!         }
//!     });
//!     sim.fault(FaultSpec::new(Kind::Pause, Target::Holder).lasts(Duration::from_secs(10)));
//! });
//! ```
//!
//! [`simulate`] panics on a failure, as a test should. To get results instead, make an [`Experiment`] of a
//! [`Scenario`], and run one seed of it or a [`Sweep`].

mod built_in;
mod determinism;
mod resource;
mod run;
mod scenario;
mod shard;
mod shrink;
mod simulation;
mod summary;
mod sweep;
mod test;
mod workload;

pub use built_in::{BUILT_IN, HEADLINE, built_in};
pub use resource::{Fenced, Reading, Resource};
pub use run::{FiredFault, Measures, Percentiles, Run, RunResult, Violation};
pub use scenario::{Cluster, CostOverrides, Group, MAX_CLIENTS, Profile, Recipe, Scenario, ScenarioError};
pub use shard::Shard;
pub use shrink::Shrunk;
pub use simulation::{Experiment, Outcome, Simulation};
pub use summary::{Cause, Summary};
pub use sweep::{Sweep, SweepResult};
pub use test::{simulate, simulate_with};
pub use workload::{OnTimeout, Protection};
pub use {
    zksim_client as client, zksim_faults as faults, zksim_history as history, zksim_recipes as recipes,
};

/// What a test usually needs.
pub mod prelude {
    pub use zksim_client::{ANY_VERSION, Client, Config, ConnectionState, CreateMode, ErrorCode, Zxid};
    pub use zksim_faults::{Direction, FaultSpec, Kind, Operation, Signal, Target};
    pub use zksim_host::Env;
    pub use zksim_models::Property;
    pub use zksim_recipes::*;

    pub use crate::{Outcome, Resource, Simulation, Sweep, simulate, simulate_with};
}
