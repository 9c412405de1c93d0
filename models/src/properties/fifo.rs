//! `fifo`: conflicting grants follow the commit order of their queue nodes.
//!
//! Being passed over is no wrong to a contender who then withdraws or expires. So an overtaking counts
//! at the moment when the one who was overtaken is served.

use zksim_history::{RecipeEvent, Record};

use super::grant_order::GrantOrder;
use crate::judge::{Facts, Findings, Probe, Property};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fifo(GrantOrder);

impl Fifo {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        let Some((contender, attempt, event)) = facts.attempt_in(record) else { return };
        match event {
            RecipeEvent::Ended { .. } => {
                findings.reach_if(Probe::LeftTheQueue, attempt.place.is_some() && attempt.until.is_none());
            }
            RecipeEvent::Granted { token, .. } => {
                let arrival = attempt.place.as_ref().map_or(*token, |place| place.arrival);
                let Some((latest, rival)) = self.0.grant(attempt, (arrival, record.node)) else { return };
                findings.reach_if(Probe::ServedInTurn, latest < arrival && rival != record.node);
                if latest > arrival && !facts.is_excused(contender) {
                    let (node, lock) = (record.node, &attempt.lock);
                    let message = format_args!(
                        "{rival} joined the queue of {lock} at {latest} and overtook {node}, there since {arrival}"
                    );
                    findings.lock_broke(Property::Fifo, lock, &[rival, node], message);
                }
            }
            _ => {}
        }
    }
}
