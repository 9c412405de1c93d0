//! Each of our recipes on one path with Curator's.

mod line;

use anyhow::{Context, Result, ensure};
use zksim_client::Client;
use zksim_host::Env;
use zksim_recipes::{Instance, LeaderLatch, Registry};

use super::Setting;
use super::contenders::{LONG_SESSION, connect, puppet};
use crate::peers::{Ensemble, Layout, Program, Server, eventually};
use line::Kind::{Latch, Mutex, Permit, Read, Write};
use line::Side::{Curator, Ours};
use line::{Kind, Line, Side};

/// What the contenders ask for, in their order of arrival.
const LINES: [&[Kind]; 4] = [&[Mutex; 4], &[Write, Read, Read, Write, Read], &[Permit; 5], &[Latch; 3]];

pub(super) async fn run(setting: &Setting) -> Result<()> {
    let check = async |ensemble: &mut Ensemble| {
        // On one server, so that what either has seen the other sees.
        let server = ensemble.follower().await.map(|node| ensemble.address(node).to_string())?;
        let curator = &mut puppet(setting, server.clone(), LONG_SESSION).await?;
        let client = &connect(&Env::tokio(), server, LONG_SESSION).await?;
        let mut grants = 0;
        // Names start with random ids, so a lock that sorted by them would soon be caught out.
        for round in 0..setting.rounds(2, 20) {
            let sides = if round % 2 == 0 { [Ours, Curator] } else { [Curator, Ours] };
            for (number, kinds) in LINES.into_iter().enumerate() {
                let path = format!("/round-{round}/line-{number}");
                serve_in_order(Line::new(client, curator, &path), kinds, sides)
                    .await
                    .with_context(|| format!("in the line {kinds:?}, taken by turns by {sides:?}"))?;
                grants += kinds.len();
            }
            downgrade(Line::new(client, curator, &format!("/round-{round}/downgrade")), sides).await?;
        }
        name_the_leader(client, curator).await?;
        share_the_registry(client, curator).await?;
        Ok(format!(
            "{grants} grants of mutex, read-write lock, semaphore and latch came in turn; \
             downgrades, leaders' ids and providers were understood both ways"
        ))
    };
    setting.on(Layout::new(Server::Apache, 1), &check).await?;
    setting.on(Layout::new(Server::Zksim, 3), &check).await
}

async fn serve_in_order(mut line: Line<'_>, kinds: &[Kind], sides: [Side; 2]) -> Result<()> {
    for (kind, side) in kinds.iter().zip(sides.iter().cycle()) {
        line.join(*side, *kind).await?;
    }
    line.drain().await
}

/// A downgrade lets the rival's reader in, and keeps its writer out.
async fn downgrade(mut line: Line<'_>, [holder, rival]: [Side; 2]) -> Result<()> {
    let steps = async {
        line.join(holder, Write).await?;
        line.join(rival, Read).await?;
        if holder == Ours {
            line.join(rival, Write).await?;
            line.downgrade_first().await?;
        } else {
            // Curator 5.4's read node goes to the back, so a writer who waits already would get in.
            line.downgrade_first().await?;
            line.join(rival, Write).await?;
        }
        line.check().await?;
        line.release(1).await?;
        line.drain().await
    };
    steps.await.with_context(|| format!("in a downgrade by {holder:?}"))
}

async fn name_the_leader(client: &Client, curator: &mut Program) -> Result<()> {
    let latch = LeaderLatch::new(client, "/latch", "rust")?;
    let leadership = latch.lead().await?;
    curator.say("acquire java latch /latch").await;
    curator.ask("leader /latch", "leader is rust").await?;
    leadership.release().await?;
    curator.expect("granted java").await?;
    let leader = latch.leader().await?;
    ensure!(leader.as_deref() == Some("java"), "our latch says that {leader:?} leads");
    Ok(())
}

async fn share_the_registry(client: &Client, curator: &mut Program) -> Result<()> {
    let registry = Registry::new(client, "/services")?;
    let providers = registry.follow("orders").await?;
    let until_listed = async |endpoints: &[&str]| {
        let what = format!("our consumer to list {endpoints:?}");
        eventually(&what, async || Ok((providers.endpoints()? == endpoints).then_some(()))).await
    };
    let ours = Instance { payload: "crab".into(), ..Instance::new("orders", "ours", "rust.test", 81) };
    let registration = registry.register(ours).await?;
    curator.ask("acquire curators provider orders java.test 82", "granted curators").await?;

    until_listed(&["java.test:82", "rust.test:81"]).await?;
    let theirs = &providers.instances()?[0];
    ensure!(theirs.id == "curators" && theirs.payload == "curators", "we read Curator's as {theirs:?}");
    curator.ask("providers orders", "are [curators java.test:82 curators, ours rust.test:81 crab]").await?;

    registration.unregister().await?;
    curator.ask("providers orders", "are [curators java.test:82 curators]").await?;
    curator.ask("release curators", "released curators").await?;
    until_listed(&[]).await
}
