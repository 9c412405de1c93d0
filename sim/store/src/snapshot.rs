//! A store to and from chunks of bytes, for the disk and for followers alike.
//!
//! A snapshot is a run of postcard records: a header, the sessions, the nodes with parents first, and
//! the digest. A chunk holds whole records.

use std::borrow::Cow;
use std::ops::Bound;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use zksim_wire::{Path, SessionId, Zxid, path};

use crate::node::Node;
use crate::{Session, Store};

#[derive(Serialize, Deserialize)]
enum Record<'a> {
    Header { zxid: Zxid, first_sequence: i32 },
    Session(SessionId, Session),
    Node(&'a str, Cow<'a, Node>),
    End { digest: u64 },
}

/// What the next chunk starts with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Cursor {
    Header,
    Sessions(Bound<SessionId>),
    NodesAfter(Path),
    Finished,
}

/// The chunks of one exact state, encoded as they are asked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SnapshotChunks {
    store: Store,
    chunk_bytes: usize,
    cursor: Cursor,
}

impl Store {
    /// The present state, in constant time. A chunk passes `chunk_bytes` by at most one node.
    pub fn snapshot(&self, chunk_bytes: usize) -> SnapshotChunks {
        SnapshotChunks { store: self.clone(), chunk_bytes, cursor: Cursor::Header }
    }
}

impl SnapshotChunks {
    /// Whether the last chunk has been taken.
    pub fn is_finished(&self) -> bool {
        self.cursor == Cursor::Finished
    }

    /// Fills a chunk, and says where the next one starts.
    fn fill(&self, chunk: &mut Vec<u8>) -> Cursor {
        let store = &self.store;
        let mut put_fills = |record: Record| {
            postcard::to_io(&record, &mut *chunk).expect("a vector takes any bytes").len() >= self.chunk_bytes
        };
        let (sessions_from, nodes_after) = match &self.cursor {
            Cursor::Header => {
                put_fills(Record::Header { zxid: store.zxid, first_sequence: store.first_sequence });
                (Some(Bound::Unbounded), "")
            }
            Cursor::Sessions(from) => (Some(*from), ""),
            Cursor::NodesAfter(path) => (None, &**path),
            Cursor::Finished => return Cursor::Finished,
        };
        for (&id, &session) in
            sessions_from.into_iter().flat_map(|from| store.sessions.range((from, Bound::Unbounded)))
        {
            if put_fills(Record::Session(id, session)) {
                return Cursor::Sessions(Bound::Excluded(id));
            }
        }
        for (path, node) in store.tree.after(nodes_after) {
            if put_fills(Record::Node(path, Cow::Borrowed(node))) {
                return Cursor::NodesAfter(path.clone());
            }
        }
        put_fills(Record::End { digest: store.digest() });
        Cursor::Finished
    }
}

impl Iterator for SnapshotChunks {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let mut chunk = Vec::new();
        self.cursor = self.fill(&mut chunk);
        (!chunk.is_empty()).then(|| chunk.into())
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
}

/// Builds a store from the chunks of a snapshot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SnapshotLoader {
    store: Option<Store>,
    complete: bool,
}

impl SnapshotLoader {
    /// Takes in the next chunk.
    pub fn push(&mut self, mut chunk: &[u8]) -> Result<(), SnapshotError> {
        while !chunk.is_empty() {
            let (record, rest) = postcard::take_from_bytes(chunk)?;
            self.take(record)?;
            chunk = rest;
        }
        Ok(())
    }

    /// The store, if every chunk has come.
    pub fn finish(self) -> Result<Store, SnapshotError> {
        self.store.filter(|_| self.complete).ok_or(SnapshotError::Incomplete)
    }

    fn take(&mut self, record: Record) -> Result<(), SnapshotError> {
        let fits = match (record, &mut self.store) {
            _ if self.complete => false,
            (Record::Header { zxid, first_sequence }, None) => {
                self.store = Some(Store::without_nodes(zxid, first_sequence));
                true
            }
            (Record::Session(id, session), Some(store)) => store.add_session(id, session),
            (Record::Node(path, node), Some(store)) if has_place(store, path) => {
                store.tree.insert(path.into(), node.into_owned(), |_parent| {});
                true
            }
            (Record::End { digest }, Some(store)) if store.digest() != digest => {
                return Err(SnapshotError::WrongDigest);
            }
            (Record::End { .. }, Some(store)) => {
                self.complete = store.node_count() > 0;
                self.complete
            }
            _ => false,
        };
        if fits { Ok(()) } else { Err(SnapshotError::OutOfPlace) }
    }
}

fn has_place(store: &Store, path: &str) -> bool {
    let has_parent = || path::split(path).is_some_and(|(parent, _)| store.tree.get(parent).is_ok());
    path::validate(path).is_ok() && store.tree.get(path).is_err() && (path == "/" || has_parent())
}
