//! What the log holds, and the checks on a write that need no state.
//!
//! The serde form of these types is part of the data folder's format: add variants only at the end.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use zksim_wire::{AclList, Create, CreateForm, CreateMode, Data, ErrorCode, Password, Path, Request};
use zksim_wire::{SessionId, Xid, path};

use crate::Identities;
use crate::access::MAX_EXPANDED_ACL_BYTES;
use crate::node::Lifetime;
use crate::store::BUILT_IN;

const MAX_TTL_MILLIS: i64 = (1 << 40) - 1;

/// One step of the replicated state. Equal stores that apply it stay equal, and answer alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Transaction {
    /// The leader's wall clock, which becomes ctime and mtime.
    pub wall_millis: i64,
    /// What to do.
    pub operation: Operation,
}

/// What a transaction does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields mean the same in every variant")]
pub enum Operation {
    /// Starts a session. Fails with [`ErrorCode::BadArguments`] if the id is in use.
    OpenSession { session: SessionId, timeout: Duration, password: Password },
    /// A client's write.
    Write { session: SessionId, xid: Xid, identities: Identities, write: Write },
    /// A client's write that fails whatever the state, as one from a session that has moved does.
    Refused { session: SessionId, xid: Xid, error: ErrorCode },
    /// A client ends its session.
    CloseSession { session: SessionId, xid: Xid },
    /// The leader ends a session: by timeout, or `forced` from outside.
    Expire { session: SessionId, forced: bool },
    /// Removes a container or TTL node, unless it has come back into use meanwhile.
    Reap { path: Path },
}

/// A write to the tree, made by [`Transaction::request`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Write(pub(crate) Steps);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Steps {
    One(Step),
    /// A part that is wrong in itself is reported only if the parts before it work.
    Multi(Vec<Result<Step, ErrorCode>>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Step {
    Create(NewNode),
    Delete { path: Path, version: i32 },
    SetData { path: Path, data: Data, version: i32 },
    SetAcl { path: Path, acl: AclList, version: i32 },
    Check { path: Path, version: i32 },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct NewNode {
    pub path: Path,
    pub data: Data,
    pub acl: AclList,
    pub lifetime: Lifetime,
    pub sequential: bool,
    pub with_stat: bool,
}

impl Transaction {
    /// The transaction for a client's write. It shares no buffer with the request.
    ///
    /// # Panics
    /// Unless [`Request::is_write`].
    pub fn request(
        session: SessionId,
        xid: Xid,
        request: &Request,
        identities: &Identities,
        wall_millis: i64,
    ) -> Self {
        let writer = Writer { session, identities };
        let steps = match request {
            Request::CloseSession => {
                return Self { wall_millis, operation: Operation::CloseSession { session, xid } };
            }
            Request::Reconfig => Err(ErrorCode::ReconfigDisabled),
            Request::Multi(parts) => writer.multi(parts),
            _ => writer.step(request).map(Steps::One),
        };
        let operation = match steps {
            Ok(steps) => {
                Operation::Write { session, xid, identities: identities.clone(), write: Write(steps) }
            }
            Err(error) => Operation::Refused { session, xid, error },
        };
        Self { wall_millis, operation }
    }
}

struct Writer<'a> {
    session: SessionId,
    identities: &'a Identities,
}

impl Writer<'_> {
    fn step(&self, request: &Request) -> Result<Step, ErrorCode> {
        Ok(match request {
            Request::Create(create) => self.create(create, create.form)?,
            Request::Delete { path, .. } if !has_parent(path) || BUILT_IN.contains(&&**path) => {
                return Err(ErrorCode::BadArguments);
            }
            Request::Delete { path, version } => Step::Delete { path: path.clone(), version: *version },
            Request::SetData { path, data, version } => {
                Step::SetData { path: valid(path)?, data: detach(data), version: *version }
            }
            Request::SetAcl { path, acl, version } => {
                Step::SetAcl { path: valid(path)?, acl: self.identities.resolve(acl)?, version: *version }
            }
            Request::Check { path, version } => Step::Check { path: valid(path)?, version: *version },
            _ => panic!("{:?} is not a write", request.op_code()),
        })
    }

    fn multi(&self, parts: &[Request]) -> Result<Steps, ErrorCode> {
        let (mut steps, mut acl_bytes) = (Vec::with_capacity(parts.len()), 0);
        for part in parts {
            let mut step = match part {
                Request::Create(create) => self.create(create, form_in_multi(create)?),
                Request::Delete { .. } | Request::SetData { .. } | Request::Check { .. } => self.step(part),
                _ => return Err(ErrorCode::MarshallingError),
            };
            // Each ACL is bounded, but thousands of parts could each spell out `auth`.
            if let Ok(Step::Create(node)) = &step {
                acl_bytes += node.acl.iter().map(|grant| grant.identity.id.len()).sum::<usize>();
                if acl_bytes > MAX_EXPANDED_ACL_BYTES {
                    step = Err(ErrorCode::InvalidAcl);
                }
            }
            steps.push(step);
        }
        Ok(Steps::Multi(steps))
    }

    fn create(&self, create: &Create, form: CreateForm) -> Result<Step, ErrorCode> {
        let mode = create.mode().ok_or(ErrorCode::BadArguments)?;
        // The opcode, not the mode, makes a container.
        let lifetime = match (form, mode.has_ttl()) {
            (CreateForm::Ttl(millis @ 1..=MAX_TTL_MILLIS), true) => Lifetime::Ttl { millis },
            (CreateForm::Ttl(_), _) | (_, true) => return Err(ErrorCode::BadArguments),
            (CreateForm::Container, _) => Lifetime::Container,
            _ if mode.is_ephemeral() => Lifetime::Ephemeral(self.session),
            _ => Lifetime::Persistent,
        };
        if !has_parent(&create.path) {
            return Err(ErrorCode::BadArguments);
        }
        Ok(Step::Create(NewNode {
            path: create.path.clone(),
            acl: self.identities.resolve(&create.acl)?,
            data: detach(&create.data),
            lifetime,
            sequential: mode.is_sequential(),
            with_stat: form != CreateForm::Plain,
        }))
    }
}

/// Within a multi ZooKeeper forgets a create's opcode, and chooses one again by the mode.
fn form_in_multi(create: &Create) -> Result<CreateForm, ErrorCode> {
    match (create.mode(), create.form) {
        (Some(CreateMode::Container), _) => Ok(CreateForm::Container),
        (Some(mode), CreateForm::Ttl(_)) if mode.has_ttl() => Ok(create.form),
        (Some(mode), _) if mode.has_ttl() => Err(ErrorCode::MarshallingError),
        _ => Ok(CreateForm::Plain),
    }
}

/// All that a create or delete asks of a path before it looks for the parent.
fn has_parent(path: &str) -> bool {
    path.contains('/') && !path.contains('\0')
}

fn valid(path: &Path) -> Result<Path, ErrorCode> {
    path::validate(path).map(|()| path.clone()).map_err(|_| ErrorCode::BadArguments)
}

/// Stored data that shared a receive buffer would keep the whole buffer alive.
fn detach(data: &Data) -> Data {
    data.as_deref().map(Bytes::copy_from_slice)
}
