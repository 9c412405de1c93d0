//! `zksim-server`: the simulated server, unchanged, on real sockets and disks.

use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use zksim_host::Env;
use zksim_server::{Server, ServerConfig};

const BAD_INPUT: u8 = 2;

/// A ZooKeeper-compatible server. SIGTERM or Ctrl-C stops it cleanly.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 stopped on request, 1 stopped by a fault, 2 bad arguments or settings"
)]
struct Arguments {
    /// ZooKeeper's configuration file [default: stand alone on 127.0.0.1:2181, with data in ./zksim-data]
    #[arg(value_name = "zoo.cfg")]
    zoo_cfg: Option<PathBuf>,
    /// Print the settings that would be used, and exit
    #[arg(long)]
    check: bool,
    /// How much to log on standard error: off, error, warn or info
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        // Otherwise a log that cannot be written is a panic.
        .log_internal_errors(false)
        .with_target(false)
        .with_max_level(arguments.log)
        .init();
    let outcome = match settings(&arguments) {
        Ok(config) if arguments.check => {
            println!("{config:#?}");
            Ok(())
        }
        Ok(config) => serve(config).map_err(|error| (error, ExitCode::FAILURE)),
        Err(error) => Err((error, BAD_INPUT.into())),
    };
    let Err((error, code)) = outcome else { return ExitCode::SUCCESS };
    eprintln!("zksim-server: {error}");
    code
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
