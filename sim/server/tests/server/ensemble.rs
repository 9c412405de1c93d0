//! Whole servers in this process, on real sockets and files.

use std::net::SocketAddr;
use std::time::Duration;

use tempfile::TempDir;
use tokio::runtime::Runtime;
use zksim_history::{Role, ServerId};
use zksim_host::Env;
use zksim_server::{Server, ServerConfig, ServerError, ServerHandle, Status, Stopped};
use zksim_wire::CreateMode::{Container, Ephemeral, Persistent};
use zksim_wire::{ErrorCode, OpCode, Request, Response};

use crate::script::{create, get, new_session, resume, set};
use crate::sockets::{Peer, ask_word, encoded, eventually, free_addresses};

struct Rig {
    runtime: Runtime,
    folder: TempDir,
    config: ServerConfig,
}

struct Running {
    id: u8,
    address: SocketAddr,
    handle: ServerHandle,
}

impl Rig {
    fn new(config: ServerConfig) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let config = ServerConfig { client_address: "127.0.0.1:0".into(), ..config };
        Self { runtime, folder: TempDir::new().unwrap(), config }
    }

    fn of_three(config: ServerConfig) -> Self {
        let peers =
            (1..).map(ServerId).zip(free_addresses::<3>().map(|address| address.to_string())).collect();
        Self::new(ServerConfig { peers, ..config })
    }

    fn try_start(&self, id: u8) -> Result<Running, ServerError> {
        let data_dir = self.folder.path().join(id.to_string());
        let config = ServerConfig { id: ServerId(id), data_dir, ..self.config.clone() };
        let server = self.runtime.block_on(async { Server::start(Env::tokio(), config).await })?;
        Ok(Running { id, address: server.client_address(), handle: server.handle() })
    }

    fn start(&self, id: u8) -> Running {
        self.try_start(id).unwrap()
    }

    fn stop(&self, server: &Running) {
        self.runtime.block_on(server.handle.shut_down());
    }

    fn status(&self, server: &Running) -> Status {
        self.runtime.block_on(server.handle.status()).unwrap()
    }

    /// Waits for an election, and puts its winner last.
    fn elect(&self, servers: &mut [Running]) {
        let leads = |server: &Running| matches!(self.status(server).role, Role::Leading { .. });
        let leader = eventually("a server leads", || servers.iter().position(leads));
        servers.swap(leader, servers.len() - 1);
    }
}

#[test]
fn a_standalone_server_keeps_its_nodes_and_sessions_across_a_restart() {
    let rig = Rig::new(ServerConfig::default());
    let server = rig.start(1);
    let (mut client, session) = Peer::connect(server.address, &new_session(30_000));
    client.call(&create("/lock", Ephemeral)).unwrap();
    rig.stop(&server);
    assert_eq!(client.closes_after(), 0);
    assert_eq!(rig.runtime.block_on(server.handle.reap_now()), Err(Stopped));

    let (mut client, resumed) = Peer::connect(rig.start(1).address, &resume(&session));
    assert_eq!(resumed, session);
    assert_eq!(client.call(&create("/lock", Ephemeral)), Err(ErrorCode::NodeExists));
}

#[test]
fn a_session_and_its_writes_outlive_the_leader_which_catches_up_by_snapshot() {
    let rig =
        Rig::of_three(ServerConfig { diff_entries: 2, snapshot_chunk_bytes: 64, ..ServerConfig::default() });
    let mut servers = [1, 2, 3].map(|id| rig.start(id));
    rig.elect(&mut servers);
    let (mut client, session) = Peer::connect(servers[0].address, &new_session(30_000));
    client.call(&create("/lock", Ephemeral)).unwrap();
    // Otherwise the other follower might not be in step when the leader goes.
    Peer::session(servers[1].address);

    rig.stop(&servers[2]);
    assert_eq!(client.closes_after(), 0);
    let (mut client, resumed) = Peer::connect(servers[1].address, &resume(&session));
    assert_eq!(resumed, session);
    (0..10).for_each(|_| assert!(client.call(&set("/lock")).is_ok()));

    let mut reader = Peer::session(rig.start(servers[2].id).address);
    assert!(
        matches!(reader.call(&get("/lock", false)), Ok(Response::Data { stat, .. }) if stat.version == 10)
    );
}

#[test]
fn a_pipeline_far_past_every_limit_is_answered_in_full_and_in_order() {
    let rig = Rig::of_three(ServerConfig::default());
    let mut servers = [1, 2, 3].map(|id| rig.start(id));
    rig.elect(&mut servers);
    let mut client = Peer::session(servers[0].address);
    client.call(&create("/a", Persistent)).unwrap();

    let round = [encoded(&set("/a")).repeat(1200), encoded(&get("/a", false)).repeat(200)].concat();
    client.send(&round.repeat(2));
    for writes in [1200, 2400] {
        for version in writes - 1199..=writes {
            assert!(
                matches!(client.reply(OpCode::SetData), Ok(Response::Stat(stat)) if stat.version == version)
            );
        }
        for _ in 0..200 {
            assert!(
                matches!(client.reply(OpCode::GetData), Ok(Response::Data { stat, .. }) if stat.version == writes)
            );
        }
    }
}

#[test]
fn an_operator_sees_watches_expires_a_session_and_reaps_its_container() {
    let rig = Rig::new(ServerConfig::default());
    let server = rig.start(1);
    let (mut holder, granted) = Peer::connect(server.address, &new_session(30_000));
    holder.call(&create("/locks", Container)).unwrap();
    holder.call(&create("/locks/mine", Ephemeral)).unwrap();
    holder.call(&get("/locks", true)).unwrap();
    let status = rig.status(&server);
    assert_eq!(
        (status.connected, status.watches),
        (vec![granted.session], vec![(granted.session, "/locks".into())])
    );

    assert_eq!(rig.runtime.block_on(server.handle.expire_session(granted.session)), Ok(true));
    assert_eq!(holder.closes_after(), 0);
    assert_eq!(rig.runtime.block_on(server.handle.reap_now()), Ok(true));
    eventually("the container goes", || rig.status(&server).store.stat("/locks").is_none().then_some(()));
}

#[test]
fn four_letter_words_describe_the_server() {
    let mut rig = Rig::new(ServerConfig::default());
    rig.config.four_letter_words.remove("stat");
    let server = rig.start(1);
    let mut client = Peer::session(server.address);
    client.call(&Request::Exists { path: "/".into(), watch: true }).unwrap();
    let port = format!("clientPort={}\n", server.address.port());
    for (word, expected) in [
        ("srvr", "Connections: 2\nOutstanding: 0\nZxid: 0x100000001\nMode: standalone\nNode count: 4\n"),
        ("ruok", "imok"),
        ("isro", "rw"),
        ("envi", "\nzookeeper.version=3.8.0-"),
        ("mntr", "\nzk_watch_count\t1\n"),
        ("conf", &port),
        ("stmk", "stmk is not executed because it is not in the whitelist.\n"),
        ("stat", "stat is not executed because it is not in the whitelist.\n"),
    ] {
        let answer = ask_word(server.address, word);
        assert!(answer.contains(expected), "{word} gave {answer:?}");
    }
}

#[test]
fn a_server_without_a_quorum_says_so_and_takes_no_client() {
    let rig = Rig::of_three(ServerConfig::default());
    let server = rig.start(1);
    assert_eq!(ask_word(server.address, "ruok"), "imok");
    assert_eq!(
        ask_word(server.address, "srvr"),
        "This ZooKeeper instance is not currently serving requests\n"
    );
    let mut client = Peer::dial(server.address);
    client.greet(&new_session(4000));
    assert_eq!(client.closes_after(), 0);
}

#[test]
fn one_host_gets_no_more_than_its_share_of_connections() {
    let rig = Rig::new(ServerConfig { max_client_connections: 2, ..ServerConfig::default() });
    let server = rig.start(1);
    let (mut kept, given_up) = (Peer::session(server.address), Peer::session(server.address));
    assert_eq!(Peer::dial(server.address).closes_after(), 0);
    drop(given_up);
    Peer::session(server.address);
    assert!(kept.call(&Request::Ping).is_ok());
}

#[test]
fn half_a_handshake_is_not_waited_for_for_ever_on_either_port() {
    let rig = Rig::of_three(ServerConfig { tick: Duration::from_millis(10), ..ServerConfig::default() });
    let server = rig.start(1);
    for address in [server.address, rig.config.peers[&ServerId(1)].parse().unwrap()] {
        let mut peer = Peer::dial(address);
        peer.send(&[0, 0, 0, 45, 0, 0]);
        assert_eq!(peer.closes_after(), 0);
    }
}

#[test]
fn a_start_that_cannot_work_names_the_cause() {
    let mut rig = Rig::of_three(ServerConfig::default());
    let error = rig.try_start(4).err().unwrap();
    assert_eq!(error.to_string(), "myid is 4, but there is no server.4");

    rig.config.client_address = rig.start(1).address.to_string();
    let error = rig.try_start(2).err().unwrap();
    assert!(
        error.to_string().starts_with(&format!("cannot listen on {}: ", rig.config.client_address)),
        "{error}"
    );
}

#[test]
fn a_zero_that_would_hang_or_crash_it_is_refused() {
    let usual = ServerConfig::default;
    for (name, config) in [
        ("tick", ServerConfig { tick: Duration::ZERO, ..usual() }),
        ("init_limit", ServerConfig { init_limit: 0, ..usual() }),
        ("sync_limit", ServerConfig { sync_limit: 0, ..usual() }),
        ("reap_interval", ServerConfig { reap_interval: Duration::ZERO, ..usual() }),
        ("first_zxid_counter", ServerConfig { first_zxid_counter: 0, ..usual() }),
    ] {
        let error = Rig::new(config).try_start(1).err().unwrap().to_string();
        assert!(error.starts_with(&format!("{name} must be at least 1")), "{error}");
    }
}
