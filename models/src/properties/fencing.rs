//! `fencing`: each grant's token is above that of every earlier conflicting grant.

use zksim_history::{RecipeEvent, Record};

use super::grant_order::GrantOrder;
use crate::judge::{Facts, Findings, Probe, Property};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fencing(GrantOrder);

impl Fencing {
    pub fn observe(&mut self, record: &Record, facts: &Facts, findings: &mut Findings) {
        let Some((contender, attempt, &RecipeEvent::Granted { token, .. })) = facts.attempt_in(record) else {
            return;
        };
        let Some((earlier, holder)) = self.0.grant(attempt, (token, record.node)) else { return };
        findings.reach(Probe::TokenSucceeded);
        findings.reach_if(Probe::TokenAcrossEpochs, token.epoch() > earlier.epoch());
        // A contender who was robbed of its node may hear of its turn late. Its low token is then
        // just what makes a resource refuse it.
        if token == earlier || (token < earlier && !facts.is_excused(contender)) {
            let (node, lock) = (record.node, &attempt.lock);
            let message =
                format_args!("{node} got {lock} with token {token}, after {holder} had token {earlier}");
            findings.lock_broke(Property::Fencing, lock, &[holder, node], message);
        }
    }
}
