//! One run of an experiment.

mod cast;
mod measures;
mod promises;
mod recorder;
mod result;
mod script;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use zksim_faults::expand;
use zksim_models::JudgeConfig;
use zksim_world::Setup;

use self::cast::Processes;
pub use self::measures::{Measures, Percentiles};
use self::recorder::Recorder;
pub use self::result::{FiredFault, Run, RunResult, Violation};
use crate::Experiment;

/// Filled inside the simulation, and emptied outside it when the run is over.
type SharedRecorder = Arc<Mutex<Option<Recorder>>>;

impl Experiment {
    /// Runs one seed.
    pub fn run(&self, seed: u64) -> RunResult {
        self.perform(seed, false).result
    }

    /// Runs one seed and keeps its history. The run is the same.
    pub fn record(&self, seed: u64) -> Run {
        self.perform(seed, true)
    }

    fn perform(&self, seed: u64, keep_history: bool) -> Run {
        let scenario = Arc::new(self.scenario().fixed(seed));
        let recorder = SharedRecorder::default();
        let outcome = zksim_world::run(seed, {
            let (experiment, scenario, recorder) = (self.clone(), scenario.clone(), recorder.clone());
            move || {
                let code = experiment.code();
                let config = promises::judge_config(&scenario, &code.waived);
                let bounds = config.bounds();
                *recorder.lock() = Some(Recorder::new(config, code.invariants, keep_history));
                let observer = recorder.clone();
                let setup = Setup {
                    servers: scenario.cluster.most_servers(),
                    clients: scenario.most_clients(),
                    costs: scenario.costs.over(scenario.profile.0[0]),
                    plan: expand(&scenario.faults, seed),
                    observer: Box::new(move |record| {
                        if let Some(recorder) = &mut *observer.lock() {
                            recorder.observe(record);
                        }
                    }),
                };
                (setup, Processes::new(scenario, seed, code.programs, recorder, bounds))
            }
        });
        // A run that blocked inside an invariant keeps its recorder, and one that panicked early has none.
        let recorder = recorder.try_lock_for(Duration::from_secs(1)).and_then(|mut recorder| recorder.take());
        let recorder = recorder.unwrap_or_else(|| Recorder::new(JudgeConfig::default(), Vec::new(), false));
        recorder.conclude(&scenario, seed, outcome)
    }
}
