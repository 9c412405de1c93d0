//! The four-letter words, in the forms that ZooKeeper's tools parse.

use std::net::SocketAddr;
use std::time::Duration;

use zksim_history::Role;

use super::clients::Clients;
use crate::{Replica, ServerConfig};

/// Clients choose what to ask by the number in front.
const VERSION: &str = concat!("3.8.0-zksim-", env!("CARGO_PKG_VERSION"));
/// Every word of ZooKeeper's. Those that this server lacks are refused like any that is not enabled.
const WORDS: [&str; 18] = [
    "conf", "cons", "crst", "dirs", "dump", "envi", "gtmk", "hash", "isro", "mntr", "ruok", "srst", "srvr",
    "stat", "stmk", "wchc", "wchp", "wchs",
];

/// A word that stands where a connection's first length would.
#[derive(Clone, Copy)]
pub(super) struct Word(&'static str);

impl Word {
    pub fn at_start_of(bytes: &[u8]) -> Option<Self> {
        WORDS.into_iter().find(|word| bytes.starts_with(word.as_bytes())).map(Self)
    }
}

/// What the words describe.
pub(super) struct Subject<'a> {
    pub config: &'a ServerConfig,
    pub address: SocketAddr,
    pub replica: &'a Replica,
    pub clients: &'a Clients,
    pub uptime: Duration,
}

impl Subject<'_> {
    pub fn answer(&self, Word(word): Word) -> String {
        let refusal = || format!("{word} is not executed because it is not in the whitelist.\n");
        if !self.config.four_letter_words.contains(word) {
            return refusal();
        }
        match (word, self.mode()) {
            ("ruok", _) => "imok".into(),
            ("envi", _) => format!(
                "Environment:\nzookeeper.version={VERSION}\nos.name={}\nos.arch={}\n",
                std::env::consts::OS,
                std::env::consts::ARCH
            ),
            ("isro", None) => "null".into(),
            ("isro", Some(_)) => "rw".into(),
            (_, None) => "This ZooKeeper instance is not currently serving requests\n".into(),
            ("srvr", Some(mode)) => self.summary(mode, ""),
            ("stat", Some(mode)) => self.summary(mode, &self.client_list()),
            ("mntr", Some(mode)) => self.metrics(mode),
            ("conf", Some(_)) => self.configuration(),
            _ => refusal(),
        }
    }

    fn mode(&self) -> Option<&'static str> {
        match self.replica.zab().role() {
            Role::Looking => None,
            Role::Following { .. } => Some("follower"),
            Role::Leading { .. } if self.config.peers.len() <= 1 => Some("standalone"),
            Role::Leading { .. } => Some("leader"),
        }
    }

    /// The least, mean and greatest, in milliseconds.
    fn latency(&self) -> (u128, String, u128) {
        let traffic = &self.clients.traffic;
        let mean = traffic.latency_total.as_secs_f64() * 1e3 / traffic.answered.max(1) as f64;
        (
            traffic.latency_min.unwrap_or_default().as_millis(),
            format!("{mean:.4}"),
            traffic.latency_max.as_millis(),
        )
    }

    fn outstanding(&self) -> usize {
        self.clients.iter().map(|client| client.unanswered()).sum()
    }

    fn client_list(&self) -> String {
        let lines = self.clients.iter().map(|client| {
            let (address, reading, queued) =
                (client.address, u8::from(client.is_reading), client.unanswered());
            format!(
                " /{address}[{reading}](queued={queued},recved={},sent={})\n",
                client.received, client.sent
            )
        });
        format!("Clients:\n{}\n", lines.collect::<String>())
    }

    fn summary(&self, mode: &str, client_list: &str) -> String {
        let (store, traffic) = (self.replica.service().store(), &self.clients.traffic);
        let (least, mean, greatest) = self.latency();
        format!(
            "Zookeeper version: {VERSION}\n{client_list}Latency min/avg/max: {least}/{mean}/{greatest}\n\
             Received: {}\nSent: {}\nConnections: {}\nOutstanding: {}\nZxid: {}\nMode: {mode}\nNode count: {}\n",
            traffic.received,
            traffic.sent,
            self.clients.iter().len(),
            self.outstanding(),
            store.zxid(),
            store.node_count(),
        )
    }

    fn metrics(&self, mode: &str) -> String {
        let (service, traffic) = (self.replica.service(), &self.clients.traffic);
        let (least, mean, greatest) = self.latency();
        let mut metrics = vec![
            ("version", VERSION.to_owned()),
            ("server_state", mode.to_owned()),
            ("uptime", self.uptime.as_millis().to_string()),
            ("min_latency", least.to_string()),
            ("avg_latency", mean),
            ("max_latency", greatest.to_string()),
            ("packets_received", traffic.received.to_string()),
            ("packets_sent", traffic.sent.to_string()),
            ("num_alive_connections", self.clients.iter().len().to_string()),
            ("outstanding_requests", self.outstanding().to_string()),
            ("znode_count", service.store().node_count().to_string()),
            ("watch_count", service.watch_count().to_string()),
            ("ephemerals_count", service.store().ephemeral_count().to_string()),
            ("approximate_data_size", service.store().data_size().to_string()),
            ("global_sessions", service.store().sessions().len().to_string()),
        ];
        if mode == "leader" {
            metrics.push(("synced_followers", self.replica.zab().followers().count().to_string()));
        }
        metrics.iter().map(|(name, value)| format!("zk_{name}\t{value}\n")).collect()
    }

    fn configuration(&self) -> String {
        let config = self.config;
        let (shortest, longest) = config.session_timeouts();
        let mut text = format!(
            "clientPort={}\nsecureClientPort=-1\ndataDir={}\ndataLogDir={}\ntickTime={}\nmaxClientCnxns={}\n\
             minSessionTimeout={}\nmaxSessionTimeout={}\nserverId={}\n",
            self.address.port(),
            config.data_dir.display(),
            config.log_dir.as_ref().unwrap_or(&config.data_dir).display(),
            config.tick.as_millis(),
            config.max_client_connections,
            shortest.as_millis(),
            longest.as_millis(),
            config.id.0,
        );
        if config.peers.len() > 1 {
            text +=
                &format!("initLimit={}\nsyncLimit={}\nmembership: \n", config.init_limit, config.sync_limit);
            text.extend(
                config.peers.iter().map(|(id, address)| format!("server.{}={address}:participant\n", id.0)),
            );
        }
        text
    }
}
