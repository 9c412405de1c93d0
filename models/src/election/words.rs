//! Steps and states in plain words.

use zksim_zab::{Election, Notification, Stance};

use super::{Action, ElectionModel, State};
use crate::check::wires::{SERVERS, server};

pub(super) fn step(model: &ElectionModel, state: &State, action: Action) -> String {
    let mut text = match action {
        Action::Deliver { from, to } => {
            let heard = model.wires.peek(state.links[from][to]).expect("a vote is on its way");
            format!("{} hears that {} {}", server(to), server(from), stance(&model.wires.messages[heard]))
        }
        Action::Notice { at, peer } => {
            format!("{} notices that its link to {} is gone", server(at), server(peer))
        }
        Action::Connect { at, peer } => format!("{} connects to {}", server(at), server(peer)),
        Action::FireTimer(at) => format!("{} stops waiting", server(at)),
        Action::Restart(at) => format!("{} restarts", server(at)),
        Action::Crash(at) => format!("{} crashes", server(at)),
        Action::Break { at, peer } => format!("{} loses its link to {}", server(at), server(peer)),
    };
    let next = model.after(state, action);
    for at in SERVERS {
        let [before, after] = [state, &next].map(|state| model.node(state, at).map(Election::notification));
        if let Some(after) = after.filter(|_| after != before) {
            text += &format!("; {} now {}", server(at), stance(&after));
        }
    }
    text
}

pub(super) fn state(model: &ElectionModel, state: &State) -> Vec<String> {
    let nodes = SERVERS.map(|at| match model.node(state, at) {
        Some(election) => format!("{} {}", server(at), stance(&election.notification())),
        None => format!("{} is down", server(at)),
    });
    [nodes.into(), model.wires.describe(&state.links, stance)].concat()
}

fn stance(Notification { round, stance }: &Notification) -> String {
    match stance {
        Stance::Abstaining => "abstains".into(),
        Stance::Looking(vote) => format!("votes for {} in round {round}", vote.id),
        Stance::Settled(vote) => format!("has settled on {}", vote.id),
    }
}
