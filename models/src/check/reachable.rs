//! Every state of a small model, for comparing it with and without a reduction.

use std::hash::Hash;

use rustc_hash::FxHashSet;

use super::Model;

/// How many states the model reaches, and all that `view` sees in them.
pub(crate) fn reachable<M: Model, View: Eq + Hash>(
    model: &M,
    view: impl Fn(&M, &M::State) -> View,
) -> (usize, FxHashSet<View>) {
    let mut pending = vec![model.start()];
    let mut seen = FxHashSet::from_iter(pending.clone());
    let mut actions = Vec::new();
    while let Some(state) = pending.pop() {
        model.actions(&state, &mut actions);
        let successors = actions.drain(..).filter_map(|action| model.next(&state, &action));
        pending.extend(successors.filter(|next| seen.insert(next.clone())));
    }
    (seen.len(), seen.iter().map(|state| view(model, state)).collect())
}
