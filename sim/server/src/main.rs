//! `zksim-server`: the simulated server, unchanged, on real sockets and disks.

use std::io::{self, Write};
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use zksim_host::Env;
use zksim_server::{Server, ServerConfig};

const BAD_INPUT: u8 = 2;

const AFTER_HELP: &str = "\
Examples:
  zksim-server                  Stand alone on 127.0.0.1:2181
  zksim-server zoo.cfg          Run as that file says
  zksim-server zoo.cfg --check  Show what that file comes to

Exit status: 0 stopped on request, 1 stopped by a fault, 2 bad arguments or settings";

/// A ZooKeeper-compatible server. SIGTERM or Ctrl-C stops it cleanly.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Arguments {
    /// ZooKeeper's configuration file [default: stand alone on 127.0.0.1:2181, with data in ./zksim-data]
    #[arg(value_name = "zoo.cfg")]
    zoo_cfg: Option<PathBuf>,
    /// Print the settings that would be used, as a zoo.cfg, and exit
    #[arg(long)]
    check: bool,
    /// How much to log on standard error
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = log_level())]
    log: LevelFilter,
}

fn log_level() -> impl TypedValueParser<Value = LevelFilter> {
    PossibleValuesParser::new(["off", "error", "warn", "info"]).try_map(|name| name.parse::<LevelFilter>())
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_ansi(false)
        // Otherwise a log that cannot be written is a panic.
        .log_internal_errors(false)
        .with_target(false)
        .with_max_level(arguments.log)
        .init();
    let config = match settings(&arguments) {
        Ok(config) => config,
        Err(error) => return fail(&error, BAD_INPUT.into()),
    };
    let outcome = if arguments.check { print(&config) } else { serve(config) };
    outcome.map_or_else(|error| fail(&error, ExitCode::FAILURE), |()| ExitCode::SUCCESS)
}

fn fail(error: &anyhow::Error, code: ExitCode) -> ExitCode {
    // `eprintln!` would panic on a full disk, which may be the very fault.
    _ = writeln!(io::stderr(), "zksim-server: {error:#}");
    code
}

fn print(config: &ServerConfig) -> Result<()> {
    match write!(io::stdout(), "{config}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot print the settings"),
    }
}

fn settings(arguments: &Arguments) -> Result<ServerConfig> {
    let (config, warnings) =
        arguments.zoo_cfg.as_deref().map(ServerConfig::read).transpose()?.unwrap_or_default();
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    // To start empty beside it would look like the loss of every node.
    let foreign = config.data_dir.join("version-2");
    ensure!(
        !foreign.exists(),
        "{} holds Apache ZooKeeper's data, which this server cannot read: choose another dataDir",
        foreign.display()
    );
    Ok(config)
}

#[tokio::main(flavor = "current_thread")]
async fn serve(config: ServerConfig) -> Result<()> {
    raise_open_file_limit();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // With a handler, passing the limit on file size is an error that names the file, not sudden death.
    let _file_too_large = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;

    let folder = std::path::absolute(&config.data_dir)?;
    tracing::info!("zksim-server {} opens {}", env!("CARGO_PKG_VERSION"), folder.display());
    let server = Server::start(Env::tokio(), config).await?;
    tracing::info!("listening for clients on {}", server.client_address());

    let (handle, mut stopped) = (server.handle(), pin!(server.stopped()));
    tokio::select! {
        biased;
        outcome = &mut stopped => return Ok(outcome?),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    handle.shut_down().await;
    stopped.await?;
    tracing::info!("stopped");
    Ok(())
}

/// Each client takes a descriptor, and the usual soft limit is 1,024.
fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!("cannot raise the limit on open files, which bounds the clients: {error}");
    }
}
