//! `unique-ids`: no id is issued twice, and no generator takes another's machine id for its own.

use std::collections::{BTreeMap, BTreeSet};

use zksim_history::{Change, Event, NodeId, RecipeEvent, Record};
use zksim_wire::Path;

use crate::judge::{Facts, Findings, Probe, Property};

const PROPERTY: Property = Property::UniqueIds;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Space {
    issued: BTreeMap<i64, NodeId>,
    was_deleted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct UniqueIds {
    spaces: BTreeMap<Path, Space>,
    claimed: BTreeSet<Path>,
}

impl UniqueIds {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        let process = record.node;
        match &record.event {
            Event::Recipe(RecipeEvent::Issued { space: path, id }) => {
                let space = self.spaces.entry(path.clone()).or_default();
                findings.reach(Probe::IdIssued);
                findings.reach_if(Probe::IdAfterReaping, space.was_deleted);
                if let Some(first) = space.issued.insert(*id, process) {
                    let message =
                        format_args!("{process} issued id {id} of {path}, which {first} had issued");
                    findings.broke(PROPERTY, &[first, process], message);
                }
            }
            Event::Recipe(RecipeEvent::Claimed { session, node }) => {
                findings.reach_if(Probe::MachineIdReused, !self.claimed.insert(node.clone()));
                // News of a claim may arrive after its session has ended.
                let owner = facts.ephemerals.get(node).map(|node| node.owner);
                if facts.sessions.contains_key(session) && owner != Some(*session) {
                    let message =
                        format_args!("{process} uses the machine id {node}, which its session does not own");
                    findings.broke(PROPERTY, &[process], message);
                }
            }
            _ if self.spaces.is_empty() => {}
            _ => {
                for change in facts.commit_in(record).iter().flat_map(|applied| &applied.changes) {
                    if let Change::Deleted { path } = change
                        && let Some(space) = self.spaces.get_mut(path)
                    {
                        space.was_deleted = true;
                    }
                }
            }
        }
    }
}
