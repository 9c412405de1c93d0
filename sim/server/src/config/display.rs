//! Settings as the lines of a `zoo.cfg`.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use super::ServerConfig;

impl Display for ServerConfig {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "dataDir={}", escaped(&self.data_dir))?;
        if let Some(log_dir) = &self.log_dir {
            writeln!(out, "dataLogDir={}", escaped(log_dir))?;
        }
        if let Some((host, port)) = self.client_address.rsplit_once(':') {
            writeln!(out, "clientPortAddress={host}\nclientPort={port}")?;
        }
        for (&id, address) in &self.peers {
            if id == self.id {
                writeln!(out, "# The next line is this server.")?;
            }
            writeln!(out, "server.{}={address}", id.0)?;
        }
        let (shortest, longest) = self.session_timeouts();
        let words: Vec<_> = self.four_letter_words.iter().map(String::as_str).collect();
        writeln!(out, "tickTime={}", self.tick.as_millis())?;
        writeln!(out, "initLimit={}", self.init_limit)?;
        writeln!(out, "syncLimit={}", self.sync_limit)?;
        writeln!(out, "minSessionTimeout={}", shortest.as_millis())?;
        writeln!(out, "maxSessionTimeout={}", longest.as_millis())?;
        writeln!(out, "maxClientCnxns={}", self.max_client_connections)?;
        writeln!(out, "4lw.commands.whitelist={}", words.join(","))?;
        writeln!(out, "znode.container.checkIntervalMs={}", self.reap_interval.as_millis())?;
        writeln!(out, "snapCount={}", self.snapshot_count)?;
        match self.snapshot_log_bytes {
            u64::MAX => writeln!(out, "snapSizeLimitInKb=0")?,
            bytes => writeln!(out, "snapSizeLimitInKb={}", bytes >> 10)?,
        }
        match self.snapshots_kept {
            Some(count) => writeln!(out, "autopurge.snapRetainCount={count}")?,
            None => writeln!(out, "autopurge.purgeInterval=0")?,
        }
        writeln!(out, "commitLogCount={}", self.diff_entries)
    }
}

/// In a `zoo.cfg` a lone backslash starts an escape.
fn escaped(folder: &Path) -> String {
    folder.display().to_string().replace('\\', r"\\")
}
