//! The tokio host, on loopback and in temporary folders.

mod disk;
mod network;

use std::sync::mpsc;
use std::time::Duration;

use zksim_history::{ClientId, NodeId, WorldEvent};
use zksim_host::{Elapsed, Env, Observer};

#[tokio::test]
async fn a_sleep_never_ends_before_its_deadline() {
    let env = Env::tokio();
    let deadline = env.now() + Duration::from_micros(2500);
    env.spawn(env.sleep_until(deadline)).await;
    assert!(env.now() >= deadline);
    assert_eq!(env.timeout(Duration::from_millis(1), env.sleep(Duration::MAX)).await, Err(Elapsed));
}

#[test]
fn records_from_several_threads_arrive_in_order_of_time() {
    let (sender, records) = mpsc::channel();
    let observer = Observer::new(move |record| sender.send(record).unwrap());
    std::thread::scope(|scope| {
        for client in 1..=4 {
            let env = observer.env(NodeId::Client(ClientId(client)));
            assert!(env.events().is_observed());
            scope.spawn(move || (0..500).for_each(|_| env.observe(WorldEvent::Started)));
        }
    });
    let records: Vec<_> = records.try_iter().collect();
    assert!(records.is_sorted_by_key(|record| record.time));
    assert_eq!(records.iter().filter(|record| record.node == NodeId::Client(ClientId(3))).count(), 500);
    assert!(!Env::tokio().events().is_observed());
}
