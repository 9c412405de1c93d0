//! The two text files that say which servers may use a folder: its format and its ensemble.

use std::collections::BTreeSet;
use std::iter;

use super::StorageError;
use super::folder::{ENSEMBLE_FILE, FORMAT_FILE, Folder};
use crate::ServerConfig;

/// The version of everything in the folder, transactions and their meaning included.
pub const FORMAT: u32 = 1;

/// Refuses a folder that is not for this server. `names` are its files.
pub async fn check(
    folder: &Folder,
    names: &BTreeSet<String>,
    config: &ServerConfig,
) -> Result<(), StorageError> {
    if names.contains(FORMAT_FILE) {
        let file = folder.file(FORMAT_FILE).to_path_buf();
        match read(folder, FORMAT_FILE).await?.parse() {
            Ok(FORMAT) => {}
            Ok(found) if found > FORMAT => return Err(StorageError::NewerFormat { file, found }),
            _ => return Err(StorageError::damaged(&file, "it does not hold a format version")),
        }
    }
    // Epochs and zxids are unique only among one set of voters. Under another, committed writes could be lost.
    if names.contains(ENSEMBLE_FILE) {
        let (found, wanted) = (read(folder, ENSEMBLE_FILE).await?, ensemble(config));
        if found != wanted {
            let file = folder.file(ENSEMBLE_FILE).to_path_buf();
            return Err(StorageError::OtherEnsemble { file, found, wanted });
        }
    }
    Ok(())
}

/// Call it once there is a log: a folder with a format and no log reads as damaged.
pub async fn write_missing(
    folder: &Folder,
    names: &BTreeSet<String>,
    config: &ServerConfig,
) -> Result<(), StorageError> {
    for (name, text) in [(ENSEMBLE_FILE, ensemble(config)), (FORMAT_FILE, FORMAT.to_string())] {
        if !names.contains(name) {
            folder.replace(folder.file(name), iter::once(format!("{text}\n").into())).await?;
        }
    }
    Ok(())
}

async fn read(folder: &Folder, name: &str) -> Result<String, StorageError> {
    Ok(String::from_utf8_lossy(&folder.read_whole(&folder.file(name)).await?).trim().to_owned())
}

fn ensemble(config: &ServerConfig) -> String {
    let ids: Vec<_> = config.peers.keys().map(|id| id.0.to_string()).collect();
    if ids.len() > 1 { format!("servers {}", ids.join(" ")) } else { "one server".to_owned() }
}
