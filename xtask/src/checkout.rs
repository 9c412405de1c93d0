//! The source tree, for the commands that build from it.

use std::path::PathBuf;

use anyhow::{Context, Result};

/// The folder at or above the working directory that has `needed`, a folder of the checkout.
pub fn find(needed: &str) -> Result<PathBuf> {
    let here = std::env::current_dir()?;
    let checkout = here.ancestors().find(|folder| folder.join(needed).is_dir());
    checkout
        .map(PathBuf::from)
        .with_context(|| format!("run this in a checkout of zksim: there is no {needed} here or above"))
}
