//! A snapshot on disk: one frame for each chunk.

use bytes::Bytes;
use zksim_store::{SnapshotLoader, Store};
use zksim_wire::Zxid;

use super::folder::Folder;
use super::{StorageError, frame};

pub async fn write(
    folder: Folder,
    zxid: Zxid,
    chunks: impl Iterator<Item = Bytes>,
) -> Result<(), StorageError> {
    folder.replace(folder.snapshot(zxid), chunks.map(|chunk| frame::encode(&chunk))).await
}

pub async fn read(folder: &Folder, zxid: Zxid) -> Result<Store, StorageError> {
    let file = folder.snapshot(zxid);
    let (mut loader, mut offset) = (SnapshotLoader::default(), 0);
    while let Some(length) = frame::length(&folder.disk.read(&file, offset, frame::HEADER_LEN).await?) {
        let bytes = folder.disk.read(&file, offset, length).await?;
        let chunk = frame::decode(&bytes).ok_or_else(|| {
            StorageError::damaged(&file, format!("the chunk at byte {offset} fails its checksum"))
        })?;
        loader.push(chunk).map_err(|error| StorageError::damaged(&file, error))?;
        offset += length as u64;
    }
    loader.finish(zxid).map_err(|error| StorageError::damaged(&file, error))
}
