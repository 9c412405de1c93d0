use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use zksim_faults::{FaultSpec, Kind, Signal, Target};
use zksim_host::{BoxFuture, DiskStep, Env};

use crate::{Pair, idle, note, notes, seconds};

fn path(text: &str) -> Arc<Path> {
    Path::new(text).into()
}

/// Its first life syncs one sector of `a`, then writes two more and renames the file without syncing.
/// Its second describes what is left.
fn writer(env: Env) -> BoxFuture<()> {
    Box::pin(async move {
        let disk = env.disk();
        if let Ok(names) = disk.list(Path::new("d")).await {
            let mut found = String::new();
            for name in names {
                let bytes = disk.read(&Path::new("d").join(&name), 0, 4096).await.unwrap();
                let sectors =
                    bytes.chunks(512).map(|sector| if sector[0] == 0 { '.' } else { char::from(sector[0]) });
                found += &format!("{name}={}", String::from_iter(sectors));
            }
            return note(&env, found);
        }
        let write =
            |offset, letter| DiskStep::Write { file: path("d/old"), offset, bytes: vec![letter; 512].into() };
        let steps = vec![
            DiskStep::CreateFolder(path("d")),
            DiskStep::Create(path("d/old")),
            write(0, b'a'),
            DiskStep::Sync(path("d/old")),
            DiskStep::SyncFolder(path("d")),
            write(512, b'b'),
            write(1024, b'c'),
            DiskStep::Rename { from: path("d/old"), to: path("d/new") },
        ];
        note(&env, disk.run(steps).await.map_or_else(|error| error.to_string(), |()| "done".to_owned()));
        idle(env).await;
    })
}

fn leftovers(fault: &FaultSpec) -> BTreeSet<String> {
    let last_note = |seed| notes(seed, Pair(writer, idle), std::slice::from_ref(fault)).pop().unwrap();
    (0..200).map(|seed| last_note(seed).split_once(' ').unwrap().1.to_owned()).collect()
}

#[test]
fn a_kill_keeps_the_page_cache() {
    let kill = FaultSpec::new(Kind::Kill, Target::AnyServer).at(seconds(1)).lasts(seconds(1));
    assert_eq!(leftovers(&kill), ["new=abc".to_owned()].into());
}

#[test]
fn power_loss_keeps_what_was_synced_and_any_part_of_the_rest() {
    let found =
        leftovers(&FaultSpec::new(Kind::PowerLoss, Target::AnyServer).at(seconds(1)).lasts(seconds(1)));
    assert!(found.iter().all(|files| files.starts_with("old=a") || files.starts_with("new=a")), "{found:?}");
    for expected in ["old=a", "new=a", "new=abc", "old=abc", "new=a.c", "new=ab."] {
        assert!(found.contains(expected), "{expected} is not among {found:?}");
    }
}

#[test]
fn a_crash_can_fall_between_any_two_steps() {
    let kill = FaultSpec::new(Kind::Kill, Target::Source).on(Signal::DiskWrite).nth(2).lasts(seconds(1));
    assert_eq!(leftovers(&kill), ["old=ab".to_owned()].into());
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
