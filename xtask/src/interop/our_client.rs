//! One program for our client, on Apache ZooKeeper and on our server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::timeout;
use zksim_client::CreateMode::{Ephemeral, Persistent, Ttl};
use zksim_client::WatchEventKind::{ChildrenChanged, Created, DataChanged, Deleted};
use zksim_client::{
    ANY_VERSION, Acl, AddWatchMode, Client, Config, ConnectionState, Error, ErrorCode, Permissions,
    WatchEventKind, Watcher,
};
use zksim_host::Env;
use zksim_wire::{OpResult, Request, WatcherType};

use super::Setting;
use super::contenders::{LONG_SESSION, config, connect};
use crate::peers::{Ensemble, Layout, PATIENCE, Server};

pub(super) async fn run(setting: &Setting) -> Result<()> {
    for server in [Server::Apache, Server::Zksim] {
        setting.on(Layout::new(server, 3), operate).await?;
    }
    Ok(())
}

async fn operate(ensemble: &mut Ensemble) -> Result<String> {
    let (env, follower) = (Env::tokio(), ensemble.follower().await?);
    let servers = ensemble.address(follower).to_string();
    let stranger = connect(&env, servers.clone(), LONG_SESSION).await?;
    stranger.ensure_path("/app").await?;
    let config = Config {
        acl_provider: Arc::new(|_| [Acl::new(Permissions::ALL, "auth", "")].into()),
        default_data: Some("default".into()),
        ..config(format!("{servers}/app"), LONG_SESSION).with_digest("ann", "secret")
    };
    let client = Client::connect(&env, config).await?;

    client.ensure_path("/tree").await?;
    ensure!(client.get_data("/tree").await?.0 == Some("default".into()));
    ensure!(client.get_acl("/tree").await?.0[0].identity.id.starts_with("ann:"));
    ensure!(client.who_am_i().await?.iter().any(|identity| &*identity.id == "ann"));
    ensure!(stranger.get_data("/app/tree").await == Err(ErrorCode::NoAuth.into()));
    client.set_acl("/tree", Acl::open(), 0).await?;

    let (.., mut listing) = client.watch_children("/tree").await?;
    let both = client.transaction().create("/tree/leaf", "", Ephemeral).set_data("/tree", "new", 0);
    both.commit().await?;
    hear(&mut listing, ChildrenChanged, "/tree").await?;
    let neither = client.transaction().delete("/tree/leaf", ANY_VERSION).check("/tree", 0).commit().await;
    ensure!(neither == Err(Error::Transaction { index: 1, code: ErrorCode::BadVersion }), "{neither:?}");
    ensure!(client.get_ephemerals("/tree").await? == ["/tree/leaf".into()]);
    ensure!(client.count_descendants("/").await? == 2);
    let reads = ["/tree", "/missing"].map(|path| Request::GetData { path: path.into(), watch: false });
    let read = client.multi_read(reads.into()).await?;
    ensure!(matches!(read[..], [OpResult::Data { .. }, OpResult::Failed(ErrorCode::NoNode)]), "{read:?}");

    let mut brief = client.add_watch("/brief", AddWatchMode::Persistent).await?;
    ensure!(client.has_watch("/brief", WatcherType::Any).await?);
    client.create_with_ttl("/brief", "", Ttl, Duration::from_millis(100)).await?;
    hear(&mut brief, Created, "/brief").await?;
    hear(&mut brief, Deleted, "/brief").await?;

    // The session, its credentials and its watches must all outlast the connection.
    client.create("/private", "", Persistent).await?;
    let (.., mut private) = client.watch_data("/private").await?;
    let (session, mut states) = (client.session_id(), client.state_changes());
    ensemble.crash_leader().await?;
    for state in [ConnectionState::Connected, ConnectionState::Suspended, ConnectionState::Connected] {
        ensure!(timeout(PATIENCE, states.next()).await? == Some(state), "the client was never {state:?}");
    }
    ensure!(client.session_id() == session);
    client.set_data("/private", "changed", 0).await?;
    hear(&mut private, DataChanged, "/private").await?;

    let (.., mut listing) = stranger.watch_children("/app/tree").await?;
    client.close().await;
    hear(&mut listing, ChildrenChanged, "/app/tree").await?;
    Ok("chroot, digest, ACL provider, multi, TTL and watches worked, across a leader's death".into())
}

async fn hear(watcher: &mut Watcher, kind: WatchEventKind, path: &str) -> Result<()> {
    let event =
        timeout(PATIENCE, watcher.next()).await.with_context(|| format!("no {kind:?} of {path}"))??;
    ensure!((event.kind, &*event.path) == (kind, path), "expected {kind:?} of {path}, not {event:?}");
    Ok(())
}
