//! How a Helm release stands, as far as its workloads tell.

use std::fmt;

use super::{Phase, Rollout, Stage, Verdict};

#[derive(Clone, Copy)]
pub enum ReleaseState<'a> {
    /// No gated upgrade is under way.
    Idle,
    Aborting,
    /// That workload has failed, or is blocked.
    Troubled(&'a Rollout),
    Driven(&'a Rollout),
    /// The gates are closed, and no template has changed.
    Unapplied,
    /// That workload has old pods and no healthy canary.
    Doubtful(&'a Rollout),
    Healthy,
}

impl<'a> ReleaseState<'a> {
    pub fn of(members: &'a [Rollout]) -> Self {
        let gated = || members.iter().filter(|member| member.membership().is_some());
        let is_untouched = |member: &Rollout| {
            member.stage() == Some(Stage::Armed)
                && member.updated() >= member.total
                && !member.awaits_restart()
        };
        let is_doubtful = |member: &&Rollout| {
            member.awaits_restart()
                || member.canary.verdict != Verdict::Healthy && member.updated() < member.total
        };
        match () {
            () if gated().next().is_none() => Self::Idle,
            () if let Some(member) = gated().find(|member| member.is_reopened()) => Self::Troubled(member),
            () if let Some(member) = gated().find(|member| member.driver.is_some()) => Self::Driven(member),
            () if gated().filter_map(Rollout::membership).any(|it| it.aborting) => Self::Aborting,
            () if let Some(member) =
                gated().find(|it| matches!(it.phase, Phase::Failed | Phase::Blocked)) =>
            {
                Self::Troubled(member)
            }
            () if gated().all(is_untouched) => Self::Unapplied,
            () => gated().find(is_doubtful).map_or(Self::Healthy, Self::Doubtful),
        }
    }
}

impl fmt::Display for ReleaseState<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Idle => f.write_str("No gated upgrade of this release is under way."),
            Self::Aborting => f.write_str("An abort of the release has begun, and is not finished."),
            Self::Unapplied => f.write_str("The gates are closed, and no pod is left to replace. Helm may still run, or have failed: see `helm status`."),
            Self::Healthy => f.write_str("Every canary is healthy, and the gates are closed."),
            Self::Troubled(member) | Self::Driven(member) | Self::Doubtful(member) => write!(f, "{}: {}", member.target, member.situation()),
        }
    }
}
