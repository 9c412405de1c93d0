//! What scripts rely on in `check`: exit codes, the last line and JSON.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

/// All that it printed on standard output.
#[track_caller]
fn check(folder: &TempDir, flags: &str, exit: i32) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zksim"));
    let output = command.arg("check").args(flags.split(' ')).current_dir(folder).output().unwrap();
    assert_eq!(output.status.code(), Some(exit), "{flags}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn only_an_exhausted_search_reads_as_verified() {
    let folder = TempDir::new().unwrap();
    for (flags, exit, last_line) in [
        ("mutex --clients 2 --faults 0", 0, "Verified within these bounds and assumptions: mutex"),
        ("mutex --clients 2 --faults 0 --walks 50", 0, "Random walks found nothing wrong, which proves"),
        ("mutex --for 0s", 3, "INCOMPLETE, so not verified: mutex"),
        ("mutex --memory 1MiB", 3, "INCOMPLETE, so not verified: mutex"),
        ("naive --clients 2 --faults 0", 1, "FAILED: naive"),
    ] {
        let output = check(&folder, flags, exit);
        assert!(output.lines().last().unwrap().starts_with(last_line), "{output}");
        assert!(output.contains("assumes: a client's lease runs out before"), "{output}");
    }
}

#[test]
fn a_bound_that_the_model_lacks_or_cannot_take_is_bad_input() {
    let folder = TempDir::new().unwrap();
    for flags in ["zab --clients 2", "mutex --clients 6"] {
        assert_eq!(check(&folder, flags, 2), "");
    }
}

#[test]
fn a_counterexample_is_in_the_json_and_on_a_page() {
    let folder = TempDir::new().unwrap();
    let document: Value = serde_json::from_str(&check(&folder, "naive --faults 0 --json", 0)).unwrap();
    let model = &document["models"][0];
    assert_eq!(model["bounds"], json!({"clients": 3, "faults": 0, "rounds": 1}));
    assert_eq!(model["exhausted"], true);
    assert_eq!(model["properties"]["fifo"], "broken-as-expected");
    assert_eq!(model["counterexamples"][0]["shortest"], true);
    assert!(folder.path().join("zksim-out/check-naive-fifo.html").is_file());
}
