//! The handles, on tokio and against a real server.

use std::time::Duration;

use tempfile::TempDir;
use zksim_client::AddWatchMode;
use zksim_recipes::{
    Client, Config, Env, Error, Instance, LeaderLatch, Mutex, NaiveLock, ReadWriteLock, Registry, Semaphore,
    SequentialIds, Snowflake,
};
use zksim_server::{Server, ServerConfig};

const CONFLICT: Error = Error::Client(zksim_client::Error::WatchConflict);

struct Rig {
    client: Client,
    server: Server,
    _folder: TempDir,
}

/// A server, and a client whose chroot does not exist yet.
async fn rig() -> Rig {
    let folder = TempDir::new().unwrap();
    let (client_address, data_dir) = ("127.0.0.1:0".into(), folder.path().into());
    let config = ServerConfig { client_address, data_dir, ..ServerConfig::default() };
    let server = Server::start(Env::tokio(), config).await.unwrap();
    let config = Config::new(format!("{}/app", server.client_address()));
    Rig { client: Client::connect(&Env::tokio(), config).await.unwrap(), server, _folder: folder }
}

#[tokio::test]
async fn a_lock_is_held_until_its_last_guard_is_released() {
    let rig = rig().await;
    let mutex = Mutex::new(&rig.client, "/lock").unwrap();
    let outer = mutex.acquire().await.unwrap();
    let (inner, token) = (outer.reenter(), outer.token());
    outer.release().await.unwrap();
    assert!(inner.is_valid());
    assert!(mutex.try_acquire().await.unwrap().is_none());
    assert!(mutex.acquire_timeout(Duration::from_millis(10)).await.unwrap().is_none());
    inner.release().await.unwrap();
    assert!(mutex.acquire().await.unwrap().token() > token);
}

#[tokio::test]
async fn a_guard_is_lost_with_its_session_or_its_client() {
    let rig = rig().await;
    let mutex = Mutex::new(&rig.client, "/lock").unwrap();
    let guard = mutex.acquire().await.unwrap();
    rig.server.handle().expire_session(rig.client.session_id().unwrap()).await.unwrap();
    guard.lost().await;
    assert_eq!(guard.release().await, Err(Error::Lost));

    let guard = mutex.acquire().await.unwrap();
    rig.client.close().await;
    assert_eq!(guard.valid_until(), None);
    assert_eq!(mutex.acquire().await.err(), Some(Error::Client(zksim_client::Error::Closed)));
}

#[tokio::test]
async fn only_a_sole_write_guard_downgrades_and_then_readers_join_it() {
    let rig = rig().await;
    let lock = ReadWriteLock::new(&rig.client, "/lock").unwrap();
    let writer = lock.write().acquire().await.unwrap();
    drop(writer.reenter().downgrade().unwrap_err());
    let reader = writer.downgrade().unwrap();
    let _second_reader = lock.read().acquire().await.unwrap();
    assert!(reader.downgrade().unwrap_err().is_valid());
}

#[tokio::test]
async fn holders_are_listed_by_their_paths_below_the_chroot() {
    let rig = rig().await;
    let semaphore = Semaphore::new(&rig.client, "/pool", 2).unwrap();
    let _permits = (semaphore.acquire().await.unwrap(), semaphore.acquire().await.unwrap());
    let holders = semaphore.participants().await.unwrap();
    assert_eq!(holders.iter().filter(|holder| holder.path.starts_with("/pool/leases/_c_")).count(), 2);

    let latch = LeaderLatch::new(&rig.client, "/latch", "ann").unwrap();
    assert_eq!(latch.leader().await, Ok(None));
    let _term = latch.lead().await.unwrap();
    assert_eq!(latch.leader().await, Ok(Some("ann".into())));
}

#[tokio::test]
async fn a_consumer_sees_a_provider_come_and_go() {
    let rig = rig().await;
    let registry = Registry::new(&rig.client, "/services").unwrap();
    let mut providers = registry.follow("web").await.unwrap();
    let registration = registry.register(Instance::new("web", "a", "host", 80)).await.unwrap();
    assert_eq!(registration.is_listed(), Ok(true));
    assert_eq!(providers.changed().await.unwrap()[0].id, "a");
    assert_eq!(registry.resolve("web").await.unwrap(), ["host:80"]);
    assert_eq!(registry.names().await.unwrap(), ["web"]);
    registration.unregister().await.unwrap();
    assert!(providers.changed().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_recipe_fails_rather_than_replace_a_persistent_watch() {
    let rig = rig().await;
    let watch = |path| rig.client.add_watch(path, AddWatchMode::Persistent);
    let _watchers = (watch("/lock").await.unwrap(), watch("/services/web/b").await.unwrap());

    let lock = NaiveLock::new(&rig.client, "/lock").unwrap();
    let other_session = Config::new(rig.client.config().connect_string.clone());
    let other = Client::connect(&Env::tokio(), other_session).await.unwrap();
    let _guard = NaiveLock::new(&other, "/lock").unwrap().acquire().await.unwrap();
    assert_eq!(lock.acquire().await.err(), Some(CONFLICT));

    let registry = Registry::new(&rig.client, "/services").unwrap();
    let others = Registry::new(&other, "/services").unwrap();
    let instance = |id| Instance::new("web", id, "host", 80);
    let _first = others.register(instance("a")).await.unwrap();
    let _second = others.register(instance("b")).await.unwrap();
    assert_eq!(registry.follow("web").await.err(), Some(CONFLICT));
    assert_eq!(registry.register(instance("b")).await.err(), Some(CONFLICT));
}

#[tokio::test]
async fn ids_grow_and_machine_ids_can_run_out() {
    let rig = rig().await;
    let sequential = SequentialIds::new(&rig.client, "/orders").unwrap();
    assert!(sequential.next().await.unwrap() < sequential.next().await.unwrap());
    let generator = || Snowflake::with_machines(&rig.client, "/flakes", 1).unwrap();
    let first = generator();
    assert!(first.next().await.unwrap() < first.next().await.unwrap());
    assert_eq!(generator().next().await, Err(Error::MachineIdsExhausted(1)));
}
