//! Keeping a list of one service's providers.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use zksim_client::Reporting;
use zksim_client::machine::{Context, Input, Recipe, WatchConflict};
use zksim_history::{AttemptId, Ending, RecipeEvent};
use zksim_wire::{Children, ErrorCode, Path, Request, Response, WatchEvent, WatchEventKind, path};

use super::Refusal;
use crate::Instance;

/// What is known of the service's own node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Parent {
    ToList,
    Missing,
    Watched,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Child {
    is_watched: bool,
    /// Absent until it is read, and if it is not an instance.
    instance: Option<Instance>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Asked {
    List,
    Exists,
    Read(Path),
}

/// Watches a service's node and each of its children, until it is stopped.
///
/// It works in rounds: a listing, then a read of each child that is new or changed, then a new list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Directory {
    id: AttemptId,
    service: Path,
    parent: Parent,
    children: BTreeMap<Path, Child>,
    asked: VecDeque<Asked>,
    /// Whether this round's listing has come. Its reads go before another, however busy the service.
    has_listed: bool,
    shown: Result<Option<Arc<[Instance]>>, Refusal>,
    is_over: bool,
}

impl Directory {
    /// Follows the service whose node on the server is `service`.
    pub fn new(id: AttemptId, service: Path) -> Self {
        Self {
            id,
            service,
            parent: Parent::ToList,
            children: BTreeMap::new(),
            asked: VecDeque::new(),
            has_listed: false,
            shown: Ok(None),
            is_over: false,
        }
    }

    fn end(&mut self, ending: Ending, context: &mut Context<'_>) {
        if !std::mem::replace(&mut self.is_over, true) {
            context.events().emit(|| RecipeEvent::Ended { attempt: self.id, ending });
        }
    }

    fn fail(&mut self, refusal: Refusal, context: &mut Context<'_>) {
        self.shown = Err(refusal);
        self.end(Ending::Failed, context);
    }

    fn handle_reply(&mut self, result: Result<Response, ErrorCode>, context: &mut Context<'_>) {
        match (self.asked.pop_front().expect("a reply answers a request"), result) {
            (_, Err(ErrorCode::ConnectionLoss)) => return,
            (Asked::List, Ok(Response::Children { children, .. })) => {
                return self.listed(&children, Parent::Watched, context);
            }
            (Asked::List, Err(ErrorCode::NoNode)) => {
                return self.listed(&Children::default(), Parent::Missing, context);
            }
            (Asked::Exists, Err(ErrorCode::NoNode)) => self.parent = Parent::Watched,
            (Asked::List | Asked::Exists, Ok(_)) => self.parent = Parent::ToList,
            (Asked::List | Asked::Exists, Err(error)) => return self.fail(error.into(), context),
            (Asked::Read(node), Err(ErrorCode::NoNode)) => _ = self.children.remove(&node),
            (Asked::Read(node), result) => {
                let instance = match result {
                    Ok(Response::Data { data: Some(json), .. }) => serde_json::from_slice(&json).ok(),
                    _ => None,
                };
                self.children.insert(node, Child { is_watched: true, instance });
            }
        }
        self.show(context);
    }

    fn listed(&mut self, names: &Children, parent: Parent, context: &mut Context<'_>) {
        let mut before = std::mem::take(&mut self.children);
        for node in names.iter().map(|name| path::join(&self.service, name)) {
            let child = before.remove(&node).unwrap_or_default();
            self.children.insert(node, child);
        }
        self.parent = parent;
        self.has_listed = self.children.values().any(|child| !child.is_watched);
        if !self.has_listed {
            self.show(context);
        }
    }

    /// Ends the round, if nothing more is to come in it.
    fn show(&mut self, context: &mut Context<'_>) {
        if !self.asked.is_empty() || self.is_over {
            return;
        }
        self.has_listed = false;
        let providers =
            || self.children.iter().filter_map(|(node, child)| Some((node, child.instance.as_ref()?)));
        let shown = Ok(Some(providers().map(|(_, instance)| instance.clone()).collect()));
        if self.shown != shown {
            let nodes = || providers().map(|(node, _)| node.clone()).collect();
            context.events().emit(|| RecipeEvent::Saw { attempt: self.id, nodes: nodes() });
            self.shown = shown;
        }
    }

    fn handle_watch(&mut self, event: &WatchEvent) {
        match self.children.get_mut(&event.path) {
            Some(_) if event.kind == WatchEventKind::Deleted => _ = self.children.remove(&event.path),
            Some(child) => return child.is_watched = false,
            None => {}
        }
        self.parent = Parent::ToList;
    }

    fn ask(&mut self, context: &mut Context<'_>) -> Result<(), WatchConflict> {
        let path = self.service.clone();
        match self.parent {
            Parent::ToList if !self.has_listed => {
                context.send(Request::GetChildren { path, watch: true, with_stat: false })?;
                self.asked.push_back(Asked::List);
            }
            Parent::Missing => {
                context.send(Request::Exists { path, watch: true })?;
                self.asked.push_back(Asked::Exists);
            }
            _ => {
                for (node, _) in self.children.iter().filter(|(_, child)| !child.is_watched) {
                    context.send(Request::GetData { path: node.clone(), watch: true })?;
                    self.asked.push_back(Asked::Read(node.clone()));
                }
                // The children that were to be read may have gone since.
                if self.asked.is_empty() && self.has_listed {
                    self.show(context);
                    return self.ask(context);
                }
            }
        }
        Ok(())
    }
}

impl Recipe for Directory {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        match input {
            Input::Started => {
                context
                    .events()
                    .emit(|| RecipeEvent::Following { attempt: self.id, service: self.service.clone() });
            }
            Input::Reply(result) => self.handle_reply(result, context),
            Input::Watch(event) => self.handle_watch(&event),
            // The last list stays on show, since a stale one is more use than none.
            Input::SessionLost => {
                *self = Self {
                    shown: self.shown.clone(),
                    is_over: self.is_over,
                    ..Self::new(self.id, self.service.clone())
                }
            }
            Input::Stop | Input::Closed => self.end(Ending::Withdrawn, context),
            _ => {}
        }
        let may_ask = !self.is_over && self.asked.is_empty() && context.connection().is_some();
        if may_ask && let Err(conflict) = self.ask(context) {
            self.fail(conflict.into(), context);
        }
    }

    fn is_finished(&self) -> bool {
        self.is_over && self.asked.is_empty()
    }
}

impl Reporting for Directory {
    /// The providers in order of their ids, once they are known, or why they cannot be.
    type Status = Result<Option<Arc<[Instance]>>, Refusal>;

    fn status(&self) -> Self::Status {
        self.shown.clone()
    }
}
