//! Whatever a server sends, a client decodes it without a panic, and what it accepts survives a round trip.

#![no_main]

use bytes::{BufMut, Bytes, BytesMut};
use zksim_fuzz::Record;
use zksim_wire::{ConnectResponse, FrameReader, OpCode, Reply};

fn check(frame: Bytes, asked: Option<OpCode>) {
    let mut again = BytesMut::new();
    if let Ok(response) = ConnectResponse::decode(frame.clone()) {
        response.encode(&mut again);
        assert_eq!(ConnectResponse::decode(again.split().freeze().slice(4..)), Ok(response));
    }
    if let Ok(reply) = Reply::decode(frame, |_| asked) {
        reply.encode(&mut again);
        assert_eq!(Reply::decode(again.freeze().slice(4..), |_| asked), Ok(reply));
    }
}

libfuzzer_sys::fuzz_target!(|input: (i8, i8, Record, Vec<Vec<u8>>)| {
    let (opcode, xid, body, reads) = input;
    let asked = OpCode::from_code(opcode.into());

    let mut frame = BytesMut::new();
    frame.put_i32(xid.into());
    // The zxid, and no error.
    frame.put_bytes(0, 12);
    body.put(&mut frame);
    check(frame.freeze(), asked);

    let mut frames = FrameReader::new(1 << 16);
    for bytes in reads {
        frames.push(bytes.into());
        while let Ok(Some(frame)) = frames.next_frame() {
            check(frame, asked);
        }
    }
});
