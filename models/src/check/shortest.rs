//! The shortest run that breaks a property.
//!
//! stateright's breadth-first search keeps a whole path for each state of its frontier, which runs out
//! of memory on spaces that its depth-first search exhausts. This one keeps a link to the parent.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::Model;
use super::intern::fingerprint;
use super::run::Meter;
use super::search::Subject;

/// Nothing, if a budget runs out first.
pub(super) fn run<M: Model>(
    subject: &Subject<M>,
    property: &str,
    mut meter: Meter<'_>,
) -> Option<Vec<M::Action>> {
    let start = subject.start();
    let mut seen = FxHashSet::from_iter([fingerprint(&start)]);
    let mut frontier = VecDeque::from([start]);
    // For each state in the order found: its parent's place, and which of the parent's actions led here.
    let mut origins = vec![(0, 0)];
    let mut actions = Vec::new();
    let mut place = 0_u32;
    loop {
        let reached = frontier.pop_front()?;
        if subject.objection(property, &reached).is_some() {
            return Some(replay(subject, &origins, place));
        }
        if place.is_multiple_of(4096) && meter.read(seen.len() as u64).is_some() {
            return None;
        }
        subject.actions(&reached, &mut actions);
        for (choice, action) in (0..).zip(actions.drain(..)) {
            if let Some(next) = subject.next(&reached, &action).filter(|next| seen.insert(fingerprint(next)))
            {
                origins.push((place, choice));
                frontier.push_back(next);
            }
        }
        place = place.checked_add(1)?;
    }
}

fn replay<M: Model>(subject: &Subject<M>, origins: &[(u32, u32)], mut place: u32) -> Vec<M::Action> {
    let mut choices = Vec::new();
    while place != 0 {
        let (parent, choice) = origins[place as usize];
        choices.push(choice);
        place = parent;
    }
    let mut reached = subject.start();
    let take = |choice: u32| {
        let mut actions = Vec::new();
        subject.actions(&reached, &mut actions);
        let action = actions.swap_remove(choice as usize);
        reached = subject.next(&reached, &action).expect("a model takes the same steps every time");
        action
    };
    choices.into_iter().rev().map(take).collect()
}
