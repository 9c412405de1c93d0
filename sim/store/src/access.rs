//! Who a connection is, and what an ACL lets it do.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use zksim_wire::{Acl, AclList, ErrorCode, Identity, Permissions};

/// Identities travel with each of a connection's writes, so their size is bounded.
const MAX_DIGEST_BYTES: usize = 16 << 10;
/// Scheme `auth` multiplies a list by the caller's identities, so the product is bounded too.
pub(crate) const MAX_EXPANDED_ACL_BYTES: usize = 1 << 20;

/// What a connection has proved about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identities {
    address: Option<IpAddr>,
    digests: Vec<Arc<str>>,
}

impl Identities {
    /// A new connection, known only by its address.
    pub fn new(address: IpAddr) -> Self {
        Self { address: Some(address.to_canonical()), digests: Vec::new() }
    }

    /// Adds credentials. Any password is accepted: a wrong one just matches no ACL.
    pub fn authenticate(&mut self, scheme: &str, credentials: &[u8]) -> Result<(), ErrorCode> {
        match scheme {
            "ip" => Ok(()),
            "digest" => {
                let credentials = String::from_utf8_lossy(credentials);
                let hash = STANDARD.encode(Sha1::digest(credentials.as_bytes()));
                let digest = Arc::from(format!("{}:{hash}", user(&credentials)));
                if self.digests.contains(&digest) {
                    return Ok(());
                }
                if self.digest_bytes() + digest.len() > MAX_DIGEST_BYTES {
                    return Err(ErrorCode::AuthFailed);
                }
                self.digests.push(digest);
                Ok(())
            }
            _ => Err(ErrorCode::AuthFailed),
        }
    }

    fn digest_bytes(&self) -> usize {
        self.digests.iter().map(|digest| digest.len()).sum()
    }

    /// The answer to whoAmI, which holds no password hashes.
    pub(crate) fn describe(&self) -> Vec<Identity> {
        let address = self.address.map(|address| Identity::new("ip", &address.to_string()));
        let users = self.digests.iter().map(|digest| Identity::new("digest", user(digest)));
        address.into_iter().chain(users).collect()
    }

    /// Succeeds if `acl` grants any of `wanted`.
    pub(crate) fn require(&self, acl: &[Acl], wanted: Permissions) -> Result<(), ErrorCode> {
        let allows = |grant: &Acl| grant.permissions.intersects(wanted) && self.matches(&grant.identity);
        if acl.iter().any(allows) { Ok(()) } else { Err(ErrorCode::NoAuth) }
    }

    fn matches(&self, identity: &Identity) -> bool {
        match (&*identity.scheme, self.address) {
            ("world", _) => true,
            ("digest", _) => self.digests.contains(&identity.id),
            ("ip", Some(IpAddr::V4(address))) => parse_network(&identity.id)
                .is_some_and(|(network, bits)| (network ^ address.to_bits()).leading_zeros() >= bits),
            _ => false,
        }
    }

    /// The list to store for a requested one: checked, without repeats, and with `auth` spelt out.
    pub(crate) fn resolve(&self, requested: &AclList) -> Result<AclList, ErrorCode> {
        if matches!(&requested[..], [only] if is_valid(&only.identity)) {
            return Ok(requested.clone());
        }
        let (mut seen, mut resolved, mut expanded_bytes) = (BTreeSet::new(), Vec::new(), 0);
        for grant in requested.iter().filter(|&grant| seen.insert(grant)) {
            if is_valid(&grant.identity) {
                resolved.push(grant.clone());
                continue;
            }
            expanded_bytes += self.digest_bytes();
            let can_expand = &*grant.identity.scheme == "auth" && !self.digests.is_empty();
            if !can_expand || expanded_bytes > MAX_EXPANDED_ACL_BYTES {
                return Err(ErrorCode::InvalidAcl);
            }
            resolved.extend(self.digests.iter().map(|digest| Acl::new(grant.permissions, "digest", digest)));
        }
        if resolved.is_empty() { Err(ErrorCode::InvalidAcl) } else { Ok(resolved.into()) }
    }
}

/// The list as shown to a reader who may not change it.
pub(crate) fn without_hashes(acl: &[Acl]) -> AclList {
    let hide = |grant: &Acl| match &*grant.identity.scheme {
        "digest" => Acl::new(grant.permissions, "digest", &format!("{}:x", user(&grant.identity.id))),
        _ => grant.clone(),
    };
    acl.iter().map(hide).collect()
}

fn user(credentials: &str) -> &str {
    credentials.split_once(':').map_or(credentials, |(user, _secret)| user)
}

fn is_valid(identity: &Identity) -> bool {
    match &*identity.scheme {
        "world" => &*identity.id == "anyone",
        // Java's `split` drops empty parts at the end.
        "digest" => identity.id.trim_end_matches(':').matches(':').count() == 1,
        "ip" => parse_network(&identity.id).is_some(),
        _ => false,
    }
}

/// An IPv4 address and its prefix length. ZooKeeper takes leading zeros, which `Ipv4Addr` refuses.
fn parse_network(id: &str) -> Option<(u32, u32)> {
    let (address, bits) = id.split_once('/').unwrap_or((id, "32"));
    let octets: Vec<u8> = address.split('.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
    Some((u32::from_be_bytes(octets.try_into().ok()?), bits.parse().ok().filter(|&bits| bits <= 32)?))
}
