//! What each key does when no modal has it.

use std::sync::Arc;

use super::{App, Effect};
use crate::{
    kinds::{Verb, nodes},
    rollout::Target,
    ui::{
        keys::Action,
        link::EngineCommand,
        modal::{
            Modal,
            prompt::{Prompt, Purpose},
            question::Question,
        },
        overview::Overview,
        panes::{Logs, Pane, Revisions, Topic},
        rollout::RolloutScreen,
        widgets::{Filter, Motion},
    },
};

impl App {
    pub(super) fn act(&mut self, action: Action) {
        let running = self.world.scene().running().next().is_some();
        match action {
            Action::Cancel if self.filter().is_some_and(|filter| !filter.is_empty()) => {
                self.set_filter(Filter::default())
            }
            Action::Cancel | Action::Back if self.pane.is_some() => self.pane = None,
            Action::Cancel | Action::Back if self.rollout.is_some() => self.rollout = None,
            Action::Cancel => {}
            Action::Back | Action::Quit if running => self.modal = Some(Modal::Question(Question::Quit)),
            Action::Back | Action::Quit => self.effects.push(Effect::Quit),
            Action::Suspend if running => {
                self.remark("Suspending would stall what is running. Hold it with `p` first.")
            }
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Filter if self.filter().is_some() => {
                self.set_filter(Filter::default());
                self.modal = Some(Modal::Prompt(Prompt::new(Purpose::Filter)));
            }
            Action::Command => self.modal = Some(Modal::Prompt(Prompt::new(Purpose::Command))),
            Action::Help => self.pane = Some(Pane::reading(Topic::Help)),
            Action::OwnLog => self.pane = Some(Pane::OwnLog(Default::default())),
            Action::Budgets => self.pane = Some(Pane::Budgets(Default::default())),
            Action::Nodes => self.open(Target::new(&nodes::PROFILE, "", "")),
            Action::History => {
                self.pane = Some(Pane::reading(Topic::History(None)));
                self.send(EngineCommand::ReadHistory);
            }
            _ if self.act_on_pane(action) => {}
            _ if self.rollout.is_some() => self.act_on_rollout(action),
            _ => self.act_on_overview(action),
        }
    }

    /// Returns whether the key stops here. A pane lets through the acts, and the keys of other panes.
    fn act_on_pane(&mut self, action: Action) -> bool {
        match (&mut self.pane, action) {
            (None, _) => return false,
            (Some(pane), Action::Go(motion)) => pane.go(motion),
            (Some(Pane::Logs(logs)), Action::Follow) if logs.scroll.following => {
                logs.scroll.following = false
            }
            (Some(Pane::Logs(logs)), Action::Follow) => logs.scroll.go(Motion::Bottom),
            (Some(Pane::Logs(logs)), Action::Previous) => logs.toggle_previous(),
            (Some(Pane::Logs(logs)), Action::Container) if logs.pod.containers.len() > 1 => {
                logs.next_container()
            }
            (Some(Pane::Budgets(_)), _) => {}
            (Some(_), _) => return self.rollout.is_none() || !action.passes_through_panes(),
        }
        true
    }

    fn act_on_overview(&mut self, action: Action) {
        match action {
            Action::Go(motion) => self.overview.table.cursor.go(motion),
            Action::Open => {
                self.overview.table.cursor.riding_top = false;
                self.overview
                    .table
                    .cursor
                    .selected()
                    .cloned()
                    .into_iter()
                    .for_each(|target| self.open(target));
            }
            _ if action.passes_through_panes() => self.remark("Open a rollout with `enter` first."),
            _ => {}
        }
    }

    fn act_on_rollout(&mut self, action: Action) {
        let Some(screen) = &mut self.rollout else { return };
        let Some(rollout) = screen.rollout() else { return };
        let topic = match action {
            Action::Start => return self.ask(Verb::Start),
            Action::Approve => return self.ask(Verb::Approve),
            Action::Replace => return self.ask(Verb::Replace),
            Action::Abort => return self.ask(Verb::Abort),
            Action::Release => return self.ask(Verb::Release),
            Action::Drain => return self.ask(Verb::Drain),
            Action::Uncordon => return self.ask(Verb::Uncordon),
            Action::Hold => return self.hold(),
            Action::Wider | Action::Narrower | Action::Dequeue => return self.steer(action),
            Action::Suggest => {
                let command = EngineCommand::Suggest(screen.target.clone());
                return self.send(command);
            }
            Action::Diff => return self.pane = Some(Pane::Revisions(Revisions::of(rollout))),
            Action::Logs => {
                return match screen.selected_pod() {
                    Some(pod) => self.pane = Some(Pane::Logs(Logs::of(pod.clone()))),
                    None => self.remark("There is no pod here to read the logs of."),
                };
            }
            Action::Details => Topic::Details {
                unit: screen.selected().map(|unit| unit.name.clone()),
                pod: screen.units.selected_row_pod(rollout).map(|pod| pod.meta.uid.clone()),
            },
            Action::WhatIf => Topic::WhatIf,
            Action::Events => Topic::Activity,
            Action::Traffic => Topic::Traffic,
            Action::Output => Topic::Output,
            _ => return screen.act(action, self.world.scene()),
        };
        self.pane = Some(Pane::reading(topic));
    }

    pub(super) fn open(&mut self, target: Target) {
        self.pane = None;
        if self.open_target() != Some(&target) {
            self.rollout = Some(RolloutScreen::new(target));
        }
    }

    pub(super) fn show_overview_afresh(&mut self) {
        (self.summaries, self.overview, self.rollout) = (Arc::default(), Overview::new(), None);
        self.pane.take_if(|pane| !matches!(pane, Pane::Budgets(_)));
    }

    /// The filter of what is in front, if that can have one.
    pub(super) fn filter(&self) -> Option<&Filter> {
        match (&self.pane, &self.rollout) {
            (Some(pane), _) => pane.filter(),
            (None, Some(screen)) => Some(&screen.units.filter),
            (None, None) => Some(&self.overview.filter),
        }
    }

    pub(super) fn set_filter(&mut self, filter: Filter) {
        match (self.filter() == Some(&filter), &mut self.pane, &mut self.rollout) {
            (true, ..) => {}
            (_, Some(pane), _) => pane.set_filter(filter),
            (_, None, Some(screen)) => {
                screen.units.filter = filter;
                screen.rearrange(self.world.scene());
            }
            (_, None, None) => {
                self.overview.filter = filter;
                self.overview.refresh(&self.summaries);
            }
        }
    }
}
