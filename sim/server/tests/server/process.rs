//! The real binary: its command line, its signals, and its files going wrong.

use std::fs::{self, File};
use std::io::{self, PipeWriter};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use zksim_host::Env;
use zksim_server::{ServerConfig, Storage};
use zksim_wire::{CreateMode, OpCode, Reply, Request, Response, Zxid};
use zksim_zab::{DiskOp, Entry};

use crate::script::create;
use crate::sockets::{Peer, encoded, eventually, free_addresses};

const BINARY: &str = env!("CARGO_BIN_EXE_zksim-server");
const FIRST_LOG: &str = "log.0000000000000000";

/// A folder with a `zoo.cfg` for a standalone server on any free port.
pub struct Site(TempDir);

impl Site {
    pub fn new(settings: &str) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        fs::write(site.0.path().join("zoo.cfg"), format!("dataDir=data\nclientPort=0\n{settings}")).unwrap();
        site
    }

    pub fn data(&self) -> PathBuf {
        self.0.path().join("data")
    }

    pub fn launch(&self) -> Process {
        self.launch_with(&mut Command::new(BINARY))
    }

    fn launch_with(&self, command: &mut Command) -> Process {
        let (log, path) = tempfile::NamedTempFile::new_in(&self.0).unwrap().keep().unwrap();
        Process { child: command.arg("zoo.cfg").current_dir(&self.0).stderr(log).spawn().unwrap(), log: path }
    }

    /// Leaves `count` nodes, each synced alone, and a server that was killed.
    fn fill(&self, count: usize) {
        let mut server = self.launch();
        let mut client = server.session();
        (0..count).for_each(|_| _ = client.call(&next_node()).unwrap());
    }
}

/// Dropping it is `kill -9`.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn address(&mut self) -> SocketAddr {
        eventually("the server listens", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.log());
            self.log().split_once("listening for clients on ")?.1.split_once('\n')?.0.parse().ok()
        })
    }

    pub fn session(&mut self) -> Peer {
        Peer::session(self.address())
    }

    pub fn terminate(mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.ends_with(0, "stopped");
    }

    fn ends_with(&mut self, code: i32, message: &str) {
        let status = eventually("the server ends", || self.child.try_wait().unwrap());
        assert!(status.code() == Some(code) && self.log().contains(message), "{status}:\n{}", self.log());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn next_node() -> Request {
    create("/n", CreateMode::PersistentSequential)
}

/// The path in the next reply to a create, or `None` once the server has gone.
fn acknowledged(client: &mut Peer) -> Option<zksim_wire::Path> {
    match Reply::decode(client.frame().ok()?, |_| Some(OpCode::Create2)).unwrap().result {
        Ok(Response::Created { path, .. }) => Some(path),
        other => panic!("a create gave {other:?}"),
    }
}

fn create_until_refused(client: &mut Peer, most: usize) -> Vec<zksim_wire::Path> {
    let one_more = |_| {
        client.send(&encoded(&next_node()));
        acknowledged(client)
    };
    (0..most).map_while(one_more).collect()
}

pub fn children(client: &mut Peer, path: &str) -> Vec<String> {
    let listing = client.call(&Request::GetChildren { path: path.into(), watch: false, with_stat: false });
    let Ok(Response::Children { children, .. }) = listing else { panic!("listing {path} gave {listing:?}") };
    let mut paths: Vec<_> =
        children.iter().map(|name| zksim_wire::path::join(path, name).to_string()).collect();
    paths.sort();
    paths
}

fn assert_holds(server: &mut Process, paths: &[zksim_wire::Path]) {
    let held = children(&mut server.session(), "/");
    let lost: Vec<_> = paths.iter().filter(|path| held.binary_search(&path.to_string()).is_err()).collect();
    assert!(lost.is_empty(), "acknowledged and lost: {lost:?}");
}

fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

#[test]
fn kill_9_under_write_load_loses_no_acknowledged_write() {
    let (site, mut paths) = (Site::new("snapCount=100"), Vec::new());
    for round in 0..5 {
        let mut server = site.launch();
        assert_holds(&mut server, &paths);
        let (mut client, request) = (server.session(), encoded(&next_node()));
        client.send(&request.repeat(50));
        for _ in 0..100 + 37 * round {
            paths.push(acknowledged(&mut client).unwrap());
            client.send(&request);
        }
        drop(server);
        paths.extend(std::iter::from_fn(|| acknowledged(&mut client)));
    }
    assert_holds(&mut site.launch(), &paths);
    assert!(paths.is_sorted_by(|earlier, later| earlier < later), "a lost node's name was given out again");
}

#[test]
fn sigterm_stops_it_cleanly_and_frees_the_folder() {
    let site = Site::new("");
    let mut server = site.launch();
    let paths = create_until_refused(&mut server.session(), 3);
    site.launch().ends_with(1, "data is in use by another server");
    server.terminate();
    assert_holds(&mut site.launch(), &paths);
}

/// An offset in the payload of the last record, which a seal of 28 bytes and some zeros follow.
fn in_last_record(log: &[u8]) -> usize {
    log.iter().rposition(|&byte| byte != 0).unwrap() - 30
}

#[test]
fn a_torn_tail_costs_only_the_last_write_and_is_reported() {
    let site = Site::new("");
    site.fill(3);
    edit(&site.data().join(FIRST_LOG), |log| log.truncate(in_last_record(log)));
    let mut server = site.launch();
    assert_eq!(children(&mut server.session(), "/"), ["/n0000000000", "/n0000000001", "/zookeeper"]);
    let warning = format!("data/{FIRST_LOG} ended in an unfinished write after 0x100000003");
    assert!(server.log().contains(&warning), "{}", server.log());
}

#[test]
fn after_a_kill_damage_to_the_last_write_does_not_pass_for_a_torn_tail() {
    let site = Site::new("");
    site.fill(3);
    edit(&site.data().join(FIRST_LOG), |log| {
        let offset = in_last_record(log);
        log[offset] ^= 1;
    });
    site.launch().ends_with(1, &format!("data/{FIRST_LOG} is damaged: the record at byte"));
}

#[test]
fn a_restart_after_a_kill_does_not_take_the_seal_for_a_torn_tail() {
    let site = Site::new("");
    site.fill(3);
    let mut server = site.launch();
    assert_eq!(children(&mut server.session(), "/").len(), 4);
    assert!(!server.log().contains("unfinished write"), "{}", server.log());
}

#[test]
fn damage_before_the_tail_stops_it_with_the_file_named() {
    let site = Site::new("");
    site.fill(3);
    edit(&site.data().join(FIRST_LOG), |log| log[100] ^= 1);
    site.launch().ends_with(1, &format!("data/{FIRST_LOG} is damaged: the record at byte"));
}

#[tokio::test]
async fn a_log_that_opens_a_session_twice_stops_it_with_the_entry_named() {
    let site = Site::new("");
    site.fill(0);
    let config = ServerConfig { data_dir: site.data(), ..ServerConfig::default() };
    let (mut storage, recovered) = Storage::open(&Env::tokio(), &config).await.unwrap();
    let Entry { zxid, payload } = recovered.durable.entries.last().unwrap().clone();
    storage.submit(DiskOp::Append(vec![Entry { zxid: Zxid(zxid.0 + 1), payload }]));
    storage.submit(DiskOp::Sync);
    std::future::poll_fn(|context| storage.poll_done(context)).await.unwrap();
    drop(storage);
    site.launch().ends_with(1, "log entry 0x100000002 opens session 0x100000001, which is open already");
}

#[test]
fn a_log_that_cannot_grow_stops_it_with_nothing_false_acknowledged() {
    let site = Site::new("");
    let mut server =
        site.launch_with(Command::new("sh").args(["-c", r#"ulimit -f 8 && exec "$@""#, "sh", BINARY]));
    let paths = create_until_refused(&mut server.session(), 1000);
    server.ends_with(1, &format!("data/{FIRST_LOG}: File too large"));
    assert!((1..1000).contains(&paths.len()));
    assert_holds(&mut site.launch(), &paths);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_failed_sync_stops_it_before_the_reply() {
    let site = Site::new("");
    let library = site.0.path().join("failing_sync.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/failing_sync.c");
    assert!(
        Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&library).status().unwrap().success()
    );
    let mut server = site.launch_with(Command::new(BINARY).env("LD_PRELOAD", library));
    let mut client = server.session();
    assert_eq!(create_until_refused(&mut client, 2).len(), 2);

    File::create(site.0.path().join("syncs-fail")).unwrap();
    assert_eq!(create_until_refused(&mut client, 1), []);
    server.ends_with(1, &format!("cannot sync data/{FIRST_LOG}"));
}

#[test]
fn a_newer_format_and_apaches_are_refused() {
    let site = Site::new("");
    site.fill(0);
    fs::write(site.data().join("format"), "2\n").unwrap();
    site.launch().ends_with(1, "data/format says format 2, but this server reads only format 1");
    fs::create_dir(site.data().join("version-2")).unwrap();
    site.launch().ends_with(2, "holds Apache ZooKeeper's data");
}

#[test]
fn settings_are_checked_before_anything_is_written() {
    let site = Site::new("secureClientPort=2281");
    site.launch().ends_with(2, "zoo.cfg: line 3: secureClientPort=2281: this server has no TLS");
    assert!(!site.data().exists());

    let defaults = Command::new(BINARY).arg("--check").current_dir(&site.0).output().unwrap();
    let printed = String::from_utf8(defaults.stdout).unwrap();
    assert!(
        printed.starts_with("dataDir=zksim-data\nclientPortAddress=127.0.0.1\nclientPort=2181\n"),
        "{printed}"
    );
    assert!(!site.0.path().join("zksim-data").exists());
}

/// Every write to it fails.
fn closed_pipe() -> PipeWriter {
    io::pipe().unwrap().1
}

#[test]
fn it_serves_and_keeps_its_exit_status_when_its_output_cannot_be_written() {
    let site = Site::new("");
    let unheard = |arguments: &[&str]| {
        let mut command = Command::new(BINARY);
        command.args(arguments).current_dir(&site.0).stdout(closed_pipe()).stderr(closed_pipe());
        command
    };
    assert_eq!(unheard(&["--check"]).status().unwrap().code(), Some(0));
    assert_eq!(unheard(&["missing.cfg"]).status().unwrap().code(), Some(2));

    let [address] = free_addresses();
    fs::write(site.0.path().join("zoo.cfg"), format!("dataDir=data\nclientPort={}", address.port())).unwrap();
    let mut server = Process { child: unheard(&["zoo.cfg"]).spawn().unwrap(), log: "/dev/null".into() };
    eventually("the server listens", || {
        assert_eq!(server.child.try_wait().unwrap(), None);
        TcpStream::connect(address).ok()
    });
    assert!(Peer::session(address).call(&next_node()).is_ok());
    assert_eq!(unheard(&["zoo.cfg"]).status().unwrap().code(), Some(1), "a second one cannot start");
}
