//! Sends each key, click and paste to whatever is in front.

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::{App, Effect, writes::TYPING_PAUSE};
use crate::ui::{
    canvas::Hit,
    engine_client::EngineCommand,
    keys::KeyAction,
    modal::{
        Modal, ModalResponse, Press,
        picker::PickerKind,
        prompt::{Prompt, PromptKind},
        question::Question,
    },
    playbook_client::PlaybookCommand,
    widgets::{Filter, Motion},
};

impl App {
    pub(super) fn on_events(&mut self, events: Vec<Event>) {
        let deliberate = self.hits.is_some() && events.len() == 1;
        // A filter is applied once for a burst of letters, and before anything that could depend on it.
        let mut refilter = false;
        for event in events {
            let typing =
                |modal: &Modal| matches!(modal, Modal::Prompt(Prompt { purpose: PromptKind::Filter, .. }));
            let reply = match event {
                Event::Key(key) if key.kind != KeyEventKind::Release => {
                    self.on_press(Press { key, deliberate })
                }
                Event::Paste(text) => self.on_paste(&text),
                Event::Mouse(mouse) => self.on_mouse(mouse),
                _ => ModalResponse::Stay,
            };
            match reply {
                ModalResponse::Changed if self.modal.as_ref().is_some_and(typing) => refilter = true,
                ModalResponse::Changed => self.on_change(),
                ModalResponse::Confirm => self.on_confirm(),
                ModalResponse::Cancel => self.on_cancel(),
                ModalResponse::Stay => {}
            }
        }
        if refilter {
            self.on_change();
        }
    }

    fn on_press(&mut self, press: Press) -> ModalResponse {
        self.flash = None;
        match (KeyAction::of(press.key), &mut self.modal) {
            (Some(KeyAction::Quit), Some(Modal::Question(Question::Quit))) => return ModalResponse::Confirm,
            (Some(action @ (KeyAction::Quit | KeyAction::Suspend)), _) | (Some(action), None) => {
                self.act(action)
            }
            (None, None) => {}
            (_, Some(Modal::Prompt(prompt))) => return prompt.press(press.key),
            (_, Some(Modal::Picker(picker))) => return picker.press(press.key),
            (_, Some(Modal::Question(question))) => return question.press(press),
            (_, Some(Modal::Write(dialog))) => return dialog.press(press),
        }
        ModalResponse::Stay
    }

    fn on_paste(&mut self, text: &str) -> ModalResponse {
        match &mut self.modal {
            Some(Modal::Prompt(prompt)) => prompt.field.paste(text),
            Some(Modal::Picker(picker)) => picker.paste(text),
            Some(Modal::Write(dialog)) => return dialog.paste(text),
            Some(Modal::Question(_)) | None => return ModalResponse::Stay,
        }
        ModalResponse::Changed
    }

    fn on_mouse(&mut self, mouse: MouseEvent) -> ModalResponse {
        let motion = match mouse.kind {
            MouseEventKind::ScrollUp => Motion::Up,
            MouseEventKind::ScrollDown => Motion::Down,
            MouseEventKind::Down(MouseButton::Left) => {
                let hit = self.hits.as_ref().and_then(|hits| hits.at(Position::new(mouse.column, mouse.row)));
                return hit.cloned().map_or(ModalResponse::Stay, |hit| self.on_click(hit));
            }
            _ => return ModalResponse::Stay,
        };
        match &mut self.modal {
            Some(Modal::Picker(picker)) => {
                picker.cursor.go(motion);
                return ModalResponse::Changed;
            }
            Some(Modal::Write(dialog)) => dialog.scroll(motion),
            Some(Modal::Question(_)) => {}
            Some(Modal::Prompt(_)) | None => self.act(KeyAction::Go(motion)),
        }
        ModalResponse::Stay
    }

    /// A click selects, and a click on what is selected opens it.
    fn on_click(&mut self, hit: Hit) -> ModalResponse {
        let again = match (hit, &mut self.modal, &mut self.pane, &mut self.rollout) {
            (Hit::Row(row), Some(Modal::Picker(picker)), ..) => {
                return if picker.cursor.click(row) {
                    ModalResponse::Confirm
                } else {
                    ModalResponse::Changed
                };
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
            (Hit::Row(leg), _, None, None)
                if let (Some(screen), None) = (&mut self.playbook, &self.release) =>
            {
                screen.click(leg)
            }
            (Hit::Row(row), _, None, None) => self.overview.table.cursor.click(row),
            (Hit::Unit(unit), _, _, screen) => {
                screen.iter_mut().for_each(|screen| screen.units.select(unit.clone()));
                false
            }
        };
        if again {
            self.act(KeyAction::Open);
        }
        ModalResponse::Stay
    }

    fn on_change(&mut self) {
        match &mut self.modal {
            Some(Modal::Prompt(Prompt { purpose: PromptKind::Filter, field })) => {
                let filter = Filter::new(field.text());
                self.set_filter(filter);
            }
            Some(Modal::Picker(picker))
                if picker.subject == PickerKind::Theme && picker.cursor.selected().is_some() =>
            {
                picker.error =
                    self.appearance.preview(picker.choice()).err().map(|error| format!("{error:#}"));
            }
            Some(Modal::Write(_)) => self.propose(TYPING_PAUSE),
            _ => {}
        }
    }

    fn on_confirm(&mut self) {
        match self.modal.take() {
            Some(Modal::Prompt(Prompt { purpose: PromptKind::Filter, field })) => {
                self.set_filter(Filter::new(field.text()))
            }
            Some(Modal::Prompt(Prompt { purpose: PromptKind::Command, field })) => {
                self.run_command(field.text())
            }
            Some(Modal::Picker(picker)) => self.choose(picker.subject, picker.choice()),
            Some(Modal::Question(Question::Quit)) => self.effects.push(Effect::Quit),
            Some(Modal::Question(Question::Switch(context))) => self.connect(context),
            Some(Modal::Question(Question::Widen(operation, width))) => {
                self.send(EngineCommand::SetWidth(operation, width))
            }
            Some(Modal::Write(mut dialog)) => {
                if let Some((itinerary, accepted)) = dialog.take_itinerary() {
                    self.send(EngineCommand::Playbook(PlaybookCommand::Execute(
                        dialog.request_id,
                        Box::new(itinerary),
                        accepted,
                    )));
                } else if let Some(approved) = dialog.take_approval() {
                    self.send(EngineCommand::Execute(dialog.request_id, Box::new(approved)));
                }
                self.modal = Some(Modal::Write(dialog));
            }
            None => {}
        }
    }

    fn on_cancel(&mut self) {
        match self.modal.take() {
            Some(Modal::Prompt(Prompt { purpose: PromptKind::Filter, .. })) => {
                self.set_filter(Filter::default())
            }
            Some(Modal::Picker(_)) => self.appearance.revert(),
            _ => {}
        }
    }
}
