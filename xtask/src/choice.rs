//! The scenario that a command line means: a name or a file, and the flags that change it.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use zksim_scenarios::{BUILT_IN, Experiment, Group, Profile, Recipe, Scenario, built_in};

/// Flags that change a scenario.
#[derive(clap::Args, Clone, PartialEq, Serialize, Deserialize)]
pub struct Overrides {
    /// Use this many clients, shared among the groups [1 to 10000]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    clients: Option<i64>,
    /// Use this lock in every group that takes a fair or naive one
    #[arg(long, value_name = "fair|naive", value_parser = parse_lock)]
    recipe: Option<Recipe>,
    /// Use this many servers
    #[arg(long, value_name = "1|3|5")]
    servers: Option<u8>,
    /// Use these costs
    #[arg(long, value_name = "lan|wan|slow-disk")]
    profile: Option<Profile>,
}

pub const LOCKS: [Recipe; 2] = [Recipe::Fair, Recipe::Naive];

fn parse_lock(word: &str) -> Result<Recipe, &'static str> {
    LOCKS.into_iter().find(|lock| lock.name() == word).ok_or("the choices are fair and naive")
}

/// Puts `lock` in place of every fair and naive one, and says whether there was any.
pub fn use_lock(scenario: &mut Scenario, lock: Recipe) -> bool {
    let mut found = false;
    for group in &mut scenario.clients {
        for old in group.recipe.0.iter_mut().filter(|old| LOCKS.contains(old)) {
            *old = lock;
            found = true;
        }
    }
    if lock == Recipe::Naive {
        move_spread_locks_aside(&mut scenario.clients);
    }
    found
}

/// A naive lock is an ephemeral node, so another group's locks cannot be spread below it.
fn move_spread_locks_aside(groups: &mut [Group]) {
    let naive = groups.iter_mut().filter(|group| group.recipe.0.contains(&Recipe::Naive));
    let (spread, plain): (Vec<_>, Vec<_>) = naive.partition(|group| group.spread.is_some());
    for group in spread.into_iter().filter(|group| plain.iter().any(|other| other.path == group.path)) {
        group.path = Some(format!("{}-spread", group.path.as_deref().unwrap_or("/naive")));
    }
}

/// The built-in scenario of that name, or else the file at that path.
pub fn find_scenario(name: &str) -> Result<Scenario> {
    let path = Path::new(name);
    match built_in(name) {
        Some(scenario) => Ok(scenario),
        None if path.extension().is_some() || path.is_file() => Ok(Scenario::load(path)?),
        None => {
            bail!("unknown scenario `{name}`; give the path of a .toml file, or one of {}", built_in_names())
        }
    }
}

pub fn built_in_names() -> String {
    BUILT_IN.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

/// A file in `folder` for what came of one seed.
pub fn output_file(folder: &Path, scenario: &str, seed: u64, extension: &str) -> PathBuf {
    let stem = Path::new(scenario).file_stem().unwrap_or_default().to_string_lossy();
    folder.join(format!("{stem}-{seed}.{extension}"))
}

/// `text` as one word of a shell command.
pub fn quoted(text: &str) -> String {
    shell_words::quote(text).into_owned()
}

impl Overrides {
    pub fn experiment(&self, name: &str) -> Result<Experiment> {
        let mut scenario = find_scenario(name)?;
        if let Some(clients) = self.clients {
            scenario.scale_clients(clients).map_err(|cause| anyhow!(cause))?;
        }
        if let Some(recipe) = self.recipe
            && !use_lock(&mut scenario, recipe)
        {
            bail!("--recipe changes fair and naive locks, and `{name}` has neither");
        }
        if let Some(servers) = self.servers {
            scenario.cluster.servers = servers.into();
        }
        if let Some(profile) = self.profile {
            scenario.profile = profile.into();
        }
        Ok(Experiment::new(scenario)?)
    }

    /// The command line that does `command` with one seed of a scenario.
    pub fn command(&self, command: &str, scenario: &str, seed: u64) -> String {
        let flags = [
            self.clients.map(|clients| format!(" --clients {clients}")),
            self.recipe.map(|recipe| format!(" --recipe {recipe}")),
            self.servers.map(|servers| format!(" --servers {servers}")),
            self.profile.map(|profile| format!(" --profile {profile}")),
        ];
        let flags: String = flags.into_iter().flatten().collect();
        format!("{} {command} {} --seed {seed}{flags}", crate::terminal::program(), quoted(scenario))
    }
}
