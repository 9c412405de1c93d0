//! The zksim command line.

mod check;
mod interop;
mod peers;

use std::process::ExitCode;

use clap::Parser;

/// Deterministic simulation and verification of ZooKeeper-style coordination
#[derive(Parser)]
#[command(name = "zksim", version)]
enum Command {
    Check(check::Arguments),
    Interop(interop::Arguments),
}

/// The exit code when a command could not do what was asked.
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Check(arguments) => check::run(arguments),
        Command::Interop(arguments) => interop::run(arguments),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(BAD_INPUT)
    })
}
