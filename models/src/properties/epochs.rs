//! What an epoch promises, judged long before a broken promise could cost a write.
//!
//! For `agreement`, only one server gets to hand out an epoch's history. For `durability`, a server
//! that stores an epoch as current has synced all that committed before it, since elections trust that.

use std::collections::BTreeMap;

use zksim_history::{Event, NodeId, Record, ServerEvent};
use zksim_wire::Zxid;

use crate::judge::{Facts, Findings, Property};

#[derive(Debug, Default)]
pub(crate) struct Epochs {
    /// The epoch that each server last accepted.
    accepted: BTreeMap<NodeId, u32>,
    /// Who brought followers level in each epoch.
    sources: BTreeMap<u32, NodeId>,
    /// The highest current epoch, and what had committed when it was first stored.
    newest: (u32, Zxid),
}

impl Epochs {
    /// `synced` is the furthest that the record's server has had on stable storage.
    pub fn observe(
        &mut self,
        record: &Record,
        synced: impl Fn() -> Zxid,
        facts: &Facts,
        findings: &mut Findings,
    ) {
        let (node, Event::Server(event)) = (record.node, &record.event) else { return };
        match *event {
            ServerEvent::EpochStored { epoch, current: false } => _ = self.accepted.insert(node, epoch),
            ServerEvent::EpochStored { epoch, current: true } => {
                if epoch > self.newest.0 {
                    self.newest = (epoch, facts.committed);
                }
                // An older epoch is outranked, and may lack what its successors have committed.
                let ((newest, committed), synced) = (self.newest, synced());
                if epoch == newest && synced < committed {
                    let message = format_args!(
                        "{node} stored epoch {epoch} as current with its log at {synced}, though {committed} had committed"
                    );
                    findings.broke(Property::Durability, &[node], message);
                }
            }
            ServerEvent::CatchingUp { .. } => {
                if let Some(&epoch) = self.accepted.get(&node)
                    && let Some(other) = self.sources.insert(epoch, node).filter(|other| *other != node)
                {
                    let message = format_args!("{other} and {node} both won a majority for epoch {epoch}");
                    findings.broke(Property::Agreement, &[other, node], message);
                }
            }
            _ => {}
        }
    }
}
