//! A group of clients that do the same thing.

use std::time::Duration;

use rand::RngExt;
use serde::{Deserialize, Serialize};
use zksim_faults::{Between, OneOrMore, Stream};

use crate::{OnTimeout, Protection, Recipe};

/// One `[[clients]]` table. Each client is a process of its own, with one session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Group {
    /// What they do. The seed picks one of a list.
    pub recipe: OneOrMore<Recipe>,
    /// How many there are.
    pub count: Between<u32>,
    /// The share of seeds, from 0 to 1, whose runs have this group at all.
    pub chance: Option<f64>,
    /// The node under which they work. By default `/` and the recipe's name, or `/registry`.
    pub path: Option<String>,
    /// Spreads their rounds at random over this many nodes below `path`.
    pub spread: Option<Between<u32>>,
    /// The session timeout that they ask for.
    pub session_timeout: Between<Duration>,
    /// When each connects, drawn for each client.
    #[serde(skip_serializing_if = "is_default")]
    pub connect_at: Between<Duration>,
    /// When each starts its work, or as soon after as it is connected. Drawn for each client.
    #[serde(skip_serializing_if = "is_default")]
    pub start_at: Between<Duration>,
    /// How many times each does its work. A client that restarts carries on from where it was.
    pub rounds: Between<u32>,
    /// How long each holds what it acquired, drawn for each round.
    pub hold: Between<Duration>,
    /// How long each waits between rounds, drawn for each round.
    #[serde(skip_serializing_if = "is_default")]
    pub think: Between<Duration>,
    /// How long an acquire may wait, drawn for each round. By default, for ever.
    pub acquire_timeout: Option<Between<Duration>>,
    /// What a client does when that time runs out.
    #[serde(skip_serializing_if = "is_default")]
    pub on_timeout: OnTimeout,
    /// A counter that each holder reads, and then writes at the end of its hold.
    pub resource: Option<Protection>,
    /// How many permits a semaphore has. By default, 2.
    pub permits: Option<u32>,
    /// How many machine ids there are for snowflakes. By default, 1,024.
    pub machines: Option<u16>,
    /// Whether each closes its session when it is done.
    #[serde(skip_serializing_if = "is_default")]
    pub close: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Default for Group {
    fn default() -> Self {
        Self {
            recipe: Recipe::Fair.into(),
            count: 1.into(),
            chance: None,
            path: None,
            spread: None,
            session_timeout: Duration::from_secs(4).into(),
            connect_at: Between::default(),
            start_at: Between::default(),
            rounds: 1.into(),
            hold: Between::default(),
            think: Between::default(),
            acquire_timeout: None,
            on_timeout: OnTimeout::default(),
            resource: None,
            permits: None,
            machines: None,
            close: false,
        }
    }
}

impl Group {
    pub(crate) fn fixed(&self, random: &mut Stream) -> Self {
        let present = self.chance.is_none_or(|chance| random.random_bool(chance));
        let session_millis = self.session_timeout.draw(random).as_millis() as u64;
        let recipe = self.recipe.draw(random);
        Self {
            recipe: recipe.into(),
            hold: if recipe.holds() { self.hold } else { Between::default() },
            count: if present { self.count.draw(random) } else { 0 }.into(),
            chance: None,
            spread: self.spread.map(|spread| spread.draw(random).into()),
            session_timeout: Duration::from_millis(session_millis).into(),
            rounds: self.rounds.draw(random).into(),
            ..self.clone()
        }
    }

    /// The recipe of a fixed group.
    pub(crate) fn recipe(&self) -> Recipe {
        self.recipe.0[0]
    }

    /// The node under which a fixed group works.
    pub(crate) fn root(&self) -> String {
        self.root_of(self.recipe())
    }

    pub(crate) fn root_of(&self, recipe: Recipe) -> String {
        self.path.clone().unwrap_or_else(|| recipe.default_path())
    }

    pub(crate) fn permits(&self) -> u32 {
        self.permits.unwrap_or(2)
    }
}
