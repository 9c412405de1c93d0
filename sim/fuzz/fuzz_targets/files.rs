//! A data folder in any state is recovered or refused, and recovering it twice gives the same.

#![no_main]

use std::future::poll_fn;
use std::sync::{Arc, LazyLock};

use arbitrary::Arbitrary;
use zksim_fuzz::{MemoryDisk, Puppet, PuppetHost, config, finish};
use zksim_host::Env;
use zksim_server::{Recovered, Storage, StorageError};
use zksim_wire::{Acl, Create, CreateMode, Request, Zxid};
use zksim_zab::{DiskOp, Entry, Snapshot};

/// A real server's folder, with a snapshot and several log files.
static SOUND: LazyLock<MemoryDisk> = LazyLock::new(|| {
    let disk = MemoryDisk::default();
    let modes = [CreateMode::Container, CreateMode::PersistentSequential, CreateMode::EphemeralSequential];
    let creates =
        modes.map(|mode| Request::Create(Create::new("/a".into(), Some("data".into()), Acl::open(), mode)));
    let puppet = Puppet::start(&disk, config()).unwrap();
    (0..3).for_each(|_| puppet.serves(&creates));
    disk
});

#[derive(Arbitrary, Debug)]
enum Edit {
    Overwrite(u16, Vec<u8>),
    Insert(u16, Vec<u8>),
    Cut(u16),
}

#[derive(Arbitrary, Debug)]
struct Input {
    /// These two are written with right checksums, so that they reach the decoders behind them.
    snapshot: Option<Vec<Edit>>,
    entry: Option<Vec<Edit>>,
    /// Edits to a file, or its removal.
    damage: Vec<(u8, Option<Vec<Edit>>)>,
}

fn edited(mut bytes: Vec<u8>, edits: Vec<Edit>) -> Vec<u8> {
    for edit in edits {
        let (Edit::Overwrite(place, _) | Edit::Insert(place, _) | Edit::Cut(place)) = edit;
        let start = usize::from(place) % (bytes.len() + 1);
        match edit {
            Edit::Overwrite(_, new) => _ = bytes.splice(start..bytes.len().min(start + new.len()), new),
            Edit::Insert(_, new) => _ = bytes.splice(start..start, new),
            Edit::Cut(_) => bytes.truncate(start),
        }
    }
    bytes
}

fn open(disk: &MemoryDisk) -> Result<(Storage, Recovered), StorageError> {
    finish(Storage::open(&Env::new(Arc::new(PuppetHost::new(disk.clone()))), &config()))
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let disk = MemoryDisk::default();
    disk.files().clone_from(&SOUND.files());

    if input.snapshot.is_some() || input.entry.is_some() {
        let (mut storage, Recovered { store, durable }) = open(&disk).unwrap();
        let zxid = Zxid(durable.last_zxid().0 + 1);
        if let Some(edits) = input.snapshot {
            let chunks = vec![edited(store.snapshot(usize::MAX).flatten().collect(), edits).into()];
            storage.submit(DiskOp::InstallSnapshot(Snapshot { zxid, chunks }));
        } else if let Some(edits) = input.entry {
            let payload = edited(durable.entries.last().unwrap().payload.to_vec(), edits).into();
            storage.submit(DiskOp::Append(vec![Entry { zxid, payload }]));
            storage.submit(DiskOp::Sync);
        }
        finish(poll_fn(|context| storage.poll_done(context))).unwrap();
    }
    for (index, edits) in input.damage {
        let mut files = disk.files();
        let Some(file) = files.keys().cycle().nth(index.into()).cloned() else { break };
        let contents = files.remove(&file).unwrap();
        files.extend(edits.map(|edits| (file, edited(contents, edits))));
    }

    if let Ok((_, recovered)) = open(&disk) {
        assert_eq!(open(&disk).unwrap().1, recovered);
        // Replay decodes and applies every entry.
        Puppet::start(&disk, config()).unwrap();
    }
});
