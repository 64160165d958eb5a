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
    rollout::{Phase, Rollout, Summary, Target, Verdict},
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
            image: Default::default(),
            budget: Some(None),
            situation: Some(format!("The Helm release of {names}.")),
            place: None,
            ..Summary::clone(most_urgent)
        })
    };
    rows.iter().cloned().chain(releases.into_iter().filter_map(whole)).collect()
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
    pub fn sentence(&self, data: ScreenData) -> (StyledText, StyledText) {
        let find = |wanted: fn(&Rollout) -> bool| self.members.iter().find(|member| wanted(member));
        let of = |member: &Rollout| format!("{}: {}", member.target, member.situation());
        let is_ours = |member: &&Rollout| data.operation(&member.target).is_some();
        let (situation, advice) = if let Some(failed) =
            find(|member| matches!(member.phase, Phase::Failed | Phase::Blocked))
        {
            (
                styled(Role::Danger, of(failed)),
                "Press `U` to take the whole release back, or `enter` to look at a workload.",
            )
        } else if let Some(moving) =
            self.members.iter().find(is_ours).or(find(|member| member.driver.is_some()))
        {
            (plain(of(moving)), "Press `p` to hold the whole release.")
        } else if find(|member| member.membership().is_some_and(|it| it.aborting)).is_some() {
            (
                plain("The release is on its way back."),
                "Press `U` to finish the abort, unless someone else is at it.",
            )
        } else if !self.is_under_way() {
            let advice = format!("To gate one, run rollgate start {} -- CHART", self.target.short());
            return (plain("No gated upgrade of this release is under way."), plain(advice));
        } else if let Some(doubtful) = find(|member| {
            member.membership().is_some()
                && member.canary.verdict != Verdict::Healthy
                && member.updated() < member.total
        }) {
            (plain(of(doubtful)), "Press `a` to see what approving the release takes, or `U` to abort it.")
        } else {
            (
                plain("Every canary is healthy, and the gates are closed."),
                "Press `a` to take the workloads on in this order, or `U` to abort the release.",
            )
        };
        (situation, StyledText::highlight_keys(advice))
    }
}
