//! Reading ZooKeeper's `zoo.cfg` and `myid`.

use std::collections::BTreeMap;
use std::fmt::Display;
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

/// Settles what depends on more than one line.
fn finish(draft: Draft) -> Result<ServerConfig, String> {
    let Draft { mut config, members, client_host, client_port, never_purges, .. } = draft;
    if members.len() > 1 {
        config.peers = members.iter().map(|(&id, member)| (id, member.quorum_address.clone())).collect();
    }
    config.snapshots_kept.take_if(|_| never_purges);
    config.check()?;

    let (id, own) = (config.id, members.get(&config.id));
    let port = agreed("clientPort", client_port, id, own.and_then(|own| own.client_port))?;
    let host = agreed("clientPortAddress", client_host, id, own.and_then(|own| own.client_host.clone()))?;
    let port = port.ok_or("clientPort is not set")?;
    config.client_address = format!("{}:{port}", host.as_deref().unwrap_or("127.0.0.1"));
    Ok(config)
}

/// A value that may have a key of its own, stand in this server's `server.N` line, or both.
fn agreed<T: Display + PartialEq>(
    key: &str,
    by_key: Option<T>,
    id: ServerId,
    in_line: Option<T>,
) -> Result<Option<T>, String> {
    match (by_key, in_line) {
        (Some(one), Some(other)) if one != other => {
            Err(format!("{key} is {one}, but server.{} says {other}", id.0))
        }
        (by_key, in_line) => Ok(by_key.or(in_line)),
    }
}
