//! Keeps Apache ZooKeeper 3.8.0 from stalling a lone client.
//!
//! In an ensemble its commit thread can miss a wake-up, and then sleeps until another request
//! arrives (<https://issues.apache.org/jira/browse/ZOOKEEPER-4537>). A client library's pings hide
//! that, but a bare connection would wait for ever.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{sleep, timeout};
use zksim_client::{Client, Config};
use zksim_host::Env;

use super::PATIENCE;

const PERIOD: Duration = Duration::from_millis(200);

/// Opens a session on `server`, and returns the endless work of reading from it. Reads use no zxid.
pub(super) async fn prepare(server: SocketAddr) -> Result<impl Future<Output = ()>> {
    let config = Config::new(server.to_string()).with_session_timeout(PATIENCE);
    let client = Client::connect(&Env::tokio(), Config { connection_timeout: PATIENCE, ..config }).await?;
    Ok(async move {
        loop {
            // This read may be the one that stalls, so the next must not wait for it.
            _ = timeout(PERIOD, client.exists("/")).await;
            sleep(PERIOD).await;
        }
    })
}
