//! What scripts rely on in `sim` and its neighbours: exit codes, messages and JSON.

mod report;

use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

struct Shell(TempDir);

impl Shell {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_zksim"));
        command.args(shell_words::split(line).unwrap()).current_dir(&self.0).env_remove("CARGO_PKG_NAME");
        command
    }

    /// Standard output, or standard error if the input was bad.
    #[track_caller]
    fn run(&self, line: &str, exit: i32) -> String {
        let output = self.command(line).output().unwrap();
        let (out, error) =
            (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        assert_eq!(output.status.code(), Some(exit), "{line}\n{out}{error}");
        if exit == 2 { error } else { out }
    }

    #[track_caller]
    fn json(&self, line: &str, exit: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"), exit)).unwrap()
    }

    fn write(&self, file: &str, text: impl ToString) {
        std::fs::write(self.0.path().join(file), text.to_string()).unwrap();
    }
}

/// The command that `output` offers after `label`.
fn offered<'a>(output: &'a str, label: &str) -> &'a str {
    let line = output.lines().find(|line| line.trim_start().starts_with(label)).unwrap();
    line.split_once("zksim ").unwrap().1
}

#[test]
fn two_processes_print_the_same_runs_for_a_seed() {
    let shell = Shell::new();
    let [first, second] = [(); 2].map(|()| shell.json("sim --seed 42 --clients 8", 0));
    assert_eq!(first["runs"], second["runs"]);
    assert_eq!((&first["summary"]["runs"], &first["summary"]["failed"]), (&4.into(), &0.into()));
    let keys = "scenario seed passed trace_hash events simulated_seconds grants notifications faults_fired violations";
    assert!(keys.split(' ').all(|key| !first["runs"][0][key].is_null()), "{first}");
}

#[test]
fn bad_input_exits_2_with_its_cause_and_the_choices() {
    let shell = Shell::new();
    shell.write("typo.toml", "[[clients]]\ncuont = 2");
    for (line, message) in [
        (
            "sim leader-crush",
            "unknown scenario `leader-crush`; give the path of a .toml file, or one of leader-crash",
        ),
        ("sim missing.toml", "missing.toml: cannot read it"),
        ("sim typo.toml", "typo.toml:2: unknown field `cuont`"),
        ("sim lock-storm --clients 0", "takes 1 to 10000"),
        ("sim lock-storm --clients 10001", "takes 1 to 10000"),
        ("sim lock-storm --clients -5", "takes 1 to 10000"),
        ("sim lock-storm --recipe quick", "fair and naive"),
        ("sim leader-crash --servers 2", "1, 3 or 5"),
        ("sim --seed -1", "from 0 to 18446744073709551615"),
        ("sim --seeds 9..3", "the range is empty"),
        ("sim --seeds 0..9 --shard 3/2", "I from 1 to N"),
        ("sim --for 1s --shard 1/2", "--seeds"),
        ("sim --seeds 0..9 --jobs 0", "from 1 to 1024"),
        ("show nothing", "the choices are leader-crash"),
        ("shrink leader-crash --seed 1", "nothing to shrink"),
    ] {
        let error = shell.run(line, 2);
        assert!(error.contains(message), "{line}: {error}");
    }
}

#[test]
fn the_commands_that_a_failure_offers_replay_it_and_shrink_it() {
    let shell = Shell::new();
    shell.write("my $own.toml", shell.run("show pitfall-paused-holder", 0));
    let failure = shell.run("sim 'my $own.toml' --clients 4", 1);
    let violation = failure.lines().find(|line| line.contains("no-lost-update broke at")).unwrap();
    assert!(shell.run(offered(&failure, "replay"), 1).contains(violation));
    let shrunk = shell.run(offered(&failure, "shrink"), 0);
    assert!(shell.run(offered(&shrunk, "replay"), 1).contains("no-lost-update broke at"));
}

#[test]
fn a_run_that_exercised_nothing_exits_3() {
    let shell = Shell::new();
    shell.write("idle.toml", "[[clients]]\n[[faults]]\nkind = 'kill'\ntarget = 'waiter'\nat = '60s'");
    assert!(shell.run("sim idle.toml", 3).contains("none of its faults struck"));
    assert!(shell.run("sim idle.toml --seeds 0..3", 3).contains("3 exercised nothing"));
    shell.write("busy.toml", "[[clients]]");
    shell.write("both.json", shell.json("sim idle.toml busy.toml --seeds 0..1", 3));
    shell.run("merge both.json", 3);
}

#[test]
fn the_naive_lock_can_replace_fair_ones_that_lie_below_each_other() {
    let shell = Shell::new();
    shell.write("own.toml", "[[clients]]\nrounds = 3\n[[clients]]\nrounds = 3\nspread = 2");
    shell.run("sim own.toml --recipe naive --seeds 0..3", 0);
}

#[test]
fn merged_shards_equal_the_whole_sweep() {
    let shell = Shell::new();
    let sweep = "sim pitfall-ignored-timeout --seeds 0..5";
    shell.write("1.json", shell.json(&format!("{sweep} --shard 1/2"), 1));
    shell.write("2.json", shell.json(&format!("{sweep} --shard 2/2"), 1));
    let [mut merged, mut whole] = ["merge 2.json 1.json", sweep].map(|line| shell.json(line, 1));
    for document in [&mut merged, &mut whole] {
        document["summary"]["wall_seconds"].take();
        document["coverage"].take();
    }
    assert_eq!(merged, whole);
}

#[test]
fn a_merge_that_lacks_seeds_is_incomplete_until_it_has_them() {
    let shell = Shell::new();
    shell.write("own.toml", "[[clients]]");
    for part in 1..=3 {
        shell.write(
            &format!("{part}.json"),
            shell.json(&format!("sim own.toml --seeds 0..4 --shard {part}/3"), 0),
        );
    }
    let said = shell.command("merge 1.json 3.json").output().unwrap().stderr;
    assert_eq!(said, b"INCOMPLETE: own.toml, seeds 0..4: no file has shard 2/3\n");
    let partial = shell.json("merge 1.json 3.json", 3);
    assert_eq!(partial["summary"]["interrupted"], true);
    shell.write("1-3.json", partial);
    assert!(shell.run("merge 1-3.json 2.json", 0).starts_with("own.toml, seeds 0..4: 4 of 4 runs passed"));

    shell.write("cut.json", shell.json("sim own.toml --seeds 0..4 --shard 2/3 --for 0s", 3));
    shell.run("merge 1-3.json cut.json", 3);
}

#[test]
fn results_that_do_not_add_up_are_not_merged() {
    let shell = Shell::new();
    shell.write("own.toml", "[[clients]]");
    shell.write("first.json", shell.json("sim own.toml --seeds 0..4 --shard 1/2", 0));
    for (scenario, flags, cause) in [
        ("", "--seeds 0..4 --shard 1/2", "has shard 1/2 of own.toml, seeds 0..4 too"),
        ("", "--seeds 0..4 --shard 3/4", "overlaps"),
        ("", "--seeds 2..5", "overlaps"),
        ("", "--seeds 0..4 --shard 2/2 --servers 1", "--servers or --profile differs"),
        ("rounds = 2", "--seeds 0..4 --shard 2/2", "its own.toml is not that of an earlier file"),
        ("", "--seed 1", "not the JSON of a sweep"),
    ] {
        shell.write("own.toml", format!("[[clients]]\n{scenario}"));
        shell.write("second.json", shell.json(&format!("sim own.toml {flags}"), 0));
        let error = shell.run("merge first.json second.json", 2);
        assert!(error.contains(cause), "{flags}: {error}");
    }
}

#[test]
fn a_merged_failure_is_replayed_with_the_sweeps_own_flags() {
    let shell = Shell::new();
    shell.write("all.json", shell.json("sim pitfall-ignored-timeout --seeds 0..1 --clients 4", 1));
    let merged = shell.run("merge all.json", 1);
    assert_eq!(offered(&merged, "replay"), "sim pitfall-ignored-timeout --seed 0 --clients 4 --trace");
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let shell = Shell::new();
    let mut child =
        shell.command("sim leader-crash --seed 1 --trace").stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
}
