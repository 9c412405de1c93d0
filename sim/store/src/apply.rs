//! Judging and applying a committed transaction. Checks come in ZooKeeper's order.

use zksim_history::{Applied, Cause, Change, Events, ServerEvent};
use zksim_wire::WatchEventKind::{ChildrenChanged, Created, DataChanged, Deleted};
use zksim_wire::{ANY_VERSION, AclList, ErrorCode, OpResult, Path, Permissions, Response, SessionId};
use zksim_wire::{WatchEvent, WatchEventKind, Zxid, path};

use crate::node::Node;
use crate::transaction::{NewNode, Step, Steps, Write};
use crate::{Identities, Operation, Session, Store, Transaction, Trigger};

impl Store {
    /// Applies the next transaction and gives the reply to it. What watchers should hear is appended to
    /// `triggers`, in order.
    pub fn apply(
        &mut self,
        zxid: Zxid,
        transaction: &Transaction,
        triggers: &mut Vec<Trigger>,
        events: &mut Events,
    ) -> Result<Response, ErrorCode> {
        assert!(zxid > self.zxid, "transaction {zxid} is applied after {}", self.zxid);
        self.zxid = zxid;
        let Transaction { wall_millis, ref operation } = *transaction;
        let report = Report { triggers, changes: events.is_observed().then(Vec::new) };
        let mut applier = Applier { store: self, wall_millis, report };
        let result = applier.run(operation);
        let changes = applier.report.changes.unwrap_or_default();
        events.emit(|| {
            let cause = cause(operation, result.as_ref().err().copied());
            ServerEvent::Applied(Applied { zxid, wall_millis, cause, changes, digest: self.digest() })
        });
        result
    }
}

fn cause(operation: &Operation, error: Option<ErrorCode>) -> Cause {
    match *operation {
        Operation::OpenSession { session, timeout, .. } => Cause::OpenSession { session, timeout },
        Operation::Write { session, xid, .. }
        | Operation::Refused { session, xid, .. }
        | Operation::CloseSession { session, xid } => Cause::Request { session, xid, error },
        Operation::Expire { session, forced } => Cause::Expiry { session, forced },
        Operation::Reap { ref path } => Cause::Reap { path: path.clone() },
    }
}

/// What a transaction has done so far.
struct Report<'a> {
    triggers: &'a mut Vec<Trigger>,
    /// Kept only if someone observes.
    changes: Option<Vec<Change>>,
}

impl Report<'_> {
    fn trigger(&mut self, kind: WatchEventKind, path: &Path, acl: &AclList) {
        self.triggers.push(Trigger { event: WatchEvent { kind, path: path.clone() }, acl: acl.clone() });
    }

    fn change(&mut self, build: impl FnOnce() -> Change) {
        if let Some(changes) = &mut self.changes {
            changes.push(build());
        }
    }
}

struct Applier<'a> {
    store: &'a mut Store,
    wall_millis: i64,
    report: Report<'a>,
}

impl Applier<'_> {
    fn run(&mut self, operation: &Operation) -> Result<Response, ErrorCode> {
        match *operation {
            Operation::OpenSession { session, timeout, password } => {
                if !self.store.add_session(session, Session { timeout, password }) {
                    return Err(ErrorCode::BadArguments);
                }
            }
            Operation::Write { session, ref identities, write: Write(ref steps), .. } => {
                // The session's end may have been proposed while this write was on its way to the leader.
                if self.store.session(session).is_none() {
                    return Err(ErrorCode::SessionExpired);
                }
                return match steps {
                    Steps::One(step) => self.step(step, identities),
                    Steps::Multi(parts) => Ok(Response::Multi(self.multi(parts, identities))),
                };
            }
            Operation::Refused { error, .. } => return Err(error),
            Operation::CloseSession { session, .. } | Operation::Expire { session, .. } => {
                self.end_session(session);
            }
            Operation::Reap { ref path } => {
                if self.store.tree.get(path)?.reapable_after().is_none_or(|after| after >= self.wall_millis) {
                    return Err(ErrorCode::NotEmpty);
                }
                self.remove(path);
            }
        }
        Ok(Response::Empty)
    }

    fn end_session(&mut self, session: SessionId) {
        let ephemerals: Vec<Path> = self.store.tree.ephemerals(session).cloned().collect();
        ephemerals.iter().for_each(|path| self.remove(path));
        if self.store.remove_session(session) {
            self.report.change(|| Change::SessionEnded { session });
        }
    }

    fn multi(&mut self, parts: &[Result<Step, ErrorCode>], identities: &Identities) -> Vec<OpResult> {
        let (tree_before, triggers_before) = (self.store.tree.clone(), self.report.triggers.len());
        let mut results = Vec::with_capacity(parts.len());
        for part in parts {
            let response = part.as_ref().map_err(|&error| error).and_then(|step| self.step(step, identities));
            results.push(match response {
                Ok(Response::Created { path, stat }) => OpResult::Created { path, stat },
                Ok(Response::Stat(stat)) => OpResult::DataSet(stat),
                Ok(_) if matches!(part, Ok(Step::Check { .. })) => OpResult::Checked,
                Ok(_) => OpResult::Deleted,
                Err(error) => {
                    self.store.tree = tree_before;
                    self.report.triggers.truncate(triggers_before);
                    self.report.changes.iter_mut().for_each(Vec::clear);
                    results.fill(OpResult::RolledBack);
                    results.push(OpResult::Failed(error));
                    results.resize(parts.len(), OpResult::Failed(ErrorCode::RuntimeInconsistency));
                    break;
                }
            });
        }
        results
    }

    /// Changes nothing if it fails.
    fn step(&mut self, step: &Step, identities: &Identities) -> Result<Response, ErrorCode> {
        let (zxid, wall_millis) = (self.store.zxid, self.wall_millis);
        match step {
            Step::Create(new) => self.create(new, identities),
            // Only a read may name the root by the empty path.
            Step::SetData { path, .. } | Step::SetAcl { path, .. } if path.is_empty() => {
                Err(ErrorCode::BadArguments)
            }
            Step::Delete { path, version } => {
                self.store.node_for(parent_of(path)?, identities, Permissions::DELETE)?;
                let node = self.store.tree.get(path)?;
                require_version(node.version, *version)?;
                if node.has_children() {
                    return Err(ErrorCode::NotEmpty);
                }
                self.remove(path);
                Ok(Response::Empty)
            }
            Step::SetData { path, data, version } => {
                let node = self.store.node_for(path, identities, Permissions::WRITE)?;
                require_version(node.version, *version)?;
                let (_, node) = self.store.tree.update(path, |node| {
                    (node.data, node.mzxid, node.mtime) = (data.clone(), zxid, wall_millis);
                    node.version = node.version.wrapping_add(1);
                    node.hash_content(path);
                });
                self.report.trigger(DataChanged, path, &node.acl);
                self.report.change(|| Change::DataSet { path: path.clone() });
                Ok(Response::Stat(node.stat()))
            }
            Step::SetAcl { path, acl, version } => {
                let node = self.store.node_for(path, identities, Permissions::ADMIN)?;
                require_version(node.aversion, *version)?;
                let (_, node) = self.store.tree.update(path, |node| {
                    (node.acl, node.aversion) = (acl.clone(), node.aversion.wrapping_add(1));
                    node.hash_content(path);
                });
                self.report.change(|| Change::AclSet { path: path.clone() });
                Ok(Response::Stat(node.stat()))
            }
            Step::Check { path, version } => {
                let node = self.store.node_for(path, identities, Permissions::READ)?;
                require_version(node.version, *version)?;
                Ok(Response::Empty)
            }
        }
    }

    fn create(&mut self, new: &NewNode, identities: &Identities) -> Result<Response, ErrorCode> {
        let parent = self.store.node_for(parent_of(&new.path)?, identities, Permissions::CREATE)?;
        let path = if new.sequential {
            let is_built_in = parent.czxid == Zxid::ZERO;
            let first = if is_built_in { 0 } else { self.store.first_sequence };
            let sequence = first.wrapping_add(parent.children_created);
            format!("{}{sequence:010}", new.path).into()
        } else {
            new.path.clone()
        };
        path::validate(&path).map_err(|_| ErrorCode::BadArguments)?;
        if self.store.tree.get(&path).is_ok() {
            return Err(ErrorCode::NodeExists);
        }
        if parent.owner().is_some() {
            return Err(ErrorCode::NoChildrenForEphemerals);
        }

        let zxid = self.store.zxid;
        let node = Node::new(new.data.clone(), new.acl.clone(), new.lifetime, zxid, self.wall_millis);
        let stat = node.stat();
        let (parent_path, parent) = self.store.tree.insert(&path, node, |parent| {
            parent.children_created = parent.children_created.wrapping_add(1);
            parent.pzxid = zxid;
        });
        self.report.trigger(Created, &path, &new.acl);
        self.report.trigger(ChildrenChanged, parent_path, &parent.acl);
        self.report.change(|| Change::Created { path: path.clone(), owner: stat.ephemeral_owner });
        Ok(Response::Created { path, stat: new.with_stat.then_some(stat) })
    }

    fn remove(&mut self, path: &Path) {
        let zxid = self.store.zxid;
        let (node, (parent_path, parent)) = self.store.tree.remove(path, |parent| parent.pzxid = zxid);
        self.report.trigger(Deleted, path, &node.acl);
        self.report.trigger(ChildrenChanged, parent_path, &parent.acl);
        self.report.change(|| Change::Deleted { path: path.clone() });
    }
}

/// The leader has checked the path, but a transaction comes here as bytes from a disk or a peer.
fn parent_of(path: &str) -> Result<&str, ErrorCode> {
    path::split(path).map(|(parent, _)| parent).ok_or(ErrorCode::BadArguments)
}

fn require_version(actual: i32, expected: i32) -> Result<(), ErrorCode> {
    if expected == ANY_VERSION || expected == actual { Ok(()) } else { Err(ErrorCode::BadVersion) }
}
