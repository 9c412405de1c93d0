//! `report`, on scenarios small enough for an unoptimised build.

use std::fs;
use std::path::Path;

use serde_json::Value;
use zksim_reports::{Results, Study};

use crate::Shell;

const SMALL: &str =
    "[cluster]\nreap_interval = '1s'\n[[clients]]\ncount = 3\nrounds = 2\nhold = '5ms'\nstart_at = '1s'";
const HERD: &str = "report own.toml --only herd --clients 4 --runs 1";

fn with_scenario(text: &str) -> Shell {
    let shell = Shell::new();
    shell.write("own.toml", text);
    shell
}

fn read(shell: &Shell, file: &str) -> String {
    fs::read_to_string(shell.0.path().join(file)).unwrap()
}

#[test]
fn a_users_scenario_gets_every_study_and_a_seed_gives_the_same_bytes() {
    let shell = with_scenario(SMALL);
    for (folder, seed) in [("a", 1), ("b", 1), ("c", 2)] {
        shell.run(&format!("report own.toml --clients 3 --runs 1 --seed {seed} --out {folder}"), 0);
    }
    let results = Results::from_json(&read(&shell, "a/results.json")).unwrap();
    for file in results.files(None).keys().map(String::as_str).chain(["timeline.html"]) {
        assert!(read(&shell, &format!("a/{file}")) == read(&shell, &format!("b/{file}")), "{file} differs");
    }
    assert_ne!(
        read(&shell, "a/charts/herd-grants-per-second.csv"),
        read(&shell, "c/charts/herd-grants-per-second.csv")
    );

    let page = read(&shell, "a/index.html");
    assert!(Study::ALL.iter().all(|study| page.contains(&format!("<section id=\"{}\">", study.name()))));
    assert!(["too few grants", "Not measured", "exercised nothing"].iter().all(|gap| !page.contains(gap)));
}

#[test]
fn a_fault_that_a_study_adds_does_not_count_against_the_time_limit() {
    let shell = with_scenario(&format!("time_limit = '5s'\n{SMALL}"));
    shell.run("report own.toml --only dead-holder --runs 1 --out a", 0);
}

#[test]
fn a_case_replays_from_its_file() {
    let shell = with_scenario(SMALL);
    shell.run(&format!("{HERD} --seed 7 --out a"), 0);
    let results: Value = serde_json::from_str(&read(&shell, "a/results.json")).unwrap();
    let replay = shell.json("sim a/scenarios/herd-naive-4-clients-3-servers.toml --seed 7", 0);
    assert_eq!(
        replay["runs"][0]["trace_hash"].as_str().unwrap(),
        results["points"][1]["runs"][0]["trace_hash"]
    );
}

#[test]
fn a_figure_past_the_threshold_exits_1() {
    let shell = with_scenario(SMALL);
    shell.run(&format!("{HERD} --out old"), 0);
    shell.run(&format!("{HERD} --out new --baseline old --threshold 0 --either-way"), 0);
    shell.write("own.toml", SMALL.replace("5ms", "8ms"));
    let said = shell.run(&format!("{HERD} --out new --baseline old"), 1);
    assert!(said.lines().any(|line| line.contains("Throughput") && line.contains("FAILED: down")), "{said}");
    assert!(read(&shell, "new/index.html").contains("FAILED: down"));
    shell.run(&format!("{HERD} --out new --baseline old --threshold 200%"), 0);
}

#[test]
fn a_broken_property_exits_1_and_faults_that_never_strike_exit_3() {
    let said = Shell::new().run("report pitfall-paused-holder --only faults --runs 1 --out a", 1);
    assert!(said.contains("no-lost-update broke"), "{said}");
    let shell = with_scenario(&format!(
        "{SMALL}\n[[faults]]\nkind = 'kill'\ntarget = 'leader'\non = 'granted'\nnth = 99"
    ));
    shell.run("report own.toml --only faults --runs 1 --out a", 3);
}

#[test]
fn bad_input_exits_2_and_the_baseline_survives() {
    let shell = with_scenario(SMALL);
    shell.run(&format!("{HERD} --out old"), 0);
    shell.write("later.json", r#"{"format": 2}"#);
    let baseline = read(&shell, "old/results.json");
    for (line, cause) in [
        (format!("{HERD} --seed 9 --out old --baseline ./old"), "would replace its baseline"),
        (format!("{HERD} --out new --baseline later.json"), "it has format 2"),
        (format!("{HERD} --out new --baseline nowhere"), "cannot read the baseline nowhere"),
        (format!("{HERD} --out new --baseline old --threshold nan"), "a percentage"),
        (format!("{HERD} --out own.toml"), "cannot write own.toml"),
        (
            "report own.toml --only faults --runs 1 --out new --baseline old".into(),
            "none of this report's cases",
        ),
        ("report registry --only herd --out new".into(), "need a lock"),
    ] {
        let said = shell.run(&line, 2);
        assert!(said.contains(cause), "{line}: {said}");
    }
    assert_eq!(read(&shell, "old/results.json"), baseline);
}

#[test]
fn the_published_chart_shows_the_published_figures() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let [figures, chart] = ["herd.json", "herd.svg"].map(|file| fs::read_to_string(docs.join(file)).unwrap());
    let drawn = Results::from_json(&figures).unwrap().files(None);
    assert!(drawn["herd.svg"] == chart, "docs/herd.svg is out of date: docs/reports.md says how to draw it");
}
