//! What opens over a screen, to be read and then closed.

mod budgets;
mod details;
mod evidence;
mod help;
mod history;
mod logs;
pub mod own_log;
mod preflight;
mod revisions;
mod text_pane;
mod watches;

pub use budgets::Budgets;
pub use evidence::Evidence;
pub use logs::Logs;
use own_log::OwnLog;
use ratatui::layout::Rect;
pub use revisions::Revisions;
pub use text_pane::{TextPane, Topic};

use super::{
    canvas::Canvas,
    keys::KeyAction,
    rollout::RolloutScreen,
    screen_data::ScreenData,
    styled_text::{muted, styled},
    theme::Role,
    widgets::{Filter, Motion},
};
use crate::engine::Screen;

#[derive(Debug)]
pub enum Pane {
    TextPane(TextPane),
    Revisions(Revisions),
    Evidence(Evidence),
    Logs(Logs),
    Budgets(Budgets),
    OwnLog(OwnLog),
}

impl Pane {
    pub fn text(topic: Topic) -> Self {
        Self::TextPane(TextPane::new(topic))
    }

    /// Whether the sentence about a rollout belongs above it.
    pub fn concerns_a_rollout(&self) -> bool {
        match self {
            Self::TextPane(pane) => !matches!(
                pane.topic,
                Topic::Help
                    | Topic::History(_)
                    | Topic::Preflight(..)
                    | Topic::PlaybookPreflight(..)
                    | Topic::Watches
            ),
            Self::Revisions(_) | Self::Evidence(_) | Self::Logs(_) => true,
            Self::Budgets(_) | Self::OwnLog(_) => false,
        }
    }

    /// Whether the header should name the cluster that it was read from.
    pub fn concerns_a_cluster(&self) -> bool {
        !matches!(
            self,
            Self::OwnLog(_)
                | Self::TextPane(TextPane { topic: Topic::Help | Topic::PlaybookPreflight(..), .. })
        )
    }

    pub fn go(&mut self, motion: Motion) {
        match self {
            Self::TextPane(TextPane { scroll, .. }) | Self::Logs(Logs { scroll, .. }) => scroll.go(motion),
            Self::Revisions(pane) => pane.go(motion),
            Self::Evidence(pane) => pane.cursor.go(motion),
            Self::Budgets(pane) => pane.table.cursor.go(motion),
            Self::OwnLog(pane) => pane.go(motion),
        }
    }

    pub fn click(&mut self, row: usize) {
        match self {
            Self::Revisions(pane) => drop(pane.table.cursor.click(row)),
            Self::Evidence(pane) => drop(pane.cursor.click(row)),
            Self::Budgets(pane) => drop(pane.table.cursor.click(row)),
            _ => {}
        }
    }

    /// `None` for a pane that cannot be filtered.
    pub fn filter(&self) -> Option<&Filter> {
        match self {
            Self::TextPane(TextPane { filter, .. }) | Self::Budgets(Budgets { filter, .. }) => Some(filter),
            Self::Logs(pane) => Some(pane.filter()),
            Self::Revisions(_) | Self::Evidence(_) | Self::OwnLog(_) => None,
        }
    }

    pub fn set_filter(&mut self, new: Filter) {
        match self {
            Self::TextPane(TextPane { filter, .. }) | Self::Budgets(Budgets { filter, .. }) => *filter = new,
            Self::Logs(pane) => pane.set_filter(new),
            Self::Revisions(_) | Self::Evidence(_) | Self::OwnLog(_) => {}
        }
    }

    pub fn available_actions(&self) -> Vec<KeyAction> {
        let own: &[KeyAction] = match self {
            Self::Logs(logs) if logs.pod.containers.len() > 1 => {
                &[KeyAction::Follow, KeyAction::Previous, KeyAction::Container]
            }
            Self::Logs(_) => &[KeyAction::Follow, KeyAction::Previous],
            _ => &[KeyAction::Go(Motion::Down), KeyAction::Go(Motion::Up)],
        };
        own.iter().copied().chain(self.filter().map(|_| KeyAction::Filter)).collect()
    }

    pub fn draw(
        &mut self,
        canvas: &mut Canvas,
        area: Rect,
        data: ScreenData,
        screen: Option<&RolloutScreen>,
    ) {
        match self {
            Self::TextPane(pane) => pane.draw(canvas, area, data, screen),
            Self::Logs(pane) => pane.draw(canvas, area),
            Self::OwnLog(pane) => {
                data.clock.keep_ticking();
                pane.draw(canvas, area);
            }
            Self::Revisions(pane) => match screen.and_then(RolloutScreen::rollout) {
                Some(rollout) => pane.draw(canvas, area, rollout, data.clock),
                None => canvas.centred(area, &muted("The rollout is gone.")),
            },
            Self::Evidence(pane) => match screen.and_then(RolloutScreen::rollout) {
                Some(rollout) => pane.draw(canvas, area, rollout, data.clock),
                None => canvas.centred(area, &muted("The rollout is gone.")),
            },
            Self::Budgets(pane) => match (&data.view.screen, data.matches_focus) {
                (Screen::Budgets(rows), true) if !rows.is_empty() || data.is_live() => {
                    pane.draw(
                        canvas,
                        area,
                        rows,
                        &muted(format!("No disruption budget in {}.", data.session.scope())),
                    );
                }
                (Screen::Unavailable(cause), true) => {
                    pane.draw(canvas, area, &[], &styled(Role::Warning, format!("Unknown: {cause}")))
                }
                _ => pane.draw(canvas, area, &[], &muted(data.loading())),
            },
        }
    }
}
