//! Liveness as a property of single states, because stateright's `eventually` misses cycles.

use std::hash::Hash;

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::intern::fingerprint;

/// Follows a fair, fault-free run from a state, to see that it reaches its goal within a bound.
///
/// Such runs soon merge, so it remembers how far each state was from the goal.
#[derive(Debug)]
pub struct FairRuns {
    most_steps: u32,
    distances: DashMap<u64, u32, FxBuildHasher>,
}

impl FairRuns {
    /// Runs that may take `most_steps`.
    pub fn new(most_steps: u32) -> Self {
        Self { most_steps, distances: DashMap::default() }
    }

    /// Takes the one fair `step` from each state until `is_goal`. The error is the state in which
    /// the run stuck or ran out of steps. Pass the same two functions every time.
    pub fn reach<State: Clone + Hash>(
        &self,
        start: &State,
        is_goal: impl Fn(&State) -> bool,
        step: impl Fn(&State) -> Option<State>,
    ) -> Result<(), State> {
        let (mut state, mut passed) = (start.clone(), Vec::new());
        let rest = loop {
            let key = fingerprint(&state);
            let known = self.distances.get(&key).map(|distance| *distance);
            match known.or_else(|| is_goal(&state).then_some(0)) {
                Some(rest) if passed.len() as u32 + rest <= self.most_steps => break rest,
                _ if passed.len() as u32 == self.most_steps => return Err(state),
                _ => state = step(&state).ok_or(state)?,
            }
            passed.push(key);
        };
        for (key, distance) in passed.into_iter().rev().zip(rest + 1..) {
            self.distances.insert(key, distance);
        }
        Ok(())
    }
}
