//! Creating and deleting one ephemeral node when any reply may be lost.

use std::sync::Arc;

use zksim_client::machine::barrier;
use zksim_wire::{
    ANY_VERSION, Create, CreateMode, Data, ErrorCode, OpResult, Path, Request, Response, SessionId, Zxid,
    path,
};

use super::NodePlan;

/// The length of `_c_<uuid>-`.
const SIGNATURE_LEN: usize = 40;

/// How a node is named, which decides how its creator knows it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Naming {
    /// A signature, this marker and a sequence number.
    Sequential(&'static str),
    /// The plan's path, with a signature for data.
    Signed,
    /// The plan's path and data.
    Fixed,
}

/// The requests about the node itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Create,
    Barrier,
    Search,
    Inspect,
    Rename,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum State {
    Absent {
        missing_ancestors: usize,
    },
    /// A write lost its reply, and may even be still on its way.
    InDoubt,
    Searching,
    Inspecting(Path),
    Present {
        path: Path,
        czxid: Zxid,
    },
    /// Somebody else has the name.
    Taken,
}

const ABSENT: State = State::Absent { missing_ancestors: 0 };

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct OwnNode {
    plan: Arc<NodePlan>,
    pub naming: Naming,
    /// Tells this node from the session's others.
    pub nonce: u64,
    pub state: State,
}

impl OwnNode {
    pub fn new(plan: Arc<NodePlan>, naming: Naming) -> Self {
        Self { plan, naming, nonce: 0, state: ABSENT }
    }

    pub fn plan(&self) -> &NodePlan {
        &self.plan
    }

    pub fn present(&self) -> Option<(&Path, Zxid)> {
        match &self.state {
            State::Present { path, czxid } => Some((path, *czxid)),
            _ => None,
        }
    }

    /// Whether it is known not to exist.
    pub fn is_absent(&self) -> bool {
        matches!(self.state, State::Absent { .. } | State::Taken)
    }

    /// Whether no other node can ever have its name.
    fn is_unique(&self) -> bool {
        matches!(self.naming, Naming::Sequential(_))
    }

    pub fn forget(&mut self) {
        self.state = ABSENT;
    }

    /// Curator's protection prefix. With the session in it, no later session can adopt the node.
    fn signature(&self, session: SessionId) -> String {
        let (nonce, session) = (self.nonce, session.0 as u64);
        let hex = format!("{nonce:016x}{session:016x}");
        ["_c_", &hex[..8], "-", &hex[8..12], "-", &hex[12..16], "-", &hex[16..20], "-", &hex[20..], "-"]
            .concat()
    }

    fn data(&self, session: SessionId) -> Data {
        match self.naming {
            Naming::Signed => Some(self.signature(session).into()),
            _ => self.plan.data.clone(),
        }
    }

    /// The path that the node should have, if its marker has been changed. Its place in line stays.
    pub fn new_path(&self) -> Option<Path> {
        let (Naming::Sequential(marker), Some((path, _))) = (self.naming, self.present()) else {
            return None;
        };
        let (parent, name) = path::split(path)?;
        let (signature, rest) = name.split_at_checked(SIGNATURE_LEN)?;
        let (old_marker, sequence) = rest.split_at_checked(marker.len())?;
        (old_marker != marker).then(|| path::join(parent, &[signature, marker, sequence].concat()))
    }

    /// The next request towards the node existing, if it is `wanted`, or else towards its being gone.
    pub fn next(&self, wanted: bool, session: SessionId) -> Option<(Step, Request)> {
        let delete = |path: &Path| Request::Delete { path: path.clone(), version: ANY_VERSION };
        Some(match &self.state {
            State::Absent { missing_ancestors } if wanted => (
                Step::Create,
                self.plan.create_ancestor(*missing_ancestors).unwrap_or_else(|| self.create(session)),
            ),
            State::Absent { .. } | State::Taken => return None,
            // A read, even after a sync, can overtake a write that went through another server.
            State::InDoubt => (Step::Barrier, barrier()),
            State::Searching => (
                Step::Search,
                Request::GetChildren { path: self.plan.path.clone(), watch: false, with_stat: false },
            ),
            State::Inspecting(path) => (Step::Inspect, Request::GetData { path: path.clone(), watch: false }),
            State::Present { path, .. } if wanted => {
                let create = Request::Create(self.plan.create(self.new_path()?, CreateMode::Ephemeral));
                (Step::Rename, Request::Multi(vec![create, delete(path)]))
            }
            State::Present { path, .. } => (Step::Delete, delete(path)),
        })
    }

    fn create(&self, session: SessionId) -> Request {
        Request::Create(match self.naming {
            Naming::Sequential(marker) => {
                let path = path::join(&self.plan.path, &(self.signature(session) + marker));
                self.plan.create(path, CreateMode::EphemeralSequential)
            }
            _ => Create {
                data: self.data(session),
                ..self.plan.create(self.plan.path.clone(), CreateMode::Ephemeral)
            },
        })
    }

    /// Takes in the loss of the reply to `step`.
    pub fn unanswered(&mut self, step: Step) {
        let is_unique = self.is_unique();
        match step {
            Step::Create if self.state == ABSENT => self.state = State::InDoubt,
            Step::Rename => self.state = State::InDoubt,
            // If the delete happened, a fixed name may be somebody else's by now.
            Step::Delete if !is_unique => self.state = State::InDoubt,
            _ => {}
        }
    }

    /// Takes in the reply to `step`. An error is a refusal that asking again would not change.
    pub fn answered(
        &mut self,
        step: Step,
        result: Result<Response, ErrorCode>,
        session: SessionId,
    ) -> Result<(), ErrorCode> {
        let is_unique = self.is_unique();
        self.state = match (step, std::mem::replace(&mut self.state, ABSENT), result) {
            (Step::Create, ABSENT, Ok(Response::Created { path, stat: Some(stat) })) => {
                State::Present { path, czxid: stat.czxid }
            }
            (Step::Create, ABSENT, Err(ErrorCode::NodeExists)) if !is_unique => State::Taken,
            (Step::Create, ABSENT, Err(ErrorCode::NodeExists)) => return Err(ErrorCode::NodeExists),
            (Step::Create, State::Absent { missing_ancestors }, result) => {
                State::Absent { missing_ancestors: self.plan.still_missing(missing_ancestors, result)? }
            }
            (Step::Barrier, _, Ok(_)) if is_unique => State::Searching,
            (Step::Barrier, _, Ok(_)) => State::Inspecting(self.plan.path.clone()),
            (Step::Search, _, Ok(Response::Children { children, .. })) => {
                let signature = self.signature(session);
                let own = children.iter().find(|name| name.starts_with(&signature));
                own.map_or(ABSENT, |name| State::Inspecting(path::join(&self.plan.path, name)))
            }
            (Step::Inspect, State::Inspecting(path), Ok(Response::Data { data, stat }))
                if stat.ephemeral_owner == session && (is_unique || data == self.data(session)) =>
            {
                State::Present { path, czxid: stat.czxid }
            }
            (Step::Rename, State::Present { path, czxid }, Ok(Response::Multi(results))) => {
                match results.first() {
                    Some(OpResult::Created { path, .. }) => State::Present { path: path.clone(), czxid },
                    _ => {
                        self.state = State::Present { path, czxid };
                        return Err(culprit(&results));
                    }
                }
            }
            (_, _, Ok(_) | Err(ErrorCode::NoNode)) => ABSENT,
            (_, _, Err(error)) => return Err(error),
        };
        Ok(())
    }
}

fn culprit(results: &[OpResult]) -> ErrorCode {
    let error = |result: &OpResult| if let OpResult::Failed(error) = result { Some(*error) } else { None };
    results.iter().find_map(error).unwrap_or(ErrorCode::RuntimeInconsistency)
}
