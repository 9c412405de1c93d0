//! Who is asking, and what ACLs let them do.

use std::net::Ipv4Addr;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha1::{Digest, Sha1};
use zksim_wire::{Acl, AclList, ErrorCode, Identity, Permissions, SessionId};

/// A session on one connection.
#[derive(Clone, Debug)]
pub struct Caller {
    pub(super) session: SessionId,
    address: Ipv4Addr,
    digests: Arc<[Arc<str>]>,
}

impl Caller {
    /// A caller who has shown no credentials.
    pub fn new(session: SessionId, address: Ipv4Addr) -> Self {
        Self { session, address, digests: Arc::default() }
    }

    /// Takes the credentials of an auth request. Only the `digest` scheme adds an identity.
    pub fn authenticate(&mut self, scheme: &str, credentials: &[u8]) {
        let text = String::from_utf8_lossy(credentials);
        let user = text.split(':').next().unwrap_or_default();
        let id: Arc<str> = format!("{user}:{}", BASE64_STANDARD.encode(Sha1::digest(text.as_bytes()))).into();
        if scheme == "digest" && !self.digests.contains(&id) {
            self.digests = self.digests.iter().cloned().chain([id]).collect();
        }
    }

    pub(super) fn who_am_i(&self) -> Vec<Identity> {
        let users =
            self.digests.iter().map(|id| Identity::new("digest", id.split(':').next().unwrap_or_default()));
        users.chain([Identity::new("ip", &self.address.to_string())]).collect()
    }

    /// Passes if the list gives the caller any of the `needed` permissions.
    pub(super) fn may(&self, needed: Permissions, acl: &[Acl]) -> Result<(), ErrorCode> {
        let allowed =
            acl.iter().any(|entry| entry.permissions.intersects(needed) && self.is(&entry.identity));
        if allowed { Ok(()) } else { Err(ErrorCode::NoAuth) }
    }

    fn is(&self, Identity { scheme, id }: &Identity) -> bool {
        match &**scheme {
            "world" => true,
            "digest" => self.digests.contains(id),
            _ => subnet(id).is_some_and(|(network, bits)| {
                (network.to_bits() ^ self.address.to_bits()).leading_zeros() >= bits
            }),
        }
    }

    /// The list to store when the caller asks for `asked`.
    pub(super) fn resolve(&self, asked: &AclList) -> Result<AclList, ErrorCode> {
        let mut stored = Vec::new();
        for (place, entry) in asked.iter().enumerate() {
            let Identity { scheme, id } = &entry.identity;
            match &**scheme {
                _ if asked[..place].contains(entry) => {}
                "world" if &**id == "anyone" => stored.push(entry.clone()),
                // Java's split drops the empty parts at the end.
                "digest" if id.trim_end_matches(':').split(':').count() == 2 => stored.push(entry.clone()),
                "ip" if subnet(id).is_some() => stored.push(entry.clone()),
                "auth" if !self.digests.is_empty() => {
                    stored.extend(self.digests.iter().map(|id| Acl::new(entry.permissions, "digest", id)));
                }
                _ => return Err(ErrorCode::InvalidAcl),
            }
        }
        if stored.is_empty() { Err(ErrorCode::InvalidAcl) } else { Ok(stored.into()) }
    }
}

fn subnet(id: &str) -> Option<(Ipv4Addr, u32)> {
    let (address, bits) = id.split_once('/').unwrap_or((id, "32"));
    Some((address.parse().ok()?, bits.parse().ok().filter(|bits| *bits <= 32)?))
}
