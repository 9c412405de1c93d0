//! The handles, on tokio and against a real server.

use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use zksim_client::{
    ANY_VERSION, Acl, AddWatchMode, Client, Config, ConnectionState, CreateMode, Error, ErrorCode,
    Permissions, WatchEventKind,
};
use zksim_host::Env;
use zksim_server::{Server, ServerConfig};
use zksim_wire::{OpCode, OpResult, Request, WatcherType};

struct Rig {
    server: Server,
    address: String,
    folder: TempDir,
}

impl Rig {
    async fn on(address: &str, folder: TempDir) -> Self {
        let config = ServerConfig {
            client_address: address.into(),
            data_dir: folder.path().into(),
            ..ServerConfig::default()
        };
        let server = Server::start(Env::tokio(), config).await.unwrap();
        Self { address: server.client_address().to_string(), server, folder }
    }

    async fn new() -> Self {
        Self::on("127.0.0.1:0", TempDir::new().unwrap()).await
    }

    async fn client(&self, chroot: &str) -> Client {
        Client::connect(&Env::tokio(), Config::new(format!("{}{chroot}", self.address))).await.unwrap()
    }

    /// Stops the server, and gives what starts it again.
    async fn stop(self) -> impl Future<Output = Self> {
        self.server.handle().shut_down().await;
        self.server.stopped().await.unwrap();
        async move { Self::on(&self.address, self.folder).await }
    }
}

#[tokio::test]
async fn a_chroot_is_added_to_requests_and_taken_off_replies_and_events() {
    let rig = Rig::new().await;
    let (root, app) = (rig.client("").await, rig.client("/team/app").await);
    app.ensure_path("/").await.unwrap();
    let mut watcher = app.add_watch("/", AddWatchMode::Recursive).await.unwrap();
    let (path, _) = app.create("/", "job", CreateMode::EphemeralSequential).await.unwrap();
    assert_eq!((&*path, &*watcher.next().await.unwrap().path), ("/0000000000", "/0000000000"));
    assert_eq!(app.get_ephemerals("/").await.unwrap(), [path]);
    assert_eq!(root.get_data("/team/app/0000000000").await.unwrap().0.unwrap(), "job");
    assert_eq!(root.count_descendants("/team").await, Ok(2));
}

#[tokio::test]
async fn calls_happen_in_the_order_made_whichever_is_awaited_first() {
    let rig = Rig::new().await;
    let client = rig.client("").await;
    let created = client.create_with_ttl("/n", "", CreateMode::Ttl, Duration::from_secs(60));
    let sets: Vec<_> = (0..1000).map(|version| client.set_data("/n", "", version)).collect();
    assert_eq!(client.exists("/n").await.unwrap().unwrap().version, 1000);
    for set in sets.into_iter().rev() {
        set.await.unwrap();
    }
    created.await.unwrap();
}

#[tokio::test]
async fn a_transaction_happens_whole_or_names_the_part_that_failed() {
    let rig = Rig::new().await;
    let client = rig.client("").await;
    let start = || client.transaction().create("/a", "1", CreateMode::Persistent).set_data("/a", "2", 0);
    let failure = Error::Transaction { index: 2, code: ErrorCode::BadVersion };
    assert_eq!(start().check("/a", 0).delete("/a", 1).commit().await, Err(failure));
    assert_eq!(client.exists("/a").await, Ok(None));
    start().commit().await.unwrap();
    let reads =
        client.multi_read(["/a", "/b"].map(|path| crate::script::get(path, false)).into()).await.unwrap();
    assert!(
        matches!(&reads[..], [OpResult::Data { data: Some(data), .. }, OpResult::Failed(ErrorCode::NoNode)] if data == "2")
    );
}

#[tokio::test]
async fn credentials_and_the_providers_acl_guard_a_node() {
    let rig = Rig::new().await;
    let acl_provider = Arc::new(|_: &str| [Acl::new(Permissions::ALL, "auth", "")].into());
    let config = Config { acl_provider, ..Config::new(&rig.address).with_digest("ann", "secret") };
    let (owner, guest) = (Client::connect(&Env::tokio(), config).await.unwrap(), rig.client("").await);
    owner.create("/private", "", CreateMode::Persistent).await.unwrap();
    assert_eq!(guest.get_children("/private").await, Err(ErrorCode::NoAuth.into()));
    assert_eq!(guest.add_auth("nonsense", "").await, Err(ErrorCode::AuthFailed.into()));
    guest.add_auth("digest", "ann:secret").await.unwrap();
    assert!(guest.who_am_i().await.unwrap().iter().any(|identity| &*identity.id == "ann"));
    guest.set_acl("/private", Acl::open(), 0).await.unwrap();
    assert_eq!(owner.get_acl("/private").await.unwrap().0, Acl::open());
}

#[tokio::test]
async fn a_watcher_fires_once_and_dropping_one_clears_the_server() {
    let rig = Rig::new().await;
    let client = rig.client("").await;
    let (_, mut creation) = client.watch_exists("/a").await.unwrap();
    client.create("/a", "", CreateMode::Persistent).await.unwrap();
    assert_eq!(creation.next().await.unwrap().kind, WatchEventKind::Created);
    assert_eq!(creation.next().await, Err(Error::WatchEnded));
    let (_, _, children) = client.watch_children("/a").await.unwrap();
    assert_eq!(client.add_watch("/a", AddWatchMode::Persistent).await.err(), Some(Error::WatchConflict));
    assert_eq!(client.has_watch("/a", WatcherType::Any).await, Ok(true));
    drop(children);
    assert_eq!(client.has_watch("/a", WatcherType::Any).await, Ok(false));
}

#[tokio::test]
async fn a_restart_keeps_the_session_and_warns_persistent_watchers_of_the_gap() {
    let rig = Rig::new().await;
    let client = rig.client("").await;
    let (session, mut states) = (client.session_id(), client.state_changes());
    let mut watcher = client.add_watch("/a", AddWatchMode::Persistent).await.unwrap();
    let restart = rig.stop().await;
    assert_eq!(states.next().await, Some(ConnectionState::Connected));
    assert_eq!(states.next().await, Some(ConnectionState::Suspended));
    let created = client.create("/a", "", CreateMode::Ephemeral);
    let _rig = restart.await;
    assert_eq!(Some(created.await.unwrap().1.ephemeral_owner), session);
    assert_eq!(watcher.next().await, Err(Error::EventsMissed));
    assert_eq!(watcher.next().await.unwrap().kind, WatchEventKind::Created);
}

#[tokio::test]
async fn an_expiry_wakes_watchers_and_a_new_session_follows() {
    let rig = Rig::new().await;
    let client = rig.client("").await;
    let (session, (_, _, mut watcher)) =
        (client.session_id().unwrap(), client.watch_data("/").await.unwrap());
    rig.server.handle().expire_session(session).await.unwrap();
    assert_eq!(watcher.next().await, Err(Error::SessionLost));
    client.sync("/").await.unwrap();
    assert!(client.session_id().is_some_and(|new| new != session));
}

#[tokio::test]
async fn closing_or_dropping_the_client_frees_its_nodes_at_once() {
    let rig = Rig::new().await;
    let (observer, closed, dropped) = (rig.client("").await, rig.client("").await, rig.client("").await);
    closed.create("/closed", "", CreateMode::Ephemeral).await.unwrap();
    closed.close().await;
    assert_eq!(observer.exists("/closed").await, Ok(None));
    assert_eq!(
        (closed.state(), closed.delete("/a", ANY_VERSION).await),
        (ConnectionState::Closed, Err(Error::Closed))
    );
    dropped.create("/dropped", "", CreateMode::Ephemeral).await.unwrap();
    let (_, _, mut watcher) = observer.watch_data("/dropped").await.unwrap();
    drop(dropped);
    assert_eq!(watcher.next().await.unwrap().kind, WatchEventKind::Deleted);
}

#[tokio::test]
async fn bad_calls_are_refused_without_costing_the_connection() {
    let rig = Rig::new().await;
    let client = rig.client("").await;
    assert!(matches!(client.get_data("/a/").await, Err(Error::Path { .. })));
    assert!(matches!(client.set_data("/", vec![0; 1 << 20], ANY_VERSION).await, Err(Error::TooLarge(_))));
    assert_eq!(client.call(Request::CloseSession).await, Err(Error::Reserved(OpCode::CloseSession)));
    let exists = Request::Exists { path: "/".into(), watch: false };
    assert_eq!(client.multi_read(vec![exists.clone()]).await, Err(Error::BadPart(OpCode::Exists)));
    assert_eq!(client.call(Request::Multi(vec![exists])).await, Err(Error::BadPart(OpCode::Exists)));
    assert_eq!(client.state(), ConnectionState::Connected);
}

#[tokio::test]
async fn a_bad_configuration_is_refused_with_its_cause() {
    let no_timeout = Config::new("127.0.0.1").with_session_timeout(Duration::ZERO);
    let bad_strings =
        [("", "\"\""), ("127.0.0.1:http", "127.0.0.1:http"), ("::1", "[ipv6]"), ("127.0.0.1/app/", "/app/")];
    let configs = bad_strings.map(|(text, cause)| (Config::new(text), cause));
    for (config, cause) in configs.into_iter().chain([(no_timeout, "session_timeout")]) {
        let error = Client::new(&Env::tokio(), config).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn with_no_server_connecting_and_calling_give_up() {
    let rig = Rig::new().await;
    let config = Config { connection_timeout: Duration::from_millis(20), ..Config::new(&rig.address) };
    let _stopped = rig.stop().await;
    assert_eq!(Client::connect(&Env::tokio(), config.clone()).await.err(), Some(Error::Unreachable));
    assert_eq!(Client::new(&Env::tokio(), config).unwrap().exists("/").await, Err(Error::Unreachable));
}
