//! The manifest: what the log and the snapshots cannot say.

use std::iter;

use serde::{Deserialize, Serialize};
use zksim_wire::Zxid;
use zksim_zab::Epochs;

use super::folder::{Folder, MANIFEST_FILE};
use super::{StorageError, frame};

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub epochs: Epochs,
    /// Set before that file takes entries, so that its loss is noticed. A crash may leave a later one.
    pub newest_log: Zxid,
}

impl Manifest {
    pub async fn read(folder: &Folder) -> Result<Self, StorageError> {
        let file = folder.file(MANIFEST_FILE);
        let bytes = folder.read_whole(&file).await?;
        let manifest = frame::decode(&bytes).and_then(|body| postcard::from_bytes(body).ok());
        manifest.ok_or_else(|| StorageError::damaged(&file, "it fails its checksum"))
    }

    pub async fn save(&self, folder: &Folder) -> Result<(), StorageError> {
        let body = postcard::to_stdvec(self).expect("a vector takes any bytes");
        folder.replace(folder.file(MANIFEST_FILE), iter::once(frame::encode(&body))).await
    }
}
