//! What each action of the environment does to the servers and their links.

use zksim_history::Record;
use zksim_zab::Vote;

use super::node::Input;
use super::{Action, State, ZabModel};
use crate::check::wires::{SERVERS, server};

/// A state in the course of an action, and the records of the action so far, if anyone asks.
pub(super) struct Turn<'a> {
    pub model: &'a ZabModel,
    pub state: State,
    pub records: Option<Vec<Record>>,
}

impl Turn<'_> {
    pub fn input(&mut self, at: usize, input: Input) {
        let (model, state) = (self.model, &mut self.state);
        let transition = model.transition(at, state.nodes[at], input);
        state.nodes[at] = transition.node;
        for &(to, message) in &transition.sends {
            state.links[at][to] = model.wires.send(state.links[at][to], message);
        }
        for &from in &transition.closes {
            state.links[from][at] = model.wires.closed;
        }
        if let Some(records) = transition.records {
            state.observer = model.observe(state.observer, records);
            self.records.iter_mut().for_each(|all| all.extend_from_slice(&model.records[records]));
        }
    }

    pub fn act(&mut self, action: Action) -> Option<()> {
        let state = &mut self.state;
        match action {
            Action::Deliver { from, to } => {
                let message = self.model.wires.receive(&mut state.links[from][to])?;
                self.input(to, Input::Receive(server(from), message));
            }
            Action::FinishDiskStep(at) => self.input(at, Input::FinishDiskStep),
            Action::Propose(at) => {
                state.left.proposals -= 1;
                let number = self.model.budget.proposals - state.left.proposals;
                self.input(at, Input::Propose(number));
            }
            Action::Crash { at, outcome } => {
                state.left.crashes -= 1;
                state.joined.iter_mut().for_each(|joined| *joined &= !(1 << at));
                self.input(at, Input::Crash(outcome));
            }
            Action::Elect { leader, voter } => {
                state.left.elections -= 1;
                let [winner, loser] = [leader, voter].map(|at| self.stand(at));
                (winner? > loser?).then_some(())?;
                self.input(leader, Input::Nominate(server(leader)));
                self.follow(voter, leader);
            }
            Action::Join { follower, leader } => {
                if state.joined[leader] & 1 << follower != 0 {
                    state.left.rejoins = state.left.rejoins.checked_sub(1)?;
                }
                self.stand(follower)?;
                self.follow(follower, leader);
            }
            Action::GiveUp(at) => self.input(at, Input::GiveUp),
            Action::LoseLink { at, peer } => self.input(at, Input::LinkDown(server(peer))),
        }
        // Who joined a server matters only for as long as it leads.
        for at in SERVERS {
            if self.state.joined[at] != 0
                && self.model.node(&self.state, at).zab.nominee() != Some(server(at))
            {
                self.state.joined[at] = 0;
            }
        }
        Some(())
    }

    /// Makes a server give up its role, and returns its vote unless its disk is still busy.
    fn stand(&mut self, at: usize) -> Option<Vote> {
        self.input(at, Input::GiveUp);
        self.state.joined[at] = 0;
        self.model.node(&self.state, at).zab.candidacy()
    }

    pub fn follow(&mut self, follower: usize, leader: usize) {
        for (at, peer) in [(follower, leader), (leader, follower)] {
            self.input(at, Input::LinkUp(server(peer)));
            self.state.links[peer][at] = self.model.wires.empty;
        }
        self.state.joined[leader] |= 1 << follower;
        self.input(follower, Input::Nominate(server(leader)));
    }
}
