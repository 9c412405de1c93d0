//! The same requests to Apache ZooKeeper and to our server must get the same answers.

mod corners;
mod player;
mod script;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::Setting;
use crate::peers::{Ensemble, Layout, Server};
use crate::terminal::print;
use player::{Heard, play};
use script::Step;

const STEPS_PER_SEED: usize = 300;
const DIFFERENCES_SHOWN: usize = 20;

pub(super) async fn run(setting: &Setting) -> Result<()> {
    for nodes in [1, 3] {
        // The reapers keep their own time, so they must not run.
        let start = |server| {
            let layout = Layout { reap_interval: Duration::from_secs(86_400), ..Layout::new(server, nodes) };
            layout.start(&setting.peers)
        };
        let (mut apache, mut ours) = (start(Server::Apache).await?, start(Server::Zksim).await?);
        let addresses = (follower_and_leader(&mut apache).await?, follower_and_leader(&mut ours).await?);

        let seeds = setting.rounds(20, 150) as u64;
        let random = (0..seeds).map(|seed| {
            let root = format!("/seed-{seed}");
            let steps = script::random(seed, &root, STEPS_PER_SEED);
            (root, steps)
        });
        let mut tally = Tally::default();
        for (root, steps) in [(corners::ROOT.to_owned(), corners::script())].into_iter().chain(random) {
            let (expected, got) =
                tokio::join!(play(addresses.0, &root, &steps), play(addresses.1, &root, &steps));
            let (expected, got) =
                (expected.map_err(|it| apache.explain(it))?, got.map_err(|it| ours.explain(it))?);
            compare(&root, &steps, &expected, &got)?;
            expected.iter().flatten().for_each(|heard| tally.count(heard));
        }
        let Tally { replies, events, errors } = tally;
        ensure!(events > 0 && !errors.is_empty(), "the scripts caused no watch event or no error");
        let place = if nodes == 1 { "standalone" } else { "through a follower" };
        print(format_args!(
            "  {place}: {seeds} seeds and the corner cases agree, in {replies} replies ({} kinds of error) and {events} watch events",
            errors.len()
        ))?;
    }
    Ok(())
}

async fn follower_and_leader(ensemble: &mut Ensemble) -> Result<[SocketAddr; 2]> {
    Ok([ensemble.follower().await?, ensemble.leader().await?].map(|node| ensemble.address(node)))
}

#[derive(Default)]
struct Tally {
    replies: usize,
    events: usize,
    errors: BTreeSet<i32>,
}

impl Tally {
    fn count(&mut self, heard: &Heard) {
        match heard {
            Heard::Reply(reply) => {
                self.replies += 1;
                self.errors.extend(reply.result.as_ref().err().map(|error| error.code()));
            }
            Heard::Event(..) => self.events += 1,
            Heard::Handshake { .. } | Heard::HungUp => {}
        }
    }
}

fn compare(root: &str, steps: &[Step], expected: &[Vec<Heard>], got: &[Vec<Heard>]) -> Result<()> {
    let mut report = String::new();
    let differing = (0..steps.len()).filter(|index| expected[*index] != got[*index]);
    for index in differing.take(DIFFERENCES_SHOWN) {
        let (expected, got) = (&expected[index], &got[index]);
        let alike = expected.iter().zip(got).take_while(|(expected, got)| expected == got).count();
        let step: String = format!("{:?}", steps[index]).chars().take(2000).collect();
        write!(report, "\n  step {index}: {step}\n    after {alike} frames alike,")?;
        write!(report, "\n    Apache: {:?}\n    ours:   {:?}", expected.get(alike), got.get(alike))?;
    }
    if report.is_empty() {
        return Ok(());
    }
    bail!("the answers differ under {root}; later differences may follow from the first{report}")
}
