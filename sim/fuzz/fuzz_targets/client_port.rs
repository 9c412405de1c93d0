//! Any bytes on the client port cost at most their own connection, and what they wrote recovers.

#![no_main]

use std::time::Duration;

use arbitrary::Arbitrary;
use bytes::{BufMut, BytesMut};
use zksim_fuzz::{MemoryDisk, Puppet, Record, config};
use zksim_server::ServerConfig;
use zksim_wire::{Password, Request, SessionId, write_frame};

#[derive(Arbitrary, Debug)]
enum Step {
    Request(i8, Record),
    /// Several requests in one read.
    Pipeline(Vec<(i8, Record)>),
    Raw(Vec<u8>),
    /// Raw bytes as the first on a new connection.
    Stranger(Vec<u8>),
    Open,
    Resume,
    Switch,
    HangUp,
    Wait(u16),
}

libfuzzer_sys::fuzz_target!(|steps: Vec<Step>| {
    let (disk, config) = (MemoryDisk::default(), ServerConfig { max_client_connections: 0, ..config() });
    let puppet = Puppet::start(&disk, config.clone()).unwrap();
    let open = || puppet.greet(SessionId::NONE, Password::default());
    let (mut current, mut other) = (open(), open());
    let send = |connection, requests: &[(i8, Record)]| {
        let mut bytes = BytesMut::new();
        for (opcode, body) in requests {
            write_frame(&mut bytes, |out| {
                out.put_i32(1);
                out.put_i32((*opcode).into());
                body.put(out);
            });
        }
        puppet.host.exchange(connection, &bytes);
    };
    for step in steps {
        match step {
            Step::Request(opcode, body) => send(current.0, &[(opcode, body)]),
            Step::Pipeline(requests) => send(current.0, &requests),
            Step::Raw(bytes) => _ = puppet.host.exchange(current.0, &bytes),
            Step::Stranger(bytes) => _ = puppet.host.exchange(puppet.host.accept_client(), &bytes),
            Step::Open => current = open(),
            Step::Resume => {
                let granted = current.1.expect("a sound handshake is answered");
                current = puppet.greet(granted.session, granted.password);
            }
            Step::Switch => (current, other) = (other, current),
            Step::HangUp => puppet.host.hang_up(current.0),
            Step::Wait(millis) => puppet.host.wait(Duration::from_millis(millis.into())),
        }
    }
    puppet.serves(&[Request::Ping]);

    let before = puppet.status().expect("the server halted").store;
    drop(puppet);
    assert_eq!(Puppet::start(&disk, config).unwrap().status().expect("recovery halted").store, before);
});
