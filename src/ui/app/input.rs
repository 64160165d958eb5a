//! Sends each key, click and paste to whatever is in front.

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::{App, Effect, acts::TYPING_PAUSE};
use crate::ui::{
    canvas::Hit,
    keys::Action,
    link::EngineCommand,
    modal::{
        Modal, Press, Reply,
        picker::Subject,
        prompt::{Prompt, Purpose},
        question::Question,
    },
    widgets::{Filter, Motion},
};

impl App {
    pub(super) fn on_events(&mut self, events: Vec<Event>) {
        let deliberate = self.hits.is_some() && events.len() == 1;
        // A filter is applied once for a burst of letters, and before anything that could depend on it.
        let mut refilter = false;
        for event in events {
            let typing =
                |modal: &Modal| matches!(modal, Modal::Prompt(Prompt { purpose: Purpose::Filter, .. }));
            let reply = match event {
                Event::Key(key) if key.kind != KeyEventKind::Release => {
                    self.on_press(Press { key, deliberate })
                }
                Event::Paste(text) => self.on_paste(&text),
                Event::Mouse(mouse) => self.on_mouse(mouse),
                _ => Reply::Stay,
            };
            match reply {
                Reply::Changed if self.modal.as_ref().is_some_and(typing) => refilter = true,
                Reply::Changed => self.on_change(),
                Reply::Confirm => self.on_confirm(),
                Reply::Cancel => self.on_cancel(),
                Reply::Stay => {}
            }
        }
        if refilter {
            self.on_change();
        }
    }

    fn on_press(&mut self, press: Press) -> Reply {
        self.flash = None;
        match (Action::of(press.key), &mut self.modal) {
            (Some(Action::Quit), Some(Modal::Question(Question::Quit))) => return Reply::Confirm,
            (Some(action @ (Action::Quit | Action::Suspend)), _) | (Some(action), None) => self.act(action),
            (None, None) => {}
            (_, Some(Modal::Prompt(prompt))) => return prompt.press(press.key),
            (_, Some(Modal::Picker(picker))) => return picker.press(press.key),
            (_, Some(Modal::Question(question))) => return question.press(press),
            (_, Some(Modal::Write(dialog))) => return dialog.press(press),
        }
        Reply::Stay
    }

    fn on_paste(&mut self, text: &str) -> Reply {
        match &mut self.modal {
            Some(Modal::Prompt(prompt)) => prompt.field.paste(text),
            Some(Modal::Picker(picker)) => picker.paste(text),
            Some(Modal::Write(dialog)) => return dialog.paste(text),
            Some(Modal::Question(_)) | None => return Reply::Stay,
        }
        Reply::Changed
    }

    fn on_mouse(&mut self, mouse: MouseEvent) -> Reply {
        let motion = match mouse.kind {
            MouseEventKind::ScrollUp => Motion::Up,
            MouseEventKind::ScrollDown => Motion::Down,
            MouseEventKind::Down(MouseButton::Left) => {
                let hit = self.hits.as_ref().and_then(|hits| hits.at(Position::new(mouse.column, mouse.row)));
                return hit.cloned().map_or(Reply::Stay, |hit| self.on_click(hit));
            }
            _ => return Reply::Stay,
        };
        match &mut self.modal {
            Some(Modal::Picker(picker)) => {
                picker.cursor.go(motion);
                return Reply::Changed;
            }
            Some(Modal::Write(dialog)) => dialog.scroll(motion),
            Some(Modal::Question(_)) => {}
            Some(Modal::Prompt(_)) | None => self.act(Action::Go(motion)),
        }
        Reply::Stay
    }

    /// A click selects, and a click on what is selected opens it.
    fn on_click(&mut self, hit: Hit) -> Reply {
        let again = match (hit, &mut self.modal, &mut self.pane, &mut self.rollout) {
            (Hit::Row(row), Some(Modal::Picker(picker)), ..) => {
                return if picker.cursor.click(row) { Reply::Confirm } else { Reply::Changed };
            }
            (_, Some(_), ..) => false,
            (Hit::Hint(action), ..) => {
                self.flash = None;
                self.act(action);
                false
            }
            (Hit::Row(row), _, Some(pane), _) => {
                pane.click(row);
                false
            }
            (Hit::Row(row), _, None, Some(screen)) => screen.units.click(row),
            (Hit::Row(row), _, None, None) => self.overview.table.cursor.click(row),
            (Hit::Unit(unit), _, _, screen) => {
                screen.iter_mut().for_each(|screen| screen.units.select(unit.clone()));
                false
            }
        };
        if again {
            self.act(Action::Open);
        }
        Reply::Stay
    }

    fn on_change(&mut self) {
        match &mut self.modal {
            Some(Modal::Prompt(Prompt { purpose: Purpose::Filter, field })) => {
                let filter = Filter::new(field.text());
                self.set_filter(filter);
            }
            Some(Modal::Picker(picker))
                if picker.subject == Subject::Theme && picker.cursor.selected().is_some() =>
            {
                picker.trouble =
                    self.appearance.preview(picker.choice()).err().map(|error| format!("{error:#}"));
            }
            Some(Modal::Write(_)) => self.propose(TYPING_PAUSE),
            _ => {}
        }
    }

    fn on_confirm(&mut self) {
        match self.modal.take() {
            Some(Modal::Prompt(Prompt { purpose: Purpose::Filter, field })) => {
                self.set_filter(Filter::new(field.text()))
            }
            Some(Modal::Prompt(Prompt { purpose: Purpose::Command, field })) => {
                self.run_command(field.text())
            }
            Some(Modal::Picker(picker)) => self.choose(picker.subject, picker.choice()),
            Some(Modal::Question(Question::Quit)) => self.effects.push(Effect::Quit),
            Some(Modal::Question(Question::Switch(context))) => self.connect(context),
            Some(Modal::Question(Question::Widen(operation, width))) => {
                self.send(EngineCommand::SetWidth(operation, width))
            }
            Some(Modal::Write(mut dialog)) => {
                if let Some(approved) = dialog.take_approval() {
                    self.send(EngineCommand::Execute(dialog.ticket, Box::new(approved)));
                }
                self.modal = Some(Modal::Write(dialog));
            }
            None => {}
        }
    }

    fn on_cancel(&mut self) {
        match self.modal.take() {
            Some(Modal::Prompt(Prompt { purpose: Purpose::Filter, .. })) => {
                self.set_filter(Filter::default())
            }
            Some(Modal::Picker(_)) => self.appearance.revert(),
            _ => {}
        }
    }
}
