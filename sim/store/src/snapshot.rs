//! A store to and from chunks of bytes, for the disk and for followers alike.
//!
//! A snapshot is a run of postcard records: a header, the sessions, the nodes with parents first, and
//! the digest. A chunk holds whole records.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use bytes::Bytes;
use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use zksim_wire::{Path, SessionId, Zxid, path};

use crate::node::Node;
use crate::tree::Nodes;
use crate::{Session, Store};

#[derive(Serialize, Deserialize)]
enum Record<'a> {
    Header { zxid: Zxid, first_sequence: i32 },
    Session(SessionId, Session),
    Node(&'a str, Cow<'a, Node>),
    End { digest: u64 },
}

/// The chunks of one exact state, encoded as they are asked for.
///
/// It lets go of what it has encoded. Otherwise every node that changed meanwhile would be held twice
/// until the end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SnapshotChunks {
    chunk_bytes: usize,
    header: Option<(Zxid, i32)>,
    sessions: OrdMap<SessionId, Session>,
    nodes: Nodes,
    digest: Option<u64>,
}

impl Store {
    /// The present state, in constant time. A chunk passes `chunk_bytes` by at most one node.
    pub fn snapshot(&self, chunk_bytes: usize) -> SnapshotChunks {
        SnapshotChunks {
            chunk_bytes,
            header: Some((self.zxid, self.first_sequence)),
            sessions: self.sessions.clone(),
            nodes: self.tree.nodes().clone(),
            digest: Some(self.digest()),
        }
    }
}

impl SnapshotChunks {
    fn is_finished(&self) -> bool {
        self.digest.is_none()
    }

    fn put_next(&mut self, chunk: &mut Vec<u8>) {
        let mut put = |record: Record| {
            postcard::to_io(&record, &mut *chunk).expect("a vector takes any bytes");
        };
        if let Some((zxid, first_sequence)) = self.header.take() {
            put(Record::Header { zxid, first_sequence });
        } else if let Some(&(id, session)) = self.sessions.get_min() {
            put(Record::Session(id, session));
            self.sessions.remove(&id);
        } else if let Some((path, node)) = self.nodes.get_min() {
            put(Record::Node(path, Cow::Borrowed(node)));
            self.nodes.remove(&path.clone());
        } else if let Some(digest) = self.digest.take() {
            put(Record::End { digest });
        }
    }
}

impl Iterator for SnapshotChunks {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let mut chunk = Vec::new();
        while !self.is_finished() && chunk.len() < self.chunk_bytes.max(1) {
            self.put_next(&mut chunk);
        }
        (!chunk.is_empty()).then(|| chunk.into())
    }
}

impl Hash for SnapshotChunks {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.header, self.sessions.len(), self.nodes.len(), self.digest).hash(state);
    }
}

/// Why some chunks are not a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SnapshotError {
    /// A record cannot be decoded.
    #[error("a snapshot record is malformed: {0}")]
    Malformed(#[from] postcard::Error),
    /// A record is repeated, or comes before one that it needs.
    #[error("a snapshot record is out of place")]
    OutOfPlace,
    /// The last chunk is missing.
    #[error("the snapshot ends early")]
    Incomplete,
    /// The state is not the one that was written.
    #[error("the snapshot's digest does not match its contents")]
    WrongDigest,
    /// The state is sound, but not the one that was expected.
    #[error("the snapshot holds the state as of {0}")]
    WrongZxid(Zxid),
}

/// Builds a store from the chunks of a snapshot.
#[derive(Debug, Default)]
pub struct SnapshotLoader {
    store: Option<Store>,
    last_path: Path,
    /// Each parent's children, which it takes in one piece at the end.
    families: BTreeMap<Path, Vec<Path>>,
    complete: bool,
}

impl SnapshotLoader {
    /// Takes in the next chunk. After an error the loader is of no further use.
    pub fn push(&mut self, mut chunk: &[u8]) -> Result<(), SnapshotError> {
        while !chunk.is_empty() {
            let (record, rest) = postcard::take_from_bytes(chunk)?;
            self.take(record)?;
            chunk = rest;
        }
        Ok(())
    }

    /// The store, if every chunk has come and it is the state as of `zxid`.
    pub fn finish(self, zxid: Zxid) -> Result<Store, SnapshotError> {
        let store = self.store.filter(|_| self.complete).ok_or(SnapshotError::Incomplete)?;
        if store.zxid == zxid { Ok(store) } else { Err(SnapshotError::WrongZxid(store.zxid)) }
    }

    fn take(&mut self, record: Record) -> Result<(), SnapshotError> {
        in_place(!self.complete)?;
        match (record, &mut self.store) {
            (Record::Header { zxid, first_sequence }, None) => {
                self.store = Some(Store::without_nodes(zxid, first_sequence));
            }
            (Record::Header { .. }, Some(_)) | (_, None) => return Err(SnapshotError::OutOfPlace),
            (Record::Session(id, session), Some(store)) => in_place(store.add_session(id, session))?,
            (Record::Node(path, node), Some(store)) => {
                in_place(path > &*self.last_path && path::validate(path).is_ok())?;
                self.last_path = path.into();
                store.tree.insert_unlisted(self.last_path.clone(), node.into_owned());
                let (parent, _) = path::split(path).expect("a valid path is absolute");
                if let Some(family) = self.families.get_mut(parent) {
                    family.push(self.last_path.clone());
                } else if path != "/" {
                    in_place(store.tree.get(parent).is_ok())?;
                    self.families.insert(parent.into(), vec![self.last_path.clone()]);
                }
            }
            (Record::End { digest }, Some(store)) => {
                if store.digest() != digest {
                    return Err(SnapshotError::WrongDigest);
                }
                in_place(store.node_count() > 0)?;
                for (parent, family) in std::mem::take(&mut self.families) {
                    let names = family.iter().filter_map(|path| path::split(path)).map(|(_, name)| name);
                    store.tree.update(&parent, |parent| parent.set_children(names));
                }
                self.complete = true;
            }
        }
        Ok(())
    }
}

fn in_place(fits: bool) -> Result<(), SnapshotError> {
    if fits { Ok(()) } else { Err(SnapshotError::OutOfPlace) }
}
