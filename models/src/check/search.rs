//! A model as stateright sees it: claims judged in one pass, panics caught, and a switch to stop.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use stateright::Property;
use zksim_history::Record;

use super::{Claim, Ending, Model, Step, leap};

/// The property that breaks when the shipped code panics.
pub(super) const ASSERTIONS: &str = "assertions";

/// A state, or the message of the panic that took its place.
pub(super) type Reached<M> = Result<<M as Model>::State, Arc<str>>;

/// Runs shipped code, whose assertions are properties too.
fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Arc<str>> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic: Box<dyn Any + Send>| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("an assertion has failed: {}", text.unwrap_or("no message")).into()
    })
}

/// A model with its claims, and what has been found of them.
pub(super) struct Subject<M: Model> {
    pub model: M,
    pub claims: Vec<Claim<M>>,
    /// By claim, then by witness.
    pub witnessed: Vec<Vec<AtomicBool>>,
    /// By claim.
    pub broken: Vec<AtomicBool>,
    pub panicked: AtomicBool,
}

impl<M: Model> Subject<M> {
    pub fn new(model: M) -> Self {
        let claims = model.claims();
        for claim in &claims {
            assert!(!claim.is_promised || !claim.witnesses.is_empty(), "`{}` has no witness", claim.name);
        }
        let unset = |count| (0..count).map(|_| AtomicBool::new(false)).collect();
        Self {
            witnessed: claims.iter().map(|claim| unset(claim.witnesses.len())).collect(),
            broken: unset(claims.len()),
            panicked: AtomicBool::new(false),
            claims,
            model,
        }
    }

    pub fn start(&self) -> Reached<M> {
        guarded(|| self.model.start())
    }

    /// A start that panics has no history to tell.
    pub fn prologue(&self) -> Vec<Record> {
        guarded(|| self.model.prologue()).unwrap_or_default()
    }

    pub fn actions(&self, reached: &Reached<M>, actions: &mut Vec<M::Action>) {
        if let Ok(state) = reached {
            self.model.actions(state, actions);
        }
    }

    pub fn next(&self, reached: &Reached<M>, action: &M::Action) -> Option<Reached<M>> {
        let state = reached.as_ref().ok()?;
        guarded(|| self.model.next(state, action)).transpose()
    }

    pub fn leap(
        &self,
        reached: &Reached<M>,
        action: M::Action,
        each: impl FnMut(&M::Action),
    ) -> Option<Reached<M>> {
        let state = reached.as_ref().ok()?;
        guarded(|| leap(&self.model, state, action, each)).transpose()
    }

    /// Every step of a run of leaps.
    pub fn spell_out(&self, leaps: &[M::Action]) -> Vec<M::Action> {
        let (mut reached, mut steps) = (self.start(), Vec::new());
        for action in leaps {
            let next = self.leap(&reached, action.clone(), |step| steps.push(step.clone()));
            reached = next.expect("a model takes the same steps every time");
        }
        steps
    }

    /// A step that panics cannot tell what it did, so it is shown as it is.
    pub fn narrate(&self, reached: &Reached<M>, action: &M::Action) -> Step {
        let step = reached.as_ref().ok().and_then(|state| guarded(|| self.model.narrate(state, action)).ok());
        step.unwrap_or_else(|| Step { text: format!("{action:?}"), records: Vec::new() })
    }

    /// What is wrong with a state, as far as one property goes.
    pub fn objection(&self, property: &str, reached: &Reached<M>) -> Option<String> {
        match reached {
            Err(panic) => (property == ASSERTIONS).then(|| panic.to_string()),
            Ok(state) => self.object(self.claims.iter().find(|claim| claim.name == property)?, state),
        }
    }

    /// Notes what a state witnesses and breaks, and says whether every promise holds in it.
    pub fn judge(&self, reached: &Reached<M>) -> bool {
        let Ok(state) = reached else {
            self.panicked.store(true, Relaxed);
            return false;
        };
        let mut holds = true;
        for (index, claim) in self.claims.iter().enumerate() {
            for ((_, is_reached), witnessed) in claim.witnesses.iter().zip(&self.witnessed[index]) {
                if !witnessed.load(Relaxed) && is_reached(&self.model, state) {
                    witnessed.store(true, Relaxed);
                }
            }
            if !self.broken[index].load(Relaxed) && self.object(claim, state).is_some() {
                self.broken[index].store(true, Relaxed);
                holds &= !claim.is_promised;
            }
        }
        holds
    }

    fn object(&self, claim: &Claim<M>, state: &M::State) -> Option<String> {
        guarded(|| (claim.objection)(&self.model, state)).unwrap_or_else(|panic| Some(panic.to_string()))
    }
}

/// One pass of stateright over a subject.
pub(super) struct Search<M: Model> {
    subject: Arc<Subject<M>>,
    /// Once it is set, no state has a successor, so the workers run dry.
    pub ending: OnceLock<Ending>,
    /// The workers are done, and stateright needs successors again to rebuild a path.
    pub replaying: AtomicBool,
}

impl<M: Model> Search<M> {
    /// stateright overwrites a discovery with every later one. So it is given one property, under
    /// this name, which fails only once.
    pub const PROPERTY: &str = "claims";

    pub fn new(subject: &Arc<Subject<M>>) -> Self {
        Self { subject: Arc::clone(subject), ending: OnceLock::new(), replaying: AtomicBool::new(false) }
    }

    /// False only for the one state that ends the search with a counterexample.
    fn goes_on(&self, reached: &Reached<M>) -> bool {
        self.ending.get().is_some()
            || self.subject.judge(reached)
            || self.ending.set(Ending::Counterexample).is_err()
    }
}

impl<M: Model> stateright::Model for Search<M> {
    type State = Reached<M>;
    type Action = M::Action;

    fn init_states(&self) -> Vec<Self::State> {
        vec![self.subject.start()]
    }

    fn actions(&self, reached: &Self::State, actions: &mut Vec<Self::Action>) {
        if self.ending.get().is_none() || self.replaying.load(Relaxed) {
            self.subject.actions(reached, actions);
        }
    }

    fn next_state(&self, reached: &Self::State, action: Self::Action) -> Option<Self::State> {
        self.subject.leap(reached, action, |_| {})
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(Self::PROPERTY, Self::goes_on)]
    }
}
