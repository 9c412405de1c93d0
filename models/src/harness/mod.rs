//! The models of recipes: shipped clients, recipes and servers, judged by the simulator's checkers.
//!
//! A [`Plot`] says which recipe each client runs. A [`Cluster`] is one server over an abstract log, or
//! three over Zab. [`RecipeModel`] joins any two. `docs/model-checking.md` argues for each reduction.

mod claims;
mod client;
mod cluster;
mod ensemble;
pub(crate) mod ids;
pub(crate) mod locks;
mod lone;
mod model;
mod narration;
mod plot;
mod referee;
pub(crate) mod registry;
mod schedule;
#[cfg(test)]
mod tests;

use self::cluster::Cluster;
use self::lone::Lone;
use self::model::RecipeModel;
use self::plot::Plot;
use crate::Property;
use crate::check::{Bound, Bounds, Checkable};

const MOST_CLIENTS: usize = 5;

/// The limits on the clients' side of a model.
#[derive(Clone, Copy, Debug)]
struct Limits {
    clients: usize,
    rounds: u8,
    faults: u8,
    /// If not, every hold is brief, and the only fault is an expiry that races a create.
    has_every_move: bool,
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
    /// A client takes a message at once, unless that ends its guard.
    eager: bool,
    /// While a proposal is uncommitted, only the client that caused it is heard.
    focus: bool,
    /// A request that concerns no other client goes first.
    private: bool,
    /// A step that is the only one possible joins the step before.
    merge: bool,
    /// A client that has finished keeps no state.
    retire: bool,
}

impl Reductions {
    const ALL: Self = Self {
        memoise: true,
        symmetry: true,
        renumber: true,
        eager: true,
        focus: true,
        private: true,
        merge: true,
        retire: true,
    };
}

impl Limits {
    fn of(bounds: &Bounds, faults: &str) -> Self {
        Self {
            clients: bounds["clients"] as usize,
            rounds: bounds["rounds"] as u8,
            faults: bounds[faults] as u8,
            has_every_move: true,
            reductions: Reductions::ALL,
        }
    }
}

const fn clients(default: u32) -> Bound {
    Bound { name: "clients", about: "clients, each with a session", default, range: 2..=MOST_CLIENTS as u32 }
}

const fn rounds(default: u32) -> Bound {
    Bound { name: "rounds", about: "times that each client runs its recipe", default, range: 1..=4 }
}

const fn faults(default: u32) -> Bound {
    Bound { name: "faults", about: "faults that befall clients and their sessions", default, range: 0..=8 }
}

/// The model of a plot on one server, for the bounds [`clients`], [`rounds`] and [`faults`].
fn on_one_server<P: Plot>(bounds: &Bounds) -> Box<dyn Checkable> {
    Box::new(lone::<P>(Limits::of(bounds, "faults")))
}

fn lone<P: Plot>(limits: Limits) -> RecipeModel<P, Lone> {
    // A lock with no queue takes its place in line from the zxid of a refused create.
    let dates_refusals = P::BREAKS.contains(&Property::Fifo);
    RecipeModel::new(Lone::new(limits.reductions, dates_refusals), limits)
}
