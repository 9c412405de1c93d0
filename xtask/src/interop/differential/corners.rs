//! Requests that random draws would never make: the built-in nodes, the limits and broken frames.

use bytes::{BufMut, Bytes, BytesMut};
use zksim_wire::{
    ANY_VERSION, Acl, AddWatchMode, Create, CreateForm, CreateMode, MAX_REQUEST_LEN, OpCode, Permissions,
    Request, WatcherType, write_frame,
};

use super::script::{Action, Step, digest};

pub(super) const ROOT: &str = "/corners";

const BUILT_IN: &[&str] = &["/", "/zookeeper", "/zookeeper/quota"];
const ODD_PATHS: &[&str] =
    &["", "relative", "relative/x", "//", "/corners/", "/corners//", "/\0", "/corners/\u{e9}\u{4e16}"];
const ODD_IDENTITIES: &[(&str, &str)] = &[
    ("world", ""),
    ("digest", "a:b"),
    ("digest", "a:b:c"),
    ("digest", ":"),
    ("ip", "127.0.0.0/8"),
    ("ip", "127.0.0.1/0"),
    ("ip", "127.0.0"),
    ("ip", "256.0.0.1"),
    ("ip", "::1"),
    ("auth", "ignored"),
    ("", ""),
];

pub(super) fn script() -> Vec<Step> {
    let requests = [built_in_nodes(), odd_paths(), odd_creates(), odd_multis(), identities()].concat();
    let mut actions: Vec<_> = requests.into_iter().map(|request| Action::Send(vec![request])).collect();
    let refusals = [
        Action::Send(vec![Request::Reconfig]),
        Action::Send(vec![Request::Auth { scheme: "unknown".into(), credentials: Some("x".into()) }]),
        Action::Send(vec![set_data_of_frame_len(MAX_REQUEST_LEN)]),
        Action::Send(vec![set_data_of_frame_len(MAX_REQUEST_LEN + 1)]),
        Action::SendBytes(Bytes::from_static(&[0xff; 4])),
        Action::SendBytes(header_only(999)),
        Action::SendBytes(header_only(OpCode::GetData.code())),
        Action::SendBytes(header_only(OpCode::Create.code())),
        Action::Send(vec![Request::Sasl { token: Some("x".into()) }]),
        // Outside a multi, ZooKeeper never answers a check that passes.
        Action::Send(vec![Request::Check { path: ROOT.into(), version: 99 }]),
        Action::GuessPassword,
        Action::ComeFromTheFuture,
    ];
    // The ping shows whether the connection survived.
    actions.extend(refusals.into_iter().flat_map(|refusal| [refusal, Action::Send(vec![Request::Ping])]));
    actions.extend([12_345, i32::MAX].map(Action::Negotiate));
    actions.push(Action::Replace);
    actions.into_iter().map(|action| Step { session: 0, action }).collect()
}

fn create(path: &str, mode: CreateMode) -> Create {
    Create::new(path.into(), Some("x".into()), Acl::open(), mode)
}

fn reads(path: &str) -> [Request; 7] {
    [
        Request::Exists { path: path.into(), watch: true },
        Request::GetData { path: path.into(), watch: true },
        Request::GetChildren { path: path.into(), watch: true, with_stat: true },
        Request::GetAcl { path: path.into() },
        Request::GetAllChildrenNumber { path: path.into() },
        Request::GetEphemerals { prefix: path.into() },
        Request::Sync { path: path.into() },
    ]
}

fn writes(path: &str) -> [Request; 4] {
    [
        Request::Create(create(path, CreateMode::Persistent)),
        Request::SetData { path: path.into(), data: Some("y".into()), version: ANY_VERSION },
        Request::SetAcl { path: path.into(), acl: Acl::open(), version: ANY_VERSION },
        Request::Delete { path: path.into(), version: ANY_VERSION },
    ]
}

fn built_in_nodes() -> Vec<Request> {
    let mut requests = vec![Request::Create(create("/corners/mine", CreateMode::Ephemeral))];
    for path in BUILT_IN {
        requests.extend(reads(path).into_iter().chain(writes(path)).chain(reads(path)));
    }
    // An ensemble's configuration names its own ports, so it is only written to.
    requests.extend(writes("/zookeeper/config"));
    requests
}

fn odd_paths() -> Vec<Request> {
    let about = |path: &&str| {
        let others = [
            Request::Create(create(path, CreateMode::PersistentSequential)),
            Request::AddWatch { path: (*path).into(), mode: AddWatchMode::Recursive },
            Request::CheckWatches { path: (*path).into(), watcher: WatcherType::Any },
            Request::RemoveWatches { path: (*path).into(), watcher: WatcherType::Any },
            Request::Multi(vec![Request::Check { path: (*path).into(), version: ANY_VERSION }]),
        ];
        reads(path).into_iter().chain(writes(path)).chain(others)
    };
    // A deliberate difference: ZooKeeper trips over these while it looks for the path's parents.
    let trips =
        |request: &Request| matches!(request, Request::CheckWatches { path, .. } if !path.starts_with('/'));
    ODD_PATHS.iter().flat_map(about).filter(|request| !trips(request)).collect()
}

/// Every opcode with every flag, whether or not they go together.
fn odd_creates() -> Vec<Request> {
    let mut requests = Vec::new();
    let forms = [CreateForm::Plain, CreateForm::WithStat, CreateForm::Container, CreateForm::Ttl(60_000)];
    for (number, form) in forms.into_iter().enumerate() {
        for flags in -1..=7 {
            let path = format!("{ROOT}/form-{number}-flags{flags}");
            requests.push(Request::Create(Create { form, flags, ..create(&path, CreateMode::Persistent) }));
            requests.push(Request::Exists { path: path.into(), watch: false });
        }
    }
    requests
}

fn odd_multis() -> Vec<Request> {
    let [create, set, _, delete] = writes("/corners/part");
    vec![
        Request::Multi(Vec::new()),
        Request::MultiRead(Vec::new()),
        Request::Multi(vec![create.clone(), set, delete.clone(), create.clone()]),
        Request::Multi(vec![delete.clone(), create.clone(), create, delete]),
    ]
}

fn identities() -> Vec<Request> {
    let mut requests = vec![Request::WhoAmI, digest("ann:secret"), digest("ann:secret"), digest("nameless")];
    requests.push(Request::WhoAmI);
    for (number, (scheme, id)) in ODD_IDENTITIES.iter().enumerate() {
        let path = format!("{ROOT}/guarded-{number}");
        let acl = [Acl::new(Permissions::READ, scheme, id)].into();
        requests.push(Request::Create(Create { acl, ..create(&path, CreateMode::Persistent) }));
        requests.extend(reads(&path));
    }
    requests
}

fn set_data_of_frame_len(frame_len: usize) -> Request {
    let with = |length| Request::SetData {
        path: ROOT.into(),
        data: Some(vec![0; length].into()),
        version: ANY_VERSION,
    };
    let mut empty = BytesMut::new();
    with(0).encode(0, &mut empty);
    with(frame_len - (empty.len() - size_of::<i32>()))
}

fn header_only(op_code: i32) -> Bytes {
    let mut frame = BytesMut::new();
    write_frame(&mut frame, |out| [i32::MAX, op_code].into_iter().for_each(|field| out.put_i32(field)));
    frame.freeze()
}
