//! The prefix between the paths that a program uses and those on the server.

use zksim_wire::{Create, OpResult, Path, Request, Response, path};

use crate::Error;

/// Empty, or a path below the root.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chroot(Path);

pub(crate) fn validate(path: &str) -> Result<(), Error> {
    path::validate(path).map_err(|cause| Error::Path { path: path.into(), cause })
}

impl Chroot {
    pub fn new(prefix: &str) -> Result<Self, Error> {
        match prefix {
            "" | "/" => Ok(Self::default()),
            _ => validate(prefix).map(|()| Self(prefix.into())),
        }
    }

    pub fn add(&self, path: &mut Path) {
        match &**path {
            _ if self.0.is_empty() => {}
            "/" => *path = self.0.clone(),
            below => *path = [&*self.0, below].concat().into(),
        }
    }

    /// Takes the prefix off, and says whether the path was under it.
    pub fn strip(&self, path: &mut Path) -> bool {
        match path.strip_prefix(&*self.0) {
            _ if self.0.is_empty() => {}
            Some("") => *path = "/".into(),
            Some(below) if below.starts_with('/') => *path = below.into(),
            _ => return false,
        }
        true
    }

    /// Adds the prefix to each path in a request, and refuses any that is not valid.
    pub fn add_to_request(&self, request: &mut Request) -> Result<(), Error> {
        match request {
            Request::Multi(parts) | Request::MultiRead(parts) => {
                return parts.iter_mut().try_for_each(|part| self.add_to_request(part));
            }
            Request::Create(create) if create.mode().is_some_and(|mode| mode.is_sequential()) => {
                // The suffix is yet to come, so "/queue/" is a good start of a name.
                validate(&format!("{}0", create.path))?;
                create.path = [&*self.0, &create.path].concat().into();
            }
            Request::GetEphemerals { prefix } => self.add(prefix),
            Request::Create(Create { path, .. })
            | Request::Delete { path, .. }
            | Request::Exists { path, .. }
            | Request::GetData { path, .. }
            | Request::SetData { path, .. }
            | Request::GetAcl { path }
            | Request::SetAcl { path, .. }
            | Request::GetChildren { path, .. }
            | Request::Sync { path }
            | Request::Check { path, .. }
            | Request::CheckWatches { path, .. }
            | Request::RemoveWatches { path, .. }
            | Request::GetAllChildrenNumber { path }
            | Request::AddWatch { path, .. } => {
                validate(path)?;
                self.add(path);
            }
            Request::Auth { .. }
            | Request::Reconfig
            | Request::Sasl { .. }
            | Request::WhoAmI
            | Request::Ping
            | Request::CloseSession
            | Request::SetWatches(_) => {}
        }
        Ok(())
    }

    pub fn strip_from_response(&self, response: &mut Response) {
        match response {
            Response::Created { path, .. } | Response::Synced(path) => _ = self.strip(path),
            Response::Ephemerals(paths) => paths.retain_mut(|path| self.strip(path)),
            Response::Multi(results) => {
                for result in results {
                    if let OpResult::Created { path, .. } = result {
                        self.strip(path);
                    }
                }
            }
            _ => {}
        }
    }
}
