//! Drawing one id from a sequential node.

use std::sync::Arc;

use zksim_client::machine::{Context, Input, Recipe};
use zksim_client::{Config, Reporting};
use zksim_history::{AttemptId, RecipeEvent};
use zksim_wire::{ErrorCode, Response};

use super::NodePlan;
use super::node::{Naming, OwnNode, Step};
use super::queue::ID;

/// Creates a sequential node, takes an id from it and deletes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Draw {
    node: OwnNode,
    asked: Option<Step>,
    drawn: Option<Result<i64, ErrorCode>>,
    is_stopped: bool,
}

impl Draw {
    /// Draws under `parent` on the server. No two draws on a session may share an `id`.
    pub fn new(id: AttemptId, parent: &str, config: &Config) -> Self {
        let mut node = OwnNode::new(Arc::new(NodePlan::under(parent, ID, config)), Naming::Sequential(ID));
        node.nonce = id.0;
        Self { node, asked: None, drawn: None, is_stopped: false }
    }

    pub(crate) fn plan(&self) -> &NodePlan {
        self.node.plan()
    }

    fn is_drawing(&self) -> bool {
        self.drawn.is_none() && !self.is_stopped
    }

    fn handle_reply(&mut self, result: Result<Response, ErrorCode>, context: &mut Context<'_>) {
        let step = self.asked.take().expect("a reply answers a request");
        let Some(session) = context.connection() else { return self.node.unanswered(step) };
        match (self.node.answered(step, result, session), self.node.present()) {
            _ if !self.is_drawing() => {}
            (Err(error), _) => self.drawn = Some(Err(error)),
            // The suffix starts again from 0 when the parent is re-created. The czxid never does.
            (Ok(()), Some((_, czxid))) => {
                context
                    .events()
                    .emit(|| RecipeEvent::Issued { space: self.plan().path.clone(), id: czxid.0 });
                self.drawn = Some(Ok(czxid.0));
            }
            (Ok(()), None) => {}
        }
    }
}

impl Recipe for Draw {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        match input {
            Input::Reply(result) => self.handle_reply(result, context),
            Input::SessionLost => {
                self.node.forget();
                self.asked = None;
            }
            Input::Stop => self.is_stopped = true,
            _ => {}
        }
        let session = context.connection().filter(|_| self.asked.is_none());
        if let Some((step, request)) = session.and_then(|session| self.node.next(self.is_drawing(), session))
        {
            self.asked = Some(step);
            context.send(request).expect("a draw sets no watch");
        }
    }

    fn is_finished(&self) -> bool {
        !self.is_drawing() && self.asked.is_none() && self.node.is_absent()
    }
}

impl Reporting for Draw {
    /// The id, or why there is none, once that is known.
    type Status = Option<Result<i64, ErrorCode>>;

    fn status(&self) -> Self::Status {
        self.drawn
    }
}
