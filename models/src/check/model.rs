//! What a model gives the runner.

use std::fmt::Debug;
use std::hash::Hash;

use zksim_history::Record;

/// Ends a leap, should it be going round in circles.
const LONGEST_LEAP: usize = 200;

/// An environment for shipped machines: what can happen next, and what must always be true.
///
/// Every method must be a function of its arguments. A panic in [`Model::start`] or [`Model::next`] is
/// taken for a failed assertion of the shipped code, and is reported with a counterexample like a broken claim.
pub trait Model: Send + Sync + Sized + 'static {
    /// Everything at one moment. It is cloned and hashed for every step, so keep it to a few
    /// [`Id`](super::Id)s and counters.
    type State: Clone + Eq + Hash + Debug + Send + Sync + 'static;
    /// One thing that can happen.
    type Action: Clone + PartialEq + Debug + Send + Sync + 'static;

    /// Where every run starts.
    fn start(&self) -> Self::State;

    /// Adds what can happen in a state. The bounds must make the reachable states finite.
    fn actions(&self, state: &Self::State, actions: &mut Vec<Self::Action>);

    /// The state after an action, or `None` if it turns out impossible or out of bounds.
    fn next(&self, state: &Self::State, action: &Self::Action) -> Option<Self::State>;

    /// The only action of a state that no claim needs to see. The search passes through such a state
    /// without storing it.
    fn forced(&self, _state: &Self::State) -> Option<Self::Action> {
        None
    }

    /// The properties to check, with the witnesses that these bounds can reach.
    fn claims(&self) -> Vec<Claim<Self>>;

    /// What it takes for granted besides its bounds. Every result repeats these.
    fn assumptions(&self) -> Vec<&'static str> {
        Vec::new()
    }

    /// The events that led up to [`Model::start`].
    fn prologue(&self) -> Vec<Record> {
        Vec::new()
    }

    /// Tells a step of a counterexample.
    fn narrate(&self, state: &Self::State, action: &Self::Action) -> Step;

    /// A state as the explorer shows it.
    fn describe(&self, state: &Self::State) -> String;

    /// How likely a random walk is to take an action, against the others. Faults that weigh as much as
    /// deliveries are all spent in the first few steps.
    fn weight(&self, _action: &Self::Action) -> u32 {
        1
    }
}

/// Takes an action, and then those that are [`Model::forced`]. `each` hears of one before it is taken.
pub(crate) fn leap<M: Model>(
    model: &M,
    state: &M::State,
    action: M::Action,
    mut each: impl FnMut(&M::Action),
) -> Option<M::State> {
    each(&action);
    let mut state = model.next(state, &action)?;
    for _ in 0..LONGEST_LEAP {
        let Some(action) = model.forced(&state) else { break };
        each(&action);
        state = model.next(&state, &action)?;
    }
    Some(state)
}

/// One step of a counterexample.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// What happens, in plain words.
    pub text: String,
    /// The events that it causes. The runner sets their times.
    pub records: Vec<Record>,
}

type Test<M, Answer> = Box<dyn Fn(&M, &<M as Model>::State) -> Answer + Send + Sync>;

/// A property of every reachable state.
pub struct Claim<M: Model> {
    pub(super) name: &'static str,
    pub(super) objection: Test<M, Option<String>>,
    pub(super) is_promised: bool,
    pub(super) witnesses: Vec<(&'static str, Test<M, bool>)>,
}

impl<M: Model> Claim<M> {
    /// A claim that holds wherever `objection` finds nothing wrong to describe. It needs a witness.
    pub fn always(
        name: &'static str,
        objection: impl Fn(&M, &M::State) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { name, objection: Box::new(objection), is_promised: true, witnesses: Vec::new() }
    }

    /// Adds a hard case that some state must reach, or else the claim held for want of a test.
    pub fn witness(
        mut self,
        name: &'static str,
        is_reached: impl Fn(&M, &M::State) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.witnesses.push((name, Box::new(is_reached)));
        self
    }

    /// Makes a counterexample the expected result, and its absence a failure. The search goes on
    /// through the states that break it.
    pub fn expected_to_break(self) -> Self {
        Self { is_promised: false, ..self }
    }
}
