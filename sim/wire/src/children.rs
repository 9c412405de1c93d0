//! A list of child names, kept as it is on the wire.

use std::{fmt, mem};

use bytes::{Bytes, BytesMut};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::DecodeError;
use crate::jute::{Decoded, Field, put_length, put_slice, take_length};

/// The names of a node's children, in the server's order.
///
/// Every waiter of a lock lists the whole queue, so the names stay in one shared buffer and
/// neither decoding nor cloning allocates.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Children {
    count: usize,
    encoded: Bytes,
}

impl Children {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Each name.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.iter_bytes().map(|name| str::from_utf8(name).expect("names are checked on the way in"))
    }

    /// Each name as bytes, which is quicker for a scan that keeps few of them.
    pub fn iter_bytes(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.encoded[..];
        std::iter::from_fn(move || next_name(&mut rest))
    }

    /// The names before `place` and the rest, both sharing this list's buffer.
    pub fn split_at(&self, place: usize) -> (Self, Self) {
        let offset = self.offset_of(place);
        let before = Self { count: place, encoded: self.encoded.slice(..offset) };
        (before, Self { count: self.count - place, encoded: self.encoded.slice(offset..) })
    }

    /// Puts a name at `place`. The buffer is copied only if another list shares it.
    pub fn insert(&mut self, place: usize, name: &str) {
        let (offset, end) = (self.offset_of(place), self.encoded.len());
        let mut encoded = BytesMut::from(mem::take(&mut self.encoded));
        put_slice(name.as_bytes(), &mut encoded);
        let added = encoded.len() - end;
        encoded[offset..].rotate_right(added);
        *self = Self { count: self.count + 1, encoded: encoded.freeze() };
    }

    /// Takes out the name at `place`. The buffer is copied only if another list shares it.
    pub fn remove(&mut self, place: usize) {
        let (offset, next) = (self.offset_of(place), self.offset_of(place + 1));
        let mut encoded = BytesMut::from(mem::take(&mut self.encoded));
        encoded.copy_within(next.., offset);
        encoded.truncate(encoded.len() - (next - offset));
        *self = Self { count: self.count - 1, encoded: encoded.freeze() };
    }

    /// The names of several lists, one list after another.
    pub fn concat(lists: &[&Self]) -> Self {
        let mut encoded = Vec::with_capacity(lists.iter().map(|list| list.encoded.len()).sum());
        lists.iter().for_each(|list| encoded.extend_from_slice(&list.encoded));
        Self { count: lists.iter().map(|list| list.count).sum(), encoded: encoded.into() }
    }

    fn offset_of(&self, place: usize) -> usize {
        assert!(place <= self.count, "place {place} is past {} names", self.count);
        self.iter_bytes().take(place).map(|name| size_of::<u32>() + name.len()).sum()
    }
}

#[inline]
fn next_name<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, tail) = rest.split_first_chunk()?;
    let (name, tail) = tail.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    *rest = tail;
    Some(name)
}

impl<S: AsRef<str>> FromIterator<S> for Children {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut encoded = BytesMut::new();
        let count = names.into_iter().map(|name| put_slice(name.as_ref().as_bytes(), &mut encoded)).count();
        Self { count, encoded: encoded.freeze() }
    }
}

impl Field for Children {
    fn put(&self, out: &mut BytesMut) {
        put_length(self.count, out);
        out.extend_from_slice(&self.encoded);
    }

    fn take(input: &mut Bytes) -> Decoded<Self> {
        let count = take_length(input)?.unwrap_or(0);
        let mut rest = &input[..];
        for _ in 0..count {
            next_name(&mut rest).ok_or(DecodeError::Truncated)?;
        }
        let children = Self { count, encoded: input.split_to(input.len() - rest.len()) };
        // Short ASCII names have ASCII lengths too, so one pass usually vouches for them all.
        if !children.encoded.is_ascii()
            && let Some(place) = children.iter_bytes().position(|name| str::from_utf8(name).is_err())
        {
            return Err(DecodeError::Invalid { field: "UTF-8 child name, by position", value: place as i32 });
        }
        Ok(children)
    }
}

impl fmt::Debug for Children {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Children {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter().collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Children {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<String>::deserialize(deserializer)?.into_iter().collect())
    }
}
