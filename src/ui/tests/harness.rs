//! A console with no terminal and no engine.

use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use jiff::tz::TimeZone;
use ratatui::{Terminal, backend::TestBackend};

use super::fixtures;
use crate::{
    engine::{Screen, View},
    plan::Proposal,
    ui::{
        app::{App, Effect, Message},
        appearance::Appearance,
        clock::DisplayClock,
        engine_client::{EngineCommand, RequestDraft, RequestId},
        fit,
        screen_data::Session,
        theme::{Catalog, Depth},
    },
};

pub struct TestConsole {
    pub app: App,
    pub terminal: Terminal<TestBackend>,
    pub effects: Vec<Effect>,
}

pub fn key(key: char) -> Event {
    let (code, modifiers) = match key {
        '⏎' => (KeyCode::Enter, KeyModifiers::NONE),
        '⇥' => (KeyCode::Tab, KeyModifiers::NONE),
        '⇤' => (KeyCode::BackTab, KeyModifiers::SHIFT),
        '⎋' => (KeyCode::Esc, KeyModifiers::NONE),
        '⌫' => (KeyCode::Backspace, KeyModifiers::NONE),
        '↓' => (KeyCode::Down, KeyModifiers::NONE),
        '→' => (KeyCode::Right, KeyModifiers::NONE),
        '⇟' => (KeyCode::PageDown, KeyModifiers::NONE),
        '\0' => (KeyCode::Char(' '), KeyModifiers::CONTROL),
        '\x01'..='\x1a' => (KeyCode::Char(char::from(key as u8 + b'a' - 1)), KeyModifiers::CONTROL),
        _ => (KeyCode::Char(key), KeyModifiers::NONE),
    };
    Event::Key(KeyEvent::new(code, modifiers))
}

pub fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
    Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
}

impl TestConsole {
    /// Opens on whatever `view` is about.
    pub fn new((width, height): (u16, u16), view: View) -> Self {
        let session = Session {
            context: "prod-eu-1".into(),
            server: "https://10.0.0.1:6443".into(),
            contexts: vec!["prod-eu-1".into(), "staging".into()],
            ..Session::default()
        };
        let target =
            if let Screen::Rollout(shown) = &view.screen { Some(shown.rollout.target.clone()) } else { None };
        let appearance = Appearance::new(Catalog::default(), Depth::Full, None, false).unwrap();
        let app =
            App::new(session, appearance, DisplayClock::new(fixtures::now(), TimeZone::UTC), target, false);
        let terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let mut console = Self { app, terminal, effects: Vec::new() };
        console.send(Message::Nothing).show(view);
        console
    }

    pub fn send(&mut self, message: Message) -> &mut Self {
        self.effects.extend(self.app.update(message));
        self.terminal.draw(|frame| self.app.draw(frame)).unwrap();
        self
    }

    pub fn show(&mut self, view: View) -> &mut Self {
        self.send(Message::View(Arc::new(view)))
    }

    /// One key at a time, with a frame after each.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        keys.chars().fold(self, |console, one| console.send(Message::Events(vec![key(one)])))
    }

    /// All at once, as a terminal without bracketed paste delivers pasted text.
    pub fn burst(&mut self, keys: &str) -> &mut Self {
        self.send(Message::Events(keys.chars().map(key).collect()))
    }

    pub fn click_on(&mut self, text: &str) -> &mut Self {
        let screen = self.text();
        let found = screen
            .lines()
            .zip(0..)
            .filter_map(|(line, row)| Some((fit::width(&line[..line.find(text)?]), row)));
        let (column, row) = found.last().unwrap_or_else(|| panic!("no {text:?} in\n{screen}"));
        let click = mouse(MouseEventKind::Down(MouseButton::Left), column.try_into().unwrap(), row);
        self.send(Message::Events(vec![click]))
    }

    pub fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.terminal.backend_mut().resize(width, height);
        self.send(Message::Nothing)
    }

    pub fn engine_commands(&self) -> impl DoubleEndedIterator<Item = &EngineCommand> {
        self.effects
            .iter()
            .filter_map(|effect| if let Effect::Ask(command) = effect { Some(command) } else { None })
    }

    /// The latest request for a plan.
    pub fn values(&self) -> Option<(RequestId, &RequestDraft)> {
        self.engine_commands().rev().find_map(|command| match command {
            EngineCommand::Propose(request_id, draft, _) => Some((*request_id, draft.as_ref())),
            _ => None,
        })
    }

    pub fn propose(&mut self, proposal: Proposal) -> &mut Self {
        let request_id = self.values().map(|(request_id, _)| request_id).unwrap_or_default();
        self.send(Message::Proposed(request_id, Ok(Box::new(proposal))))
    }

    pub fn executed(&self) -> usize {
        self.engine_commands().filter(|command| matches!(command, EngineCommand::Execute(..))).count()
    }

    pub fn text(&self) -> String {
        let buffer = self.terminal.backend().buffer();
        let line = |cells: &[ratatui::buffer::Cell]| {
            let mut line = String::new();
            for (column, cell) in cells.iter().enumerate() {
                // The cell after a wide character is hidden behind it.
                if fit::width(&line) <= column {
                    line.push_str(cell.symbol());
                }
            }
            line.trim_end().to_owned()
        };
        buffer.content.chunks(buffer.area.width.max(1).into()).map(line).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        assert!(self.text().contains(text), "no {text:?} in\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, text: &str) -> &mut Self {
        assert!(!self.text().contains(text), "{text:?} in\n{}", self.text());
        self
    }
}
