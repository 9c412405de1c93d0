//! Writing to the user.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

/// Prints lines. A reader that has seen enough, such as `head`, is not an error and changes no exit code.
pub fn print_lines(lines: impl IntoIterator<Item = impl Display>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match lines.into_iter().try_for_each(|line| writeln!(out, "{line}")).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}

pub fn print(text: impl Display) -> Result<()> {
    print_lines([text])
}

pub fn print_json(document: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(document)?)
}

/// Says something on standard error, where it cannot spoil JSON.
pub fn remark(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

/// A bar on standard error, drawn only on a terminal. Without a `length`, it only counts.
pub fn progress_bar(name: &str, length: Option<u64>) -> ProgressBar {
    let template = match length {
        Some(_) => "{prefix} [{bar:30}] {human_pos}/{human_len} {msg} ({eta} left)",
        None => "{prefix} {human_pos} in {elapsed} {msg}",
    };
    let style =
        ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ");
    length
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_prefix(name.to_owned())
}

/// How the user ran this program, for commands that they can paste.
pub fn program() -> &'static str {
    let by_cargo =
        std::env::var_os("CARGO_PKG_NAME").is_some_and(|package| package == env!("CARGO_PKG_NAME"));
    if by_cargo { "cargo xtask" } else { "zksim" }
}
