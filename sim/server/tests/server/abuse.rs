//! Clients and peers that misbehave cost their own connection, and a bounded amount of memory.

use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use zksim_wire::CreateMode::Persistent;
use zksim_wire::{
    Acl, AddWatchMode, Create, ErrorCode, MAX_REQUEST_LEN, OpCode, Request, Response, write_frame,
};

use crate::process::{Process, Site};
use crate::script::{create, get, new_session, resume, set};
use crate::sockets::{Peer, ask_word, encoded, free_addresses};

const MIB: usize = 1 << 20;

fn framed(body: &[u8]) -> Vec<u8> {
    let mut bytes = BytesMut::new();
    write_frame(&mut bytes, |out| out.put_slice(body));
    bytes.into()
}

/// What no port accepts, at any stage.
fn nonsense() -> [Vec<u8>; 5] {
    let http = b"GET / HTTP/1.1\r\n\r\n".to_vec();
    [http, i32::MAX.to_be_bytes().into(), (-1_i32).to_be_bytes().into(), framed(b""), framed(&[0xff; 7])]
}

fn set_data(len: usize) -> Request {
    Request::SetData { path: "/".into(), data: Some(vec![7; len].into()), version: -1 }
}

/// Writes `bytes` over and over until the server stops taking them or `most` have gone. Returns how many.
fn flood(peer: &mut Peer, bytes: &[u8], most: usize) -> usize {
    peer.0.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
    let mut written = 0;
    while written < most {
        match peer.0.write(&bytes[written % bytes.len()..]) {
            Ok(len) => written += len,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(_) => break,
        }
    }
    written
}

#[track_caller]
fn assert_peak_below(server: &Process, mebibytes: usize) {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    let peak = peak.trim().parse::<usize>().unwrap() / 1024;
    assert!(peak < mebibytes, "the server's memory reached {peak} MiB");
}

/// Servers 1 and 2 of three, which leaves a test free to be the third.
struct Pair {
    servers: [Process; 2],
    quorum_address: SocketAddr,
    _sites: [Site; 2],
}

impl Pair {
    fn start() -> Self {
        let addresses = free_addresses::<3>();
        let lines = (1..).zip(addresses).map(|(id, address)| format!("server.{id}={address}:1\n"));
        let settings = format!("initLimit=10\nsyncLimit=5\n{}", lines.collect::<String>());
        let sites = ["1", "2"].map(|id| {
            let site = Site::new(&settings);
            std::fs::create_dir(site.data()).unwrap();
            std::fs::write(site.data().join("myid"), id).unwrap();
            site
        });
        Self { servers: sites.each_ref().map(Site::launch), quorum_address: addresses[0], _sites: sites }
    }

    fn say_hello(&self, from: u8, to: u8, ensemble: &[u8]) -> Peer {
        let mut peer = Peer::dial(self.quorum_address);
        peer.send(&framed(&postcard::to_allocvec(&(b"zksim/1\n", from, to, ensemble)).unwrap()));
        peer
    }

    fn link_as_third(&self) -> Peer {
        let mut peer = self.say_hello(3, 1, &[1, 2, 3]);
        peer.frame().expect("a sound hello is answered");
        peer
    }
}

#[test]
fn nonsense_on_the_client_port_costs_the_connection_but_not_its_session() {
    let site = Site::new("");
    let mut server = site.launch();
    let (address, mut bystander) = (server.address(), server.session());
    let (_, session) = Peer::connect(address, &new_session(40_000));
    for bytes in nonsense() {
        let (client, resumed) = Peer::connect(address, &resume(&session));
        assert_eq!(resumed, session);
        for mut peer in [client, Peer::dial(address)] {
            peer.send(&bytes);
            assert_eq!(peer.closes_after(), 0, "{bytes:?}");
        }
    }
    assert!(bystander.call(&set("/")).is_ok());
}

#[test]
fn a_short_body_is_refused_and_an_unknown_opcode_also_ends_the_connection() {
    let site = Site::new("");
    let mut server = site.launch();
    let mut client = server.session();
    for (opcode, error) in [(4, ErrorCode::MarshallingError), (77, ErrorCode::Unimplemented)] {
        client.send(&framed(&[0, 0, 0, 1, 0, 0, 0, opcode]));
        assert_eq!(client.reply(OpCode::GetData), Err(error));
    }
    assert_eq!(client.closes_after(), 0);
}

#[test]
fn the_longest_request_is_served_and_one_byte_more_is_not() {
    let site = Site::new("");
    let mut server = site.launch();
    let mut client = server.session();
    let room = MAX_REQUEST_LEN + 4 - encoded(&set_data(0)).len();
    assert!(client.call(&set_data(room)).is_ok());
    client.send(&encoded(&set_data(room + 1)));
    assert_eq!(client.closes_after(), 0);
}

#[test]
fn a_client_that_never_reads_is_no_longer_read_and_loses_nothing() {
    let site = Site::new("");
    let mut server = site.launch();
    let (mut bystander, mut deaf) = (server.session(), server.session());
    bystander.call(&set_data(1_000_000)).unwrap();

    let taken = flood(&mut deaf, &encoded(&get("/", false)).repeat(1000), 256 * MIB);
    assert!(taken < 64 * MIB, "the server read {taken} bytes of requests that it could not answer");
    assert!(bystander.call(&get("/", false)).is_ok());
    for _ in 0..100 {
        assert!(
            matches!(deaf.reply(OpCode::GetData), Ok(Response::Data { stat, .. }) if stat.data_length == 1_000_000)
        );
    }
    assert_peak_below(&server, 48);
}

#[test]
fn large_reads_that_wait_behind_a_write_do_not_pile_up() {
    let site = Site::new("");
    let mut server = site.launch();
    let mut client = server.session();
    client
        .call(&Request::Create(Create::new(
            "/large".into(),
            Some(vec![7; 1_000_000].into()),
            Acl::open(),
            Persistent,
        )))
        .unwrap();

    client.send(&[encoded(&set("/")).to_vec(), encoded(&get("/large", false)).repeat(300)].concat());
    assert!(client.reply(OpCode::SetData).is_ok());
    (0..300).for_each(|_| assert!(client.reply(OpCode::GetData).is_ok()));
    assert_peak_below(&server, 128);
}

#[test]
fn a_watcher_that_never_reads_its_events_is_dropped() {
    let site = Site::new("");
    let mut server = site.launch();
    let (mut writer, mut deaf) = (server.session(), server.session());
    let parent = format!("/{}", "p".repeat(500_000));
    writer.call(&create(&parent, Persistent)).unwrap();
    deaf.call(&Request::AddWatch { path: parent.as_str().into(), mode: AddWatchMode::Persistent }).unwrap();

    // Each event carries the path, so 300 of them pass what the server will hold.
    (0..300).for_each(|_| assert!(writer.call(&set(&parent)).is_ok()));
    assert!(deaf.closes_after() < 64 * MIB);
    assert_peak_below(&server, 256);
}

#[test]
fn a_length_alone_reserves_no_memory() {
    let site = Site::new("maxClientCnxns=0");
    let mut server = site.launch();
    let mut clients: Vec<_> = (0..200).map(|_| server.session()).collect();
    clients.iter_mut().for_each(|client| client.send(&(MAX_REQUEST_LEN as u32).to_be_bytes()));
    assert!(server.session().call(&set("/")).is_ok());
    assert_peak_below(&server, 32);
}

#[test]
fn ten_thousand_sessions_are_held_and_all_are_served() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let site = Site::new("maxClientCnxns=0\nmaxSessionTimeout=600000");
    let mut server = site.launch();
    let (address, mut writer) = (server.address(), server.session());

    let mut clients = Vec::new();
    // In waves, to stay within the system's limit on connections that wait to be accepted.
    for _ in 0..100 {
        let mut wave: Vec<_> = (0..100).map(|_| Peer::dial(address)).collect();
        for client in &mut wave {
            client.greet(&new_session(600_000));
            client.send(&encoded(&get("/", true)));
        }
        wave.iter_mut()
            .for_each(|client| assert!(client.frame().is_ok() && client.reply(OpCode::GetData).is_ok()));
        clients.extend(wave);
    }
    assert!(ask_word(address, "mntr").contains("zk_num_alive_connections\t10002\n"));
    assert_eq!(ask_word(address, "stat").lines().filter(|line| line.starts_with(" /")).count(), 10_002);

    writer.call(&set("/")).unwrap();
    for client in &mut clients {
        assert!(matches!(client.reply(OpCode::GetData), Ok(Response::Notification(_))));
    }
    assert_peak_below(&server, 64);
}

#[test]
fn strangers_and_nonsense_on_the_quorum_port_leave_the_ensemble_serving() {
    let mut pair = Pair::start();
    let mut bystander = pair.servers[0].session();
    // Not a member, another ensemble, a wrong address, and a server that should wait to be dialled.
    for (from, to, ensemble) in
        [(4, 1, &[1, 2, 3][..]), (3, 1, &[1, 3]), (3, 2, &[1, 2, 3]), (1, 1, &[1, 2, 3])]
    {
        assert_eq!(pair.say_hello(from, to, ensemble).closes_after(), 0);
    }
    for bytes in nonsense() {
        let mut stranger = Peer::dial(pair.quorum_address);
        stranger.send(&bytes);
        assert_eq!(stranger.closes_after(), 0, "{bytes:?}");

        let mut peer = pair.link_as_third();
        peer.send(&bytes);
        assert!(peer.closes_after() < 100, "{bytes:?}");
    }
    assert!(bystander.call(&set("/")).is_ok());
    assert_peak_below(&pair.servers[0], 32);
}

#[test]
fn silent_strangers_do_not_keep_a_peer_out_and_its_new_link_replaces_the_old() {
    let mut pair = Pair::start();
    let mut bystander = pair.servers[0].session();
    let mut stale = pair.link_as_third();
    let _strangers: Vec<_> = (0..100).map(|_| Peer::dial(pair.quorum_address)).collect();

    let mut current = pair.link_as_third();
    stale.closes_after();
    assert!(current.frame().is_ok());
    assert!(bystander.call(&set("/")).is_ok());
}
