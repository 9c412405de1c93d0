use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use zksim_faults::{FaultSpec, Kind, Signal, Target};
use zksim_host::{BoxFuture, DiskError, DiskStep, Env};

use crate::{Main, Pair, idle, note, notes, seconds};

fn path(text: &str) -> Arc<Path> {
    Path::new(text).into()
}

fn write(sector: u64, letter: u8) -> DiskStep {
    DiskStep::Write { file: path("d/old"), offset: sector * 512, bytes: vec![letter; 512].into() }
}

fn sync() -> DiskStep {
    DiskStep::Sync(path("d/old"))
}

fn rename() -> DiskStep {
    DiskStep::Rename { from: path("d/old"), to: path("d/new") }
}

/// Notes each file with the first letter of each of its sectors.
async fn describe(env: &Env) {
    let (disk, mut found) = (env.disk(), String::new());
    for name in disk.list(Path::new("d")).await.unwrap() {
        let bytes = disk.read(&Path::new("d").join(&name), 0, 4096).await.unwrap();
        let sectors =
            bytes.chunks(512).map(|sector| if sector[0] == 0 { '.' } else { char::from(sector[0]) });
        found += &format!("{name}={}", String::from_iter(sectors));
    }
    note(env, found);
}

/// A process whose first life syncs one sector of `a` and then does `work`. Its second describes what is left.
fn two_lives(env: Env, work: impl Future<Output = Result<(), DiskError>> + Send + 'static) -> BoxFuture<()> {
    Box::pin(async move {
        if env.disk().list(Path::new("d")).await.is_ok() {
            return describe(&env).await;
        }
        let (folder, file) = (DiskStep::CreateFolder(path("d")), DiskStep::Create(path("d/old")));
        let steps = vec![folder, file, write(0, b'a'), sync(), DiskStep::SyncFolder(path("d"))];
        let outcome = async {
            env.disk().run(steps).await?;
            work.await
        };
        note(&env, outcome.await.map_or_else(|error| error.to_string(), |()| "done".to_owned()));
        idle(env).await;
    })
}

/// Writes two more sectors and renames the file, without syncing.
fn writer(env: Env) -> BoxFuture<()> {
    let work = env.disk().run(vec![write(1, b'b'), write(2, b'c'), rename()]);
    two_lives(env, work)
}

/// Each story that some seed tells, without its times.
fn stories(server: Main, faults: &[FaultSpec]) -> BTreeSet<Vec<String>> {
    let untimed = |note: &String| note.split_once(' ').unwrap().1.to_owned();
    (0..200).map(|seed| notes(seed, Pair(server, idle), faults).iter().map(untimed).collect()).collect()
}

fn leftovers(server: Main, faults: &[FaultSpec]) -> BTreeSet<String> {
    stories(server, faults).into_iter().filter_map(|mut story| story.pop()).collect()
}

fn for_a_second(kind: Kind, from: u64) -> FaultSpec {
    FaultSpec::new(kind, Target::AnyServer).at(seconds(from)).lasts(seconds(1))
}

#[test]
fn a_kill_keeps_the_page_cache() {
    assert_eq!(leftovers(writer, &[for_a_second(Kind::Kill, 1)]), ["new=abc".to_owned()].into());
}

#[test]
fn power_loss_keeps_what_was_synced_and_any_part_of_the_rest() {
    let found = leftovers(writer, &[for_a_second(Kind::PowerLoss, 1)]);
    assert!(found.iter().all(|files| files.starts_with("old=a") || files.starts_with("new=a")), "{found:?}");
    for expected in ["old=a", "new=a", "new=abc", "old=abc", "new=a.c", "new=ab."] {
        assert!(found.contains(expected), "{expected} is not among {found:?}");
    }
}

#[test]
fn a_crash_can_fall_between_any_two_steps() {
    let kill = FaultSpec::new(Kind::Kill, Target::Source).on(Signal::DiskWrite).nth(2).lasts(seconds(1));
    assert_eq!(leftovers(writer, &[kill]), ["old=ab".to_owned()].into());
}

#[test]
fn a_troubled_disk_delays_or_fails_its_steps() {
    let first_note = |fault: FaultSpec| notes(1, Pair(writer, idle), &[fault]).remove(0);
    let trouble = |kind| FaultSpec::new(kind, Target::AnyServer).lasts(seconds(3));
    assert_eq!(first_note(trouble(Kind::SlowDisk).by(Duration::from_millis(100))), "0.2020 done");
    assert_eq!(first_note(trouble(Kind::StalledDisk)), "3.0010 done");
    assert_eq!(first_note(trouble(Kind::DiskError)), "0.0010 cannot sync d/old: input/output error");
    assert_eq!(first_note(trouble(Kind::DiskFull)), "0.0000 cannot create d/old: no storage space");
}

#[test]
fn a_full_disk_refuses_a_write_into_a_hole_but_not_over_old_bytes() {
    let server: Main = |env| {
        two_lives(env.clone(), async move {
            env.disk().run(vec![DiskStep::SetLength { file: path("d/old"), length: 4096 }]).await?;
            env.sleep(seconds(1)).await;
            env.disk().run(vec![write(0, b'b')]).await?;
            note(&env, "overwrote");
            env.disk().run(vec![write(1, b'c')]).await
        })
    };
    let notes = notes(1, Pair(server, idle), &[for_a_second(Kind::DiskFull, 1)]);
    assert_eq!(notes, ["1.0020 overwrote", "1.0020 cannot write d/old: no storage space"]);
}

#[test]
fn after_a_failed_sync_a_reader_may_see_bytes_that_a_second_sync_does_not_save() {
    let server: Main = |env| {
        two_lives(env.clone(), async move {
            env.sleep(seconds(1)).await;
            env.disk().run(vec![write(1, b'b'), sync()]).await.unwrap_err();
            env.sleep(seconds(1)).await;
            describe(&env).await;
            env.disk().run(vec![sync()]).await
        })
    };
    let found = stories(server, &[for_a_second(Kind::DiskError, 1), for_a_second(Kind::PowerLoss, 3)]);
    for (read, left) in [("old=ab", "old=a."), ("old=ab", "old=ab"), ("old=a", "old=a")] {
        assert!(found.iter().any(|story| *story == [read, "done", left]), "{read}, {left}: {found:?}");
    }
}

#[test]
fn a_sync_does_not_cover_what_changed_after_it_began() {
    let server: Main = |env| {
        two_lives(env.clone(), async move {
            let syncs =
                [sync(), DiskStep::SyncFolder(path("d"))].map(|step| env.spawn(env.disk().run(vec![step])));
            env.sleep(Duration::from_micros(100)).await;
            env.disk().run(vec![write(1, b'b'), rename()]).await?;
            for sync in syncs {
                sync.await?;
            }
            Ok(())
        })
    };
    assert!(leftovers(server, &[for_a_second(Kind::PowerLoss, 1)]).contains("old=a"));
}

#[test]
fn a_slow_sync_does_not_undo_a_later_one_that_finished_first() {
    let server: Main = |env| {
        two_lives(env.clone(), async move {
            env.sleep(seconds(1)).await;
            let slow = env.spawn(env.disk().run(vec![sync()]));
            env.sleep(seconds(1)).await;
            env.disk().run(vec![write(1, b'b'), sync()]).await?;
            slow.await?;
            env.disk().run(vec![write(2, b'c')]).await
        })
    };
    let faults = [for_a_second(Kind::SlowDisk, 1).by(seconds(2)), for_a_second(Kind::PowerLoss, 5)];
    let found = leftovers(server, &faults);
    assert!(found.iter().all(|files| files.starts_with("old=ab")), "{found:?}");
}
