//! The model of the service registry.

use zksim_client::Config;
use zksim_client::machine::{Context, Input, Recipe};
use zksim_recipes::Instance;
use zksim_recipes::machine::{Directory, Offer};

use super::plot::{Part, Plot, Usage, User};
use super::{clients, faults, on_one_server, rounds};
use crate::check::ModelInfo;
use crate::{Probe, Property};

pub(crate) const REGISTRY: ModelInfo = ModelInfo {
    name: "registry",
    about: "One consumer follows a service, whose providers come and go",
    bounds: &[clients(3), rounds(1), faults(1)],
    build: on_one_server::<Registry>,
};

const SERVICE: &str = "/service";

/// The first client consumes, and the others provide.
pub(super) struct Registry;

impl Plot for Registry {
    type Recipe = Party;

    const PROMISES: &[Property] = &[Property::Discovery];
    const PROBES: [&[Probe]; 2] = [&[Probe::ProviderDropped], &[Probe::ProviderReturned]];
    const STAYS: bool = true;

    fn recipe(Part { client, attempt, .. }: Part) -> Party {
        if client == 0 {
            return Party::Consumer(Directory::new(attempt, SERVICE.into()));
        }
        let id = format!("provider-{}", client + 1);
        let instance = Instance::new("service", &id, "localhost", 80);
        Party::Provider(Offer::new(attempt, &format!("{SERVICE}/{id}"), &instance, &Config::new("model")))
    }

    fn are_alike(one: usize, other: usize) -> bool {
        one > 0 && other > 0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Party {
    Consumer(Directory),
    Provider(Offer),
}

impl Recipe for Party {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        match self {
            Self::Consumer(directory) => directory.handle(input, context),
            Self::Provider(offer) => offer.handle(input, context),
        }
    }

    fn is_finished(&self) -> bool {
        match self {
            Self::Consumer(directory) => directory.is_finished(),
            Self::Provider(offer) => offer.is_finished(),
        }
    }
}

impl Usage for Party {
    fn user(&self) -> User {
        match self {
            Self::Consumer(_) => User::Waiting,
            Self::Provider(_) => User::Holding,
        }
    }
}
