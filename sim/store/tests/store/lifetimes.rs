use crate::*;

fn reapable(client: &Client, wall_millis: i64) -> Vec<&str> {
    client.store.reapable(wall_millis).map(|path| &**path).collect()
}

#[test]
fn a_session_takes_only_its_own_nodes_and_can_make_no_more() {
    let mut client = Client::new();
    client.make("/first", CreateMode::Ephemeral);
    client.open_next_session();
    client.make("/second", CreateMode::Ephemeral);
    let listed = client.ask(Request::GetEphemerals { prefix: "/".into() });
    assert_eq!(listed, Ok(Response::Ephemerals(vec!["/second".into()])));

    client.ask(Request::CloseSession).unwrap();
    assert_eq!(client.ask(create_as("/late", CreateMode::Ephemeral)), Err(ErrorCode::SessionExpired));
    assert_eq!(
        ["/first", "/second", "/late"].map(|path| client.store.stat(path).is_some()),
        [true, false, false]
    );
}

#[test]
fn a_container_is_reapable_only_while_empty_after_use() {
    let mut client = Client::new();
    client.make("/lock", CreateMode::Container);
    assert_eq!(reapable(&client, i64::MAX), [""; 0]);
    client.make("/lock/holder", CreateMode::Ephemeral);
    assert_eq!(reapable(&client, i64::MAX), [""; 0]);
    client.apply(Operation::Expire { session: client.session, forced: false }).unwrap();
    assert_eq!(reapable(&client, 0), ["/lock"]);
    client.apply(Operation::Reap { path: "/lock".into() }).unwrap();
    assert_eq!((client.store.stat("/lock"), reapable(&client, i64::MAX)), (None, vec![]));
}

#[test]
fn a_write_that_overtakes_the_reaper_saves_a_ttl_node() {
    let mut client = Client::new();
    client.make("/lease", CreateMode::Ttl);
    assert_eq!((reapable(&client, 1100), reapable(&client, 1101)), (vec![], vec!["/lease"]));
    client.wall_millis = 1101;
    client.ask(set("/lease")).unwrap();
    assert!(client.apply(Operation::Reap { path: "/lease".into() }).is_err());
    assert_eq!((reapable(&client, 1201), reapable(&client, 1202)), (vec![], vec!["/lease"]));
}

#[test]
fn an_open_session_cannot_be_opened_again() {
    let mut client = Client::new();
    let (session, before) = (client.session, client.store.digest());
    let again = Operation::OpenSession { session, timeout: Duration::ZERO, password: Password([2; 16]) };
    assert_eq!(client.apply(again), Err(ErrorCode::BadArguments));
    assert_eq!(client.store.digest(), before);
}
