use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Waker};

use zksim_host::DiskStep::{self, Create, CreateFolder, Remove, Rename, SetLength, Sync, SyncFolder};
use zksim_host::Env;

fn write(file: &Arc<Path>, offset: u64, text: &'static str) -> DiskStep {
    DiskStep::Write { file: file.clone(), offset, bytes: text.into() }
}

#[tokio::test]
async fn steps_happen_in_order() {
    let (root, disk) = (tempfile::tempdir().unwrap(), Env::tokio().disk());
    let folder: Arc<Path> = root.path().join("a/b").into();
    let [log, other]: [Arc<Path>; 2] = ["log", "another"].map(|name| folder.join(name).into());
    let steps = vec![
        CreateFolder(folder.clone()),
        CreateFolder(folder.join("inner").into()),
        Create(log.clone()),
        write(&log, 0, "stale"),
        Create(log.clone()),
        write(&log, 2, "hello"),
        SetLength { file: log.clone(), length: 6 },
        Sync(log.clone()),
        Create(other),
        SyncFolder(folder.clone()),
    ];
    disk.run(steps).await.unwrap();
    assert_eq!(disk.read(&log, 0, usize::MAX).await.unwrap(), "\0\0hell");
    assert_eq!(disk.read(&log, 3, 2).await.unwrap(), "el");
    assert_eq!(disk.read(&log, 99, 2).await.unwrap(), "");
    assert_eq!(disk.list(&folder).await.unwrap(), ["another", "log"]);
}

#[tokio::test]
async fn a_write_follows_the_name_and_not_a_file_that_was_kept_open() {
    let (root, disk) = (tempfile::tempdir().unwrap(), Env::tokio().disk());
    let [old, new]: [Arc<Path>; 2] = ["old", "new"].map(|name| root.path().join(name).into());
    let rename = Rename { from: new.clone(), to: old.clone() };
    let steps =
        vec![Create(old.clone()), Create(new.clone()), write(&new, 0, "new"), rename, write(&old, 3, "er")];
    disk.run(steps).await.unwrap();
    assert_eq!(disk.read(&old, 0, 9).await.unwrap(), "newer");
    assert_eq!(disk.run(vec![write(&new, 0, "x")]).await.unwrap_err().cause.kind(), ErrorKind::NotFound);

    let error = disk.run(vec![Remove(old.clone()), write(&old, 0, "x"), Create(new)]).await.unwrap_err();
    assert_eq!((error.action, error.path.as_path()), ("write", &*old));
    assert!(disk.list(root.path()).await.unwrap().is_empty(), "a step ran after one had failed");
}

#[tokio::test]
async fn a_write_reaches_the_folder_that_replaced_the_one_last_locked() {
    let (root, disk) = (tempfile::tempdir().unwrap(), Env::tokio().disk());
    let (folder, retired) = (root.path().join("data"), root.path().join("retired"));
    let log: Arc<Path> = folder.join("log").into();
    disk.run(vec![CreateFolder(folder.as_path().into()), Create(log.clone()), write(&log, 0, "old")])
        .await
        .unwrap();

    fs::rename(&folder, &retired).unwrap();
    fs::create_dir(&folder).unwrap();
    fs::write(&log, "backup").unwrap();
    let _held = disk.lock(&folder.join("lock")).unwrap();
    disk.run(vec![write(&log, 6, " and more")]).await.unwrap();

    assert_eq!(fs::read_to_string(&log).unwrap(), "backup and more");
    assert_eq!(fs::read_to_string(retired.join("log")).unwrap(), "old");
}

#[test]
fn a_file_has_one_lock_at_a_time() {
    let (root, disk) = (tempfile::tempdir().unwrap(), Env::tokio().disk());
    let file = root.path().join("lock");
    let held = disk.lock(&file).unwrap();
    assert_eq!(disk.lock(&file).err().map(|error| error.cause.kind()), Some(ErrorKind::WouldBlock));
    drop(held);
    assert!(disk.lock(&file).is_ok());
}

#[tokio::test]
async fn a_lock_outlasts_the_writes_that_its_holder_began() {
    let (root, disk) = (tempfile::tempdir().unwrap(), Env::tokio().disk());
    let log: Arc<Path> = root.path().join("log").into();
    let held = disk.lock(&root.path().join("lock")).unwrap();
    let writes = (0..5000).map(|offset| write(&log, offset, "x"));
    let mut batch = disk.run([Create(log.clone())].into_iter().chain(writes).collect());
    _ = batch.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    drop((batch, held));
    assert_eq!(log.metadata().unwrap().len(), 5000);
}
