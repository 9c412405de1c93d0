//! stateright's explorer, which walks a model's states in a browser.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::Ipv4Addr;
use std::sync::Arc;

use stateright::{Model as _, Property};

use super::Model;
use super::search::{ASSERTIONS, Reached, Subject};

/// Serves on loopback until the process ends.
pub(super) fn serve<M: Model>(model: M, port: u16) {
    Explored(Arc::new(Subject::new(model))).checker().serve((Ipv4Addr::LOCALHOST, port));
}

/// The explorer prints values with `Debug`, and an interned state prints as numbers. So a value
/// travels with the words for it.
#[derive(Clone)]
struct Worded<T>(T, Arc<dyn Fn() -> String + Send + Sync>);

impl<T: PartialEq> PartialEq for Worded<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T: Hash> Hash for Worded<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

impl<T> fmt::Debug for Worded<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.1())
    }
}

struct Explored<M: Model>(Arc<Subject<M>>);

impl<M: Model> Explored<M> {
    fn worded(&self, reached: Reached<M>) -> Worded<Reached<M>> {
        let (subject, shown) = (Arc::clone(&self.0), reached.clone());
        let words =
            move || shown.as_ref().map_or_else(ToString::to_string, |state| subject.model.describe(state));
        Worded(reached, Arc::new(words))
    }

    fn claim_holds<const INDEX: usize>(&self, state: &Worded<Reached<M>>) -> bool {
        self.0.objection(self.0.claims[INDEX].name, &state.0).is_none()
    }
}

impl<M: Model> stateright::Model for Explored<M> {
    type State = Worded<Reached<M>>;
    type Action = Worded<M::Action>;

    fn init_states(&self) -> Vec<Self::State> {
        vec![self.worded(self.0.start())]
    }

    fn actions(&self, state: &Self::State, worded: &mut Vec<Self::Action>) {
        let mut actions = Vec::new();
        self.0.actions(&state.0, &mut actions);
        worded.extend(actions.into_iter().filter(|action| self.0.next(&state.0, action).is_some()).map(
            |action| {
                let (subject, reached, told) = (Arc::clone(&self.0), state.0.clone(), action.clone());
                Worded(action, Arc::new(move || subject.narrate(&reached, &told).text))
            },
        ));
    }

    fn next_state(&self, state: &Self::State, action: Self::Action) -> Option<Self::State> {
        self.0.next(&state.0, &action.0).map(|next| self.worded(next))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        // stateright takes plain functions, which can know their claim only by a constant.
        macro_rules! conditions {
            ($($index:literal)*) => { [$(Self::claim_holds::<$index> as fn(&Self, &Self::State) -> bool),*] };
        }
        let conditions = conditions!(0 1 2 3 4 5 6 7 8 9 10 11);
        assert!(self.0.claims.len() <= conditions.len(), "too many claims: {}", self.0.claims.len());
        let claims = self.0.claims.iter().zip(conditions);
        let assertions = Property::<Self>::always(ASSERTIONS, |_, state| state.0.is_ok());
        claims.map(|(claim, holds)| Property::always(claim.name, holds)).chain([assertions]).collect()
    }
}
