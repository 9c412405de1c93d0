//! A session and the recipes that run on it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use zksim_history::Time;
use zksim_wire::{ConnectResponse, Reply, SessionId};

use super::session::Session;
use super::{Context, Input, Output, Recipe, RecipeId, SessionConfig, Timer};

/// One whole client. Each call is one step, which leaves its results in the [`Output`].
///
/// A model may hold `now` constant and fire any of [`Router::timers`] at any moment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Router<R> {
    session: Session,
    recipes: BTreeMap<RecipeId, R>,
    deadlines: BTreeSet<(Time, RecipeId)>,
    needing_lease: usize,
}

impl<R: Recipe> Router<R> {
    /// A client that starts to connect.
    pub fn new(config: SessionConfig, now: Time, output: &mut Output) -> Self {
        let session = Session::new(config, now, output);
        Self { session, recipes: BTreeMap::new(), deadlines: BTreeSet::new(), needing_lease: 0 }
    }

    /// The session, connected or not.
    pub fn session(&self) -> Option<SessionId> {
        self.session.id()
    }

    /// Whether closing is complete.
    pub fn is_closed(&self) -> bool {
        self.session.is_closed()
    }

    /// A recipe that has not finished.
    pub fn recipe(&self, id: RecipeId) -> Option<&R> {
        self.recipes.get(&id)
    }

    /// Every timer that is set.
    pub fn timers(&self) -> impl Iterator<Item = (Time, Timer)> {
        let recipes = self.deadlines.iter().map(|&(deadline, id)| (deadline, Timer::Recipe(id)));
        self.session.timers(self.needing_lease > 0).chain(recipes)
    }

    /// The earliest timer.
    pub fn next_timer(&self) -> Option<(Time, Timer)> {
        let recipe = self.deadlines.first().map(|&(deadline, id)| (deadline, Timer::Recipe(id)));
        self.session.timers(self.needing_lease > 0).chain(recipe).min()
    }

    /// Fires a timer that is set.
    pub fn handle_timer(&mut self, timer: Timer, now: Time, output: &mut Output) {
        self.session.handle_timer(timer, now, output);
        self.settle(now, output);
    }

    /// The connection that was asked for is open.
    pub fn handle_connected(&mut self, now: Time, output: &mut Output) {
        self.session.handle_connected(now, output);
    }

    /// The server answered the handshake.
    pub fn handle_handshake(&mut self, response: &ConnectResponse, now: Time, output: &mut Output) {
        self.session.handle_handshake(response, now, output);
        self.settle(now, output);
    }

    /// A frame came. Its xid matters only for pings and credentials: the rest are answered in order.
    pub fn handle_reply(&mut self, reply: Reply, now: Time, output: &mut Output) {
        self.session.handle_reply(reply, now, output);
        self.settle(now, output);
    }

    /// The connection broke, or could not be opened.
    pub fn handle_disconnected(&mut self, now: Time, output: &mut Output) {
        self.session.handle_disconnected(now, output);
        self.settle(now, output);
    }

    /// Drops every recipe and ends the session.
    pub fn close(&mut self, now: Time, output: &mut Output) {
        self.session.close(now, output);
        self.settle(now, output);
    }

    /// Adds a recipe under an id that no unfinished one has. A client that is closing just drops it.
    pub fn start(&mut self, id: RecipeId, recipe: R, now: Time, output: &mut Output) {
        if self.session.is_closing() {
            return;
        }
        self.needing_lease += usize::from(recipe.needs_lease());
        self.move_deadline(id, Time::NEVER, recipe.deadline());
        assert!(self.recipes.insert(id, recipe).is_none(), "{id:?} is in use");
        output.tell(id, Input::Started);
        self.settle(now, output);
    }

    /// Tells a recipe that its user no longer wants it.
    pub fn stop(&mut self, id: RecipeId, now: Time, output: &mut Output) {
        output.tell(id, Input::Stop);
        self.settle(now, output);
    }

    /// Lets a recipe's user call it, unless it has finished.
    pub fn update(
        &mut self,
        id: RecipeId,
        now: Time,
        output: &mut Output,
        change: impl FnOnce(&mut R, &mut Context<'_>),
    ) {
        self.step(id, now, output, change);
        self.settle(now, output);
    }

    fn settle(&mut self, now: Time, output: &mut Output) {
        while let Some((recipe, input)) = output.deliveries.pop_front() {
            match recipe {
                Some(id) => self.deliver(id, input, now, output),
                None => self.broadcast(&input, now, output),
            }
        }
        self.session.tend_lease(self.needing_lease > 0, now, output);
    }

    fn broadcast(&mut self, input: &Input, now: Time, output: &mut Output) {
        let mut after = Bound::Unbounded;
        while let Some((&id, _)) = self.recipes.range((after, Bound::Unbounded)).next() {
            self.deliver(id, input.clone(), now, output);
            after = Bound::Excluded(id);
        }
    }

    fn deliver(&mut self, id: RecipeId, input: Input, now: Time, output: &mut Output) {
        self.step(id, now, output, |recipe, context| recipe.handle(input, context));
    }

    fn step(
        &mut self,
        id: RecipeId,
        now: Time,
        output: &mut Output,
        act: impl FnOnce(&mut R, &mut Context<'_>),
    ) {
        let Some(recipe) = self.recipes.get_mut(&id) else { return };
        let deadline_before = recipe.deadline();
        self.needing_lease -= usize::from(recipe.needs_lease());
        act(recipe, &mut Context { recipe: id, now, session: &mut self.session, output });
        let mut deadline = Time::NEVER;
        if recipe.is_finished() || self.session.is_closing() {
            self.recipes.remove(&id);
            self.session.unwatch(id, now, output);
        } else {
            self.needing_lease += usize::from(recipe.needs_lease());
            deadline = recipe.deadline();
        }
        self.move_deadline(id, deadline_before, deadline);
    }

    fn move_deadline(&mut self, id: RecipeId, from: Time, to: Time) {
        if from != to {
            self.deadlines.remove(&(from, id));
            if to != Time::NEVER {
                self.deadlines.insert((to, id));
            }
        }
    }
}
