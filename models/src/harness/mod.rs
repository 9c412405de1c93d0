//! The models of recipes: shipped clients, recipes and servers, judged by the simulator's checkers.
//!
//! A [`Plot`] says which recipe each client runs. A [`Cluster`] is one server over an abstract log, or
//! three over Zab. [`RecipeModel`] joins any two. `docs/model-checking.md` argues for each reduction.

mod client;
mod cluster;
mod ensemble;
mod locks;
mod lone;
mod model;
mod narration;
mod referee;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::hash::Hash;

use zksim_client::machine::Recipe;
use zksim_history::AttemptId;

use self::cluster::Cluster;
pub(crate) use self::locks::{ENSEMBLE, MUTEX, NAIVE};
use self::lone::Lone;
use self::model::RecipeModel;
use crate::Property;
use crate::check::{Bound, Bounds, Checkable};

const MOST_CLIENTS: usize = 5;

/// What the clients do. Each acquires, holds for any length of time and releases, once a round.
trait Plot: Send + Sync + 'static {
    type Recipe: Recipe + Clone + Eq + Hash + Debug + Send + Sync + 'static;

    /// Those of `mutual-exclusion`, `fencing` and `fifo` that the recipe promises.
    const PROMISES: &'static [Property] = Property::OF_GRANTS;
    /// Those for which a counterexample is the expected result.
    const BREAKS: &'static [Property] = &[];

    /// The machine for one attempt of a client, numbered from 0.
    fn recipe(client: usize, attempt: AttemptId) -> Self::Recipe;

    /// Whether two clients run the same recipe, so that it cannot matter which goes first.
    fn are_alike(_one: usize, _other: usize) -> bool {
        true
    }
}

/// The limits on the clients' side of a model.
#[derive(Clone, Copy, Debug)]
struct Limits {
    clients: usize,
    rounds: u8,
    faults: u8,
    /// Whether a fault may be anything, or only an expiry.
    has_every_fault: bool,
    reductions: Reductions,
}

/// The ways in which a model is made smaller or quicker. Only tests turn any off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Reductions {
    /// Each step of a machine is computed once.
    memoise: bool,
    /// Clients that are alike get their first nodes in the order of their numbers.
    symmetry: bool,
    /// Zxids say what has happened to the tree, not how many writes have failed.
    renumber: bool,
    /// A client that holds nothing takes a message at once, unless that grants it the lock.
    eager: bool,
    /// A step that is the only one possible joins the step before.
    merge: bool,
    /// A client that has finished keeps no state.
    retire: bool,
}

impl Reductions {
    const ALL: Self =
        Self { memoise: true, symmetry: true, renumber: true, eager: true, merge: true, retire: true };
}

impl Limits {
    fn of(bounds: &Bounds, faults: &str) -> Self {
        Self {
            clients: bounds["clients"] as usize,
            rounds: bounds["rounds"] as u8,
            faults: bounds[faults] as u8,
            has_every_fault: true,
            reductions: Reductions::ALL,
        }
    }
}

const fn clients(default: u32) -> Bound {
    Bound { name: "clients", about: "clients, each with a session", default, range: 2..=MOST_CLIENTS as u32 }
}

const fn rounds(default: u32) -> Bound {
    Bound { name: "rounds", about: "acquisitions by each client", default, range: 1..=4 }
}

const fn faults(default: u32) -> Bound {
    Bound { name: "faults", about: "faults that befall clients and their sessions", default, range: 0..=8 }
}

/// The model of a plot on one server, for the bounds [`clients`], [`rounds`] and [`faults`].
fn on_one_server<P: Plot>(bounds: &Bounds) -> Box<dyn Checkable> {
    let limits = Limits::of(bounds, "faults");
    Box::new(RecipeModel::<P, _>::new(Lone::new(limits.reductions), limits))
}
