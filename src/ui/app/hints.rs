//! The last line: the keys that work now.

use ratatui::layout::Rect;

use super::App;
use crate::ui::{
    canvas::{Canvas, Hit, cells, take_left, take_right},
    keys::KeyAction,
    modal,
};

impl App {
    pub(super) fn draw_hints(&self, canvas: &mut Canvas, mut line: Rect) {
        let filtered = self.filter().is_some_and(|filter| !filter.is_empty());
        let (available_actions, leave) = match (&self.pane, &self.rollout) {
            (Some(pane), _) => (pane.available_actions(), KeyAction::Cancel),
            (None, Some(screen)) => (screen.available_actions(self.shared.screen_data()), KeyAction::Cancel),
            (None, None) if let Some(release) = &self.release => {
                (release.available_actions(self.shared.screen_data()), KeyAction::Cancel)
            }
            (None, None) if let Some(playbook) = self.grid() => {
                (playbook.available_actions(self.shared.screen_data()), KeyAction::Back)
            }
            (None, None) => {
                let open = self.overview.table.cursor.selected().map(|_| KeyAction::Open);
                let always = [
                    KeyAction::Filter,
                    KeyAction::Nodes,
                    KeyAction::Budgets,
                    KeyAction::History,
                    KeyAction::Command,
                    KeyAction::Preflight,
                ];
                (
                    open.into_iter().chain(always).collect(),
                    if filtered { KeyAction::Cancel } else { KeyAction::Back },
                )
            }
        };
        let hint = |action: KeyAction| {
            let word = match action {
                KeyAction::Cancel if filtered => "clear",
                KeyAction::Open if self.rollout.is_some() => "pods",
                _ => action.hint(),
            };
            modal::hints([(action.key().as_str(), word)])
        };
        let gap = if line.width < 100 { 2 } else { 3 };
        let mut put = |place: Rect, action: KeyAction| {
            canvas.line(place, &hint(action));
            canvas.hits.add(place, Hit::Hint(action));
        };
        for action in [KeyAction::Help, leave] {
            put(take_right(&mut line, cells(hint(action).width())), action);
            take_right(&mut line, gap);
        }
        for action in available_actions {
            let width = cells(hint(action).width());
            if width > line.width {
                break;
            }
            put(take_left(&mut line, width), action);
            take_left(&mut line, gap);
        }
    }
}
