//! The simulator, as its users drive it.

mod built_in;
mod files;
mod own_code;

use zksim_scenarios::{Experiment, built_in};

fn experiment(name: &str) -> Experiment {
    Experiment::new(built_in(name).unwrap()).unwrap()
}
