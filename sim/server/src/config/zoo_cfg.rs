//! Reading ZooKeeper's `zoo.cfg` and `myid`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};
use zksim_history::ServerId;

use super::ServerConfig;
use super::keys::{Draft, server_id};

/// Why a server cannot start with these settings.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", file.display())]
pub struct ConfigError {
    file: PathBuf,
    problem: String,
}

fn in_file<P: ToString>(file: &Path) -> impl Fn(P) -> ConfigError {
    |problem| ConfigError { file: file.to_owned(), problem: problem.to_string() }
}

impl ServerConfig {
    /// Reads a `zoo.cfg` and, for an ensemble, the `myid` in its data folder. Gives warnings too.
    pub fn read(file: &Path) -> Result<(Self, Vec<String>), ConfigError> {
        let (mut draft, warnings) = parse(&fs::read(file).map_err(in_file(file))?).map_err(in_file(file))?;
        draft.config.data_dir = draft.data_dir.take().ok_or("dataDir is not set").map_err(in_file(file))?;
        if draft.members.len() > 1 {
            draft.config.id = read_id(&draft.config.data_dir.join("myid"))?;
        } else if let Some(&only) = draft.members.keys().next() {
            draft.config.id = only;
        }
        let warnings = warnings.iter().map(|warning| format!("{}: {warning}", file.display())).collect();
        Ok((finish(draft).map_err(in_file(file))?, warnings))
    }
}

fn parse(bytes: &[u8]) -> Result<(Draft, Vec<String>), String> {
    let (mut draft, mut warnings, mut seen) = (Draft::default(), Vec::new(), BTreeMap::new());
    for line in PropertiesIter::new_with_encoding(bytes, UTF_8) {
        let line = line.map_err(|error| error.to_string())?;
        let LineContent::KVPair(key, value) = line.content() else { continue };
        let (key, value, number) = (key.trim(), value.trim(), line.line_number());
        // A refused or ignored key may hold a key store's password.
        let is_secret = ["password", "digest"].iter().any(|word| key.to_ascii_lowercase().contains(word));
        let shown = if is_secret { "..." } else { value };
        let locate = |remark: String| format!("line {number}: {key}={shown}: {remark}");
        if let Some(earlier) = seen.insert(key.to_owned(), number) {
            warnings.push(locate(format!("replaces line {earlier}")));
        }
        warnings.extend(draft.set(key, value).map_err(locate)?.map(locate));
    }
    Ok((draft, warnings))
}

fn read_id(file: &Path) -> Result<ServerId, ConfigError> {
    let missing = |error| format!("{error}: in an ensemble it holds the N of this server's `server.N` line");
    let bytes = fs::read(file).map_err(missing).map_err(in_file(file))?;
    let (text, ..) = UTF_8.decode(&bytes);
    server_id(text.trim().lines().next().unwrap_or_default().trim()).map_err(in_file(file))
}

/// Checks the settings against each other.
fn finish(draft: Draft) -> Result<ServerConfig, String> {
    let Draft { mut config, members, mut client_host, mut client_port, never_purges, .. } = draft;
    if !members.is_empty() {
        let id = config.id.0;
        let own = members.get(&config.id).ok_or(format!("myid is {id}, but there is no server.{id}"))?;
        if let (Some(port), Some(other)) = (client_port, own.client_port)
            && port != other
        {
            return Err(format!("clientPort is {port}, but server.{id} says {other}"));
        }
        if let (Some(host), Some(other)) = (&client_host, &own.client_host)
            && host != other
        {
            return Err(format!("clientPortAddress is {host}, but server.{id} says {other}"));
        }
        client_port = client_port.or(own.client_port);
        client_host = client_host.or(own.client_host.clone());
    }
    let port = client_port.ok_or("clientPort is not set")?;
    config.client_address = format!("{}:{port}", client_host.as_deref().unwrap_or("127.0.0.1"));

    if members.len() > 1 {
        config.peers = members.into_iter().map(|(id, member)| (id, member.quorum_address)).collect();
    }
    let mut addresses = BTreeSet::new();
    if let Some((id, address)) = config.peers.iter().find(|&(_, address)| !addresses.insert(address)) {
        return Err(format!("server.{} shares the address {address} with another server", id.0));
    }
    let (shortest, longest) = config.session_timeouts();
    if shortest > longest {
        let (shortest, longest) = (shortest.as_millis(), longest.as_millis());
        return Err(format!("minSessionTimeout ({shortest}) is above maxSessionTimeout ({longest})"));
    }
    config.snapshots_kept.take_if(|_| never_purges);
    Ok(config)
}
