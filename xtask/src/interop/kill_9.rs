//! `kill -9` under write load, again and again, on the same data.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use zksim_wire::{Acl, Create, CreateMode, Path, Request, Response, Stat};

use super::Setting;
use crate::peers::{Connection, Ensemble, Layout, Server};

const IN_FLIGHT: usize = 64;
/// Bounds a round, should the kill come late.
const MOST_WRITES: usize = 20_000;

pub async fn run(setting: &Setting) -> Result<()> {
    for nodes in [1, 3] {
        let layout = Layout { more_settings: "snapCount=500", ..Layout::new(Server::Zksim, nodes) };
        setting.on(layout, async |ensemble| rounds(ensemble, nodes, setting.rounds(4, 100)).await).await?;
    }
    Ok(())
}

async fn rounds(ensemble: &mut Ensemble, nodes: usize, rounds: usize) -> Result<String> {
    let mut acknowledged = BTreeMap::new();
    for round in 0..rounds {
        let leader = ensemble.leader().await?;
        let (mut connection, before) =
            (Connection::open(ensemble.address(round % nodes)).await?, acknowledged.len());
        connection.send(&vec![create(); IN_FLIGHT]).await;
        write(&mut connection, 1, &mut acknowledged).await?;
        // In turn the leader alone, whose peers carry on, and every server, which leaves only the disks.
        let victims: Vec<_> = (0..nodes).map(|place| (leader + place) % nodes).collect();
        let victims = &victims[..if round % 2 == 0 { 1 } else { nodes }];
        let kill = async {
            tokio::time::sleep(Duration::from_millis(2 + round as u64 * 7 % 30)).await;
            for &victim in victims {
                ensemble.kill(victim).await?;
            }
            Ok(())
        };
        tokio::try_join!(write(&mut connection, MOST_WRITES, &mut acknowledged), kill)?;
        ensure!(acknowledged.len() > before, "round {round} wrote nothing");
        ensemble.restart_all().await?;
    }
    // A write that is lost once stays lost, so one look at the end covers every round.
    for node in 0..nodes {
        verify(ensemble.address(node), &acknowledged).await?;
    }
    Ok(format!("{} acknowledged writes survived {rounds} rounds, on every server", acknowledged.len()))
}

fn create() -> Request {
    Request::Create(Create::new(
        "/n".into(),
        Some(vec![7; 100].into()),
        Acl::open(),
        CreateMode::PersistentSequential,
    ))
}

/// Sends another create for each that is acknowledged, until the server hangs up.
async fn write(
    connection: &mut Connection,
    most: usize,
    acknowledged: &mut BTreeMap<Path, Stat>,
) -> Result<()> {
    for _ in 0..most {
        let Some(reply) = connection.receive().await? else { break };
        let Ok(Response::Created { path, stat: Some(stat) }) = reply.result else {
            bail!("a create gave {reply:?}")
        };
        ensure!(acknowledged.insert(path.clone(), stat).is_none(), "{path} was lost, and created again");
        connection.send(&[create()]).await;
    }
    Ok(())
}

async fn verify(address: SocketAddr, acknowledged: &BTreeMap<Path, Stat>) -> Result<()> {
    let mut connection = Connection::open(address).await?;
    for batch in acknowledged.iter().collect::<Vec<_>>().chunks(IN_FLIGHT) {
        let reads: Vec<_> =
            batch.iter().map(|&(path, _)| Request::Exists { path: path.clone(), watch: false }).collect();
        connection.send(&reads).await;
        for &(path, &stat) in batch {
            let found = connection.receive().await?.map(|reply| reply.result);
            ensure!(
                found == Some(Ok(Response::Stat(stat))),
                "{path} was {stat:?}, but {address} says {found:?}"
            );
        }
    }
    Ok(())
}
