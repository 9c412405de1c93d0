use std::time::Duration;

use bytes::Bytes;
use zksim_history::Time;
use zksim_host::NetworkEvent::{Accepted, Closed, Connected, Deadline, Drained, Received};
use zksim_host::{ConnectionId, Env, Network, NetworkEvent};

/// More than the kernel buffers between two loopback sockets.
const FLOOD_LEN: usize = 32 << 20;

struct Pair {
    server: Box<dyn Network>,
    client: Box<dyn Network>,
    address: String,
}

impl Pair {
    fn new() -> Self {
        let mut server = Env::tokio().network();
        let address = server.listen("127.0.0.1:0").unwrap().1.to_string();
        Self { server, client: Env::tokio().network(), address }
    }

    /// The server's end and the client's.
    async fn connect(&mut self) -> (ConnectionId, ConnectionId) {
        let dialled = self.client.connect(&self.address);
        assert_eq!(next(&mut self.client).await, Connected(dialled));
        let Accepted { connection, .. } = next(&mut self.server).await else { panic!("not accepted") };
        (connection, dialled)
    }
}

async fn next(network: &mut Box<dyn Network>) -> NetworkEvent {
    network.next_event(Env::tokio().now() + Duration::from_secs(60)).await
}

async fn is_quiet(network: &mut Box<dyn Network>) -> bool {
    network.next_event(Env::tokio().now() + Duration::from_millis(20)).await == Deadline
}

#[tokio::test]
async fn last_words_arrive_before_the_close_and_the_closer_hears_nothing() {
    let mut pair = Pair::new();
    let (accepted, dialled) = pair.connect().await;
    pair.server.send(accepted, "imok".into());
    pair.server.close(accepted);
    pair.server.send(accepted, "too late".into());
    assert_eq!(next(&mut pair.client).await, Received(dialled, "imok".into()));
    assert_eq!(next(&mut pair.client).await, Closed(dialled));
    assert!(is_quiet(&mut pair.server).await);
}

#[tokio::test]
async fn a_failed_connect_is_a_close() {
    let Pair { server, mut client, address } = Pair::new();
    drop(server);
    for address in [&address, "no port"] {
        let dialled = client.connect(address);
        assert_eq!(next(&mut client).await, Closed(dialled));
    }
}

#[tokio::test]
async fn a_port_can_be_bound_again_at_once_but_not_twice() {
    let mut pair = Pair::new();
    pair.connect().await;
    assert!(Env::tokio().network().listen(&pair.address).is_err());
    drop(pair.server);
    Env::tokio().network().listen(&pair.address).unwrap();
}

#[tokio::test]
async fn a_reader_that_stops_pushes_back_and_then_gets_every_byte_in_order() {
    let mut pair = Pair::new();
    let (accepted, dialled) = pair.connect().await;
    let flood = Bytes::from((0..=250).collect::<Vec<u8>>().repeat(FLOOD_LEN / 251));
    pair.server.set_reading(accepted, false);
    flood.chunks(10_007).for_each(|chunk| pair.client.send(dialled, flood.slice_ref(chunk)));
    pair.client.report_drained(dialled);
    assert!(is_quiet(&mut pair.server).await && is_quiet(&mut pair.client).await);
    assert!(pair.client.unsent(dialled) > 0);

    pair.server.set_reading(accepted, true);
    let mut received = Vec::new();
    let read = async {
        while received.len() < flood.len() {
            let Received(_, bytes) = next(&mut pair.server).await else { panic!("the flood ended early") };
            received.extend_from_slice(&bytes);
        }
    };
    assert_eq!(tokio::join!(next(&mut pair.client), read).0, Drained(dialled));
    assert_eq!(pair.client.unsent(dialled), 0);
    assert!(received == flood);
}

#[tokio::test]
async fn a_writer_that_does_not_read_still_learns_of_a_reset() {
    let mut pair = Pair::new();
    let (accepted, dialled) = pair.connect().await;
    pair.server.set_reading(accepted, false);
    pair.server.send(accepted, vec![0; FLOOD_LEN].into());
    pair.client.close(dialled);
    assert_eq!(next(&mut pair.server).await, Closed(accepted));
}

#[tokio::test]
async fn a_flood_holds_back_neither_a_deadline_nor_another_connection() {
    let mut pair = Pair::new();
    let ((_, flooder), (polite_end, polite)) = (pair.connect().await, pair.connect().await);
    pair.client.send(flooder, vec![0; FLOOD_LEN].into());
    pair.client.send(polite, "hello".into());
    tokio::time::sleep(Duration::from_millis(20)).await;

    assert_eq!(pair.server.next_event(Time::ZERO).await, Deadline);
    let first_two = [next(&mut pair.server).await, next(&mut pair.server).await];
    assert!(first_two.contains(&Received(polite_end, "hello".into())));
}

#[tokio::test]
async fn a_deadline_may_move_either_way() {
    let (env, mut network) = (Env::tokio(), Env::tokio().network());
    for (first, second) in [(Duration::from_secs(3600), 5), (Duration::from_millis(10), 30)] {
        _ = env.timeout(Duration::from_millis(1), network.next_event(env.now() + first)).await;
        let deadline = env.now() + Duration::from_millis(second);
        assert_eq!(env.timeout(Duration::from_secs(60), network.next_event(deadline)).await, Ok(Deadline));
        assert!(env.now() >= deadline);
    }
}

#[tokio::test]
async fn every_one_of_a_crowd_is_heard() {
    const CROWD: usize = 300;
    let mut pair = Pair::new();
    (0..CROWD).for_each(|_| _ = pair.client.connect(&pair.address));
    for _ in 0..CROWD {
        let Connected(dialled) = next(&mut pair.client).await else { panic!("not connected") };
        pair.client.send(dialled, "!".into());
    }
    let mut heard = 0;
    for _ in 0..2 * CROWD {
        heard += usize::from(matches!(next(&mut pair.server).await, Received(..)));
    }
    assert_eq!(heard, CROWD);
}
