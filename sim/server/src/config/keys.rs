//! What each key of a `zoo.cfg` means.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use zksim_history::ServerId;

use super::member::Member;
use super::{FOUR_LETTER_WORDS, ServerConfig};

/// ZooKeeper reads most numbers as a Java `int`.
const INT_MAX: u64 = i32::MAX as u64;
const MIN_SNAPSHOTS_KEPT: u64 = 3;

/// The starts of keys that promise TLS or SASL, unless they are `false`.
const SECURITY_KEYS: [&str; 11] = [
    "authprovider.",
    "client.portunification",
    "enforce.auth.enabled",
    "jaasloginrenew",
    "kerberos.",
    "portunification",
    "quorum.auth.",
    "requireclientauthscheme",
    "secureclientport",
    "sessionrequireclientsaslauth",
    "ssl",
];

/// The starts of keys that change who makes a quorum. To ignore one could split the ensemble.
const MEMBERSHIP_KEYS: [&str; 4] = ["dynamicConfigFile", "group.", "oraclePath", "weight."];

/// The settings so far, and those that make sense only together.
#[derive(Default)]
pub struct Draft {
    pub config: ServerConfig,
    pub data_dir: Option<PathBuf>,
    pub client_host: Option<String>,
    pub client_port: Option<u16>,
    pub members: BTreeMap<ServerId, Member>,
    pub never_purges: bool,
}

impl Draft {
    /// Takes in one pair. Gives a warning, or why the server cannot start.
    pub fn set(&mut self, key: &str, value: &str) -> Result<Option<String>, String> {
        let config = &mut self.config;
        let millis = || number(value, 1..=INT_MAX).map(Duration::from_millis);
        let millis_or_default = || (value != "-1").then(millis).transpose();
        match key {
            "tickTime" => config.tick = millis()?,
            "initLimit" => config.init_limit = number(value, 1..=INT_MAX)? as u32,
            "syncLimit" => config.sync_limit = number(value, 1..=INT_MAX)? as u32,
            "dataDir" => self.data_dir = Some(text(value)?.into()),
            "dataLogDir" => config.log_dir = Some(text(value)?.into()),
            "clientPort" => self.client_port = Some(number(value, 0..=u16::MAX.into())? as u16),
            "clientPortAddress" => self.client_host = Some(host(value)?),
            "minSessionTimeout" => config.min_session_timeout = millis_or_default()?,
            "maxSessionTimeout" => config.max_session_timeout = millis_or_default()?,
            "maxClientCnxns" => config.max_client_connections = number(value, 0..=INT_MAX)? as usize,
            "znode.container.checkIntervalMs" => config.reap_interval = millis()?,
            "commitLogCount" => config.diff_entries = number(value, 0..=INT_MAX)? as usize,
            "snapCount" => config.snapshot_count = number(value, 1..=INT_MAX)?,
            "snapSizeLimitInKb" if matches!(value, "0" | "-1") => config.snapshot_log_bytes = u64::MAX,
            "snapSizeLimitInKb" => config.snapshot_log_bytes = number(value, 1..=u64::MAX >> 10)? << 10,
            "autopurge.purgeInterval" => self.never_purges = number(value, 0..=INT_MAX)? == 0,
            "autopurge.snapRetainCount" => {
                let count = number(value, 0..=INT_MAX)?;
                config.snapshots_kept = Some(count.max(MIN_SNAPSHOTS_KEPT) as usize);
                return Ok((count < MIN_SNAPSHOTS_KEPT).then(|| format!("raised to {MIN_SNAPSHOTS_KEPT}")));
            }
            "4lw.commands.whitelist" => return Ok(self.allow_words(value)),
            "peerType" if value.eq_ignore_ascii_case("observer") => {
                return Err("observers are not offered".into());
            }
            _ => return self.set_by_prefix(key, value),
        }
        Ok(None)
    }

    fn set_by_prefix(&mut self, key: &str, value: &str) -> Result<Option<String>, String> {
        if let Some(id) = key.strip_prefix("server.") {
            let id = server_id(id).map_err(|problem| format!("after `server.`, {problem}"))?;
            self.members.insert(id, Member::parse(value)?);
            return Ok(None);
        }
        let lower_case = key.to_ascii_lowercase();
        let bare = lower_case.strip_prefix("zookeeper.").unwrap_or(&lower_case);
        // Ignoring one line of an ensemble, or all of them, would start servers that do not agree on a quorum.
        if bare.strip_prefix("server").is_some_and(|id| id.ends_with(|c: char| c.is_ascii_digit())) {
            return Err("a server's key is `server.N`, in lower case".into());
        }
        if MEMBERSHIP_KEYS.iter().any(|start| key.starts_with(start)) {
            return Err(
                "only a fixed ensemble with plain majorities is offered: list it in `server.N` lines".into(),
            );
        }
        if SECURITY_KEYS.iter().any(|start| bare.starts_with(start)) && !value.eq_ignore_ascii_case("false") {
            return Err("this server has no TLS or SASL; remove the key to run without them".into());
        }
        Ok(Some("ignored, since this server has no such setting".into()))
    }

    fn allow_words(&mut self, list: &str) -> Option<String> {
        let asked: Vec<_> = list.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
        // ZooKeeper's start script needs `srvr`, so it is always on.
        let is_allowed = |word: &&str| *word == "srvr" || asked.contains(word) || asked.contains(&"*");
        self.config.four_letter_words =
            FOUR_LETTER_WORDS.into_iter().filter(is_allowed).map(String::from).collect();
        let is_unknown = |word: &&str| *word != "*" && !FOUR_LETTER_WORDS.contains(word);
        let unknown: Vec<_> = asked.iter().copied().filter(is_unknown).collect();
        (!unknown.is_empty()).then(|| format!("this server does not answer {}", unknown.join(", ")))
    }
}

pub fn server_id(text: &str) -> Result<ServerId, String> {
    number(text, 0..=u8::MAX.into()).map(|id| ServerId(id as u8))
}

fn number(value: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    let number = text(value)?.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("expected a whole number from {} to {}", range.start(), range.end()))
}

fn text(value: &str) -> Result<&str, String> {
    match value {
        "" => Err("the value is empty".into()),
        _ if value.contains(char::REPLACEMENT_CHARACTER) => Err("the value is not UTF-8".into()),
        _ if value.starts_with(['"', '\'']) || value.contains(" #") || value.contains("\t#") => {
            Err("quotes, or a comment after the value, would be part of it: remove them".into())
        }
        _ => Ok(value),
    }
}

/// A host as it stands before `:port`.
fn host(value: &str) -> Result<String, String> {
    match text(value)? {
        bare if bare.parse::<std::net::Ipv6Addr>().is_ok() => Ok(format!("[{bare}]")),
        name if name.contains(':') && !name.ends_with(']') => Err("expected a host without a port".into()),
        name => Ok(name.into()),
    }
}
