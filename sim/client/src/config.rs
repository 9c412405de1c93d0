//! What a client is told before it starts.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use zksim_host::Env;
use zksim_wire::{Acl, AclList, Data, Request};

use crate::Error;
use crate::chroot::Chroot;
use crate::machine::SessionConfig;

const DEFAULT_PORT: u16 = 2181;
const TIMEOUTS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(10)..=Duration::from_secs(24 * 3600);

/// Gives the ACL for a new node, from its path on the server.
pub type AclProvider = Arc<dyn Fn(&str) -> AclList + Send + Sync>;

/// How the client tries again. A write that may have happened is never repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    /// The pause before reconnecting, less up to half at random. It doubles with each round of the servers.
    pub first_delay: Duration,
    /// The longest pause, less up to half at random.
    pub max_delay: Duration,
    /// How often a read is sent again after losing its connection.
    pub max_retries: u32,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self { first_delay: Duration::from_millis(40), max_delay: Duration::from_secs(1), max_retries: 3 }
    }
}

/// A client's settings. Start from [`Config::new`].
///
/// ```
/// # use std::time::Duration;
/// # use zksim_client::Config;
/// let config = Config {
///     connection_timeout: Duration::from_secs(5),
///     ..Config::new("zk1,zk2:2182/app").with_digest("ann", "secret")
/// };
/// ```
#[derive(Clone)]
pub struct Config {
    /// `host:port,host:port/chroot`. The port defaults to 2181 and the chroot to none.
    pub connect_string: String,
    /// The session timeout to ask for. Servers may grant another.
    pub session_timeout: Duration,
    /// How long a call waits for a connection.
    pub connection_timeout: Duration,
    /// How long closing waits for the server.
    pub close_timeout: Duration,
    /// How to reconnect and retry.
    pub retry: RetryPolicy,
    /// Each `user:password` to present, under the digest scheme, on every connection.
    pub digests: Vec<String>,
    /// The ACL of nodes that are created without one.
    pub acl_provider: AclProvider,
    /// The data of nodes that are created without any, such as a lock's.
    pub default_data: Data,
}

impl Config {
    /// The defaults: a 30 s session, 15 s to connect, 5 s to close, and empty nodes open to all.
    pub fn new(connect_string: impl Into<String>) -> Self {
        Self {
            connect_string: connect_string.into(),
            session_timeout: Duration::from_secs(30),
            connection_timeout: Duration::from_secs(15),
            close_timeout: Duration::from_secs(5),
            retry: RetryPolicy::default(),
            digests: Vec::new(),
            acl_provider: Arc::new(|_| Acl::open()),
            default_data: Some(Bytes::new()),
        }
    }

    /// Asks for this session timeout.
    pub fn with_session_timeout(self, session_timeout: Duration) -> Self {
        Self { session_timeout, ..self }
    }

    /// Presents this user and password on every connection.
    pub fn with_digest(mut self, user: &str, password: &str) -> Self {
        self.digests.push(format!("{user}:{password}"));
        self
    }

    /// The servers in a random order, so that clients spread out, and the chroot.
    pub(crate) fn endpoints(&self, env: &Env) -> Result<(Vec<String>, Chroot), Error> {
        let text = self.connect_string.trim();
        let (hosts, chroot) = text.split_at(text.find('/').unwrap_or(text.len()));
        let mut servers = hosts.split(',').map(|host| address(host.trim())).collect::<Result<Vec<_>, _>>()?;
        servers.sort_by_cached_key(|_| env.random());
        Ok((servers, Chroot::new(chroot)?))
    }

    pub(crate) fn session(&self, servers: usize, env: &Env) -> Result<SessionConfig, Error> {
        let RetryPolicy { first_delay, max_delay, .. } = self.retry;
        for (name, value) in [
            ("session_timeout", self.session_timeout),
            ("connection_timeout", self.connection_timeout),
            ("close_timeout", self.close_timeout),
            ("retry.first_delay", first_delay),
            ("retry.max_delay", max_delay),
        ] {
            if !TIMEOUTS.contains(&value) {
                return Err(Error::Config(format!("{name} is {value:?}, outside {TIMEOUTS:?}")));
            }
        }
        // Clients that lose one server together should not all return together.
        let per_mille = 500 + (env.random() % 501) as u32;
        let digest = |digest: &String| Request::Auth {
            scheme: "digest".into(),
            credentials: Some(digest.clone().into()),
        };
        Ok(SessionConfig {
            servers,
            session_timeout: self.session_timeout,
            connection_timeout: self.connection_timeout,
            close_timeout: self.close_timeout,
            first_delay: first_delay.min(max_delay) * per_mille / 1000,
            max_delay: max_delay * per_mille / 1000,
            credentials: self.digests.iter().map(digest).collect(),
        })
    }
}

fn address(text: &str) -> Result<String, Error> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|port| *port != 0)),
        None => (text, Some(DEFAULT_PORT)),
    };
    match port {
        Some(port) if !host.is_empty() && (host.starts_with('[') || !host.contains(':')) => {
            Ok(format!("{host}:{port}"))
        }
        _ => Err(Error::Config(format!(
            "{text:?} in the connect string is not host, host:port or [ipv6]:port"
        ))),
    }
}

/// Leaves out the passwords.
impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Config")
            .field("connect_string", &self.connect_string)
            .field("session_timeout", &self.session_timeout)
            .finish_non_exhaustive()
    }
}
