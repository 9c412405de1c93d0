mod crashes;
mod disk;

use std::pin::pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zksim_history::Events;
use zksim_store::{Operation, Transaction};
use zksim_wire::{Password, SessionId};
use zksim_zab::Snapshot;

use self::disk::MemoryDisk;
use super::*;

const FIRST_LOG: &str = "logs/log.0000000000000000";
/// Of each entry in [`disk_with`].
const RECORD_LEN: usize = 68;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

fn config() -> ServerConfig {
    ServerConfig {
        data_dir: "data".into(),
        log_dir: Some("logs".into()),
        snapshot_count: 4,
        snapshot_chunk_bytes: 64,
        snapshots_kept: Some(2),
        log_file_bytes: 200,
        ..ServerConfig::default()
    }
}

fn open(disk: &Arc<MemoryDisk>) -> Result<(Storage, Recovered), StorageError> {
    open_as(disk, config())
}

fn open_as(disk: &Arc<MemoryDisk>, config: ServerConfig) -> Result<(Storage, Recovered), StorageError> {
    finish(async { Storage::recover(Folder::lock(disk.clone(), &config).await?, &config).await })
}

fn finish<T>(work: impl Future<Output = T>) -> T {
    let Poll::Ready(output) = pin!(work).poll(&mut Context::from_waker(Waker::noop())) else {
        panic!("the disk in memory never waits");
    };
    output
}

fn settle(storage: &mut Storage) -> Result<Vec<Done>, StorageError> {
    let mut done = Vec::new();
    while let Poll::Ready(next) = storage.poll_done(&mut Context::from_waker(Waker::noop())) {
        done.push(next?);
    }
    Ok(done)
}

fn entry(zxid: Zxid, size: usize) -> Entry {
    Entry { zxid, payload: vec![zxid.0 as u8 | 1; size].into() }
}

/// A state that differs from zxid to zxid.
fn state_at(zxid: Zxid) -> Store {
    let mut store = Store::default();
    if zxid > Zxid::ZERO {
        let (session, timeout, password) = (SessionId(zxid.0), Duration::ZERO, Password::default());
        let open =
            Transaction { wall_millis: 0, operation: Operation::OpenSession { session, timeout, password } };
        store.apply(zxid, &open, &mut Vec::new(), &mut Events::default()).unwrap();
    }
    store
}

fn append(storage: &mut Storage, entries: Vec<Entry>) -> Vec<Done> {
    storage.submit(DiskOp::Append(entries));
    storage.submit(DiskOp::Sync);
    settle(storage).unwrap()
}

/// Three entries to a file, each synced alone, with a snapshot after every fourth if `snapshots`.
fn disk_with(entries: i64, snapshots: bool) -> Arc<MemoryDisk> {
    let disk = Arc::default();
    let (mut storage, _) = open(&disk).unwrap();
    storage.submit(DiskOp::StoreCurrentEpoch(0));
    settle(&mut storage).unwrap();
    for zxid in (1..=entries).map(Zxid) {
        append(&mut storage, vec![entry(zxid, 40)]);
        if snapshots {
            storage.snapshot_if_due(&state_at(zxid));
            settle(&mut storage).unwrap();
        }
    }
    disk
}

fn refusal(disk: &Arc<MemoryDisk>) -> String {
    open(disk).map(|(_, recovered)| recovered).unwrap_err().to_string()
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn a_log_cut_at_any_byte_gives_its_whole_entries_and_takes_more(sizes in vec(0..50_usize, 1..6)) {
        let entries: Vec<_> = (1..).zip(sizes).map(|(zxid, size)| entry(Zxid(zxid), size)).collect();
        for cut in 0..=record::size(&entries) {
            let disk = Arc::default();
            append(&mut open(&disk)?.0, entries.clone());
            disk.state().bytes(FIRST_LOG).truncate(cut);

            let whole = (1..=entries.len()).filter(|&count| record::size(&entries[..count]) <= cut).count();
            append(&mut open(&disk)?.0, vec![entry(Zxid(9), 1)]);
            prop_assert_eq!(open(&disk)?.1.durable.entries, [&entries[..whole], &[entry(Zxid(9), 1)]].concat());
        }
    }
}

#[test]
fn a_changed_byte_in_any_synced_record_or_file_is_refused_with_its_file() {
    let disk = disk_with(6, true);
    let last_log = "logs/log.0000000000000003";
    for file in ["data/format", "data/manifest", "data/snapshot.0000000000000004", last_log] {
        let length = if file == last_log { 3 * RECORD_LEN } else { disk.state().bytes(file).len() };
        for offset in 0..length {
            disk.state().bytes(file)[offset] ^= 0x40;
            assert!(refusal(&disk).starts_with(&format!("{file} is damaged")), "{file} at {offset}");
            disk.state().bytes(file)[offset] ^= 0x40;
        }
    }
    assert_eq!(open(&disk).unwrap().1.durable.last_zxid(), Zxid(6), "a refusal changes nothing");
}

#[test]
fn only_the_newest_log_file_may_be_torn() {
    let disk = disk_with(4, false);
    disk.state().bytes(FIRST_LOG).truncate(3 * RECORD_LEN - 1);
    assert_eq!(
        refusal(&disk),
        format!("{FIRST_LOG} is damaged: it ends at 0x2, but the next log file follows 0x3")
    );
}

#[test]
fn a_missing_file_is_noticed() {
    for (entries, snapshots, missing) in [
        (1, false, FIRST_LOG),
        (7, false, FIRST_LOG),
        (7, false, "logs/log.0000000000000003"),
        (7, false, "logs/log.0000000000000006"),
        (5, true, "logs/log.0000000000000003"),
    ] {
        let disk = disk_with(entries, snapshots);
        disk.state().remove(missing);
        assert!(refusal(&disk).starts_with("logs"), "{missing} of {entries} entries");
    }

    let disk = Arc::default();
    append(&mut open(&disk).unwrap().0, vec![entry(Zxid::new(1, 1), 0)]);
    assert!(refusal(&disk).starts_with("data/manifest is damaged: it is missing or old"));
}

#[test]
fn purging_keeps_the_newest_snapshots_and_the_log_after_them() {
    let names = disk_with(13, true).state().names();
    let expected = [
        "data/ensemble",
        "data/format",
        "data/manifest",
        "data/snapshot.0000000000000008",
        "data/snapshot.000000000000000c",
        "logs/log.0000000000000006",
        "logs/log.0000000000000009",
        "logs/log.000000000000000c",
    ];
    assert_eq!(names, expected);
}

#[test]
fn a_leaders_snapshot_removes_older_files_only_if_purging_is_on() {
    for snapshots_kept in [Some(2), None] {
        let disk = disk_with(5, true);
        let (mut storage, _) = open_as(&disk, ServerConfig { snapshots_kept, ..config() }).unwrap();
        let chunks = state_at(Zxid(9)).snapshot(64).collect();
        storage.submit(DiskOp::InstallSnapshot(Snapshot { zxid: Zxid(9), chunks }));
        assert_eq!(settle(&mut storage).unwrap(), [Done::Step]);

        let names = disk.state().names();
        for old in ["data/snapshot.0000000000000004", FIRST_LOG, "logs/log.0000000000000003"] {
            assert_eq!(names.contains(&old.into()), snapshots_kept.is_none(), "{old} in {names:?}");
        }
        assert_eq!(open(&disk).unwrap().1.store, state_at(Zxid(9)));
    }
}

#[test]
fn a_snapshot_that_is_ahead_of_the_log_waits_for_it() {
    let (mut storage, _) = open(&disk_with(4, false)).unwrap();
    storage.snapshot_if_due(&state_at(Zxid(5)));
    assert_eq!(settle(&mut storage).unwrap(), []);
    assert_eq!(append(&mut storage, vec![entry(Zxid(5), 0)]), [Done::Step, Done::Snapshot(Zxid(5))]);
}

#[test]
fn a_few_large_entries_bring_a_snapshot_before_the_count_does() {
    let (mut storage, _) = open(&disk_with(1, false)).unwrap();
    let half = [entry(Zxid(2), LONG_LOG_BYTES as usize / 2)];
    for expected in [vec![], vec![Done::Snapshot(Zxid(1))]] {
        storage.count(&half);
        storage.snapshot_if_due(&state_at(Zxid(1)));
        assert_eq!(settle(&mut storage).unwrap(), expected);
    }
}

#[test]
fn a_failed_sync_names_the_file_and_confirms_nothing() {
    let disk = disk_with(1, false);
    let (mut storage, _) = open(&disk).unwrap();
    disk.state().steps_left = Some(2);
    storage.submit(DiskOp::Append(vec![entry(Zxid(2), 0)]));
    storage.submit(DiskOp::Sync);
    assert!(settle(&mut storage).unwrap_err().to_string().starts_with(&format!("cannot sync {FIRST_LOG}")));
    assert_eq!(settle(&mut storage).unwrap(), []);
}

#[test]
fn a_record_stored_as_data_does_not_turn_a_torn_tail_into_damage() {
    let copied = record::encode(&[entry(Zxid(7), 3)], 20);
    let mut file = record::encode(&[Entry { zxid: Zxid(1), payload: copied }], 0).to_vec();
    file[..8].fill(0);
    assert_eq!(record::scan(&file), Ok(Vec::new()));
}

#[test]
fn a_folder_is_refused_under_other_members() {
    let disk = disk_with(2, false);
    let peers = (1..=3).map(|id| (zksim_history::ServerId(id), String::new())).collect();
    let error = open_as(&disk, ServerConfig { peers, ..config() }).err().unwrap().to_string();
    assert!(error.contains("belongs to one server, but the settings name servers 1 2 3"), "{error}");
    assert_eq!(open(&disk).unwrap().1.durable.entries.len(), 2);
}

#[test]
fn a_snapshot_that_is_due_at_a_restart_waits_for_the_log_to_be_delivered() {
    let disk = disk_with(4, true);
    append(&mut open(&disk).unwrap().0, (5..=8).map(|zxid| entry(Zxid(zxid), 1)).collect());
    let (mut storage, recovered) = open(&disk).unwrap();
    storage.snapshot_if_due(&recovered.store);
    assert_eq!(settle(&mut storage).unwrap(), []);
    storage.snapshot_if_due(&state_at(Zxid(8)));
    assert_eq!(settle(&mut storage).unwrap(), [Done::Snapshot(Zxid(8))]);
}
