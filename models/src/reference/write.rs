//! Writes, with their checks in ZooKeeper's order.

use zksim_history::Change;
use zksim_wire::{
    ANY_VERSION, Create, CreateForm, ErrorCode, OpResult, Path, Permissions, Request, Response, SessionId,
    Stat, Zxid, path,
};

use super::tree::{BUILT_IN, Kind, Node, Touch, Tree, name_hash, parent_of};
use super::{Answer, Caller};

const LONGEST_TTL: i64 = (1 << 40) - 1;

/// The work of one zxid on the reference tree.
#[derive(Debug)]
pub struct Transaction<'a> {
    tree: &'a mut Tree,
    zxid: Zxid,
    wall_millis: i64,
    touches: Vec<Touch>,
    /// A path for each version that was added, to undo a multi.
    written: Vec<Path>,
}

impl Tree {
    /// Starts the next transaction.
    pub fn begin(&mut self, zxid: Zxid, wall_millis: i64) -> Transaction<'_> {
        Transaction { tree: self, zxid, wall_millis, touches: Vec::new(), written: Vec::new() }
    }
}

impl Transaction<'_> {
    /// Opens a session.
    pub fn open_session(&mut self, session: SessionId) {
        self.tree.sessions.entry(session).or_default();
    }

    /// Ends a session, if it is open, and removes its nodes.
    pub fn end_session(&mut self, session: SessionId) {
        if let Some(owned) = self.tree.sessions.remove(&session) {
            owned.iter().for_each(|path| self.remove(path));
            self.touches.push(Touch {
                zxid: self.zxid,
                change: Change::SessionEnded { session },
                is_private: false,
            });
        }
    }

    /// Removes a childless node. Whether it was due to go is for the `reaping` property to say.
    pub fn reap(&mut self, path: &Path) {
        if self.node(path).is_ok_and(|node| node.stat.num_children == 0) {
            self.remove(path);
        }
    }

    /// Carries out a client's write.
    pub fn write(&mut self, caller: &Caller, request: &Request) -> Answer {
        if !self.tree.is_open(caller.session) {
            return Err(ErrorCode::SessionExpired);
        }
        match request {
            Request::Multi(parts) if !parts.iter().all(fits_a_multi) => Err(ErrorCode::MarshallingError),
            Request::Multi(parts) => Ok(Response::Multi(self.multi(caller, parts))),
            Request::CloseSession => {
                self.end_session(caller.session);
                Ok(Response::Empty)
            }
            Request::SetAcl { path, acl, version } => {
                check_syntax(path)?;
                let acl = caller.resolve(acl)?;
                let mut node = self.permitted(caller, Permissions::ADMIN, path)?.clone();
                node.stat.aversion = check_version(node.stat.aversion, *version)?.wrapping_add(1);
                node.acl = acl;
                Ok(Response::Stat(self.put(path, node, Change::AclSet { path: path.clone() })))
            }
            Request::Reconfig => Err(ErrorCode::ReconfigDisabled),
            _ => Ok(match self.part(caller, request)? {
                OpResult::Created { path, stat } => Response::Created { path, stat },
                OpResult::DataSet(stat) => Response::Stat(stat),
                _ => Response::Empty,
            }),
        }
    }

    /// Ends the transaction, and says what it changed.
    pub fn commit(self) -> Vec<Change> {
        let changes = self.touches.iter().map(|touch| touch.change.clone()).collect();
        for path in &self.written {
            let owner = self.tree.latest().node(path).map(|node| node.stat.ephemeral_owner);
            let versions = &self.tree.versions[path];
            let before =
                versions.iter().rev().find(|(since, _)| *since < self.zxid).and_then(|it| it.1.as_ref());
            if let Some(owned) =
                before.and_then(|node| self.tree.sessions.get_mut(&node.stat.ephemeral_owner))
            {
                owned.remove(path);
            }
            if let Some(owned) = owner.ok().and_then(|owner| self.tree.sessions.get_mut(&owner)) {
                owned.insert(path.clone());
            }
        }
        self.tree.journal.extend(self.touches);
        self.tree.forget_the_oldest();
        changes
    }

    fn multi(&mut self, caller: &Caller, parts: &[Request]) -> Vec<OpResult> {
        let mut results = Vec::new();
        for part in parts {
            match (self.part(caller, part), part) {
                (
                    Ok(OpResult::Created { path, .. }),
                    Request::Create(Create { form: CreateForm::WithStat, .. }),
                ) => {
                    results.push(OpResult::Created { path, stat: None });
                }
                (Ok(result), _) => results.push(result),
                (Err(error), _) => {
                    self.undo();
                    results.fill(OpResult::RolledBack);
                    results.push(OpResult::Failed(error));
                    results.resize(parts.len(), OpResult::Failed(ErrorCode::RuntimeInconsistency));
                    break;
                }
            }
        }
        results
    }

    fn undo(&mut self) {
        self.touches.clear();
        for path in self.written.drain(..) {
            let versions = self.tree.versions.get_mut(&path).expect("the path was written");
            versions.pop_back();
            if versions.is_empty() {
                self.tree.versions.remove(&path);
            }
        }
    }

    fn part(&mut self, caller: &Caller, request: &Request) -> Result<OpResult, ErrorCode> {
        match request {
            Request::Create(create) => self.create(caller, create),
            Request::Delete { path, version } => {
                if BUILT_IN.contains(&&**path) {
                    return Err(ErrorCode::BadArguments);
                }
                self.permitted(caller, Permissions::DELETE, written_parent(path)?)?;
                let stat = self.node(path)?.stat;
                check_version(stat.version, *version)?;
                if stat.num_children > 0 {
                    return Err(ErrorCode::NotEmpty);
                }
                self.remove(path);
                Ok(OpResult::Deleted)
            }
            Request::SetData { path, data, version } => {
                check_syntax(path)?;
                let mut node = self.permitted(caller, Permissions::WRITE, path)?.clone();
                node.stat.version = check_version(node.stat.version, *version)?.wrapping_add(1);
                node.stat.data_length = data.as_ref().map_or(0, |data| data.len() as i32);
                (node.stat.mzxid, node.stat.mtime) = (self.zxid, self.wall_millis);
                node.data = data.clone();
                Ok(OpResult::DataSet(self.put(path, node, Change::DataSet { path: path.clone() })))
            }
            Request::Check { path, version } => {
                check_syntax(path)?;
                check_version(self.permitted(caller, Permissions::READ, path)?.stat.version, *version)?;
                Ok(OpResult::Checked)
            }
            _ => Err(ErrorCode::BadArguments),
        }
    }

    fn create(&mut self, caller: &Caller, create: &Create) -> Result<OpResult, ErrorCode> {
        let mode = create.mode().ok_or(ErrorCode::BadArguments)?;
        let kind = match (create.form, mode.has_ttl()) {
            (CreateForm::Ttl(millis @ 1..=LONGEST_TTL), true) => Kind::Ttl { millis },
            (CreateForm::Ttl(_), _) | (_, true) => return Err(ErrorCode::BadArguments),
            (CreateForm::Container, _) => Kind::Container,
            _ => Kind::Ordinary,
        };
        let parent_path = written_parent(&create.path)?;
        let acl = caller.resolve(&create.acl)?;
        let parent = self.permitted(caller, Permissions::CREATE, parent_path)?;
        let path: Path = match mode.is_sequential() {
            true => format!("{}{:010}", create.path, parent.next_sequence).into(),
            false => create.path.clone(),
        };
        check_syntax(&path)?;
        if self.node(&path).is_ok() {
            return Err(ErrorCode::NodeExists);
        }
        if parent.stat.ephemeral_owner != SessionId::NONE {
            return Err(ErrorCode::NoChildrenForEphemerals);
        }
        let owner =
            if mode.is_ephemeral() && kind == Kind::Ordinary { caller.session } else { SessionId::NONE };
        let (zxid, time) = (self.zxid, self.wall_millis);
        let born =
            Stat { czxid: zxid, mzxid: zxid, pzxid: zxid, ctime: time, mtime: time, ..Stat::default() };
        let stat = Stat { ephemeral_owner: owner, ..born };
        let node = Node::new(kind, create.data.clone(), acl, stat, self.tree.first_sequence);
        let stat = self.put(&path, node, Change::Created { path: path.clone(), owner });
        self.change_parent(&path, |parent, name| {
            parent.stat.num_children += 1;
            parent.next_sequence = parent.next_sequence.wrapping_add(1);
            parent.had_child = true;
            parent.child_sum = parent.child_sum.wrapping_add(name);
        });
        Ok(OpResult::Created { path, stat: (create.form != CreateForm::Plain).then_some(stat) })
    }

    fn remove(&mut self, path: &Path) {
        self.note(path, Change::Deleted { path: path.clone() });
        self.add_version(path, None);
        self.change_parent(path, |parent, name| {
            parent.stat.num_children -= 1;
            parent.child_sum = parent.child_sum.wrapping_sub(name);
        });
    }

    fn change_parent(&mut self, child: &str, change: impl FnOnce(&mut Node, u64)) {
        let (parent_path, name) = path::split(child).expect("a valid path has a slash");
        let mut parent = self.node(parent_path).expect("every node has a parent").clone();
        change(&mut parent, name_hash(name.as_bytes()));
        parent.stat.cversion = parent.stat.cversion.wrapping_add(1);
        parent.stat.pzxid = self.zxid;
        self.add_version(&parent_path.into(), Some(parent));
    }

    fn put(&mut self, path: &Path, node: Node, change: Change) -> Stat {
        let stat = node.stat;
        self.add_version(path, Some(node));
        self.note(path, change);
        stat
    }

    fn note(&mut self, path: &str, change: Change) {
        let view = self.tree.latest();
        let is_private = view.is_private(path) || view.is_private(parent_of(path));
        self.touches.push(Touch { zxid: self.zxid, change, is_private });
    }

    fn add_version(&mut self, path: &Path, node: Option<Node>) {
        self.tree.versions.entry(path.clone()).or_default().push_back((self.zxid, node));
        self.written.push(path.clone());
    }

    fn node(&self, path: &str) -> Result<&Node, ErrorCode> {
        self.tree.latest().node(path)
    }

    fn permitted(&self, caller: &Caller, needed: Permissions, path: &str) -> Result<&Node, ErrorCode> {
        self.tree.latest().permitted(caller, needed, path)
    }
}

fn fits_a_multi(part: &Request) -> bool {
    match part {
        Request::Create(create) => {
            matches!(create.form, CreateForm::Ttl(_)) || !create.mode().is_some_and(|mode| mode.has_ttl())
        }
        _ => part.is_write(),
    }
}

/// The parent of a path whose syntax has yet to be checked.
fn written_parent(path: &str) -> Result<&str, ErrorCode> {
    let parent = path::split(path).filter(|_| !path.contains('\0'));
    parent.map(|(parent, _)| parent).ok_or(ErrorCode::BadArguments)
}

fn check_syntax(path: &str) -> Result<(), ErrorCode> {
    path::validate(path).map_err(|_| ErrorCode::BadArguments)
}

fn check_version(actual: i32, expected: i32) -> Result<i32, ErrorCode> {
    if expected == ANY_VERSION || expected == actual { Ok(actual) } else { Err(ErrorCode::BadVersion) }
}
