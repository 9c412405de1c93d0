//! The `zookeeper-client` crate on our server. It sends operations that the other real clients do not.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use zookeeper_client::{
    Acls, AddWatchMode, Client, CreateMode, CreateOptions, Error, EventType, LockPrefix, MultiReadResult,
};

use super::Setting;
use crate::peers::{Ensemble, eventually};

const PERSISTENT: CreateOptions = CreateMode::Persistent.with_acls(Acls::anyone_all());
const EPHEMERAL: CreateOptions = CreateMode::Ephemeral.with_acls(Acls::anyone_all());
const TURNS_PER_ROUND: usize = 30;

pub(super) async fn run(setting: &Setting) -> Result<()> {
    let check = async |ensemble: &mut Ensemble| {
        // One is on the leader alone, so that its death is sure to cost a connection.
        let leader = ensemble.leader().await?;
        let (near, far) = (
            connect(&ensemble.address(leader).to_string()).await?,
            connect(&ensemble.connect_string()).await?,
        );
        operate(&near, "/before").await?;
        near.create("/mine", b"", &EPHEMERAL).await?;
        let (_, _, watcher) = near.get_and_watch_data("/before").await?;

        let (turns, is_held, is_over) = (Cell::new(0), Cell::new(false), Cell::new(false));
        let contend = async |client: &Client| {
            while !is_over.get() {
                let prefix = LockPrefix::new_curator("/before", "lock-")?;
                if let Some(_lock) = unless_cut(client.lock(prefix, b"", Acls::anyone_all()).await)? {
                    ensure!(!is_held.replace(true), "two holders at once");
                    tokio::time::sleep(Duration::from_millis(5)).await;
                    is_held.set(false);
                    turns.set(turns.get() + 1);
                }
                eventually("a lock's node to go", async || unless_cut(leave_queue(client).await)).await?;
            }
            Ok(())
        };
        let crash = super::crash_leader_amid(ensemble, setting.rounds(1, 5), &turns, TURNS_PER_ROUND);
        let crash = async { crash.await.map(|()| is_over.set(true)) };
        tokio::try_join!(contend(&near), contend(&far), crash)?;

        far.set_data("/before", b"changed", None).await?;
        ensure!(
            watcher.changed().await.event_type == EventType::NodeDataChanged,
            "the watch was not restored"
        );
        ensure!(near.list_ephemerals("/mine").await? == ["/mine"], "the session did not survive");
        operate(&near, "/after").await?;
        Ok(format!("every operation worked before and after, and {} grants meanwhile", turns.get()))
    };
    setting.on_each_size(check).await
}

/// `None` if the connection broke. The crate reports a reset as `Custom`.
fn unless_cut<T>(result: Result<T, Error>) -> Result<Option<T>> {
    match result {
        Err(Error::ConnectionLoss | Error::Custom(_)) => Ok(None),
        result => Ok(Some(result?)),
    }
}

/// The crate deletes its node in the background, but gives up at a reset.
async fn leave_queue(client: &Client) -> Result<(), Error> {
    for node in client.list_ephemerals("/before").await? {
        match client.delete(&node, None).await {
            Err(Error::NoNode) => {}
            deleted => deleted?,
        }
    }
    Ok(())
}

async fn connect(servers: &str) -> Result<Client> {
    let connector = Client::connector().with_session_timeout(Duration::from_secs(100));
    Ok(connector.with_auth("digest", b"ann:secret").connect(servers).await?)
}

async fn operate(client: &Client, root: &str) -> Result<()> {
    client.mkdir(root, &PERSISTENT).await?;
    let Ok(client) = client.clone().chroot(root.to_owned()) else { bail!("{root} is no chroot") };
    let mut changes = client.watch("/", AddWatchMode::PersistentRecursive).await?;

    let mut multi = client.new_multi_writer();
    multi.add_create("/tree", b"one", &PERSISTENT)?;
    multi.add_create("/tree/leaf", b"", &EPHEMERAL)?;
    multi.add_set_data("/tree", b"two", Some(0))?;
    ensure!(multi.commit().await?.len() == 3);
    for expected in [EventType::NodeCreated, EventType::NodeCreated, EventType::NodeDataChanged] {
        ensure!(changes.changed().await.event_type == expected);
    }
    drop(changes);

    let mut multi = client.new_multi_reader();
    multi.add_get_data("/tree")?;
    multi.add_get_children("/missing")?;
    let results = multi.commit().await?;
    ensure!(
        matches!(&results[..], [MultiReadResult::Data { data, .. }, MultiReadResult::Error { err: Error::NoNode }] if data == b"two"),
        "multiRead gave {results:?}"
    );
    ensure!(client.list_ephemerals("/tree").await? == ["/tree/leaf"]);
    ensure!(client.count_descendants_number("/").await? == 2);
    ensure!(client.set_data("/tree", b"", Some(0)).await == Err(Error::BadVersion));
    ensure!(client.delete("/tree", None).await == Err(Error::NotEmpty));

    client.set_acl("/tree/leaf", &Acls::creator_all(), None).await?;
    ensure!(client.get_acl("/tree/leaf").await?.0[0].id().starts_with("ann:"));
    ensure!(client.list_auth_users().await?.iter().any(|user| user.user() == "ann"));
    client.delete("/tree/leaf", None).await?;
    client.delete("/tree", None).await?;

    let mut brief = client.watch("/brief", AddWatchMode::Persistent).await?;
    client.create("/brief", b"", &PERSISTENT.with_ttl(Duration::from_millis(200))).await?;
    for expected in [EventType::NodeCreated, EventType::NodeDeleted] {
        ensure!(brief.changed().await.event_type == expected);
    }
    client.get_config().await?;
    Ok(client.sync("/").await?)
}
