//! Requests that a replica answers from its own state.

use zksim_wire::{ErrorCode, OpResult, Permissions, Request, Response, SessionId};

use crate::access::without_hashes;
use crate::node::Node;
use crate::{Identities, Store};

/// One small request can name a large node many thousand times.
const MAX_MULTI_READ_BYTES: usize = 64 << 20;

impl Store {
    /// Answers a read, a ping or whoAmI, or a sync that has been waited for. It leaves no watch: for
    /// that, use [`Watches::answer`](crate::Watches::answer). Other requests are not implemented here.
    pub fn read(
        &self,
        request: &Request,
        session: SessionId,
        identities: &Identities,
    ) -> Result<Response, ErrorCode> {
        let readable = |path: &str| self.node_for(path, identities, Permissions::READ);
        Ok(match request {
            Request::Exists { path, .. } if path.contains('\0') => return Err(ErrorCode::BadArguments),
            Request::Exists { path, .. } => Response::Stat(self.tree.get(path)?.stat()),
            Request::GetData { path, .. } => {
                let node = readable(path)?;
                Response::Data { data: node.data.clone(), stat: node.stat() }
            }
            Request::GetChildren { path, with_stat, .. } => {
                let node = readable(path)?;
                Response::Children { children: node.children(), stat: with_stat.then(|| node.stat()) }
            }
            Request::GetAcl { path } => {
                let node = self.node_for(path, identities, Permissions::READ | Permissions::ADMIN)?;
                let acl = match identities.require(&node.acl, Permissions::ADMIN) {
                    Ok(()) => node.acl.clone(),
                    Err(_) => without_hashes(&node.acl),
                };
                Response::Acl { acl, stat: node.stat() }
            }
            Request::MultiRead(parts) => Response::Multi(self.multi_read(parts, identities)?),
            Request::GetEphemerals { prefix } => {
                let wants_all = matches!(prefix.trim_matches(|c| c <= ' '), "" | "/");
                let paths =
                    self.tree.ephemerals(session).filter(|path| wants_all || path.starts_with(&**prefix));
                Response::Ephemerals(paths.cloned().collect())
            }
            Request::GetAllChildrenNumber { path } => {
                readable(path)?;
                Response::Count(self.tree.count_descendants(path) as i32)
            }
            Request::WhoAmI => Response::Identities(identities.describe()),
            Request::Sync { path } => Response::Synced(path.clone()),
            Request::Ping => Response::Empty,
            _ => return Err(ErrorCode::Unimplemented),
        })
    }

    /// Unlike the parts of a multi, these fail one by one.
    fn multi_read(&self, parts: &[Request], identities: &Identities) -> Result<Vec<OpResult>, ErrorCode> {
        let readable = |path: &str| self.node_for(path, identities, Permissions::READ);
        let (mut results, mut bytes) = (Vec::new(), 0);
        for part in parts {
            let result = match part {
                Request::GetData { path, .. } => {
                    readable(path).map(|node| OpResult::Data { data: node.data.clone(), stat: node.stat() })
                }
                Request::GetChildren { path, .. } => {
                    readable(path).map(|node| OpResult::Children(node.children()))
                }
                _ => return Err(ErrorCode::MarshallingError),
            };
            bytes += result.as_ref().map_or(0, size);
            if bytes > MAX_MULTI_READ_BYTES {
                return Err(ErrorCode::MarshallingError);
            }
            results.push(result.unwrap_or_else(OpResult::Failed));
        }
        Ok(results)
    }

    /// The node, if it exists and grants any of `wanted`.
    pub(crate) fn node_for(
        &self,
        path: &str,
        identities: &Identities,
        wanted: Permissions,
    ) -> Result<&Node, ErrorCode> {
        let node = self.tree.get(path)?;
        identities.require(&node.acl, wanted).map(|()| node)
    }
}

fn size(result: &OpResult) -> usize {
    match result {
        OpResult::Data { stat, .. } => stat.data_length as usize,
        OpResult::Children(children) => children.iter_bytes().map(|name| size_of::<u32>() + name.len()).sum(),
        _ => 0,
    }
}
