//! A node's place among its rivals: finding out who is in the way, and waiting for them.

use std::sync::Arc;

use zksim_wire::{Children, ErrorCode, Path, Request, Response, SessionId, WatchEvent, WatchEventKind, path};

use super::node::{self, Naming, OwnNode, State};
use super::{NodePlan, queue};

/// When a node's turn has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    First,
    NoWriterAhead,
    /// When it is among the first so many.
    Among(u32),
    /// When it exists at all.
    Race,
}

/// What the place's owner wants of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    Reach,
    /// Keep it, and watch for its node being deleted.
    Guard,
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Node(node::Step),
    List { watch: bool },
    WatchRival,
    WatchOwn,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Turn {
    Unknown,
    Behind(Path),
    /// Any of several nodes going would do.
    Crowded,
    Watching,
    Come,
    Guarded,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub node: OwnNode,
    pub rule: Rule,
    turn: Turn,
}

impl Place {
    pub fn new(plan: Arc<NodePlan>, naming: Naming, rule: Rule) -> Self {
        Self { node: OwnNode::new(plan, naming), rule, turn: Turn::Unknown }
    }

    pub fn has_turn(&self) -> bool {
        matches!(self.turn, Turn::Come | Turn::Guarded)
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.turn, Turn::Behind(_) | Turn::Crowded | Turn::Watching)
    }

    pub fn is_watching(&self) -> bool {
        matches!(self.turn, Turn::Watching | Turn::Guarded)
    }

    /// The node is gone, or is no longer this session's.
    pub fn reset(&mut self) {
        self.node.forget();
        self.turn = Turn::Unknown;
    }

    pub fn next(&mut self, goal: Goal, session: SessionId) -> Option<(Step, Request)> {
        if let Some((step, request)) = self.node.next(goal != Goal::Leave, session) {
            // Changing its own node must not wake the owner.
            if self.turn == Turn::Guarded {
                self.turn = Turn::Come;
            }
            return Some((Step::Node(step), request));
        }
        // Unlike exists, this leaves no watch behind if the node has already gone.
        let watch = |path: &Path| Request::GetData { path: path.clone(), watch: true };
        let list = |watch| {
            let path = self.node.plan().path.clone();
            (Step::List { watch }, Request::GetChildren { path, watch, with_stat: false })
        };
        match (&self.turn, goal) {
            (_, Goal::Leave) => None,
            (Turn::Unknown, _) => Some(list(false)),
            (Turn::Crowded, _) => Some(list(true)),
            (Turn::Behind(rival), _) => Some((Step::WatchRival, watch(rival))),
            (Turn::Come, Goal::Guard) => Some((Step::WatchOwn, watch(self.node.present()?.0))),
            _ => None,
        }
    }

    pub fn unanswered(&mut self, step: Step) {
        if let Step::Node(step) = step {
            self.node.unanswered(step);
        }
    }

    pub fn answered(
        &mut self,
        step: Step,
        result: Result<Response, ErrorCode>,
        session: SessionId,
    ) -> Result<(), ErrorCode> {
        match (step, result) {
            (Step::Node(step), result) => {
                self.node.answered(step, result, session)?;
                match self.node.state {
                    State::Absent { .. } => self.turn = Turn::Unknown,
                    State::Taken => self.turn = Turn::Behind(self.node.plan().path.clone()),
                    State::Present { .. } if self.rule == Rule::Race => self.turn = Turn::Come,
                    _ => {}
                }
            }
            (Step::List { watch }, Ok(Response::Children { children, .. })) => self.judge(&children, watch),
            (Step::WatchRival, Ok(_)) => self.turn = Turn::Watching,
            (Step::WatchRival, Err(ErrorCode::NoNode)) => self.look_again(),
            (Step::WatchOwn, Ok(Response::Data { stat, .. })) if stat.ephemeral_owner == session => {
                self.turn = Turn::Guarded;
            }
            (_, Ok(_) | Err(ErrorCode::NoNode)) => self.reset(),
            (_, Err(error)) => return Err(error),
        }
        Ok(())
    }

    fn judge(&mut self, children: &Children, watched: bool) {
        let own_path = self.node.present().and_then(|(path, _)| path::split(path));
        let (parent, own_name) = own_path.expect("only a node that exists asks for its place");
        let view = queue::view(children, own_name, self.rule == Rule::NoWriterAhead);
        self.turn = match (self.rule, view.nearest) {
            // Having nobody ahead means nothing to a node that is not in line.
            _ if !view.listed => return self.reset(),
            (_, None) => Turn::Come,
            (Rule::Among(permits), _) if view.blockers < permits => Turn::Come,
            (Rule::Among(_), _) if watched => Turn::Watching,
            (Rule::Among(_), _) => Turn::Crowded,
            // Watching only the nearest means that a release wakes one waiter and not the herd.
            (_, Some(nearest)) => Turn::Behind(path::join(parent, nearest)),
        };
    }

    fn look_again(&mut self) {
        match self.rule {
            Rule::Race => self.reset(),
            _ => self.turn = Turn::Unknown,
        }
    }

    pub fn handle_watch(&mut self, event: &WatchEvent) {
        match self.turn {
            Turn::Watching => self.look_again(),
            Turn::Guarded if event.kind == WatchEventKind::Deleted => self.reset(),
            Turn::Guarded => self.turn = Turn::Come,
            _ => {}
        }
    }
}
