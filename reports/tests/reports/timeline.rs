use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use zksim_history::{AttemptId, Cause, Ending, NodeId, RecipeEvent, Role, ServerEvent, WorldEvent};
use zksim_reports::{Clock, Timeline, Violation};
use zksim_wire::SessionId;

use crate::story::{HOSTILE, Story, at, client, server};

fn timeline<'a>(story: &'a Story, clock: Clock<'a>) -> Timeline<'a> {
    Timeline { title: "test", command: "", clock, records: &story.0, violations: Vec::new() }
}

/// What the page's script gets.
fn data(timeline: &Timeline<'_>) -> Value {
    let page = timeline.to_html();
    let packed = page.split_once("octet-stream\">").unwrap().1.split_once('<').unwrap().0;
    let json =
        miniz_oxide::inflate::decompress_to_vec_zlib(&BASE64_STANDARD.decode(packed).unwrap()).unwrap();
    serde_json::from_slice(&json).unwrap()
}

/// A lane's spans, as "state start..end" in alphabetical order.
fn spans(data: &Value, lane: &str) -> Vec<String> {
    let lane = data["lanes"].as_array().unwrap().iter().find(|it| it["name"] == lane).unwrap();
    let millis = |nanos: &Value| nanos.as_u64().unwrap() / 1_000_000;
    let describe =
        |span: &Value| format!("{} {}..{}", span[0].as_str().unwrap(), millis(&span[1]), millis(&span[2]));
    let mut spans: Vec<_> = lane["spans"].as_array().unwrap().iter().map(describe).collect();
    spans.sort();
    spans
}

#[test]
fn a_paused_holders_belief_stands_beside_what_the_servers_held() {
    let mut story = Story::default();
    story.connects(1, 1).connects(1, 2).asks(2, 1).queues(3, 1).holds(4, 1, 30).asks(5, 2).queues(6, 2);
    story.add(10, client(1), WorldEvent::Paused).expires(40, 1).holds(41, 2, 99);
    story.add(50, client(1), WorldEvent::Resumed).ends(51, 1, Ending::Lost).ends(60, 2, Ending::Released);
    let data = data(&timeline(&story, Clock::Simulated));
    assert_eq!(
        spans(&data, "client-1").join(", "),
        "connected 1..60, holding 4..30, lapsed 30..51, node_first 3..40, paused 10..50, session_open 1..40, waiting 2..4"
    );
    assert_eq!(
        spans(&data, "client-2").join(", "),
        "connected 1..60, holding 41..60, node_exists 6..40, node_first 40..60, session_open 1..60, waiting 5..41"
    );
}

#[test]
fn a_stopped_process_believes_nothing_but_its_node_stays() {
    let mut story = Story::default();
    story.add(0, server(1), ServerEvent::Became(Role::Leading { epoch: 1 }));
    story.connects(1, 1).asks(2, 1).queues(3, 1).holds(4, 1, 30).add(5, client(1), WorldEvent::Stopped);
    story.expires(40, 1).add(45, server(1), WorldEvent::Stopped).add(50, server(1), WorldEvent::Started);
    let data = data(&timeline(&story, Clock::Simulated));
    assert_eq!(
        spans(&data, "client-1").join(", "),
        "connected 1..5, down 5..50, holding 4..5, node_first 3..40, session_open 1..40, waiting 2..4"
    );
    assert_eq!(spans(&data, "server-1"), ["down 45..50", "leading 0..45"]);
}

#[test]
fn a_provider_offers_and_a_consumer_sees_until_each_ends() {
    let (attempt, mut story) = (AttemptId(0), Story::default());
    story.add(1, client(1), RecipeEvent::Offered { attempt, node: "/web/a".into() });
    story.add(2, client(2), RecipeEvent::Following { attempt, service: "/web".into() });
    story.add(3, client(2), RecipeEvent::Saw { attempt, nodes: vec!["/web/a".into()] });
    story.ends(4, 1, Ending::Released).add(5, client(2), RecipeEvent::Saw { attempt, nodes: Vec::new() });
    story.ends(6, 2, Ending::Released);
    let data = data(&timeline(&story, Clock::Simulated));
    assert_eq!(spans(&data, "client-1"), ["offering 1..4"]);
    assert_eq!(spans(&data, "client-2"), ["listing 3..5", "listing 5..6", "waiting 2..3"]);
    assert_eq!(data["lanes"][2]["spans"][1][3], "1: a");
}

#[test]
fn the_session_of_a_client_outside_the_history_gets_a_lane() {
    let mut story = Story::default();
    let opened = Cause::OpenSession { session: SessionId(9), timeout: Duration::from_secs(4) };
    story.commits(1, opened, Vec::new()).queues(2, 9).expires(8, 9);
    let timeline = timeline(&story, Clock::Real);
    assert_eq!(spans(&data(&timeline), "0x9"), ["node_exists 2..8", "session_open 1..8"]);
    assert!(timeline.to_html().contains(">real time<"));
}

#[test]
fn a_models_steps_come_before_their_events_and_its_guards_never_lapse() {
    let mut story = Story::default();
    story.asks(1, 1).holds(3, 1, 0);
    let steps = ["one", "two", "three", "four"].map(String::from);
    let data = data(&timeline(&story, Clock::Steps(&steps)));
    assert_eq!(data["events"]["lanes"], json!([0, 1, 0, 0, 1, 0]));
    assert_eq!(spans(&data, "client-1"), ["holding 3..5", "waiting 1..3"]);
}

#[test]
fn a_fault_is_a_band_until_it_is_lifted() {
    let began = |index| WorldEvent::FaultBegan { index, kind: "kill", description: String::new() };
    let mut story = Story::default();
    story.add(1, NodeId::World, began(5)).add(2, NodeId::World, began(0));
    story.add(9, NodeId::World, WorldEvent::FaultEnded { index: 5 });
    let faults = &data(&timeline(&story, Clock::Simulated))["faults"];
    assert_eq!([&faults[0]["end"], &faults[1]["end"]], [at(9).0, at(2).0]);
}

#[test]
fn users_text_stays_text() {
    let mut story = Story::default();
    story.add(1, client(1), WorldEvent::Note(HOSTILE.to_owned()));
    let violation =
        Violation { property: HOSTILE, time: at(1), nodes: &[client(1), client(2)], message: HOSTILE };
    let timeline = Timeline {
        title: HOSTILE,
        command: HOSTILE,
        violations: vec![violation],
        ..timeline(&story, Clock::Simulated)
    };
    let page = timeline.to_html();
    assert!(!page.contains("<img") && !page.contains("innerHTML"));
    assert_eq!(page.matches("</script>").count(), 2);
    assert_eq!(data(&timeline)["events"]["texts"][0], HOSTILE);
}
