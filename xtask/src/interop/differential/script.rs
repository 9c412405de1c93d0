//! What the sessions do, in terms that mean the same on any server.

use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use zksim_models::reference::{random_credentials, random_request};
use zksim_wire::{Path, Request, SetWatches, Zxid};

pub(super) const SESSIONS: usize = 3;

/// One session's move. It is over before the next begins.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub session: usize,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    /// Pipelines requests. In a setWatches, `since` counts back from the latest transaction.
    Send(Vec<Request>),
    /// Sends bytes that the codec would not produce, and waits for one frame.
    SendBytes(Bytes),
    /// Moves the session to a new connection, which has no watches or credentials.
    Reconnect,
    /// Closes the session, tries to resume it, and opens another.
    Replace,
    /// Tries to resume the session with the wrong password.
    GuessPassword,
    /// Asks for a session, claiming to have seen the future.
    ComeFromTheFuture,
    /// Opens and closes a session that asks for this timeout.
    Negotiate(i32),
}

pub(super) fn random(seed: u64, root: &str, length: usize) -> Vec<Step> {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let step = |_| {
        let action = match random.random_range(0..100) {
            0..70 => Action::Send(vec![random_request(random, root)]),
            70..92 => Action::Send(pipeline(random, root)),
            92..95 => Action::Send(vec![digest(random_credentials(random))]),
            95..97 => Action::Send(vec![set_watches(random, root)]),
            97..99 => Action::Reconnect,
            _ => Action::Replace,
        };
        Step { session: random.random_range(0..SESSIONS), action }
    };
    // Reconnecting first gathers the events that are still on their way.
    let last = (0..SESSIONS).map(|session| Step { session, action: Action::Reconnect });
    (0..length).map(step).chain(last).collect()
}

/// It ends at a setACL: until its leader has applied that, ZooKeeper checks later writes against the old ACL.
fn pipeline(random: &mut ChaCha8Rng, root: &str) -> Vec<Request> {
    let mut requests: Vec<_> = (0..random.random_range(2..8)).map(|_| random_request(random, root)).collect();
    if let Some(place) = requests.iter().position(|request| matches!(request, Request::SetAcl { .. })) {
        requests.truncate(place + 1);
    }
    requests
}

pub(super) fn digest(credentials: &'static str) -> Request {
    Request::Auth { scheme: "digest".into(), credentials: Some(credentials.into()) }
}

fn set_watches(random: &mut ChaCha8Rng, root: &str) -> Request {
    let since = Zxid(random.random_range(0..30));
    let mut paths = |most| -> Vec<Path> {
        let count = random.random_range(0..=most);
        (0..count).filter_map(|_| random_request(random, root).path().cloned()).collect()
    };
    let (data, exist, children) = (paths(3), paths(3), paths(3));
    let (persistent, recursive) = (paths(1), paths(1));
    Request::SetWatches(Box::new(SetWatches { since, data, exist, children, persistent, recursive }))
}
