//! The primitives of ZooKeeper's record format: big-endian numbers and length-prefixed values.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::{Data, SessionId, Xid, Zxid};

/// Why bytes from a peer are not a record.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum DecodeError {
    /// The frame ended inside a field.
    #[error("the frame ends in the middle of a record")]
    Truncated,
    /// A frame's length is negative or over the limit.
    #[error("frame length {length} is outside 0..={limit}")]
    FrameLength {
        /// The length announced.
        length: i32,
        /// The most allowed.
        limit: usize,
    },
    /// A request of a kind that ZooKeeper does not have. The server answers it, then hangs up.
    #[error("unknown opcode {opcode}")]
    UnknownOpCode {
        /// The request's xid, for the reply.
        xid: Xid,
        /// The opcode sent.
        opcode: i32,
    },
    /// A field holds a value that has no meaning.
    #[error("{value} is not a valid {field}")]
    Invalid {
        /// What the field is.
        field: &'static str,
        /// What it held.
        value: i32,
    },
}

pub(crate) type Decoded<T> = Result<T, DecodeError>;

/// Declares an enum whose variants are numbers on the wire.
macro_rules! numbered {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$variant_meta])* $variant = $code,)* }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its number on the wire.
            pub const fn code(self) -> i32 {
                self as i32
            }

            /// The variant with that number, if there is one.
            pub const fn from_code(code: i32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl $crate::jute::Field for $name {
            fn put(&self, out: &mut bytes::BytesMut) {
                self.code().put(out);
            }

            fn take(input: &mut bytes::Bytes) -> $crate::jute::Decoded<Self> {
                let value = i32::take(input)?;
                Self::from_code(value).ok_or($crate::DecodeError::Invalid { field: stringify!($name), value })
            }
        }
    };
}
pub(crate) use numbered;

/// Gives a struct the encoding of its fields in the order listed.
macro_rules! record {
    ($name:ident { $($field:tt),* }) => {
        impl $crate::jute::Field for $name {
            fn put(&self, out: &mut bytes::BytesMut) {
                $($crate::jute::Field::put(&self.$field, out);)*
            }

            fn take(input: &mut bytes::Bytes) -> $crate::jute::Decoded<Self> {
                Ok(Self { $($field: $crate::jute::Field::take(input)?),* })
            }
        }
    };
}
pub(crate) use record;

/// Writes each value in turn.
macro_rules! put {
    ($out:expr; $($value:expr),+) => {{ $($value.put($out);)+ }};
}
pub(crate) use put;

/// A value with an encoding.
pub(crate) trait Field: Sized {
    fn put(&self, out: &mut BytesMut);
    fn take(input: &mut Bytes) -> Decoded<Self>;
}

pub(crate) fn take<T: Field>(input: &mut Bytes) -> Decoded<T> {
    T::take(input)
}

record!(Zxid { 0 });
record!(SessionId { 0 });

impl Field for i32 {
    fn put(&self, out: &mut BytesMut) {
        out.extend_from_slice(&self.to_be_bytes());
    }

    fn take(input: &mut Bytes) -> Decoded<Self> {
        input.try_get_i32().map_err(|_| DecodeError::Truncated)
    }
}

impl Field for i64 {
    fn put(&self, out: &mut BytesMut) {
        out.extend_from_slice(&self.to_be_bytes());
    }

    fn take(input: &mut Bytes) -> Decoded<Self> {
        input.try_get_i64().map_err(|_| DecodeError::Truncated)
    }
}

impl Field for bool {
    fn put(&self, out: &mut BytesMut) {
        out.put_u8(u8::from(*self));
    }

    fn take(input: &mut Bytes) -> Decoded<Self> {
        input.try_get_u8().map(|byte| byte != 0).map_err(|_| DecodeError::Truncated)
    }
}

pub(crate) const NULL: i32 = -1;

pub(crate) fn put_length(length: usize, out: &mut BytesMut) {
    i32::try_from(length).expect("no record holds 2 GiB").put(out);
}

pub(crate) fn put_slice(bytes: &[u8], out: &mut BytesMut) {
    put_length(bytes.len(), out);
    out.extend_from_slice(bytes);
}

/// A count of bytes or items, each at least a byte long, so that no count outgrows its frame.
pub(crate) fn take_length(input: &mut Bytes) -> Decoded<Option<usize>> {
    match i32::take(input)? {
        NULL => Ok(None),
        value @ ..NULL => Err(DecodeError::Invalid { field: "length", value }),
        length if length as usize > input.len() => Err(DecodeError::Truncated),
        length => Ok(Some(length as usize)),
    }
}

impl Field for Data {
    fn put(&self, out: &mut BytesMut) {
        match self {
            Some(bytes) => put_slice(bytes, out),
            None => NULL.put(out),
        }
    }

    fn take(input: &mut Bytes) -> Decoded<Self> {
        Ok(take_length(input)?.map(|length| input.split_to(length)))
    }
}

/// Null reads as empty, which is what kazoo means by it. Bad UTF-8 is replaced, as Java does.
impl Field for Arc<str> {
    fn put(&self, out: &mut BytesMut) {
        put_slice(self.as_bytes(), out);
    }

    fn take(input: &mut Bytes) -> Decoded<Self> {
        let length = take_length(input)?.unwrap_or(0);
        let text = String::from_utf8_lossy(&input[..length]).into();
        input.advance(length);
        Ok(text)
    }
}

fn put_list<T: Field>(items: &[T], out: &mut BytesMut) {
    put_length(items.len(), out);
    items.iter().for_each(|item| item.put(out));
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut BytesMut) {
        put_list(self, out);
    }

    fn take(input: &mut Bytes) -> Decoded<Self> {
        (0..take_length(input)?.unwrap_or(0)).map(|_| T::take(input)).collect()
    }
}

impl<T: Field> Field for Arc<[T]> {
    fn put(&self, out: &mut BytesMut) {
        put_list(self, out);
    }

    fn take(input: &mut Bytes) -> Decoded<Self> {
        Vec::take(input).map(Self::from)
    }
}
