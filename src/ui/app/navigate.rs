//! What each key does when no modal has it.

use std::{mem, sync::Arc};

use super::{App, Effect};
use crate::{
    kinds::{self, Verb, nodes},
    rollout::Target,
    ui::{
        engine_client::EngineCommand,
        keys::KeyAction,
        modal::{
            Modal,
            prompt::{Prompt, PromptKind},
            question::Question,
        },
        overview::OverviewScreen,
        panes::{Evidence, Logs, Pane, Revisions, Topic},
        release::ReleaseScreen,
        rollout::RolloutScreen,
        widgets::{Filter, Motion},
    },
};

impl App {
    pub(super) fn act(&mut self, action: KeyAction) {
        if !self.act_on_grid(action) {
            self.act_anywhere(action);
        }
    }

    pub(super) fn act_anywhere(&mut self, action: KeyAction) {
        let running = self.shared.screen_data().is_busy();
        match action {
            KeyAction::Cancel if self.filter().is_some_and(|filter| !filter.is_empty()) => {
                self.set_filter(Filter::default())
            }
            KeyAction::Cancel | KeyAction::Back if self.pane.is_some() => self.pane = None,
            KeyAction::Cancel | KeyAction::Back if self.rollout.is_some() => self.rollout = None,
            KeyAction::Cancel | KeyAction::Back if self.release.is_some() => self.close_release(),
            KeyAction::Cancel => {}
            KeyAction::Back | KeyAction::Quit if running => {
                self.modal = Some(Modal::Question(Question::Quit))
            }
            KeyAction::Back | KeyAction::Quit => self.effects.push(Effect::Quit),
            KeyAction::Suspend if running => {
                self.flash_message("Suspending would stall what is running. Hold it with `p` first.")
            }
            KeyAction::Suspend => self.effects.push(Effect::Suspend),
            KeyAction::Filter if self.filter().is_some() => {
                self.set_filter(Filter::default());
                self.modal = Some(Modal::Prompt(Prompt::new(PromptKind::Filter)));
            }
            KeyAction::Command => self.modal = Some(Modal::Prompt(Prompt::new(PromptKind::Command))),
            KeyAction::Help => self.pane = Some(Pane::text(Topic::Help)),
            KeyAction::OwnLog => self.pane = Some(Pane::OwnLog(Default::default())),
            KeyAction::Budgets => self.pane = Some(Pane::Budgets(Default::default())),
            KeyAction::Nodes => self.open(Target::new(&nodes::PROFILE, "", "")),
            KeyAction::Preflight => self.open_preflight(None),
            KeyAction::History => {
                self.pane = Some(Pane::text(Topic::History(None)));
                self.send(EngineCommand::ReadHistory);
            }
            _ if self.act_on_pane(action) => {}
            _ if self.rollout.is_some() => self.act_on_rollout(action),
            _ => self.act_on_overview(action),
        }
    }

    /// Returns whether the key stops here. A pane passes on the write keys, and those that open other panes.
    fn act_on_pane(&mut self, action: KeyAction) -> bool {
        match (&mut self.pane, action) {
            (None, _) => return false,
            (Some(pane), KeyAction::Go(motion)) => pane.go(motion),
            (Some(Pane::Logs(logs)), KeyAction::Follow) if logs.scroll.following => {
                logs.scroll.following = false
            }
            (Some(Pane::Logs(logs)), KeyAction::Follow) => logs.scroll.go(Motion::Bottom),
            (Some(Pane::Logs(logs)), KeyAction::Previous) => logs.toggle_previous(),
            (Some(Pane::Logs(logs)), KeyAction::Container) if logs.pod.containers.len() > 1 => {
                logs.next_container()
            }
            (Some(Pane::Budgets(_)), _) => {}
            (Some(_), _) => return self.rollout.is_none() || !action.passes_through_panes(),
        }
        true
    }

    fn act_on_overview(&mut self, action: KeyAction) {
        match action {
            KeyAction::Go(motion) => self.overview.table.cursor.go(motion),
            KeyAction::Open => {
                self.overview.table.cursor.pinned_to_top = false;
                self.overview
                    .table
                    .cursor
                    .selected()
                    .cloned()
                    .into_iter()
                    .for_each(|target| self.open(target));
            }
            KeyAction::Approve if self.release.is_some() => self.open_write_dialog(Verb::Approve),
            KeyAction::Abort if self.release.is_some() => self.open_write_dialog(Verb::Abort),
            KeyAction::Release if self.release.is_some() => self.open_write_dialog(Verb::Release),
            KeyAction::Hold if self.release.is_some() => self.hold(),
            _ if action.passes_through_panes() => self.flash_message("Open a rollout with `enter` first."),
            _ => {}
        }
    }

    fn act_on_rollout(&mut self, action: KeyAction) {
        let Some(screen) = &mut self.rollout else { return };
        let Some(rollout) = screen.rollout() else { return };
        let topic = match action {
            KeyAction::Start => return self.open_write_dialog(Verb::Start),
            KeyAction::Approve => return self.open_write_dialog(Verb::Approve),
            KeyAction::Replace => return self.open_write_dialog(Verb::Replace),
            KeyAction::Abort => return self.open_write_dialog(Verb::Abort),
            KeyAction::Release => return self.open_write_dialog(Verb::Release),
            KeyAction::Drain => return self.open_write_dialog(Verb::Drain),
            KeyAction::Uncordon => return self.open_write_dialog(Verb::Uncordon),
            KeyAction::Hold => return self.hold(),
            KeyAction::Wider | KeyAction::Narrower | KeyAction::Dequeue => {
                return self.adjust_operation(action);
            }
            KeyAction::Suggest => {
                let command = EngineCommand::Suggest(screen.target.clone());
                return self.send(command);
            }
            KeyAction::Diff => return self.pane = Some(Pane::Revisions(Revisions::of(rollout))),
            KeyAction::Evidence => return self.pane = Some(Pane::Evidence(Evidence::of(rollout))),
            KeyAction::Logs => {
                return match screen.selected_pod() {
                    Some(pod) => self.pane = Some(Pane::Logs(Logs::of(pod.clone()))),
                    None => self.flash_message("There is no pod here to read the logs of."),
                };
            }
            KeyAction::Details => Topic::Details {
                unit: screen.selected().map(|unit| unit.name.clone()),
                pod: screen.units.selected_row_pod(rollout).map(|pod| pod.meta.uid.clone()),
            },
            KeyAction::WhatIf => Topic::WhatIf,
            KeyAction::Events => Topic::Activity,
            KeyAction::Traffic => Topic::Traffic,
            KeyAction::Output => Topic::Output,
            _ => return screen.act(action, self.shared.screen_data()),
        };
        self.pane = Some(Pane::text(topic));
    }

    pub(super) fn open(&mut self, target: Target) {
        self.pane = None;
        if kinds::release::is_release(&target) {
            self.close_release();
            let underneath =
                (mem::replace(&mut self.overview, OverviewScreen::new()), mem::take(&mut self.summaries));
            (self.release, self.rollout) =
                (Some(ReleaseScreen { target, members: Arc::default(), underneath }), None);
        } else if self.open_target() != Some(&target) {
            self.rollout = Some(RolloutScreen::new(target));
        }
    }

    pub(super) fn close_release(&mut self) {
        if let Some(screen) = self.release.take() {
            (self.overview, self.summaries) = screen.underneath;
        }
    }

    pub(super) fn show_overview_afresh(&mut self) {
        self.release = None;
        (self.summaries, self.overview, self.rollout) = (Arc::default(), OverviewScreen::new(), None);
        self.pane.take_if(|pane| !matches!(pane, Pane::Budgets(_)));
    }

    /// The filter of what is in front, if that can have one.
    pub(super) fn filter(&self) -> Option<&Filter> {
        match (&self.pane, &self.rollout) {
            (Some(pane), _) => pane.filter(),
            (None, Some(screen)) => Some(&screen.units.filter),
            (None, None) => self.grid().is_none().then_some(&self.overview.filter),
        }
    }

    pub fn set_filter(&mut self, filter: Filter) {
        match (self.filter() == Some(&filter), &mut self.pane, &mut self.rollout) {
            (true, ..) => {}
            (_, Some(pane), _) => pane.set_filter(filter),
            (_, None, Some(screen)) => {
                screen.units.filter = filter;
                screen.rearrange(self.shared.screen_data());
            }
            (_, None, None) => {
                self.overview.filter = filter;
                self.overview.refresh(&self.summaries);
            }
        }
    }
}
