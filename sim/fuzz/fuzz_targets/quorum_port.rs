//! No bytes on the quorum port make the server panic, before or after a sound hello.

#![no_main]

use std::time::Duration;

use arbitrary::Arbitrary;
use bytes::{BufMut, BytesMut};
use zksim_fuzz::{MemoryDisk, Puppet, config};
use zksim_history::ServerId;
use zksim_server::ServerConfig;
use zksim_wire::write_frame;

#[derive(Arbitrary, Debug)]
enum Step {
    /// A frame from server 2 or 3.
    Frame(bool, Vec<u8>),
    Raw(bool, Vec<u8>),
    Redial(bool),
    /// Raw bytes as the first on a new connection.
    Stranger(Vec<u8>),
    Wait(u16),
}

fn framed(body: &[u8]) -> BytesMut {
    let mut bytes = BytesMut::new();
    write_frame(&mut bytes, |out| out.put_slice(body));
    bytes
}

libfuzzer_sys::fuzz_target!(|steps: Vec<Step>| {
    let peers = [1, 2, 3].map(|id| (ServerId(id), id.to_string())).into();
    let puppet = Puppet::start(&MemoryDisk::default(), ServerConfig { peers, ..config() }).unwrap();
    let dial = |third: bool| {
        let hello =
            postcard::to_allocvec(&(*b"zksim/1\n", 2 + u8::from(third), 1_u8, vec![1_u8, 2, 3])).unwrap();
        let connection = puppet.host.accept_peer();
        let is_answered = !puppet.host.exchange(connection, &framed(&hello)).is_empty();
        assert!(is_answered || puppet.status().is_none(), "a sound hello was refused");
        connection
    };
    let mut links = [dial(false), dial(true)];
    let mut only_strangers = true;
    for step in steps {
        only_strangers &= matches!(step, Step::Stranger(_) | Step::Wait(_));
        match step {
            Step::Frame(third, body) => _ = puppet.host.exchange(links[usize::from(third)], &framed(&body)),
            Step::Raw(third, bytes) => _ = puppet.host.exchange(links[usize::from(third)], &bytes),
            Step::Redial(third) => links[usize::from(third)] = dial(third),
            Step::Stranger(bytes) => _ = puppet.host.exchange(puppet.host.accept_peer(), &bytes),
            Step::Wait(millis) => puppet.host.wait(Duration::from_millis(millis.into())),
        }
    }
    // A leader whose entries cannot be applied may halt its follower. Nobody else may.
    assert!(puppet.status().is_some() || !only_strangers, "a stranger halted the server");
});
