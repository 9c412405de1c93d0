//! Bytes in the rough shape of ZooKeeper's records, so that mutations get past the first length.

use arbitrary::Arbitrary;
use bytes::{BufMut, BytesMut};
use zksim_wire::write_frame;

const WORDS: [&str; 12] =
    ["/", "/a", "/a/", "/a/b", "/b", "/zookeeper", "", "digest", "auth", "ip", "127.0.0.1/8", "user:secret"];

/// Any fields in any order.
#[derive(Arbitrary, Debug)]
pub struct Record(Vec<Field>);

#[derive(Arbitrary, Debug)]
enum Field {
    SmallInt(i8),
    Int(i32),
    Byte(u8),
    Word(u8),
    Buffer(Vec<u8>),
    OpenAcl,
    /// The header of a part of a multi, or of its end.
    Part(Option<u8>),
}

impl Record {
    pub fn put(&self, out: &mut BytesMut) {
        let put_buffer = |bytes: &[u8], out: &mut BytesMut| write_frame(out, |out| out.put_slice(bytes));
        for field in &self.0 {
            match field {
                Field::SmallInt(number) => out.put_i32((*number).into()),
                Field::Int(number) => out.put_i32(*number),
                Field::Byte(byte) => out.put_u8(*byte),
                Field::Word(index) => put_buffer(WORDS[usize::from(*index) % WORDS.len()].as_bytes(), out),
                Field::Buffer(bytes) => put_buffer(bytes, out),
                Field::OpenAcl => out.put_slice(b"\0\0\0\x01\0\0\0\x1f\0\0\0\x05world\0\0\0\x06anyone"),
                Field::Part(opcode) => {
                    out.put_i32(opcode.map_or(-1, i32::from));
                    out.put_u8(opcode.is_none().into());
                    out.put_i32(-1);
                }
            }
        }
    }
}
