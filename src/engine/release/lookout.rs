//! A hold or a failed canary on any workload halts the whole release.

use crate::{
    kinds::Verb,
    plan::{Ending, Outcome, Remedy},
    rollout::{Hold, Rollout, Target, Verdict},
};

pub struct Lookout<'a> {
    /// The workloads as the plan showed them, with the holds and failures that it was approved in spite of.
    shown: &'a [Rollout],
    heeds_failures: bool,
}

fn has_failed(member: &&Rollout) -> bool {
    member.record.is_some() && member.canary.verdict == Verdict::Failed
}

impl<'a> Lookout<'a> {
    pub fn knowing(shown: &'a [Rollout]) -> Self {
        Self { shown, heeds_failures: true }
    }

    /// For an abort, which failures are the reason for.
    pub fn for_holds_only(self) -> Self {
        Self { heeds_failures: false, ..self }
    }

    pub fn new_hold<'m>(&self, members: &'m [Rollout]) -> Option<&'m Hold> {
        members
            .iter()
            .filter_map(Rollout::hold)
            .find(|hold| self.shown.iter().all(|shown| shown.hold() != Some(hold)))
    }

    /// The workload that is under way has its own operation to judge it.
    pub fn trouble(&self, members: &[Rollout], under_way: &Target) -> Option<Outcome> {
        if let Some(hold) = self.new_hold(members) {
            return Some(Outcome::halted(format!("{hold} held the release")));
        }
        let is_new = |member: &&Rollout| {
            let is_known = self.shown.iter().filter(has_failed).any(|shown| shown.target == member.target);
            self.heeds_failures && member.target != *under_way && !is_known
        };
        let failed = members.iter().filter(has_failed).find(is_new)?;
        let cause = format!("{}: the canary failed: {}", failed.target, failed.canary.reason);
        Some(Outcome::new(Ending::UnitFailed, cause).offering([Remedy::new(Verb::Abort, "goes back")]))
    }
}
