//! `durability`: nothing that a client has seen is lost.
//!
//! A loss shows when a later leader starts from less. The cause is caught sooner: a transaction that
//! took effect before a majority had synced it.

use std::collections::BTreeMap;

use zksim_history::{ClientEvent, Event, NodeId, Record, Role, ServerEvent};
use zksim_wire::Zxid;

use crate::judge::{Facts, Findings, Probe, Property};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Durability {
    /// The latest transaction that a reply has shown to a client.
    seen: Zxid,
    /// The furthest that each server has ever had on stable storage.
    synced: BTreeMap<NodeId, Zxid>,
}

impl Durability {
    pub fn synced_by(&self, server: NodeId) -> Zxid {
        self.synced.get(&server).copied().unwrap_or_default()
    }

    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        let node = record.node;
        match &record.event {
            Event::Client(ClientEvent::Replied { reply, .. }) => {
                self.seen = self.seen.max(reply.zxid.min(facts.committed));
            }
            Event::Server(
                ServerEvent::Logged { zxid }
                | ServerEvent::Snapshotted { zxid }
                | ServerEvent::Restored { zxid, .. },
            ) => {
                let synced = self.synced.entry(node).or_default();
                *synced = (*synced).max(*zxid);
            }
            // A leader that is slow to announce itself may find that clients have moved on to a later one.
            Event::Server(ServerEvent::Became(Role::Leading { epoch })) if self.seen.epoch() <= *epoch => {
                findings.reach_if(Probe::AcknowledgedWritesInherited, self.seen > Zxid::ZERO);
                let (seen, has) = (self.seen, facts.applied_by(node));
                if has < seen {
                    let message =
                        format_args!("clients have seen {seen}, but {node} leads epoch {epoch} from {has}");
                    findings.broke(Property::Durability, &[node], message);
                }
            }
            _ => {
                let Some(applied) = facts.commit_in(record) else { return };
                let copies = self.synced.values().filter(|synced| **synced >= applied.zxid).count();
                let servers = findings.config.servers;
                if copies * 2 <= servers {
                    let zxid = applied.zxid;
                    let message = format_args!(
                        "{node} applied {zxid} when {copies} of {servers} servers had synced it"
                    );
                    findings.broke(Property::Durability, &[node], message);
                }
            }
        }
    }
}
