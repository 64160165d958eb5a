//! A Helm release: its row in the overview, and its own screen, which lists its workloads in their order.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    keys::KeyAction,
    overview::OverviewScreen,
    screen_data::ScreenData,
    styled_text::{StyledText, plain, styled},
    theme::Role,
};
use crate::{
    kinds::release,
    model::text,
    rollout::{ReleaseState, Rollout, Summary, Target, Verdict},
};

#[derive(Debug)]
pub struct ReleaseScreen {
    pub target: Target,
    pub members: Arc<[Rollout]>,
    /// The overview as it was left.
    pub underneath: (OverviewScreen, Arc<[Summary]>),
}

/// These rows, and one for each release that any of them is of.
pub fn with_releases(rows: &Arc<[Summary]>) -> Arc<[Summary]> {
    let mut releases = BTreeMap::<_, Vec<&Summary>>::new();
    for (row, place) in rows.iter().filter_map(|row| Some((row, row.place.as_ref()?))) {
        releases.entry(&place.release).or_default().push(row);
    }
    if releases.is_empty() {
        return rows.clone();
    }
    let whole = |(key, members): (&_, Vec<&Summary>)| {
        let sum = |count: fn(&Summary) -> usize| members.iter().map(|member| count(member)).sum();
        let most_urgent = members.iter().min_by_key(|member| member.phase)?;
        let names = text::names(members.iter().map(|member| &member.target.key.name));
        Some(Summary {
            target: release::target(key),
            total: sum(|member| member.total),
            updated: sum(|member| member.updated),
            ready: sum(|member| member.ready),
            verdict: worst_verdict(&members),
            image: Default::default(),
            budget: Some(None),
            situation: Some(format!("The Helm release of {names}.")),
            place: None,
            ..Summary::clone(most_urgent)
        })
    };
    rows.iter().cloned().chain(releases.into_iter().filter_map(whole)).collect()
}

/// A release is healthy only if each workload that has pods left to replace is known to be.
fn worst_verdict(members: &[&Summary]) -> Option<Verdict> {
    let open = members
        .iter()
        .filter(|member| member.verdict != Some(Verdict::None) || member.updated < member.total);
    let verdicts: Vec<_> = open.map(|member| member.verdict).collect();
    let [failed, unclear, others @ ..] = [
        Verdict::Failed,
        Verdict::Unclear,
        Verdict::Pending,
        Verdict::Soaking,
        Verdict::None,
        Verdict::Healthy,
    ]
    .map(Some);
    let mut worst_first = [failed, unclear, None].into_iter().chain(others);
    worst_first.find(|verdict| verdicts.contains(verdict)).unwrap_or(Some(Verdict::None))
}

impl ReleaseScreen {
    /// The workload whose record speaks for the release.
    pub fn lead(&self) -> Option<&Rollout> {
        self.members.iter().find(|member| member.membership().is_some()).or(self.members.first())
    }

    pub fn is_under_way(&self) -> bool {
        self.lead().is_some_and(|lead| lead.membership().is_some())
    }

    pub fn available_actions(&self, data: ScreenData) -> Vec<KeyAction> {
        let writes = [KeyAction::Approve, KeyAction::Hold, KeyAction::Abort, KeyAction::Release];
        let writes = writes.into_iter().filter(|_| self.is_under_way() && !data.session.readonly);
        writes.chain([KeyAction::Open, KeyAction::History]).collect()
    }

    /// The situation, and the advice.
    pub fn sentence(&self) -> (StyledText, StyledText) {
        let state = ReleaseState::of(&self.members);
        let advice = match state {
            ReleaseState::Idle => {
                let advice = format!("To gate one, run rollgate start {} -- CHART", self.target.short());
                return (plain(state.to_string()), plain(advice));
            }
            ReleaseState::Troubled(_) => {
                "Press `U` to take the whole release back, or `enter` to look at a workload."
            }
            ReleaseState::Driven(_) => "Press `p` to hold the whole release.",
            ReleaseState::Aborting | ReleaseState::Unapplied => {
                "Press `U` to take the release back, unless someone is at work on it."
            }
            ReleaseState::Doubtful(_) => {
                "Press `a` to see what approving the release takes, or `U` to abort it."
            }
            ReleaseState::Healthy => {
                "Press `a` to take the workloads on in this order, or `U` to abort the release."
            }
        };
        let role = if matches!(state, ReleaseState::Troubled(_)) { Role::Danger } else { Role::Text };
        (styled(role, state.to_string()), StyledText::highlight_keys(advice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::fixtures::gated;

    #[test]
    fn a_release_is_not_healthy_while_one_workload_is_unread_or_has_no_canary() {
        let row =
            |verdict, updated| Summary { verdict, updated, total: 3, ..Summary::from(&gated(Vec::new())) };
        let beside_healthy = |other| worst_verdict(&[&row(Some(Verdict::Healthy), 1), &other]);
        let others = [row(None, 1), row(Some(Verdict::None), 0), row(Some(Verdict::None), 3)];
        assert_eq!(others.map(beside_healthy), [None, Some(Verdict::None), Some(Verdict::Healthy)]);
    }
}
