use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zksim_store::{SnapshotError, SnapshotLoader};

use crate::*;

fn load(zxid: Zxid, chunks: impl IntoIterator<Item = Bytes>) -> Result<Store, SnapshotError> {
    let mut loader = SnapshotLoader::default();
    chunks.into_iter().try_for_each(|chunk| loader.push(&chunk))?;
    loader.finish(zxid)
}

fn write() -> impl Strategy<Value = Request> {
    let path = || "(/[ab]){1,3}";
    prop_oneof![
        4 => (path(), 0..7).prop_map(|(path, mode)| create_as(&path, CreateMode::from_code(mode).unwrap())),
        2 => path().prop_map(|path| delete(&path)),
        1 => path().prop_map(|path| set(&path)),
    ]
}

fn after(writes: Vec<Request>) -> Client {
    let mut client = Client::on(Store::new(7));
    client.open_next_session();
    writes.into_iter().for_each(|write| _ = client.ask(write));
    client
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_snapshot_is_the_exact_state_at_its_start(writes in vec(write(), 0..60), size in 0..300_usize) {
        let mut client = after(writes);
        let (expected, mut chunks) = (client.store.clone(), client.store.snapshot(size));
        let first = chunks.next();
        client.ask(Request::CloseSession).unwrap();
        let chunks: Vec<_> = first.into_iter().chain(chunks).collect();
        prop_assert!(chunks.iter().all(|chunk| chunk.len() < size + 100));
        prop_assert_eq!(load(expected.zxid(), chunks), Ok(expected));
    }

    #[test]
    fn a_damaged_snapshot_is_refused_without_a_panic(writes in vec(write(), 0..20), place: prop::sample::Index, byte: u8) {
        let store = after(writes).store;
        let mut chunks: Vec<_> = store.snapshot(0).collect();
        let mut whole = chunks.concat();
        *place.get_mut(&mut whole) = byte;
        prop_assert!(load(store.zxid(), [whole.into()]).ok().is_none_or(|loaded| loaded.digest() == store.digest()));
        chunks.remove(place.index(chunks.len()));
        prop_assert!(load(store.zxid(), chunks).is_err());
    }
}

#[test]
fn a_restored_replica_lists_children_in_the_same_order() {
    let mut client = after(vec![create_as("/n", CreateMode::PersistentSequential); 300]);
    let listed = client.children("/");
    client.store = load(client.store.zxid(), client.store.snapshot(1000)).unwrap();
    assert_eq!(client.children("/"), listed);

    let added: Vec<_> = (0..300).map(|_| client.make("/n", CreateMode::PersistentSequential)).collect();
    assert_eq!(load(client.store.zxid(), client.store.snapshot(1000)).as_ref(), Ok(&client.store));
    added.iter().for_each(|path| _ = client.ask(delete(path)).unwrap());
    assert_eq!(client.children("/"), listed);
}

#[test]
fn a_sound_snapshot_of_another_moment_is_refused() {
    let store = Client::new().store;
    assert_eq!(load(Zxid(2), store.snapshot(1000)), Err(SnapshotError::WrongZxid(Zxid(1))));
}
