//! What scripts rely on in `lab`: its variables, exit codes and cleaning up.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use zksim_client::{Client, Config};
use zksim_host::Env;

const ZKSIM: &str = env!("CARGO_BIN_EXE_zksim");

fn lab(temporary: &TempDir, arguments: &[&str]) -> Command {
    let mut command = Command::new(ZKSIM);
    command.arg("lab").args(arguments).env("TMPDIR", temporary.path()).env("ZKSIM", ZKSIM);
    command.env_remove("ZKSIM_CONTROL");
    command
}

fn first_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap()
}

fn is_empty(folder: &TempDir) -> bool {
    folder.path().read_dir().unwrap().next().is_none()
}

#[test]
fn the_exit_code_follows_the_command_and_nothing_is_left_behind() {
    let temporary = TempDir::new().unwrap();
    for (arguments, exit, message) in [
        (&["--", "sh", "-c", "$ZKSIM lab ctl crash leader"][..], 3, "faults fired 1"),
        (&["--", "true"], 3, "INCOMPLETE: no client connected"),
        (&["--", "sh", "-c", "$ZKSIM lab ctl crash holder"], 1, "there is no holder now"),
        (&["--", "sh", "-c", "exit 7"], 1, "the command FAILED (exit status: 7)"),
        (&["--", "no-such-program"], 2, "cannot run no-such-program"),
        (&["--servers", "2"], 2, "1, 3, 5"),
        (&["ctl", "status"], 2, "ZKSIM_CONTROL is not set"),
    ] {
        let output = lab(&temporary, arguments).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(exit) && said.contains(message), "{arguments:?}: {said}");
        assert!(is_empty(&temporary), "{arguments:?}");
    }
}

#[tokio::test]
async fn a_run_with_a_client_passes_unless_all_its_faults_missed() {
    let temporary = TempDir::new().unwrap();
    for (fault, exit, message) in [
        ("restart follower", 0, "sessions 1, faults fired 1"),
        ("drop reply --operation delete", 3, "INCOMPLETE: faults were asked for, and none fired"),
    ] {
        // The command lasts until its input is closed.
        let script = format!("$ZKSIM lab ctl {fault} >&2; echo $ZKSIM_CONNECT; cat");
        let mut command = lab(&temporary, &["--", "sh", "-c", &script]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let servers = first_line(&mut child);
        Client::connect(&Env::tokio(), Config::new(&servers)).await.unwrap().close().await;

        let output = child.wait_with_output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(exit) && said.contains(message), "{fault}: {said}");
    }
}

#[test]
fn being_asked_to_stop_ends_the_command_and_cleans_up() {
    let temporary = TempDir::new().unwrap();
    for (arguments, signal, start, exit) in [
        (&[][..], Signal::INT, "export ZKSIM_CONNECT=127.0.0.1:", 3),
        (&["--", "sh", "-c", "echo $ZKSIM_CONNECT; exec sleep 60"], Signal::TERM, "127.0.0.1:", 1),
    ] {
        let mut child = lab(&temporary, arguments).stdout(Stdio::piped()).spawn().unwrap();
        let line = first_line(&mut child);
        let had_data = !is_empty(&temporary);
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(exit));
        assert!(line.starts_with(start), "{line}");
        assert!(had_data && is_empty(&temporary));
    }
}
