//! Reads, and the comparison of answers.

use zksim_wire::{Acl, AclList, Children, ErrorCode, OpResult, Permissions, Request, Response};

use super::Caller;
use super::tree::{Node, View, name_hash};

/// What a reply says.
pub type Answer = Result<Response, ErrorCode>;

impl<'a> View<'a> {
    /// The answer to a request that changes no node. Checking and removing watches is [`super::WatchTable`]'s.
    pub fn read(self, caller: &Caller, request: &Request) -> Answer {
        Ok(match request {
            Request::Exists { path, .. } if path.contains('\0') => return Err(ErrorCode::BadArguments),
            Request::Exists { path, .. } => Response::Stat(self.node(path)?.stat),
            Request::GetData { path, .. } => {
                let node = self.permitted(caller, Permissions::READ, path)?;
                Response::Data { data: node.data.clone(), stat: node.stat }
            }
            Request::GetChildren { path, with_stat, .. } => {
                let stat = self.permitted(caller, Permissions::READ, path)?.stat;
                let children = self.descendants(path).filter(|rest| !rest.contains('/')).collect();
                Response::Children { children, stat: with_stat.then_some(stat) }
            }
            Request::GetAcl { path } => {
                let node = self.permitted(caller, Permissions::READ | Permissions::ADMIN, path)?;
                let is_admin = caller.may(Permissions::ADMIN, &node.acl).is_ok();
                let acl = if is_admin { node.acl.clone() } else { without_hashes(&node.acl) };
                Response::Acl { acl, stat: node.stat }
            }
            Request::GetAllChildrenNumber { path } => {
                self.permitted(caller, Permissions::READ, path)?;
                Response::Count(self.descendants(path).count() as i32)
            }
            Request::GetEphemerals { prefix } => {
                let prefix = if matches!(prefix.trim(), "" | "/") { "/" } else { prefix };
                let nodes = self.starting_with(prefix.into());
                let owned = nodes.filter(|(_, node)| node.stat.ephemeral_owner == caller.session);
                Response::Ephemerals(owned.map(|(path, _)| path.clone()).collect())
            }
            Request::MultiRead(parts) => Response::Multi(
                parts.iter().map(|part| self.read_part(caller, part)).collect::<Result<_, _>>()?,
            ),
            Request::Sync { path } => Response::Synced(path.clone()),
            Request::AddWatch { .. } => Response::WatchAdded,
            Request::WhoAmI => Response::Identities(caller.who_am_i()),
            _ => Response::Empty,
        })
    }

    /// Whether `answer` is right. It says the same as [`Self::read`], but need not build a listing.
    pub fn confirms(self, caller: &Caller, request: &Request, answer: &Answer) -> bool {
        let (Request::GetChildren { path, with_stat, .. }, Ok(Response::Children { children, stat })) =
            (request, answer)
        else {
            return same_answer(&self.read(caller, request), answer);
        };
        self.permitted(caller, Permissions::READ, path).is_ok_and(|node| {
            *stat == with_stat.then_some(node.stat)
                && children.len() == node.stat.num_children as usize
                && children.iter_bytes().map(name_hash).fold(0, u64::wrapping_add) == node.child_sum
        })
    }

    fn read_part(self, caller: &Caller, part: &Request) -> Result<OpResult, ErrorCode> {
        match self.read(caller, part) {
            Ok(Response::Data { data, stat }) => Ok(OpResult::Data { data, stat }),
            Ok(Response::Children { children, .. }) => Ok(OpResult::Children(children)),
            Ok(_) => Err(ErrorCode::MarshallingError),
            Err(error) => Ok(OpResult::Failed(error)),
        }
    }

    pub(super) fn permitted(
        self,
        caller: &Caller,
        needed: Permissions,
        path: &str,
    ) -> Result<&'a Node, ErrorCode> {
        let node = self.node(path)?;
        caller.may(needed, &node.acl).map(|()| node)
    }
}

fn without_hashes(acl: &AclList) -> AclList {
    let hide = |entry: &Acl| match (&*entry.identity.scheme, entry.identity.id.split_once(':')) {
        ("digest", Some((user, _))) => Acl::new(entry.permissions, "digest", &format!("{user}:x")),
        _ => entry.clone(),
    };
    acl.iter().map(hide).collect()
}

/// Whether two answers are equal but for the order of lists that ZooKeeper leaves unordered.
pub fn same_answer(one: &Answer, other: &Answer) -> bool {
    one == other || one.clone().map(in_order) == other.clone().map(in_order)
}

/// The response with every list that has no fixed order sorted.
pub fn in_order(mut response: Response) -> Response {
    fn sorted<T: Ord, List: FromIterator<T>>(items: impl Iterator<Item = T>) -> List {
        let mut items: Vec<T> = items.collect();
        items.sort();
        items.into_iter().collect()
    }
    let sort_children = |children: &mut Children| *children = sorted(children.iter());
    match &mut response {
        Response::Children { children, .. } => sort_children(children),
        Response::Acl { acl, .. } => *acl = sorted(acl.iter().cloned()),
        Response::Ephemerals(paths) => paths.sort(),
        Response::Identities(identities) => identities.sort(),
        Response::Multi(results) => {
            for result in results {
                if let OpResult::Children(children) = result {
                    sort_children(children);
                }
            }
        }
        _ => {}
    }
    response
}
