use zksim_history::{Ending, NodeId, Role, ServerEvent, WorldEvent};
use zksim_reports::{
    Case, Comparison, Metric, Observation, Observer, Point, Results, Study, Tolerance, Totals,
};

use crate::story::{HOSTILE, Story, client, server};

fn observe(story: &Story, totals: Totals) -> Observation {
    let mut observer = Observer::default();
    story.0.iter().for_each(|record| observer.observe(record));
    observer.finish(totals)
}

fn exercised() -> Totals {
    Totals { exercised: true, ..Totals::default() }
}

/// Client 2 asks before client 3, and is served after it.
fn overtaking() -> Story {
    let mut story = Story::default();
    story.asks(0, 1).holds(1, 1, 99).asks(2, 2).asks(3, 3).ends(10, 1, Ending::Released);
    story.holds(12, 3, 99).ends(20, 3, Ending::Released).holds(22, 2, 99);
    story
}

fn results(study: Study, clients: u32, observations: &[Observation]) -> Results {
    let case = Case { study, variant: "fair".into(), clients, servers: 3, session_timeout_seconds: 4.0 };
    let [title, command, profile] = ["test", "zksim report", "lan"].map(String::from);
    Results { title, command, profile, points: vec![Point::new(case, observations)] }
}

/// A run for each number of wake-ups per release.
fn waking(wake_ups: &[u64]) -> Results {
    let run =
        |&notifications: &u64| observe(&overtaking(), Totals { notifications, releases: 1, ..exercised() });
    results(Study::Herd, 3, &Vec::from_iter(wake_ups.iter().map(run)))
}

fn failed(old: &Results, new: &Results, either_way: bool) -> usize {
    Comparison::new(old, new, Tolerance { percent: 10.0, either_way }).failed
}

#[track_caller]
fn assert_figures<const N: usize>(seen: &Observation, expected: [(Metric, f64); N]) {
    for (metric, expected) in expected {
        let figure = seen.figure(metric).unwrap();
        assert!((figure / expected - 1.0).abs() < 0.001, "{metric} is {figure}, not {expected}");
    }
}

#[test]
fn figures_follow_from_the_history() {
    let totals =
        Totals { notifications: 3, releases: 2, bytes: 6000, server_queueing_ms: 12.0, ..exercised() };
    let seen = observe(&overtaking(), totals);
    let expected = [
        (Metric::WakeUps, 1.5),
        (Metric::Kilobytes, 2.0),
        (Metric::Queueing, 4.0),
        (Metric::Throughput, 3.0 / 0.022),
        (Metric::AcquireP50, 9.0),
        (Metric::HandoverP50, 2.0),
        (Metric::LongestWait, 20.0),
        (Metric::PlacesLost, 1.0),
        (Metric::LongestStall, 0.010),
    ];
    assert_figures(&seen, expected);
    assert_eq!(seen.figure(Metric::AcquireP99), None, "three samples have no 99th percentile");
}

#[test]
fn outages_are_timed_from_the_fault_even_if_the_old_leader_never_steps_down() {
    let leads = |epoch| ServerEvent::Became(Role::Leading { epoch });
    let mut story = Story::default();
    story.add(0, server(1), leads(1)).asks(1, 1).holds(2, 1, 99).asks(3, 2);
    story.add(
        100,
        NodeId::World,
        WorldEvent::FaultBegan { index: 0, kind: "pause", description: String::new() },
    );
    story.add(200, client(1), WorldEvent::Stopped).add(600, server(2), leads(2)).holds(4200, 2, 9999);
    story.add(5000, server(3), leads(3));
    assert_figures(&observe(&story, exercised()), [(Metric::Failover, 0.5), (Metric::Blocked, 4.0)]);
}

#[test]
fn a_run_that_exercised_nothing_gives_no_figures_and_says_so() {
    let results = results(Study::Failover, 3, &[observe(&overtaking(), Totals::default())]);
    let files = results.files(None);
    assert_eq!(files["results.csv"].lines().count(), 1);
    assert!(files["index.html"].contains("1 run exercised nothing"));
}

#[test]
fn a_baseline_fails_only_a_clear_move_for_the_worse() {
    let old = waking(&[100]);
    assert_eq!([110, 111, 50].map(|new| failed(&old, &waking(&[new]), false)), [0, 1, 0]);
    assert_eq!(
        failed(&waking(&[50, 100, 150]), &waking(&[90, 130, 140]), false),
        0,
        "the ranges hold both medians"
    );
    assert_eq!(failed(&waking(&[0]), &waking(&[1]), false), 1);

    let mut slower = overtaking();
    slower.asks(90, 1).holds(99, 1, 999);
    let [fast, slow] =
        [overtaking(), slower].map(|story| results(Study::Herd, 3, &[observe(&story, exercised())]));
    assert_eq!(
        [failed(&fast, &slow, false), failed(&slow, &fast, false)],
        [1, 0],
        "more throughput is better"
    );
    assert_eq!(failed(&old, &fast, false), 1, "wake-ups are no longer measured");
}

#[test]
fn published_figures_may_not_move_either_way_or_go_missing() {
    let old = waking(&[100]);
    assert_eq!([89, 90, 110, 111].map(|new| failed(&old, &waking(&[new]), true)), [1, 0, 0, 1]);
    assert_eq!(failed(&old, &results(Study::Herd, 4, &[]), true), 1);
    assert_eq!(failed(&old, &results(Study::Latency, 3, &[]), true), 0, "that study was not asked for");
}

#[test]
fn stored_results_give_the_same_files_and_another_format_is_refused() {
    let files = waking(&[1, 2, 4]).files(None);
    assert_eq!(Results::from_json(&files["results.json"]).unwrap().files(None), files);
    let error = Results::from_json(r#"{"format": 2, "cases": []}"#).unwrap_err();
    assert_eq!(error.to_string(), "it has format 2, and this release reads format 1");
}

#[test]
fn users_text_stays_text_in_pages_pictures_and_spreadsheets() {
    let mut story = overtaking();
    story.add(
        30,
        NodeId::World,
        WorldEvent::FaultBegan { index: 0, kind: "kill", description: HOSTILE.into() },
    );
    let seen = observe(&story, Totals { violation: Some(HOSTILE.into()), ..exercised() });
    let usual = results(Study::Faults, 3, &[seen]);
    let files =
        Results { title: HOSTILE.into(), command: format!("{HOSTILE}\u{1b}"), ..usual.clone() }.files(None);

    assert!(!files["index.html"].contains("<img") && !files["index.html"].contains("</script>"));
    let picture = roxmltree::Document::parse(&files["charts/faults-over-time.svg"]).unwrap();
    assert!(picture.descendants().any(|node| node.text().map(str::trim) == Some(HOSTILE)));

    for title in [HOSTILE, "+1", "-1", "@SUM(A1)", "\t=1", "\r=1"] {
        let files = Results { title: title.into(), ..usual.clone() }.files(None);
        let row =
            csv::Reader::from_reader(files["results.csv"].as_bytes()).into_records().next().unwrap().unwrap();
        assert_eq!(row[0], format!("'{title}"));
    }
}
