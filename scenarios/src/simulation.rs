//! A scenario together with the code that runs in it.

use std::sync::Arc;

use zksim_client::Client;
use zksim_faults::FaultSpec;
use zksim_history::Record;
use zksim_host::{BoxFuture, Env};
use zksim_models::Property;

use crate::{Group, Recipe, Scenario, ScenarioError};

/// What a client's own code returns. An error fails the run, as it would fail a test.
pub type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

pub(crate) type Program = Arc<dyn Fn(Client, Env) -> BoxFuture<Outcome> + Send + Sync>;
pub(crate) type Invariant = Box<dyn FnMut(&Record) -> Result<(), String> + Send>;

/// One run, while it is being described.
#[derive(Default)]
pub struct Simulation {
    /// The cluster, costs, groups and faults, as a file would give them.
    pub scenario: Scenario,
    /// For the `custom` groups, in order.
    pub(crate) programs: Vec<Program>,
    pub(crate) invariants: Vec<(String, Invariant)>,
    pub(crate) waived: Vec<(String, Property)>,
}

impl Simulation {
    /// Sets the number of servers: 1, 3 (the default) or 5.
    pub fn servers(&mut self, servers: u8) {
        self.scenario.cluster.servers = servers.into();
    }

    /// Adds clients that each run `program`, and returns their group to adjust.
    ///
    /// A client that is killed and restarted runs it again from the top. It must take time, tasks and
    /// randomness from its [`Env`].
    pub fn clients<F>(
        &mut self,
        count: u32,
        program: impl Fn(Client, Env) -> F + Send + Sync + 'static,
    ) -> &mut Group
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        self.programs.push(Arc::new(move |client, env| Box::pin(program(client, env))));
        self.scenario.clients.push_mut(Group {
            recipe: Recipe::Custom.into(),
            count: count.into(),
            ..Group::default()
        })
    }

    /// Adds a fault.
    pub fn fault(&mut self, fault: FaultSpec) {
        self.scenario.faults.push(fault);
    }

    /// Checks something after every event. `check` must not call an [`Env`] or a [`Client`].
    pub fn invariant(
        &mut self,
        name: &str,
        check: impl FnMut(&Record) -> Result<(), String> + Send + 'static,
    ) {
        self.invariants.push((name.to_owned(), Box::new(check)));
    }

    /// Checks something once, when every client has finished and the faults have healed.
    pub fn at_rest(&mut self, name: &str, mut check: impl FnMut() -> Result<(), String> + Send + 'static) {
        let at_rest = zksim_history::WorldEvent::AtRest.into();
        self.invariant(name, move |record| if record.event == at_rest { check() } else { Ok(()) });
    }

    /// Says that the locks at and below `path` do not promise a property, such as [`Property::Fifo`].
    pub fn waive(&mut self, path: &str, property: Property) {
        self.waived.push((path.to_owned(), property));
    }
}

/// What a seed is run against: a scenario, and any code of the user's that goes with it.
#[derive(Clone)]
pub struct Experiment {
    scenario: Arc<Scenario>,
    /// Called afresh for each run, so that no state passes from one to the next.
    describe: Arc<dyn Fn(&mut Simulation) + Send + Sync>,
}

impl Experiment {
    /// The experiment that a scenario describes by itself.
    pub fn new(scenario: Scenario) -> Result<Self, ScenarioError> {
        Self::describe(move |simulation| simulation.scenario.clone_from(&scenario))
    }

    /// The experiment that `describe` sets up. It is called again for every run.
    pub fn describe(
        describe: impl Fn(&mut Simulation) + Send + Sync + 'static,
    ) -> Result<Self, ScenarioError> {
        let mut sample = Simulation::default();
        describe(&mut sample);
        Self { scenario: Arc::default(), describe: Arc::new(describe) }.with_scenario(sample.scenario)
    }

    /// The same code in another scenario, such as a shrunk one. It needs a `custom` group for each program.
    pub fn with_scenario(&self, scenario: Scenario) -> Result<Self, ScenarioError> {
        scenario.validate()?;
        let experiment = Self { scenario: Arc::new(scenario), describe: self.describe.clone() };
        let groups =
            experiment.scenario.clients.iter().filter(|group| group.recipe.0.contains(&Recipe::Custom));
        let (groups, programs) = (groups.count(), experiment.code().programs.len());
        if groups != programs {
            let cause = format!(
                "it has {groups} `custom` group(s) for {programs} program(s); a scenario with a test's own code is \
                 replayed by running that test with ZKSIM_SCENARIO set to the file"
            );
            return Err(ScenarioError { origin: experiment.scenario.name.clone(), line: None, cause });
        }
        Ok(experiment)
    }

    /// Its scenario.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    pub(crate) fn code(&self) -> Simulation {
        let mut simulation = Simulation::default();
        (self.describe)(&mut simulation);
        simulation
    }
}
