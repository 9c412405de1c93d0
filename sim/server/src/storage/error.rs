//! Why a server cannot use its files.

use std::path::{Path, PathBuf};

use zksim_host::DiskError;

use super::labels::FORMAT;

/// A fault that stops the server. Each names its file or folder.
#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    /// The system refused an operation.
    #[error(transparent)]
    Disk(#[from] DiskError),
    /// Another server holds the folder's lock.
    #[error("{} is in use by another server", .0.display())]
    InUse(PathBuf),
    /// A later release wrote the folder.
    #[error("{} says format {found}, but this server reads only format {FORMAT}: upgrade it", file.display())]
    NewerFormat {
        /// The file that holds the version.
        file: PathBuf,
        /// The version.
        found: u32,
    },
    /// The folder was written among other servers than the settings name.
    #[error(
        "{} says that this folder belongs to {found}, but the settings name {wanted}. To change the members, \
         stop every server, give each a copy of the last leader's folder, and delete this file from the copies",
        file.display()
    )]
    OtherEnsemble {
        /// The file that names the members.
        file: PathBuf,
        /// What it says.
        found: String,
        /// What the settings say.
        wanted: String,
    },
    /// Something that was durable is changed or gone.
    #[error("{} is damaged: {reason}", path.display())]
    Damaged {
        /// The file, or the folder from which one is missing.
        path: PathBuf,
        /// What is wrong.
        reason: String,
    },
}

impl StorageError {
    pub(super) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), reason: reason.to_string() }
    }
}
