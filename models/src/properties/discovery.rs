//! `discovery`: once faults have healed, every consumer sees exactly the live providers.
//!
//! A provider is live from its offer until it withdraws or its process stops, whatever its session does.

use std::collections::{BTreeMap, BTreeSet};

use zksim_history::{ClientEvent, Event, NodeId, RecipeEvent, Record, Time, WorldEvent};
use zksim_wire::{Path, path};

use crate::judge::{Contender, Facts, Findings, Probe, Property};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Provider {
    node: Path,
    has_lost_session: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Consumer {
    service: Path,
    sees: BTreeSet<Path>,
    /// Whether its present error has been reported.
    is_reported: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Discovery {
    providers: BTreeMap<Contender, Provider>,
    consumers: BTreeMap<Contender, Consumer>,
    /// When a provider or consumer last came or went.
    changed: Time,
}

impl Discovery {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        let (process, before) = (record.node, (self.providers.len(), self.consumers.len()));
        match &record.event {
            Event::Recipe(RecipeEvent::Offered { attempt, node }) => {
                let provider = Provider { node: node.clone(), has_lost_session: false };
                self.providers.insert((process, *attempt), provider);
            }
            Event::Recipe(RecipeEvent::Following { attempt, service }) => {
                findings.reach(Probe::ServiceFollowed);
                let consumer =
                    Consumer { service: service.clone(), sees: BTreeSet::new(), is_reported: false };
                self.consumers.insert((process, *attempt), consumer);
            }
            Event::Recipe(RecipeEvent::Saw { attempt, nodes }) => {
                let Some(consumer) = self.consumers.get_mut(&(process, *attempt)) else { return };
                let sees: BTreeSet<Path> = nodes.iter().cloned().collect();
                findings.reach_if(Probe::ProviderDropped, !consumer.sees.is_subset(&sees));
                let has_returned = |Provider { node, has_lost_session }: &Provider| {
                    let is_current =
                        facts.ephemerals.get(node).is_some_and(|it| facts.users.contains_key(&it.owner));
                    *has_lost_session && is_current && sees.contains(node)
                };
                findings.reach_if(Probe::ProviderReturned, self.providers.values().any(has_returned));
                (consumer.sees, consumer.is_reported) = (sees, false);
            }
            Event::Recipe(RecipeEvent::Ended { attempt, .. }) => {
                self.providers.remove(&(process, *attempt));
                self.consumers.remove(&(process, *attempt));
            }
            Event::Client(ClientEvent::Lost { .. }) => {
                let own = self.providers.iter_mut().filter(|((owner, _), _)| *owner == process);
                own.for_each(|(_, provider)| provider.has_lost_session = true);
            }
            Event::World(WorldEvent::Stopped) => {
                self.providers.retain(|(owner, _), _| *owner != process);
                self.consumers.retain(|(owner, _), _| *owner != process);
            }
            Event::World(WorldEvent::AtRest) => self.report(findings),
            _ => {}
        }
        if before != (self.providers.len(), self.consumers.len()) {
            self.changed = record.time;
        }
    }

    pub fn review(&mut self, facts: &Facts, findings: &mut Findings) {
        let bound = findings.bounds.cleanup + findings.bounds.notice;
        if facts.is_overdue(self.changed.max(facts.elected), bound, findings.now) {
            self.report(findings);
        }
    }

    pub fn is_settled(&self) -> bool {
        self.consumers.values().all(|consumer| mistake(consumer, &self.providers).is_none())
    }

    fn report(&mut self, findings: &mut Findings) {
        for (&(process, _), consumer) in self.consumers.iter_mut().filter(|(_, it)| !it.is_reported) {
            let Some((node, provider)) = mistake(consumer, &self.providers) else { continue };
            consumer.is_reported = true;
            let (nodes, message) = match provider {
                Some(provider) => {
                    (vec![process, provider], format!("does not see {node}, which {provider} offers"))
                }
                None => (vec![process], format!("still sees {node}, which nobody offers")),
            };
            findings.broke(Property::Discovery, &nodes, format_args!("{process} {message}"));
        }
    }
}

/// A node that the consumer lacks, with its provider, or one that it should not have.
fn mistake(consumer: &Consumer, providers: &BTreeMap<Contender, Provider>) -> Option<(Path, Option<NodeId>)> {
    let serves = |node: &str| path::split(node).is_some_and(|(service, _)| *service == *consumer.service);
    let live: BTreeMap<&Path, NodeId> = providers
        .iter()
        .filter(|(_, provider)| serves(&provider.node))
        .map(|((process, _), provider)| (&provider.node, *process))
        .collect();
    let unseen = live.iter().find(|(node, _)| !consumer.sees.contains(**node));
    let stale =
        || consumer.sees.iter().find(|node| !live.contains_key(node)).map(|node| (node.clone(), None));
    unseen.map(|(node, provider)| ((*node).clone(), Some(*provider))).or_else(stale)
}
