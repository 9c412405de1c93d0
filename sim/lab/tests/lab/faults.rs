//! Each fault does what it says, and is in force when its call returns.

use std::task::{Context, Waker};
use std::time::Duration;

use serde_json::json;
use zksim_client::CreateMode::{Container, Ephemeral, Persistent};
use zksim_client::{ANY_VERSION, Client, ConnectionState, Error};
use zksim_lab::{Lab, LabConfig};

use crate::{ask, column, connect, start, tell, try_to};

async fn exists(client: &Client, path: &str) -> bool {
    client.sync("/").await.unwrap();
    client.exists(path).await.unwrap().is_some()
}

fn is_pending(future: &mut (impl Future + Unpin)) -> bool {
    std::pin::Pin::new(future).poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

#[tokio::test]
async fn labs_of_each_size_serve_side_by_side() {
    let labs = [start(1).await, start(3).await, start(5).await];
    for (lab, followers) in labs.iter().zip([0, 2, 4]) {
        let status = ask(lab, "status").await;
        let mut roles = column(&status["servers"], "role");
        roles.retain(|role| *role != "follower");
        assert_eq!(roles, ["leader"]);
        assert_eq!(lab.connect_string().split(',').count(), followers + 1);
        connect(lab).await.create("/only-once", "", Persistent).await.unwrap();
    }
}

#[tokio::test]
async fn a_crashed_leader_is_replaced_and_healing_brings_it_back() {
    let lab = start(3).await;
    connect(&lab).await.create("/kept", "", Persistent).await.unwrap();
    let old = ask(&lab, "status").await["leader"].take();
    tell(&lab, "crash", json!({ "target": "leader" })).await;
    assert_eq!(try_to(&lab, "crash", json!({ "target": old })).await.unwrap_err().status, 409);

    let status = ask(&lab, "wait").await;
    assert!(status["leader"] != old && column(&status["servers"], "role").contains(&&json!("down")));
    assert!(!column(&ask(&lab, "heal").await["servers"], "role").contains(&&json!("down")));
    tell(&lab, "restart", json!({ "target": "servers" })).await;
    ask(&lab, "wait").await;
    assert!(exists(&connect(&lab).await, "/kept").await);

    let outcome = lab.finish().await;
    assert!(outcome.judgement.passed() && outcome.breakdowns.is_empty(), "{:?}", outcome.judgement);
    assert_eq!(outcome.faults_fired, 2);
}

#[tokio::test]
async fn a_partitioned_leader_is_replaced_and_follows_once_healed() {
    let lab =
        Lab::start(LabConfig { tick: Duration::from_millis(200), ..LabConfig::default() }).await.unwrap();
    let old = ask(&lab, "wait").await["leader"].take();
    tell(&lab, "partition", json!({ "target": old })).await;
    assert_ne!(ask(&lab, "wait").await["leader"], old);
    let status = ask(&lab, "heal").await;
    assert_eq!(column(&status["servers"], "role").iter().filter(|role| **role == "follower").count(), 2);
}

#[tokio::test]
async fn a_dropped_reply_hides_a_write_and_a_dropped_request_prevents_it() {
    let lab = start(3).await;
    let client = connect(&lab).await;
    for (frame, happens) in [("reply", true), ("request", false)] {
        let path = format!("/{frame}");
        tell(&lab, "drop", json!({ "frame": frame, "operation": "create", "path": path })).await;
        assert!(!exists(&client, &path).await, "another operation goes through");
        client.create(&format!("/not-{frame}"), "", Persistent).await.expect("so does another path");
        assert_eq!(client.create(&path, "", Persistent).await, Err(Error::ConnectionLoss));
        assert_eq!(exists(&client, &path).await, happens);
    }
    assert_eq!(column(&ask(&lab, "faults").await["faults"], "stage"), ["over", "over"]);
}

#[tokio::test]
async fn what_is_held_or_cut_off_one_way_waits_until_it_is_healed() {
    let lab = start(1).await;
    let (client, onlooker) = (connect(&lab).await, connect(&lab).await);
    for (number, (command, fields, arrives)) in (1..).zip([
        ("hold", json!({ "frame": "request", "client": "client-1" }), false),
        ("hold", json!({ "frame": "reply", "client": "client-1" }), true),
        ("partition", json!({ "target": "client-1", "direction": "outgoing" }), false),
        ("partition", json!({ "target": "client-1", "direction": "incoming" }), true),
        ("freeze", json!({ "client": client.session_id().unwrap().0 }), false),
    ]) {
        let path = format!("/{number}");
        let (_, mut watcher) = onlooker.watch_exists(&path).await.unwrap();
        assert_eq!(tell(&lab, command, fields).await["fault"], number);
        let mut created = Box::pin(client.create(&path, "", Persistent));
        assert_eq!(tell(&lab, "wait", json!({ "fault": number })).await["stage"], "in-force");
        if arrives {
            watcher.next().await.unwrap();
        }
        assert_eq!(exists(&onlooker, &path).await, arrives, "fault {number}");
        assert!(is_pending(&mut created), "fault {number}");
        tell(&lab, "heal", json!({ "fault": number })).await;
        created.await.unwrap();
    }
}

#[tokio::test]
async fn an_expiry_frees_a_sessions_nodes_whether_or_not_its_client_hears() {
    for silently in [false, true] {
        let lab = start(3).await;
        let (client, onlooker) = (connect(&lab).await, connect(&lab).await);
        client.create("/mine", "", Ephemeral).await.unwrap();
        let mut states = client.state_changes();
        tell(&lab, "expire", json!({ "client": "client-1", "silently": silently })).await;
        assert!(!exists(&onlooker, "/mine").await);
        if silently {
            assert_eq!(client.state(), ConnectionState::Connected);
            assert_eq!(column(&ask(&lab, "sessions").await["sessions"], "client"), ["client-2"]);
            ask(&lab, "heal").await;
        }
        while states.next().await.unwrap() != ConnectionState::Lost {}
    }
}

#[tokio::test]
async fn reaping_removes_nested_containers_at_once_and_spares_an_unused_one() {
    let lab = start(3).await;
    let client = connect(&lab).await;
    for path in ["/unused", "/outer", "/outer/inner", "/outer/inner/leaf"] {
        client.create(path, "", Container).await.unwrap();
    }
    client.delete("/outer/inner/leaf", ANY_VERSION).await.unwrap();
    assert_eq!(ask(&lab, "reap").await["reaped"], json!(["/outer/inner", "/outer"]));
    assert!(exists(&client, "/unused").await && !exists(&client, "/outer").await);
}

#[tokio::test]
async fn a_fault_whose_frame_never_came_is_reported() {
    let lab = start(1).await;
    tell(&lab, "drop", json!({ "frame": "reply", "operation": "delete" })).await;
    let outcome = lab.finish().await;
    assert_eq!(outcome.faults_fired, 0);
    assert_eq!(outcome.faults_missed, ["lose-reply: the next of delete on any path"]);
}
