//! What the lab makes of other libraries' lock nodes, and of reports from critical sections.

use serde_json::json;
use zksim_client::CreateMode::EphemeralSequential;
use zksim_client::{ANY_VERSION, Client};
use zksim_lab::Lab;
use zksim_models::Property;
use zksim_wire::Path;

use crate::{ask, column, connect, start, tell, try_to};

const CURATOR: &str = "/lock/_c_5f1e-lock-";
const KAZOO: &str = "/lock/9a3c__lock__";
const KAZOO_READER: &str = "/lock/9a3c__rlock__";

/// A lab with one client for each name, queued in that order.
async fn queue(names: &[&str]) -> (Lab, Vec<(Client, Path)>) {
    let (lab, mut contenders) = (start(1).await, Vec::new());
    for name in names {
        let client = connect(&lab).await;
        client.ensure_path("/lock").await.unwrap();
        let (node, _) = client.create(name, "", EphemeralSequential).await.unwrap();
        contenders.push((client, node));
    }
    (lab, contenders)
}

async fn broken(lab: Lab) -> Vec<Property> {
    lab.finish().await.judgement.violations.iter().map(|violation| violation.property).collect()
}

#[tokio::test]
async fn a_queue_is_shown_in_order_and_a_herd_is_counted() {
    let (lab, contenders) = queue(&[KAZOO, CURATOR, KAZOO_READER]).await;
    let mut watchers = Vec::new();
    for (client, _) in &contenders[1..] {
        watchers.push(client.watch_children("/lock").await.unwrap().2);
    }
    assert_eq!(column(&ask(&lab, "watches").await["watches"], "client"), ["client-2", "client-3"]);
    contenders[0].0.delete(&contenders[0].1, ANY_VERSION).await.unwrap();
    for watcher in &mut watchers {
        watcher.next().await.unwrap();
    }
    let lock = &ask(&lab, "locks").await["locks"][0];
    assert_eq!(column(&lock["queue"], "client"), ["client-2", "client-3"]);
    assert_eq!(column(&lock["queue"], "shared"), [false, true]);
    assert_eq!(lock["wake_ups_per_release"], 2.0);
    assert!(!lab.finish().await.judgement.verdicts.contains_key(&Property::MutualExclusion));
}

#[tokio::test]
async fn a_lock_with_nodes_of_an_unknown_kind_shows_no_herd() {
    let (lab, contenders) = queue(&["/lock/permit-"]).await;
    let (client, node) = &contenders[0];
    tell(&lab, "enter", json!({ "lock": "/lock", "client": "client-1", "permits": 2 })).await;
    let mut watcher = client.watch_children("/lock").await.unwrap().2;
    client.delete(node, ANY_VERSION).await.unwrap();
    watcher.next().await.unwrap();
    assert_eq!(ask(&lab, "locks").await["locks"][0]["wake_ups_per_release"], 0.0);
}

#[tokio::test]
async fn a_node_left_behind_by_a_retried_create_breaks_ephemeral_cleanup() {
    for cleans_up in [false, true] {
        let lab = start(1).await;
        let client = connect(&lab).await;
        client.ensure_path("/lock").await.unwrap();
        tell(&lab, "drop", json!({ "frame": "reply", "operation": "create" })).await;
        client.create(CURATOR, "", EphemeralSequential).await.unwrap_err();
        client.create(CURATOR, "", EphemeralSequential).await.unwrap();
        assert_eq!(column(&ask(&lab, "locks").await["locks"][0]["queue"], "orphan"), [true, false]);
        if cleans_up {
            client.delete(&format!("{CURATOR}0000000000"), ANY_VERSION).await.unwrap();
        }
        client.close().await;
        assert_eq!(broken(lab).await, Vec::from_iter((!cleans_up).then_some(Property::EphemeralCleanup)));
    }
}

#[tokio::test]
async fn a_node_that_its_client_found_again_and_entered_with_is_no_orphan() {
    let lab = start(1).await;
    let client = connect(&lab).await;
    client.ensure_path("/lock").await.unwrap();
    tell(&lab, "drop", json!({ "frame": "reply", "operation": "create" })).await;
    client.create(KAZOO, "", EphemeralSequential).await.unwrap_err();
    tell(&lab, "enter", json!({ "lock": "/lock", "client": "client-1" })).await;
    // Another thread of the same program joins the queue.
    client.create(KAZOO, "", EphemeralSequential).await.unwrap();
    client.close().await;
    assert_eq!(broken(lab).await, []);
}

#[tokio::test]
async fn reports_are_judged_for_exclusion_and_order() {
    use Property::{Fifo, MutualExclusion};
    let (alone, shared, two) = (json!({}), json!({ "shared": true }), json!({ "permits": 2 }));
    // A number enters, and its negative leaves.
    for (name, access, reports, expected) in [
        (CURATOR, &alone, &[1_i8, -1, 2, -2, 3][..], None),
        (CURATOR, &alone, &[1, 2], Some(MutualExclusion)),
        (CURATOR, &alone, &[2, -2, 1], Some(Fifo)),
        (KAZOO_READER, &shared, &[3, 2, 1], None),
        (CURATOR, &two, &[1, 2, -1, 3], None),
        (CURATOR, &two, &[1, 2, 3], Some(MutualExclusion)),
    ] {
        let (lab, _contenders) = queue(&[name; 3]).await;
        for report in reports {
            let mut section = access.clone();
            (section["lock"], section["client"]) =
                ("/lock".into(), format!("client-{}", report.abs()).into());
            tell(&lab, if *report > 0 { "enter" } else { "leave" }, section).await;
        }
        assert_eq!(
            column(&ask(&lab, "violations").await["violations"], "property").len(),
            expected.iter().len()
        );
        assert_eq!(broken(lab).await, Vec::from_iter(expected), "{access} {reports:?}");
    }
}

#[tokio::test]
async fn an_overlap_after_a_forced_expiry_is_excused_and_counted() {
    let (lab, _contenders) = queue(&[KAZOO; 2]).await;
    let holder = json!({ "lock": "/lock", "client": "holder" });
    assert_eq!(try_to(&lab, "leave", holder.clone()).await.unwrap_err().status, 409);
    assert_eq!(tell(&lab, "enter", holder.clone()).await["client"], "client-1");
    tell(&lab, "expire", json!({ "client": "holder", "silently": true })).await;
    assert_eq!(tell(&lab, "enter", holder).await["client"], "client-2");
    let judgement = lab.finish().await.judgement;
    assert!(judgement.passed() && judgement.excused_guards == 1, "{judgement:?}");
}
