//! `zksim bench`: measurements of real servers.

mod load;

use std::process::ExitCode;

use anyhow::Result;

/// Measure speed
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    work: Work,
}

#[derive(clap::Subcommand)]
enum Work {
    Load(load::Load),
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Work::Load(load) = arguments.work;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    println!("{}", serde_json::to_string(&runtime.block_on(load.run())?)?);
    Ok(ExitCode::SUCCESS)
}
