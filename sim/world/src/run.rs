//! One run, from a seed to its outcome.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::Poll;
use std::time::Duration;

use madsim::runtime::Runtime;
use parking_lot::Mutex;
use zksim_faults::Fault;
use zksim_history::{NodeId, Record, Time};

use crate::state::{Shared, State};
use crate::{Cast, Costs, Tally, World, panics};

/// A run whose tasks do not yield for this much real time is given up.
const BLOCKED_AFTER: Duration = Duration::from_secs(20);

/// What a run is made from.
pub struct Setup {
    /// How many servers.
    pub servers: u8,
    /// How many clients.
    pub clients: u32,
    /// What work costs.
    pub costs: Costs,
    /// What goes wrong.
    pub plan: Vec<Fault>,
    /// Is given each record as it happens.
    pub observer: Box<dyn FnMut(&Record) + Send>,
}

/// Why a run could not go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Breakdown {
    /// Code panicked.
    Panic {
        /// In which process.
        node: NodeId,
        /// What it said, and where.
        message: String,
    },
    /// A task of this process kept running without ever waiting for time to pass.
    Spinning(NodeId),
    /// A task never yielded. Its thread is left behind, and the totals are not known.
    Blocked,
}

/// How a run went.
#[derive(Debug)]
pub struct Outcome {
    /// Why it ended before its script did, if it did.
    pub breakdown: Option<Breakdown>,
    /// When it ended, in simulated time.
    pub ended: Time,
    /// Its totals.
    pub tally: Tally,
}

/// Starts the processes that `prepare` describes, and runs them for as long as their script does.
///
/// `seed` decides every latency, scheduling choice and random draw. `prepare` runs inside the
/// simulation, so that whatever it makes follows from the seed too.
pub fn run<C: Cast>(seed: u64, prepare: impl FnOnce() -> (Setup, C) + Send + 'static) -> Outcome {
    let polls = Arc::new(AtomicU64::new(0));
    let (finish, finished) = mpsc::sync_channel(1);
    let counter = polls.clone();
    // The order of a `HashMap` in the user's code repeats only on a fresh thread.
    let thread = std::thread::spawn(move || {
        panics::capture_on_this_thread();
        let outcome = panics::catch(|| {
            let runtime = Runtime::with_seed_and_config(seed, madsim::Config::default());
            runtime.block_on(async {
                let (setup, cast) = prepare();
                let world =
                    World(Arc::new(Shared { state: Mutex::new(State::new(seed, setup)), polls: counter }));
                conduct(&world, &cast).await
            })
        });
        _ = finish.send(outcome);
    });
    let mut polls_seen = 0;
    let breakdown = loop {
        match finished.recv_timeout(BLOCKED_AFTER) {
            Ok(Ok(outcome)) => {
                _ = thread.join();
                return outcome;
            }
            Ok(Err(message)) => break Breakdown::Panic { node: NodeId::World, message },
            Err(RecvTimeoutError::Timeout) if polls.load(Relaxed) != polls_seen => {
                polls_seen = polls.load(Relaxed)
            }
            Err(_) => break Breakdown::Blocked,
        }
    };
    Outcome { breakdown: Some(breakdown), ended: Time::ZERO, tally: Tally::default() }
}

async fn conduct(world: &World, cast: &impl Cast) -> Outcome {
    world.start_processes();
    let mut script = pin!(cast.script(world));
    let result = poll_fn(|context| {
        world.supervise(cast, context);
        let breakdown = world.0.state.lock().breakdown.take();
        breakdown
            .map_or_else(|| script.as_mut().poll(context).map(Ok), |breakdown| Poll::Ready(Err(breakdown)))
    })
    .await;
    let (ended, tally) = (world.now(), std::mem::take(&mut world.0.state.lock().tally));
    world.tear_down().await;
    Outcome { breakdown: result.err(), ended, tally }
}
