//! Which groups may work on the same node. One that spoilt another's would get correct code blamed.

use std::collections::{BTreeMap, BTreeSet};

use super::{Group, Recipe};
use crate::Protection;

/// What a group may do with its node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Usage {
    recipe: Recipe,
    is_spread: bool,
    permits: u32,
    resource: Option<Protection>,
}

/// The nodes of the groups so far.
#[derive(Default)]
pub(super) struct Nodes(BTreeMap<String, BTreeSet<Usage>>);

impl Nodes {
    /// Adds a group, or says why it cannot run beside the earlier ones, whichever recipes the seed picks.
    pub fn add(&mut self, group: &Group) -> Result<(), String> {
        // Nothing is known of what a test's own code does.
        let recipes = BTreeSet::from_iter(group.recipe.0.iter().filter(|recipe| **recipe != Recipe::Custom));
        let usage = |recipe| Usage {
            recipe,
            is_spread: group.spread.is_some(),
            permits: group.permits(),
            resource: group.resource,
        };
        let own = Vec::from_iter(recipes.into_iter().map(|&recipe| (group.root_of(recipe), usage(recipe))));
        for (path, usage) in &own {
            let is_at_odds = |(_, others): &(&String, &BTreeSet<Usage>)| {
                !others.iter().chain([usage]).all(|usage| usage.may_nest())
            };
            if let Some((other, _)) = self.above_and_below(path).find(is_at_odds) {
                return Err(format!("{path} and an earlier group's {other} lie one inside the other"));
            }
            if let Some(clash) = self.0.get(path).into_iter().flatten().find_map(|other| usage.clash(*other))
            {
                return Err(format!("{clash} cannot share a `path`, and both work on {path}"));
            }
        }
        for (path, usage) in own {
            self.0.entry(path).or_default().insert(usage);
        }
        Ok(())
    }

    fn above_and_below(&self, path: &str) -> impl Iterator<Item = (&String, &BTreeSet<Usage>)> {
        let above = path.match_indices('/').filter_map(|(end, _)| self.0.get_key_value(&path[..end]));
        let inside = format!("{path}/");
        above.chain(self.0.range(inside.clone()..).take_while(move |(other, _)| other.starts_with(&inside)))
    }
}

impl Usage {
    /// A queue passes over children that are not its own.
    fn may_nest(self) -> bool {
        !self.is_spread && matches!(self.recipe, Recipe::Fair | Recipe::ReadWrite | Recipe::Latch)
    }

    fn clash(self, other: Self) -> Option<String> {
        // These two cannot pass over the nodes that `spread` puts below theirs.
        let needs_it_bare =
            |usage: Self| !usage.is_spread && matches!(usage.recipe, Recipe::Naive | Recipe::Unleased);
        if !self.recipe.cooperates_with(other.recipe) {
            Some(format!("`{}` and `{}`", self.recipe, other.recipe))
        } else if self.is_spread != other.is_spread && (needs_it_bare(self) || needs_it_bare(other)) {
            Some("a group with `spread` and one without".to_owned())
        } else if self.recipe == other.recipe
            && self.recipe == Recipe::Semaphore
            && self.permits != other.permits
        {
            Some("semaphores with different `permits`".to_owned())
        } else if self.resource.zip(other.resource).is_some_and(|(own, theirs)| own != theirs) {
            Some("a fenced and an unfenced `resource`".to_owned())
        } else {
            None
        }
    }
}
