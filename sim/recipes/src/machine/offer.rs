//! Keeping one provider listed.

use std::sync::Arc;

use zksim_client::machine::{Context, Input, Recipe};
use zksim_client::{Config, Reporting};
use zksim_history::{AttemptId, Ending, RecipeEvent};
use zksim_wire::{ErrorCode, Response};

use super::node::Naming;
use super::place::{Goal, Place, Rule, Step};
use super::{NodePlan, Refusal};
use crate::Instance;

/// Keeps an instance's node in existence under the client's present session, until it is stopped.
///
/// A node of that name under an earlier session is about to go, so it is waited out and not adopted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Offer {
    id: AttemptId,
    place: Place,
    asked: Option<Step>,
    is_over: bool,
    refusal: Option<Refusal>,
}

impl Offer {
    /// Offers `instance` as the node at `path` on the server.
    pub fn new(id: AttemptId, path: &str, instance: &Instance, config: &Config) -> Self {
        let mut plan = NodePlan::at(path, config);
        plan.data = Some(serde_json::to_vec(instance).expect("an instance is plain JSON").into());
        let place = Place::new(Arc::new(plan), Naming::Fixed, Rule::Race);
        Self { id, place, asked: None, is_over: false, refusal: None }
    }

    pub(crate) fn plan(&self) -> &NodePlan {
        self.place.node.plan()
    }

    fn end(&mut self, ending: Ending, context: &mut Context<'_>) {
        if !std::mem::replace(&mut self.is_over, true) {
            context.events().emit(|| RecipeEvent::Ended { attempt: self.id, ending });
        }
    }

    fn handle_reply(&mut self, result: Result<Response, ErrorCode>, context: &mut Context<'_>) {
        let step = self.asked.take().expect("a reply answers a request");
        let Some(session) = context.connection() else { return self.place.unanswered(step) };
        if let Err(error) = self.place.answered(step, result, session) {
            self.fail(error.into(), context);
        }
    }

    fn fail(&mut self, refusal: Refusal, context: &mut Context<'_>) {
        self.refusal = Some(refusal);
        self.end(Ending::Failed, context);
    }

    fn advance(&mut self, context: &mut Context<'_>) {
        if self.is_over {
            context.unwatch();
        }
        let goal = if self.is_over { Goal::Leave } else { Goal::Guard };
        let Some(session) = context.connection().filter(|_| self.asked.is_none()) else { return };
        let Some((step, request)) = self.place.next(goal, session) else { return };
        match context.send(request) {
            Ok(()) => self.asked = Some(step),
            Err(conflict) => {
                self.fail(conflict.into(), context);
                self.advance(context);
            }
        }
    }
}

impl Recipe for Offer {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        match input {
            Input::Started => {
                context
                    .events()
                    .emit(|| RecipeEvent::Offered { attempt: self.id, node: self.plan().path.clone() });
            }
            Input::Reply(result) => self.handle_reply(result, context),
            Input::Watch(event) => self.place.handle_watch(&event),
            // Forgetting the node is what makes the next session register again.
            Input::SessionLost => {
                self.place.reset();
                self.asked = None;
            }
            Input::Stop | Input::Closed => self.end(Ending::Withdrawn, context),
            _ => {}
        }
        self.advance(context);
    }

    fn is_finished(&self) -> bool {
        self.is_over && self.asked.is_none() && self.place.node.is_absent()
    }
}

impl Reporting for Offer {
    /// Whether it is listed as far as the client knows, or why it cannot be.
    type Status = Result<bool, Refusal>;

    fn status(&self) -> Self::Status {
        self.refusal.map_or(Ok(!self.is_over && self.place.has_turn()), Err)
    }
}
