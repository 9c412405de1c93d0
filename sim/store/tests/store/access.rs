use zksim_wire::{Identity, OpResult, Permissions};

use crate::*;

pub fn guarded(path: &str, acl: &[Acl]) -> Request {
    Request::Create(Create::new(path.into(), None, acl.into(), CreateMode::Persistent))
}

fn acl_of(client: &mut Client, path: &str) -> Vec<String> {
    let Ok(Response::Acl { acl, .. }) = client.ask(Request::GetAcl { path: path.into() }) else { panic!() };
    acl.iter().map(|grant| format!("{}:{}", grant.identity.scheme, grant.identity.id)).collect()
}

#[test]
fn scheme_auth_becomes_the_callers_digest_which_only_an_admin_sees() {
    let mut client = Client::new();
    let mine = Acl::new(Permissions::ALL, "auth", "");
    let acl = [mine.clone(), Acl::new(Permissions::READ, "world", "anyone"), mine];
    assert_eq!(client.ask(guarded("/a", &acl)), Err(ErrorCode::InvalidAcl));
    client.identities.authenticate("digest", b"super:test").unwrap();
    client.ask(guarded("/a", &acl)).unwrap();
    assert_eq!(acl_of(&mut client, "/a"), ["digest:super:D/InIHSb7yEEbrWz8b9l71RjZJU=", "world:anyone"]);
    let known = vec![Identity::new("ip", "10.1.2.3"), Identity::new("digest", "super")];
    assert_eq!(client.ask(Request::WhoAmI), Ok(Response::Identities(known)));

    client.identities = Identities::default();
    client.identities.authenticate("digest", b"super:wrong").unwrap();
    assert_eq!(acl_of(&mut client, "/a"), ["digest:super:x", "world:anyone"]);
    assert_eq!(client.ask(set("/a")), Err(ErrorCode::NoAuth));
    assert_eq!(client.ask(delete("/a")), Ok(Response::Empty), "a delete is judged on the parent");
}

#[test]
fn an_ip_grant_matches_by_prefix() {
    for (network, expected) in [
        ("10.1.2.3", Ok(())),
        ("010.1.2.2/31", Ok(())),
        ("200.0.0.0/0", Ok(())),
        ("10.1.2.2", Err(ErrorCode::NoAuth)),
        ("10.1.0.0/23", Err(ErrorCode::NoAuth)),
        ("10.1.2.3/33", Err(ErrorCode::InvalidAcl)),
        ("10.1.2", Err(ErrorCode::InvalidAcl)),
    ] {
        let mut client = Client::new();
        let created = client.ask(guarded("/a", &[Acl::new(Permissions::READ, "ip", network)]));
        assert_eq!(created.and_then(|_| client.ask(get("/a", false))).map(drop), expected, "{network}");
    }
}

#[test]
fn credentials_and_their_expansion_are_bounded() {
    let mut client = Client::new();
    assert_eq!(client.identities.authenticate("sasl", b""), Err(ErrorCode::AuthFailed));
    client.identities.authenticate("digest", &[b'a'; 10_000]).unwrap();
    assert_eq!(client.identities.authenticate("digest", &[b'b'; 10_000]), Err(ErrorCode::AuthFailed));
    let acl: Vec<_> = (0..200).map(|bits| Acl::new(Permissions(bits), "auth", "")).collect();
    assert_eq!(client.ask(guarded("/a", &acl)), Err(ErrorCode::InvalidAcl));
}

#[test]
fn the_parts_of_a_multi_share_the_bound_on_expansion() {
    let mut client = Client::new();
    client.identities.authenticate("digest", &[b'a'; 10_000]).unwrap();
    let part = |number| guarded(&format!("/n{number}"), &[Acl::new(Permissions::ALL, "auth", "")]);
    let Ok(Response::Multi(results)) = client.ask(Request::Multi((0..200).map(part).collect())) else {
        panic!("a multi is answered part by part")
    };
    let culprit = results.iter().position(|result| *result == OpResult::Failed(ErrorCode::InvalidAcl));
    assert_eq!(culprit, Some(104), "each id takes 10,029 bytes of the 1 MiB");
}
