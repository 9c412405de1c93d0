//! A process of its own, since its limit on descriptors would fail any test that ran beside it.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use zksim_history::Time;
use zksim_host::{Env, NetworkEvent};

#[tokio::test]
async fn running_out_of_descriptors_only_delays_an_accept() {
    let env = Env::tokio();
    let mut network = env.network();
    let (_, address) = network.listen("127.0.0.1:0").unwrap();
    let _peer = std::net::TcpStream::connect(address).unwrap();

    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..limit }).unwrap();
    let starved = network.next_event(env.now() + Duration::from_millis(120)).await;
    setrlimit(Resource::Nofile, limit).unwrap();

    assert_eq!(starved, NetworkEvent::Deadline);
    assert!(matches!(network.next_event(Time::NEVER).await, NetworkEvent::Accepted { .. }));
}
