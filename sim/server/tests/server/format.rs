//! Data folders written by earlier builds still open whole.
//!
//! A fixture never changes. If its test fails, the change needs a new format version. To write that
//! version's fixture, run these tests with `ZKSIM_WRITE_FIXTURE` set to its folder.

use std::fs;
use std::path::Path;

use zksim_wire::{
    Acl, Create, CreateForm, CreateMode, ErrorCode, OpCode, Permissions, Reply, Request, Response, SessionId,
};

use crate::process::{Site, children};
use crate::script::{get, new_session};
use crate::sockets::{Peer, encoded, eventually};

const SETTINGS: &str = "tickTime=10\nmaxSessionTimeout=600000\nznode.container.checkIntervalMs=10\n";
const LONGEST_TTL: i64 = (1 << 40) - 1;

fn node(path: &str, mode: CreateMode) -> Create {
    Create::new(path.into(), Some("old".into()), Acl::open(), mode)
}

fn log_in(client: &mut Peer) {
    client
        .call(&Request::Auth { scheme: "digest".into(), credentials: Some("owner:secret".into()) })
        .unwrap();
}

fn wait_until_gone(client: &mut Peer, path: &str) {
    eventually("a node goes", || (client.call(&get(path, false)) == Err(ErrorCode::NoNode)).then_some(()));
}

/// Every kind of node and of transaction, under `root`.
fn write_history(site: &Site, root: &str) {
    use CreateMode::*;
    let (mut server, at) = (site.launch(), |name: &str| format!("{root}/{name}"));
    let create = |name, mode| Request::Create(node(&at(name), mode));
    let mut client = server.session();
    log_in(&mut client);
    let private = [Acl::new(Permissions::ALL, "auth", "")].into();
    for request in [
        Request::Create(node(root, Persistent)),
        create("ephemeral-", EphemeralSequential),
        create("unused", Container),
        create("reaped", Container),
        Request::Create(Create { form: CreateForm::Ttl(LONGEST_TTL), data: None, ..node(&at("ttl"), Ttl) }),
        Request::Multi(vec![
            create("private", Persistent),
            Request::SetData { path: at("private").into(), data: Some("new".into()), version: 0 },
            Request::Check { path: at("private").into(), version: 1 },
            create("deleted", Persistent),
        ]),
        Request::SetAcl { path: at("private").into(), acl: private, version: 0 },
        Request::Delete { path: at("deleted").into(), version: 0 },
        Request::Multi(vec![create("rolled-back", Persistent), create("\0", Persistent)]),
    ] {
        client.call(&request).unwrap();
    }
    client.call(&create("\0", Persistent)).unwrap_err();

    let mut closing = server.session();
    closing.call(&create("closed", Ephemeral)).unwrap();
    closing.call(&Request::CloseSession).unwrap();
    eventually("a short session makes a node in time", || {
        let (mut expiring, _) = Peer::connect(server.address(), &new_session(200));
        expiring.send(&encoded(&create("reaped/expired", Ephemeral)));
        let reply = Reply::decode(expiring.frame().ok()?, |_| Some(OpCode::Create2)).unwrap();
        (reply.result != Err(ErrorCode::SessionExpired)).then_some(())
    });
    wait_until_gone(&mut client, &at("reaped"));
    server.terminate();
}

fn assert_opens_whole(data: &Path) {
    let site = Site::new(SETTINGS);
    copy_folder(data, &site.data());
    assert!(
        fs::read_dir(data).unwrap().any(|file| file
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with("snapshot."))
    );
    let mut server = site.launch();
    let mut client = server.session();
    assert_eq!(client.call(&get("/logged/private", false)), Err(ErrorCode::NoAuth));
    log_in(&mut client);
    for root in ["/saved", "/logged"] {
        let paths = children(&mut client, root);
        let describe = |path: &String| {
            let Ok(Response::Data { data, stat }) = client.call(&get(path, false)) else {
                panic!("cannot read {path}")
            };
            let owned = stat.ephemeral_owner != SessionId::NONE;
            format!("{} {data:?} v{} a{} owned={owned}", &path[root.len()..], stat.version, stat.aversion)
        };
        let expected = [
            r#"/ephemeral-0000000000 Some(b"old") v0 a0 owned=true"#,
            r#"/private Some(b"new") v1 a1 owned=false"#,
            r#"/ttl None v0 a0 owned=false"#,
            r#"/unused Some(b"old") v0 a0 owned=false"#,
        ];
        assert_eq!(paths.iter().map(describe).collect::<Vec<_>>(), expected);

        let next = client.call(&Request::Create(node(&format!("{root}/"), CreateMode::PersistentSequential)));
        assert!(
            matches!(&next, Ok(Response::Created { path, .. }) if path.ends_with("/0000000007")),
            "{next:?}"
        );
        let child = format!("{root}/unused/child");
        client.call(&Request::Create(node(&child, CreateMode::Persistent))).unwrap();
        client.call(&Request::Delete { path: child.into(), version: 0 }).unwrap();
        wait_until_gone(&mut client, &format!("{root}/unused"));
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    let files = fs::read_dir(from).unwrap().map(|entry| entry.unwrap());
    for file in files.filter(|file| file.path().extension().is_none_or(|extension| extension != "lock")) {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

#[test]
fn a_folder_in_format_1_opens_whole() {
    assert_opens_whole(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1"));
}

#[test]
fn a_folder_written_now_opens_whole() {
    let (first, second) = (Site::new(&format!("{SETTINGS}snapCount=12")), Site::new(SETTINGS));
    write_history(&first, "/saved");
    copy_folder(&first.data(), &second.data());
    write_history(&second, "/logged");
    if let Some(fixture) = std::env::var_os("ZKSIM_WRITE_FIXTURE") {
        copy_folder(&second.data(), fixture.as_ref());
    }
    assert_opens_whole(&second.data());
}
