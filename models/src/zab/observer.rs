//! The simulator's checkers of replicas, as part of a model's state.

use std::collections::BTreeMap;

use zksim_history::{Event, Record, Role, ServerEvent};

use crate::judge::{Facts, Findings};
use crate::properties::{Agreement, Durability};
use crate::{JudgeConfig, Property, Violation};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Observer {
    pub facts: Facts,
    agreement: Agreement,
    durability: Durability,
    violations: Vec<Violation>,
    /// How often each epoch was established.
    pub establishments: BTreeMap<u32, u8>,
}

impl Observer {
    /// Judges some records, and returns the probes that they reached.
    pub fn observe(&mut self, records: &[Record]) -> u64 {
        let mut findings = Findings::new(JudgeConfig::default());
        for record in records {
            self.facts.begin(record);
            self.durability.observe(record, &self.facts, &mut findings);
            self.agreement.observe(record, &self.facts, &mut findings);
            self.facts.end(record);
            if let Event::Server(ServerEvent::Became(Role::Leading { epoch })) = record.event {
                *self.establishments.entry(epoch).or_default() += 1;
            }
        }
        self.violations.append(&mut findings.violations);
        findings.probes
    }

    pub fn objection(&self, property: Property) -> Option<String> {
        let violation = self.violations.iter().find(|violation| violation.property == property)?;
        Some(violation.message.clone())
    }
}
