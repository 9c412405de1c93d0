//! Random requests, for the reference tree to judge.

use std::collections::VecDeque;

use rand::RngExt;
use zksim_host::BoxFuture;
use zksim_models::reference::{random_credentials, random_request};
use zksim_wire::Request;

use super::Worker;
use crate::Outcome;

const MOST_PIPELINED: u32 = 6;
const WATCHERS_KEPT: usize = 8;

pub(super) async fn work(worker: &Worker, is_wanted: fn(&Request) -> bool) -> Outcome {
    let client = &worker.client;
    if worker.random(|random| random.random()) {
        let credentials = worker.random(random_credentials);
        worker.persist(|| client.add_auth("digest", credentials)).await?;
    }
    let (mut watchers, mut last_root) = (VecDeque::new(), None);
    while let Some(root) = worker.next_round().await {
        if last_root.as_ref() != Some(&root) {
            worker.persist(|| client.ensure_path(&root)).await?;
        }
        let mut answers: Vec<BoxFuture<_>> = Vec::new();
        for _ in 0..worker.draw((1..=MOST_PIPELINED).into()) {
            let mut requests =
                std::iter::repeat_with(|| worker.random(|random| random_request(random, &root)));
            let request = requests.find(is_wanted).expect("the draws never end");
            if sets_watch(&request) {
                let (answer, watcher) = client.call_watching(request);
                watchers.push_back(watcher);
                answers.push(Box::pin(answer));
            } else {
                answers.push(Box::pin(client.call(request)));
            }
        }
        // Most errors are the right answer. The judge knows which.
        for answer in answers {
            _ = answer.await;
        }
        watchers.drain(..watchers.len().saturating_sub(WATCHERS_KEPT));
        last_root = Some(root);
    }
    Ok(())
}

fn sets_watch(request: &Request) -> bool {
    match request {
        Request::Exists { watch, .. }
        | Request::GetData { watch, .. }
        | Request::GetChildren { watch, .. } => *watch,
        Request::AddWatch { .. } => true,
        _ => false,
    }
}
