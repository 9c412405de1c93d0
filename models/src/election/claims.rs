//! What must hold in every state, and the hard cases that put it to the test.
//!
//! Two servers may both believe that they have won. Discovery resolves that, in the `zab` model.

use zksim_history::ServerId;
use zksim_zab::{Election, Timer};

use super::{Action, ElectionModel, State, words};
use crate::check::Claim;
use crate::check::wires::{SERVERS, index, server};

pub(super) fn all(has_faults: bool) -> Vec<Claim<ElectionModel>> {
    let fit_winner = Claim::always("fit-winner", |model, state| {
        let worst = server(2);
        let settler = SERVERS.into_iter().find(|&at| winner(model, state, at) == Some(worst))?;
        Some(format!("{} has settled on {worst}, whose history is behind both others'", server(settler)))
    })
    .witness("the best history wins", |model, state| leader(model, state) == Some(server(0)))
    .witness("the second best wins", |model, state| leader(model, state) == Some(server(1)));

    let mut progress = Claim::always("progress", |model: &ElectionModel, state| {
        let step = |state: &State| fair_action(model, state).map(|action| model.after(state, action));
        let end = model.fair_runs.reach(state, |state| leader(model, state).is_some(), step).err()?;
        let end = words::state(model, &end).join("; ");
        Some(format!("a run without faults agrees on no leader in time, and ends thus: {end}"))
    })
    .witness("two servers believe that they have won", |model, state| {
        SERVERS.into_iter().filter(|&at| winner(model, state, at) == Some(server(at))).count() > 1
    });
    if has_faults {
        progress = progress.witness("a server has settled on one that is down", |model, state| {
            state.nodes[0].is_none() && winner(model, state, 1) == Some(server(0))
        });
    }
    vec![fit_winner, progress]
}

fn winner(model: &ElectionModel, state: &State, at: usize) -> Option<ServerId> {
    model.node(state, at)?.winner()
}

/// The running server on which every running server has settled, once the network is quiet.
pub(super) fn leader(model: &ElectionModel, state: &State) -> Option<ServerId> {
    let mut winners = SERVERS.into_iter().filter_map(|at| model.node(state, at)).map(Election::winner);
    let first = winners.next()??;
    let is_agreed = winners.all(|other| other == Some(first));
    let is_quiet = || model.network_actions(state).next().is_none();
    (is_agreed && state.nodes[index(first)].is_some() && is_quiet()).then_some(first)
}

/// The network is faster than any timer, and the wait to settle is shorter than a round.
/// A crashed server stays down unless a majority needs it.
pub(super) fn fair_action(model: &ElectionModel, state: &State) -> Option<Action> {
    let fire = |wanted| {
        let is_set = |&at: &usize| {
            model.node(state, at).and_then(Election::timer).is_some_and(|(timer, _)| timer == wanted)
        };
        SERVERS.into_iter().find(is_set).map(Action::FireTimer)
    };
    let spare = || SERVERS.into_iter().filter(|&at| state.nodes[at].is_none()).nth(1).map(Action::Restart);
    model
        .network_actions(state)
        .next()
        .or_else(spare)
        .or_else(|| fire(Timer::Settle))
        .or_else(|| fire(Timer::NewRound))
}
