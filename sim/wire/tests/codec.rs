//! The codec gives back what it was given, and no bytes make it panic.

use bytes::{Bytes, BytesMut};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use zksim_wire::*;

fn text() -> impl Strategy<Value = Path> {
    vec(select(&['/', 'a', '.', '\0', 'é', '😀'][..]), 0..8).prop_map(|text| String::from_iter(text).into())
}

fn data() -> impl Strategy<Value = Data> {
    option::of(vec(any::<u8>(), 0..12).prop_map(Bytes::from))
}

fn acl() -> impl Strategy<Value = AclList> {
    let entry = (any::<i32>(), text(), text())
        .prop_map(|(bits, scheme, id)| Acl::new(Permissions(bits), &scheme, &id));
    vec(entry, 0..3).prop_map(AclList::from)
}

fn stat() -> impl Strategy<Value = Stat> {
    any::<([i64; 6], [i32; 5])>().prop_map(|(long, short)| Stat {
        czxid: Zxid(long[0]),
        mzxid: Zxid(long[1]),
        ctime: long[2],
        mtime: long[3],
        version: short[0],
        cversion: short[1],
        aversion: short[2],
        ephemeral_owner: SessionId(long[4]),
        data_length: short[3],
        num_children: short[4],
        pzxid: Zxid(long[5]),
    })
}

fn children() -> impl Strategy<Value = Children> {
    vec(text(), 0..4).prop_map(Children::from_iter)
}

fn parts() -> impl Strategy<Value = Vec<Request>> {
    (text(), data(), acl(), any::<(i32, i64, bool)>()).prop_map(|(path, data, acl, (version, ttl, watch))| {
        let forms = [CreateForm::Plain, CreateForm::WithStat, CreateForm::Container, CreateForm::Ttl(ttl)];
        let create =
            |form| Create { form, path: path.clone(), data: data.clone(), acl: acl.clone(), flags: version };
        let mut parts = Vec::from(forms.map(create).map(Request::Create));
        parts.extend([
            Request::Delete { path: path.clone(), version },
            Request::Check { path: path.clone(), version },
            Request::GetData { path: path.clone(), watch },
            Request::GetChildren { path: path.clone(), watch, with_stat: false },
            Request::SetData { path, data, version },
        ]);
        parts
    })
}

/// One request of every kind.
fn requests() -> impl Strategy<Value = Vec<Request>> {
    let kinds = (select(WatcherType::ALL), select(AddWatchMode::ALL));
    (parts(), text(), data(), acl(), vec(text(), 1..3), kinds, any::<(i32, i64, bool)>()).prop_map(
        |(parts, path, data, acl, paths, (watcher, mode), (version, since, watch))| {
            let one_shot = SetWatches { since: Zxid(since), exist: paths.clone(), ..SetWatches::default() };
            let others = [
                Request::Multi(parts.clone()),
                Request::MultiRead(parts.clone()),
                Request::Exists { path: path.clone(), watch },
                Request::GetAcl { path: path.clone() },
                Request::SetAcl { path: path.clone(), acl, version },
                Request::GetChildren { path: path.clone(), watch, with_stat: true },
                Request::Sync { path: path.clone() },
                Request::CheckWatches { path: path.clone(), watcher },
                Request::RemoveWatches { path: path.clone(), watcher },
                Request::Auth { scheme: path.clone(), credentials: data.clone() },
                Request::SetWatches(Box::new(one_shot.clone())),
                Request::SetWatches(Box::new(SetWatches { recursive: paths, ..one_shot })),
                Request::Sasl { token: data },
                Request::GetEphemerals { prefix: path.clone() },
                Request::GetAllChildrenNumber { path: path.clone() },
                Request::AddWatch { path, mode },
                Request::Ping,
                Request::Reconfig,
                Request::WhoAmI,
                Request::CloseSession,
            ];
            parts.into_iter().chain(others).collect()
        },
    )
}

/// One response of every kind, with the opcode that it answers.
fn responses() -> impl Strategy<Value = Vec<(OpCode, Response)>> {
    (text(), data(), acl(), stat(), children(), select(ErrorCode::ALL)).prop_map(
        |(path, data, acl, stat, children, error)| {
            let results = vec![
                OpResult::Created { path: path.clone(), stat: None },
                OpResult::Created { path: path.clone(), stat: Some(stat) },
                OpResult::Deleted,
                OpResult::DataSet(stat),
                OpResult::Checked,
                OpResult::Data { data: data.clone(), stat },
                OpResult::Children(children.clone()),
                OpResult::RolledBack,
                OpResult::Failed(error),
            ];
            vec![
                (OpCode::Delete, Response::Empty),
                (OpCode::Create, Response::Created { path: path.clone(), stat: None }),
                (OpCode::CreateTtl, Response::Created { path: path.clone(), stat: Some(stat) }),
                (OpCode::Exists, Response::Stat(stat)),
                (OpCode::GetData, Response::Data { data: data.clone(), stat }),
                (
                    OpCode::WhoAmI,
                    Response::Identities(acl.iter().map(|entry| entry.identity.clone()).collect()),
                ),
                (OpCode::GetAcl, Response::Acl { acl, stat }),
                (OpCode::GetChildren, Response::Children { children: children.clone(), stat: None }),
                (OpCode::GetChildren2, Response::Children { children, stat: Some(stat) }),
                (OpCode::Sync, Response::Synced(path.clone())),
                (OpCode::Multi, Response::Multi(results)),
                (OpCode::GetEphemerals, Response::Ephemerals(vec![path])),
                (OpCode::GetAllChildrenNumber, Response::Count(stat.version)),
                (OpCode::AddWatch, Response::WatchAdded),
                (OpCode::Sasl, Response::Sasl(data)),
            ]
        },
    )
}

fn body(encode: impl FnOnce(&mut BytesMut)) -> Bytes {
    let mut frame = BytesMut::new();
    encode(&mut frame);
    assert_eq!(whole_frames(&frame).collect::<Vec<_>>(), [&frame[..]]);
    frame.freeze().slice(4..)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn requests_survive_a_stream_that_is_cut_anywhere(requests in requests(), piece in 1..40_usize) {
        prop_assert!(OpCode::ALL.iter().all(|op| requests.iter().any(|request| request.op_code() == *op)));
        let mut stream = BytesMut::new();
        requests.iter().zip(0..).for_each(|(request, xid)| request.encode(xid, &mut stream));
        let (mut reader, mut decoded) = (FrameReader::new(MAX_REQUEST_LEN), Vec::new());
        for piece in stream.chunks(piece) {
            reader.push(Bytes::copy_from_slice(piece));
            while let Some(frame) = reader.next_frame()? {
                decoded.push(Request::decode(frame)?);
            }
        }
        prop_assert_eq!(decoded, (0..).zip(requests).collect::<Vec<_>>());
    }

    #[test]
    fn replies_survive(responses in responses(), error in select(ErrorCode::ALL), zxid: i64, path in text()) {
        let event = Reply::notification(WatchEvent { kind: WatchEventKind::Deleted, path });
        let answers = responses.into_iter().flat_map(|(op, response)| [(op, Ok(response)), (op, Err(error))]);
        let replies = answers.map(|(op, result)| (Some(op), Reply { xid: 9, zxid: Zxid(zxid), result }));
        for (op, reply) in replies.chain([(None, event)]) {
            prop_assert_eq!(Reply::decode(body(|out| reply.encode(out)), |_| op)?, reply);
        }
    }

    #[test]
    fn editing_a_list_of_children_leaves_its_copies_alone(names in vec(text(), 0..5), name in text()) {
        let original = Children::from_iter(&names);
        for place in 0..=names.len() {
            let mut edited = original.clone();
            edited.insert(place, &name);
            let expected = names[..place].iter().chain([&name]).chain(&names[place..]);
            prop_assert_eq!(&edited, &Children::from_iter(expected));
            edited.remove(place);
            prop_assert_eq!(&edited, &original);
        }
        prop_assert_eq!(original, Children::from_iter(names));
    }

    #[test]
    fn handshakes_survive(zxid: i64, timeout_millis: i32, session: i64, password: [u8; 16]) {
        let (session, password) = (SessionId(session), Password(password));
        let request = ConnectRequest { last_zxid_seen: Zxid(zxid), timeout_millis, session, password };
        let mut sent = body(|out| request.encode(out));
        prop_assert_eq!(&ConnectRequest::decode(sent.clone())?, &request);
        sent.truncate(sent.len() - 1);
        prop_assert_eq!(ConnectRequest::decode(sent)?, request, "the read-only flag is optional");
        let response = ConnectResponse { timeout_millis, session, password };
        prop_assert_eq!(ConnectResponse::decode(body(|out| response.encode(out)))?, response);
    }

    #[test]
    fn a_request_cut_short_is_an_error(requests in requests(), cut: prop::sample::Index) {
        for request in requests.iter().filter(|request| **request != Request::Reconfig) {
            let whole = body(|out| request.encode(1, out));
            prop_assert_eq!(Request::decode(whole.slice(..cut.index(whole.len()))), Err(DecodeError::Truncated));
        }
    }

    /// Bytes drawn from few values look enough like lengths and opcodes to get deep into the decoders.
    #[test]
    fn whatever_decodes_from_arbitrary_bytes_encodes_again(
        bytes in vec(prop_oneof![4 => Just(0), 1 => Just(0xff), 1 => 0..24_u8, 1 => any::<u8>()], 0..200),
    ) {
        for op in OpCode::ALL {
            let request = [&[0; 4], &op.code().to_be_bytes()[..], &bytes].concat();
            if let Ok((xid, request)) = Request::decode(request.into()) {
                prop_assert_eq!(Request::decode(body(|out| request.encode(xid, out)))?, (xid, request));
            }
            if let Ok(reply) = Reply::decode([&[0; 16][..], &bytes].concat().into(), |_| Some(*op)) {
                prop_assert_eq!(Reply::decode(body(|out| reply.encode(out)), |_| Some(*op))?, reply);
            }
        }
        if let Ok(request) = ConnectRequest::decode(bytes.into()) {
            prop_assert_eq!(ConnectRequest::decode(body(|out| request.encode(out)))?, request);
        }
    }
}

#[test]
fn a_length_outside_the_limit_is_refused_before_its_body_arrives() {
    for (length, allowed) in [(0xf_ffff_i32, true), (0x10_0000, false), (-1, false), (i32::MIN, false)] {
        let mut reader = FrameReader::new(MAX_REQUEST_LEN);
        reader.push(Bytes::copy_from_slice(&length.to_be_bytes()));
        assert_eq!(reader.next_frame().is_ok(), allowed, "{length}");
    }
}

#[test]
fn a_request_has_the_layout_that_zookeeper_reads() {
    let request = Request::SetData { path: "/a".into(), data: None, version: 3 };
    assert_eq!(
        body(|out| request.encode(7, out)),
        b"\0\0\0\x07\0\0\0\x05\0\0\0\x02/a\xff\xff\xff\xff\0\0\0\x03"[..]
    );
}

#[test]
fn paths_follow_zookeepers_rules() {
    for good in ["/", "/a", "/a/.b/..c", "/é", "/a b"] {
        assert_eq!(path::validate(good), Ok(()), "{good}");
    }
    for bad in ["", "a", "/a/", "//a", "/a/./b", "/..", "/a\0", "/\u{7f}", "/\u{e000}", "/😀"] {
        assert!(path::validate(bad).is_err(), "{bad}");
    }
}
