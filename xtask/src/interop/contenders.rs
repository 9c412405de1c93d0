//! Our client and Curator's, for the cases in which they contend.

use std::time::Duration;

use anyhow::{Context, Result};
use zksim_client::{Client, Config};
use zksim_host::Env;
use zksim_recipes::{Guard, Lock};

use super::Setting;
use crate::peers::{PATIENCE, Program, SHORT_LIVED_JVM};

/// Outlasts any election, however busy the machine.
pub(super) const LONG_SESSION: Duration = Duration::from_secs(100);

pub(super) fn config(servers: String, session_timeout: Duration) -> Config {
    Config { connection_timeout: PATIENCE, session_timeout, ..Config::new(servers) }
}

pub(super) async fn connect(env: &Env, servers: String, session_timeout: Duration) -> Result<Client> {
    Ok(Client::connect(env, config(servers, session_timeout)).await?)
}

/// A Curator session that obeys the commands of `CuratorPuppet.java`.
pub(super) async fn puppet(setting: &Setting, servers: String, session_timeout: Duration) -> Result<Program> {
    let mut java = setting.peers.curator(SHORT_LIVED_JVM).await?;
    java.args(["CuratorPuppet", &servers, &session_timeout.as_millis().to_string()]);
    let mut curator = Program::start("Curator", java)?;
    curator.expect("ready").await?;
    Ok(curator)
}

pub(super) async fn acquire(lock: &Lock) -> Result<Guard> {
    lock.acquire_timeout(PATIENCE).await?.context("our lock was never granted")
}
