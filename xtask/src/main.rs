//! The zksim command line.

mod bench;
mod bugs;
mod catalogue;
mod check;
mod checkout;
mod choice;
mod exit;
mod interop;
mod jobs;
mod lab;
mod merge;
mod peers;
mod report;
mod shrink;
mod sim;
mod stop_signals;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

/// A simulated run is mostly small allocations, on a thread that lives for milliseconds.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Deterministic simulation and verification of ZooKeeper-style coordination
#[derive(Parser)]
#[command(name = "zksim", version, after_help = "Start with:\n  zksim sim --seed 42\n  zksim sim --help")]
enum Command {
    Sim(sim::Arguments),
    Shrink(shrink::Arguments),
    Merge(merge::Arguments),
    List(catalogue::List),
    Show(catalogue::Show),
    Report(report::Arguments),
    Bench(bench::Arguments),
    Bugs(bugs::Arguments),
    Check(check::Arguments),
    Interop(interop::Arguments),
    Lab(lab::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Sim(arguments) => sim::run(arguments),
        Command::Shrink(arguments) => shrink::run(arguments),
        Command::Merge(arguments) => merge::run(arguments),
        Command::List(_) => catalogue::list(),
        Command::Show(arguments) => catalogue::show(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Bugs(arguments) => bugs::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Interop(arguments) => interop::run(arguments),
        Command::Lab(arguments) => lab::run(arguments),
    };
    outcome.unwrap_or_else(|error| {
        terminal::remark(format_args!("error: {error:#}"));
        Exit::BadInput.into()
    })
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::Command;

    #[test]
    fn each_commands_help_has_examples_that_parse() {
        for command in Command::command().get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples = help
                .lines()
                .filter_map(|line| line.strip_prefix("  zksim ").or(line.strip_prefix("  cargo xtask ")));
            let examples = Vec::from_iter(examples);
            assert!(!examples.is_empty(), "{command} has no example");
            for example in examples {
                let words = shell_words::split(&format!("zksim {example}")).unwrap();
                if let Err(error) = Command::try_parse_from(words.iter().take_while(|word| *word != ">")) {
                    panic!("{example}: {error}");
                }
            }
        }
    }
}
