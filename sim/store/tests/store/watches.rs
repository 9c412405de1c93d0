use zksim_store::Watches;
use zksim_wire::{AddWatchMode, Permissions, SetWatches, WatchEvent, WatcherType};

use crate::access::guarded;
use crate::*;

struct Server {
    client: Client,
    watches: Watches<char>,
}

fn show(watcher: char, event: &WatchEvent) -> String {
    format!("{watcher} {:?} {}", event.kind, event.path)
}

impl Server {
    fn with(paths: &[&str]) -> Self {
        let mut client = Client::new();
        paths.iter().for_each(|path| _ = client.make(path, CreateMode::Persistent));
        client.triggers.clear();
        Self { client, watches: Watches::default() }
    }

    /// The events that come before the reply.
    fn ask(&mut self, watcher: char, request: Request) -> Result<Vec<String>, ErrorCode> {
        let (Client { store, session, identities, .. }, mut missed) = (&self.client, Vec::new());
        self.watches.answer(watcher, &request, store, *session, identities, &mut missed)?;
        Ok(missed.iter().map(|event| show(watcher, event)).collect())
    }

    fn write(&mut self, request: Request) -> Vec<String> {
        self.client.ask(request).unwrap();
        let mut heard = Vec::new();
        for trigger in self.client.triggers.drain(..) {
            let watchers = self.watches.fire(&trigger).into_iter();
            let told = watchers.filter(|_| trigger.is_visible_to(&self.client.identities));
            heard.extend(told.map(|watcher| show(watcher, &trigger.event)));
        }
        heard
    }
}

const NOTHING: [&str; 0] = [];

fn list(path: &str) -> Request {
    Request::GetChildren { path: path.into(), watch: true, with_stat: false }
}

fn add(path: &str, mode: AddWatchMode) -> Request {
    Request::AddWatch { path: path.into(), mode }
}

#[test]
fn a_delete_gives_one_event_for_the_node_and_then_one_for_its_parent() {
    let mut server = Server::with(&["/a"]);
    for request in [list("/"), get("/a", true), get("/a", true), list("/a")] {
        server.ask('x', request).unwrap();
    }
    assert_eq!(server.write(delete("/a")), ["x Deleted /a", "x ChildrenChanged /"]);
    assert_eq!(server.watches, Watches::default());
}

#[test]
fn only_exists_leaves_a_watch_on_a_missing_node() {
    let mut server = Server::with(&[]);
    let exists = Request::Exists { path: "/a".into(), watch: true };
    for (watcher, request) in [('x', get("/a", true)), ('y', list("/a")), ('z', exists)] {
        assert_eq!(server.ask(watcher, request), Err(ErrorCode::NoNode));
    }
    assert_eq!(server.write(create("/a")), ["z Created /a"]);
    assert_eq!(server.write(delete("/a")), NOTHING);
}

#[test]
fn lasting_watches_fire_until_removed_and_reach_as_far_as_their_mode() {
    let mut server = Server::with(&["/a"]);
    server.ask('p', add("/a", AddWatchMode::Persistent)).unwrap();
    server.ask('r', add("/a", AddWatchMode::Recursive)).unwrap();
    server.ask('r', add("/", AddWatchMode::Recursive)).unwrap();
    assert_eq!(server.write(create("/a/b")), ["r Created /a/b", "p ChildrenChanged /a"]);
    assert_eq!(server.write(set("/a")), ["p DataChanged /a", "r DataChanged /a"]);
    let secret = guarded("/secret", &[Acl::new(Permissions::WRITE, "world", "anyone")]);
    assert_eq!(server.write(secret), NOTHING);

    let remove = Request::RemoveWatches { path: "/a".into(), watcher: WatcherType::Any };
    server.ask('p', remove.clone()).unwrap();
    assert_eq!(server.ask('p', remove), Err(ErrorCode::NoWatcher));
    assert_eq!(Vec::from_iter(server.watches.census()), [('r', "/".into()), ('r', "/a".into())]);
    server.watches.remove_watcher('r');
    assert_eq!(server.watches, Watches::default());
}

#[test]
fn restored_watches_fire_for_what_they_missed_and_otherwise_stay() {
    let mut server = Server::with(&["/changed", "/same", "/gone"]);
    let since = server.client.store.zxid();
    for request in [set("/changed"), create("/changed/child"), delete("/gone")] {
        server.write(request);
    }
    let paths = ["/changed", "/same", "/gone"].map(Into::into).to_vec();
    let exist = vec!["/changed/child".into(), "/absent".into()];
    let watches = SetWatches { since, data: paths.clone(), exist, children: paths, ..SetWatches::default() };
    let expected = [
        "x DataChanged /changed",
        "x Deleted /gone",
        "x Created /changed/child",
        "x ChildrenChanged /changed",
        "x Deleted /gone",
    ];
    assert_eq!(server.ask('x', Request::SetWatches(Box::new(watches))).unwrap(), expected);
    assert_eq!(Vec::from_iter(server.watches.census()), [('x', "/absent".into()), ('x', "/same".into())]);
    assert_eq!(server.watches.count(), 3);
}
