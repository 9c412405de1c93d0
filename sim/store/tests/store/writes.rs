use std::collections::BTreeSet;

use zksim_wire::ErrorCode::*;
use zksim_wire::OpResult;

use crate::*;

#[test]
fn a_new_tree_has_the_nodes_and_stats_of_a_new_zookeeper() {
    let mut client = Client::new();
    let versions =
        |path| client.store.stat(path).map(|stat| (stat.cversion, stat.aversion, stat.num_children));
    let expected = [(-1, 0, 1), (-2, 0, 2), (0, -1, 0), (0, 0, 0)].map(Some);
    assert_eq!(["/", "/zookeeper", "/zookeeper/config", "/zookeeper/quota"].map(versions), expected);
    assert_eq!(client.ask(set("/zookeeper/config")), Err(NoAuth));
}

#[test]
fn errors_come_in_zookeepers_order() {
    let mut client = Client::new();
    client.make("/a", CreateMode::Persistent);
    client.make("/a/mine", CreateMode::Ephemeral);
    let with_acl = |path: &str| Create::new(path.into(), None, [].into(), CreateMode::Persistent);
    for (request, error) in [
        (Request::Create(Create { flags: 7, ..with_acl("/x/y") }), BadArguments),
        (Request::Create(Create { form: CreateForm::Ttl(0), flags: 5, ..with_acl("/x/y") }), BadArguments),
        (Request::Create(with_acl("/x/y")), InvalidAcl),
        (create("/x/."), NoNode),
        (create("/a//b"), NoNode),
        (create("/a/"), BadArguments),
        (create("/"), NodeExists),
        (create("/a/mine/child"), NoChildrenForEphemerals),
        (delete("/zookeeper"), BadArguments),
        (delete("/a/"), NoNode),
        (Request::Delete { path: "/a".into(), version: 3 }, BadVersion),
        (delete("/a"), NotEmpty),
        (set("/x/"), BadArguments),
        (get("/a/", false), NoNode),
        (Request::Exists { path: "/\0".into(), watch: false }, BadArguments),
        (Request::Multi(vec![get("/a", false)]), MarshallingError),
        (Request::Reconfig, ReconfigDisabled),
    ] {
        let before = client.store.digest();
        assert_eq!(client.ask(request.clone()), Err(error), "{request:?}");
        assert_eq!(client.store.digest(), before);
    }
}

#[test]
fn the_suffix_counts_creates_and_cversion_counts_deletes_too() {
    let mut client = Client::new();
    for request in [create("/p"), create("/p/a"), create("/p/b"), delete("/p/a")] {
        client.ask(request).unwrap();
    }
    let stat = client.store.stat("/p").unwrap();
    assert_eq!((stat.cversion, stat.pzxid, stat.mzxid), (3, client.store.zxid(), stat.czxid));
    assert_eq!(client.make("/p/", CreateMode::PersistentSequential), "/p/0000000002");
}

#[test]
fn the_suffix_wraps_to_negative_numbers() {
    let mut client = Client::on(Store::new(i32::MAX));
    client.make("/p", CreateMode::Container);
    let names = [(); 2].map(|()| client.make("/p/n-", CreateMode::EphemeralSequential));
    assert_eq!(names, ["/p/n-2147483647", "/p/n--2147483648"]);
}

#[test]
fn a_failed_multi_leaves_no_trace() {
    let mut client = Client::new();
    let before = client.store.digest();
    let parts = vec![create_as("/n", CreateMode::EphemeralSequential), delete("/missing"), create("bad")];
    let results =
        vec![OpResult::RolledBack, OpResult::Failed(NoNode), OpResult::Failed(RuntimeInconsistency)];
    assert_eq!(client.ask(Request::Multi(parts)), Ok(Response::Multi(results)));
    assert_eq!(
        (client.store.digest(), client.store.ephemeral_count(), client.triggers.len()),
        (before, 0, 0)
    );
    assert_eq!(client.make("/n", CreateMode::PersistentSequential), "/n0000000000");
}

#[test]
fn each_part_of_a_multi_sees_the_parts_before_it() {
    let check = Request::Check { path: "/a".into(), version: 1 };
    let parts =
        vec![create("/a"), set("/a"), check, create_as("/a/b", CreateMode::Container), delete("/a/b")];
    let Ok(Response::Multi(results)) = Client::new().ask(Request::Multi(parts)) else { panic!() };
    use OpResult::{Checked, Created, DataSet, Deleted};
    assert!(
        matches!(
            results[..],
            [Created { stat: None, .. }, DataSet(_), Checked, Created { stat: Some(_), .. }, Deleted]
        ),
        "{results:?}"
    );
}

#[test]
fn many_children_are_listed_whole_and_unsorted() {
    let mut client = Client::new();
    client.make("/p", CreateMode::Persistent);
    client.make("/p-sibling", CreateMode::Persistent);
    let mut paths: BTreeSet<_> =
        (0..600).map(|_| client.make("/p/", CreateMode::PersistentSequential)).collect();
    assert!(!client.children("/p").is_sorted());
    assert_eq!(client.ask(Request::GetAllChildrenNumber { path: "/p".into() }), Ok(Response::Count(600)));
    while !paths.is_empty() {
        for path in (0..50).filter_map(|_| paths.pop_first()) {
            client.ask(delete(&path)).unwrap();
        }
        paths.extend(paths.first().map(|_| client.make("/p/", CreateMode::PersistentSequential)));
        let mut listed: Vec<_> = client.children("/p").iter().map(|name| format!("/p/{name}")).collect();
        listed.sort();
        assert!(listed.iter().eq(&paths));
    }
}

#[test]
fn stored_data_does_not_keep_its_receive_buffer_alive() {
    let (mut client, buffer) = (Client::new(), Bytes::from(vec![7; 4096]));
    client.ask(Request::SetData { path: "/".into(), data: Some(buffer.slice(..10)), version: -1 }).unwrap();
    assert!(buffer.is_unique());
}

#[test]
fn a_multi_read_cannot_multiply_a_node_without_limit() {
    let mut client = Client::new();
    client
        .ask(Request::SetData { path: "/".into(), data: Some(vec![0; 1 << 20].into()), version: -1 })
        .unwrap();
    assert!(client.ask(Request::MultiRead(vec![get("/", false); 64])).is_ok());
    assert_eq!(client.ask(Request::MultiRead(vec![get("/", false); 65])), Err(MarshallingError));
}

#[test]
fn a_logged_write_whose_path_has_no_slash_is_refused() {
    let mut client = Client::new();
    for request in [create("/a"), delete("/a"), set("/")] {
        let sound = Transaction::request(client.session, 1, &request, &client.identities, 0).operation;
        let mut bytes = postcard::to_allocvec(&sound).unwrap();
        let slash = bytes.iter().position(|byte| *byte == b'/').unwrap();
        bytes.remove(slash);
        bytes[slash - 1] -= 1; // The path's length.
        assert_eq!(client.apply(postcard::from_bytes(&bytes).unwrap()), Err(BadArguments));
    }
}
