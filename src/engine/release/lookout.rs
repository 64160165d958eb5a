//! A hold or a failed canary on any workload halts the whole release.

use jiff::Timestamp;

use crate::{
    kinds::Verb,
    plan::{Ending, Outcome, Remedy},
    rollout::{Rollout, Target, Verdict},
};

/// It knows the holds and the failures that the approval was given in spite of.
#[derive(Default)]
pub struct Lookout {
    holds: Vec<Timestamp>,
    failed: Vec<Target>,
}

fn has_failed(member: &&Rollout) -> bool {
    member.record.is_some() && member.canary.verdict == Verdict::Failed
}

impl Lookout {
    pub fn from_now(members: &[Rollout]) -> Self {
        Self {
            holds: members.iter().filter_map(|member| Some(member.hold()?.at)).collect(),
            failed: members.iter().filter(has_failed).map(|member| member.target.clone()).collect(),
        }
    }

    /// For an abort, which failures are the reason for.
    pub fn for_holds_only(members: &[Rollout]) -> Self {
        Self { failed: members.iter().map(|member| member.target.clone()).collect(), ..Self::default() }
    }

    /// Closing the gates has lifted every earlier hold, so one that is there now is new.
    pub fn with_no_hold_known(self) -> Self {
        Self { holds: Vec::new(), ..self }
    }

    /// The workload that is under way has its own operation to judge it.
    pub fn trouble(&self, members: &[Rollout], under_way: &Target) -> Option<Outcome> {
        if let Some(hold) =
            members.iter().filter_map(Rollout::hold).find(|hold| !self.holds.contains(&hold.at))
        {
            return Some(Outcome::halted(format!("{hold} held the release")));
        }
        let is_new = |member: &&Rollout| member.target != *under_way && !self.failed.contains(&member.target);
        let failed = members.iter().filter(has_failed).find(is_new)?;
        let cause = format!("{}: the canary failed: {}", failed.target, failed.canary.reason);
        Some(Outcome::new(Ending::UnitFailed, cause).offering([Remedy::new(Verb::Abort, "goes back")]))
    }
}
