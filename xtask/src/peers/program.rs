//! A child process that is talked to line by line.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use super::{PATIENCE, tail};

/// A running program, with its standard output and error as one stream. Dropping it kills it.
pub struct Program {
    name: String,
    child: Child,
    incoming: mpsc::Receiver<String>,
    transcript: Vec<String>,
    /// The lines that no `expect` has matched yet.
    unclaimed: Vec<String>,
}

impl Program {
    /// Starts `command`, which messages call `name`.
    pub fn start(name: &str, mut command: Command) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).kill_on_drop(true);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        let (lines, incoming) = mpsc::channel(1 << 16);
        std::thread::spawn(move || {
            BufReader::new(reader)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| lines.blocking_send(line))
        });
        Ok(Self { name: name.to_owned(), child, incoming, transcript: Vec::new(), unclaimed: Vec::new() })
    }

    /// Writes a line to its standard input. If it has died, the next `expect` says how.
    pub async fn say(&mut self, line: &str) {
        self.transcript.push(format!("> {line}"));
        if let Some(input) = &mut self.child.stdin {
            _ = input.write_all(format!("{line}\n").as_bytes()).await;
        }
    }

    /// Waits for a line that contains `text`, and returns what follows that. Each line matches once.
    pub async fn expect(&mut self, text: &str) -> Result<String> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(rest) = self.claim(text) {
                return Ok(rest);
            }
            match timeout_at(deadline, self.incoming.recv()).await {
                Ok(Some(line)) => self.keep(line),
                Ok(None) => return Err(self.failure(&format!("ended without saying {text:?}"))),
                Err(_) => return Err(self.failure(&format!("did not say {text:?} within {PATIENCE:?}"))),
            }
        }
    }

    /// Says `line`, then expects `text`.
    pub async fn ask(&mut self, line: &str, text: &str) -> Result<String> {
        self.say(line).await;
        self.expect(text).await
    }

    /// Like `expect`, for a line that has come already.
    pub fn claim(&mut self, text: &str) -> Option<String> {
        while let Ok(line) = self.incoming.try_recv() {
            self.keep(line);
        }
        let place = self.unclaimed.iter().position(|line| line.contains(text))?;
        self.unclaimed.remove(place).split_once(text).map(|(_, rest)| rest.trim().to_owned())
    }

    /// Closes its standard input, and waits for it to end with `code`.
    pub async fn finish(&mut self, code: i32) -> Result<()> {
        let status =
            timeout(PATIENCE, self.child.wait()).await.map_err(|_| self.failure("did not end"))??;
        while let Ok(Some(line)) = timeout(PATIENCE, self.incoming.recv()).await {
            self.keep(line);
        }
        ensure!(status.code() == Some(code), self.failure(&format!("ended with {status}")));
        Ok(())
    }

    fn keep(&mut self, line: String) {
        self.transcript.push(line.clone());
        self.unclaimed.push(line);
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        anyhow!("{} {what}{}", self.name, tail(self.transcript.iter().map(String::as_str)))
    }
}
