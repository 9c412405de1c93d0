//! `reaping`: an emptied container or a lapsed TTL node goes within a bound, and no other node does.

use std::collections::BTreeMap;
use std::time::Duration;

use zksim_history::{Applied, Cause, NodeId, Record, Time};
use zksim_wire::Path;

use crate::judge::{Facts, Findings, Probe, Property};
use crate::reference::{Kind, Node, Tree, changed_path, parent_of};

#[derive(Debug, Default)]
pub(crate) struct Reaping {
    /// The childless nodes that are to go, and when each came to be so.
    candidates: BTreeMap<Path, Time>,
    /// The true time and the leader's wall clock at the latest commit.
    wall_clock: (Time, i64),
}

impl Reaping {
    /// Takes a record that the reference tree has already taken.
    pub fn observe(&mut self, record: &Record, tree: &Tree, facts: &Facts, findings: &mut Findings) {
        let Some(applied) = facts.commit_in(record) else { return };
        if let Cause::Reap { path } = &applied.cause
            && !applied.changes.is_empty()
            && let Some(Ok(node)) = tree.at(facts.committed).map(|before| before.node(path))
        {
            judge_removal(record.node, path, node, applied, findings);
            if self.candidates.get(path).is_some_and(|since| self.is_late(*since, node, facts, findings)) {
                report_late(path, findings);
            }
        }
        self.wall_clock = (record.time, applied.wall_millis);
        for changed in applied.changes.iter().filter_map(changed_path) {
            for path in [changed, parent_of(changed)] {
                if tree.latest().node(path).is_ok_and(is_candidate) {
                    self.candidates.insert(path.into(), record.time);
                } else {
                    self.candidates.remove(path);
                }
            }
        }
    }

    pub fn review(&mut self, tree: &Tree, facts: &Facts, findings: &mut Findings) {
        let is_late = |(path, since): &(&Path, &Time)| {
            tree.latest().node(path).is_ok_and(|node| self.is_late(**since, node, facts, findings))
        };
        let late: Vec<Path> = self.candidates.iter().filter(is_late).map(|(path, _)| path.clone()).collect();
        for path in late {
            self.candidates.remove(&path);
            report_late(&path, findings);
        }
    }

    /// Whether no node is due to go at `now`.
    pub fn is_settled(&self, tree: &Tree, now: Time) -> bool {
        let is_due = |node| self.lapses_at(node, 0.0) <= now;
        !self.candidates.keys().any(|path| tree.latest().node(path).is_ok_and(is_due))
    }

    fn is_late(&self, since: Time, node: &Node, facts: &Facts, findings: &Findings) -> bool {
        // A fault may have stepped the leader's wall clock, and a new leader has another.
        let knows_wall_clock = self.wall_clock.0 >= facts.elected.max(facts.healed.unwrap_or_default());
        let due = since.max(facts.elected).max(self.lapses_at(node, findings.config.drift));
        (node.kind == Kind::Container || knows_wall_clock)
            && facts.is_overdue(due, findings.bounds.reaping, findings.now)
    }

    fn lapses_at(&self, node: &Node, drift: f64) -> Time {
        let Kind::Ttl { millis } = node.kind else { return Time::ZERO };
        let (time, wall_millis) = self.wall_clock;
        match node.stat.mtime + millis - wall_millis {
            left @ 0.. => time + Duration::from_millis(left as u64).div_f64(1.0 - drift),
            _ => time,
        }
    }
}

fn is_candidate(node: &Node) -> bool {
    node.stat.num_children == 0
        && match node.kind {
            Kind::Ordinary => false,
            Kind::Container => node.had_child,
            Kind::Ttl { .. } => true,
        }
}

fn judge_removal(server: NodeId, path: &str, node: &Node, applied: &Applied, findings: &mut Findings) {
    let age = applied.wall_millis - node.stat.mtime;
    let objection = match node.kind {
        Kind::Ordinary => "is neither a container nor a TTL node".into(),
        _ if node.stat.num_children > 0 => "has children".into(),
        Kind::Container if !node.had_child => "never had a child".into(),
        Kind::Ttl { millis } if age <= millis => {
            format!("was written {age} ms ago and has a TTL of {millis} ms")
        }
        Kind::Container => return findings.reach(Probe::ContainerReaped),
        Kind::Ttl { .. } => return findings.reach(Probe::TtlReaped),
    };
    findings.broke(Property::Reaping, &[server], format_args!("{server} reaped {path}, which {objection}"));
}

fn report_late(path: &str, findings: &mut Findings) {
    let bound = findings.bounds.reaping;
    findings.broke(
        Property::Reaping,
        &[],
        format_args!("{path} was due to be reaped, and outlived the bound of {bound:?}"),
    );
}
