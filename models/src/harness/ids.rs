//! The models of the two kinds of id.

use zksim_client::machine::{Context, Input, Recipe};
use zksim_client::{Config, Reporting};
use zksim_history::RecipeEvent;
use zksim_recipes::machine::{Draw, Minter, Reservation, Reserver};

use super::plot::{Part, Plot, Usage, User};
use super::{clients, faults, on_one_server, rounds};
use crate::check::ModelInfo;
use crate::{Probe, Property};

pub(crate) const SEQUENTIAL_IDS: ModelInfo = ModelInfo {
    name: "sequential-ids",
    about: "Ids from sequential nodes, under a parent that is reaped and made again",
    bounds: &[clients(2), rounds(2), faults(1)],
    build: on_one_server::<Sequential>,
};

pub(crate) const SNOWFLAKE_IDS: ModelInfo = ModelInfo {
    name: "snowflake-ids",
    about: "Snowflake generators with too few machine ids, and a clock that stands still",
    bounds: &[clients(2), rounds(1), faults(2)],
    build: on_one_server::<Snowflake>,
};

const SPACE: &str = "/ids";
/// With every clock stuck at one time, only the reservations keep ids apart.
const WALL_MILLIS: i64 = 0;

pub(super) struct Sequential;

impl Plot for Sequential {
    type Recipe = Draw;

    const PROMISES: &[Property] = &[Property::UniqueIds];
    const PROBES: [&[Probe]; 2] = [&[Probe::IdAfterReaping], &[]];

    fn recipe(part: Part) -> Draw {
        Draw::new(part.attempt, SPACE, &Config::new("model"))
    }
}

impl Usage for Draw {
    fn user(&self) -> User {
        if self.status().is_none() { User::Waiting } else { User::Idle }
    }
}

pub(super) struct Snowflake;

impl Plot for Snowflake {
    type Recipe = Generator;

    const PROMISES: &[Property] = &[Property::UniqueIds];
    const PROBES: [&[Probe]; 2] = [&[Probe::IdIssued, Probe::MachineIdReused], &[]];

    fn recipe(part: Part) -> Generator {
        let reserver = Reserver::new(part.attempt, SPACE, part.rivals as u16, &Config::new("model"));
        Generator { reserver, used: None, has_asked_again: false }
    }
}

/// A reserver with a user, who takes the first id of each reservation and may ask for a second reservation.
///
/// Under one clock, reservations that overlap have the same first id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Generator {
    reserver: Reserver,
    used: Option<Reservation>,
    has_asked_again: bool,
}

impl Recipe for Generator {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        let is_first = input == Input::Started;
        self.reserver.handle(input, context);
        if is_first {
            self.reserver.reserve(None, WALL_MILLIS, context);
        }
        if let Ok(Some(reservation)) = self.reserver.status()
            && self.used.replace(reservation) != Some(reservation)
        {
            let id = Minter::new(reservation).mint(WALL_MILLIS).expect("a reservation gives one id at least");
            context.events().emit(|| RecipeEvent::Issued { space: SPACE.into(), id });
        }
    }

    fn is_finished(&self) -> bool {
        self.reserver.is_finished()
    }
}

impl Usage for Generator {
    fn user(&self) -> User {
        match self.reserver.status() {
            Ok(None) => User::Waiting,
            Ok(Some(_)) => User::Holding,
            Err(_) => User::Idle,
        }
    }

    fn option(&self) -> Option<&'static str> {
        (!self.has_asked_again).then_some("uses up its reservation")
    }

    fn take_option(&mut self, context: &mut Context<'_>) {
        self.has_asked_again = true;
        self.reserver.reserve(self.used, WALL_MILLIS, context);
    }
}
