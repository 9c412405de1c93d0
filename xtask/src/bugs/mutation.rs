//! A bug as data: where it was reported, and the edits that plant it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// Where the files are, within a checkout.
pub const FOLDER: &str = "xtask/bugs";

/// The text of each file that a mutation changes, by its path within the checkout.
pub type Changes = BTreeMap<PathBuf, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mutation {
    #[serde(skip)]
    pub name: String,
    /// The public reports or fixes.
    pub sources: Vec<String>,
    /// What the mutated code does wrong.
    pub mistake: String,
    /// Why the bug as reported is impossible or harmless here, and what is planted instead.
    pub relative: Option<String>,
    edits: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    file: PathBuf,
    find: String,
    replace: String,
}

impl Mutation {
    /// Those named, or else all. Neighbours change the same crates, which spares builds.
    pub fn load(checkout: &Path, names: &[String]) -> Result<Vec<Self>> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(checkout.join(FOLDER))? {
            let file = entry?.path();
            let name = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml"));
            files.extend(name.map(|name| (name.to_owned(), file.clone())));
        }
        for name in names {
            let known = || files.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            ensure!(files.contains_key(name), "unknown bug `{name}`; the choices are {}", known());
        }
        let read = |(name, file): (String, PathBuf)| {
            let parsed =
                fs::read_to_string(&file).map_err(Into::into).and_then(|text| Self::parse(name, &text));
            parsed.with_context(|| format!("cannot use {}", file.display()))
        };
        let chosen = files.into_iter().filter(|(name, _)| names.is_empty() || names.contains(name));
        let mut mutations = chosen.map(read).collect::<Result<Vec<_>>>()?;
        ensure!(!mutations.is_empty(), "there are no bugs in {FOLDER}");
        mutations.sort_by(|one, other| one.edits[0].file.cmp(&other.edits[0].file));
        Ok(mutations)
    }

    fn parse(name: String, text: &str) -> Result<Self> {
        let mutation = Self { name, ..toml::from_str(text)? };
        ensure!(!mutation.sources.is_empty() && !mutation.edits.is_empty(), "it needs a source and an edit");
        for Edit { file, find, replace } in &mutation.edits {
            let is_inside = file.components().all(|part| matches!(part, Component::Normal(_)));
            ensure!(is_inside, "{} is not a path within the checkout", file.display());
            ensure!(find != replace, "the edit of `{find}` changes nothing");
        }
        Ok(mutation)
    }

    /// Writes nothing. Each text to find must occur exactly once, after the edits before it.
    pub fn apply(&self, checkout: &Path) -> Result<Changes> {
        let mut changes = Changes::new();
        for Edit { file, find, replace } in &self.edits {
            let stale = || format!("{FOLDER}/{}.toml does not apply to {}", self.name, file.display());
            let text = match changes.entry(file.clone()) {
                Entry::Occupied(edited) => edited.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(fs::read_to_string(checkout.join(file)).with_context(stale)?)
                }
            };
            let times = text.matches(find).count();
            ensure!(times == 1, "{}: `{find}` occurs {times} times, not once", stale());
            *text = text.replacen(find, replace, 1);
        }
        Ok(changes)
    }
}
