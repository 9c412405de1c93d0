//! What scripts rely on in `lab`: its variables, exit codes and cleaning up.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const ZKSIM: &str = env!("CARGO_BIN_EXE_zksim");

fn lab(temporary: &TempDir, arguments: &[&str]) -> Command {
    let mut command = Command::new(ZKSIM);
    command.arg("lab").args(arguments).env("TMPDIR", temporary.path()).env("ZKSIM", ZKSIM);
    command.env_remove("ZKSIM_CONTROL");
    command
}

fn is_empty(folder: &TempDir) -> bool {
    folder.path().read_dir().unwrap().next().is_none()
}

#[test]
fn the_exit_code_follows_the_command_and_nothing_is_left_behind() {
    let temporary = TempDir::new().unwrap();
    for (arguments, exit, message) in [
        (&["--", "sh", "-c", "$ZKSIM lab ctl crash leader"][..], 0, "faults fired 1"),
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

#[test]
fn being_asked_to_stop_ends_the_command_and_cleans_up() {
    let temporary = TempDir::new().unwrap();
    for (arguments, signal, first_line, exit) in [
        (&[][..], Signal::INT, "export ZKSIM_CONNECT=127.0.0.1:", 0),
        (&["--", "sh", "-c", "echo $ZKSIM_CONNECT; exec sleep 60"], Signal::TERM, "127.0.0.1:", 1),
    ] {
        let mut child = lab(&temporary, arguments).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let had_data = !is_empty(&temporary);
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(exit));
        assert!(line.starts_with(first_line), "{line}");
        assert!(had_data && is_empty(&temporary));
    }
}
