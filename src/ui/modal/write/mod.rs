//! The dialog before every write: the plan, its findings, its fields, and the confirmation.

mod draw;
mod form;
mod form_field;
mod grid;
mod itinerary;
mod plan;

use crossterm::event::KeyCode;
use form::FieldInput;
pub use form::Form;

use super::{ModalResponse, Press};
use crate::{
    conductor::Itinerary,
    plan::{Approved, Proposal},
    rollout::{Code, Severity},
    ui::{
        engine_client::RequestId,
        widgets::{Field, Motion, Scroll},
    },
};

/// What must be typed before Machines are destroyed.
const WORD: &str = "delete";

#[derive(Clone, Debug, PartialEq, Eq)]
enum State {
    /// `proposal`, if there is one, is for what the fields said before.
    Planning,
    Ready,
    Sending,
    Failed(String),
}

/// Where the keys go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum DialogFocus {
    Confirm,
    Tick(Code),
    Entry(usize),
}

#[derive(Debug)]
pub struct WriteDialog {
    pub form: Form,
    pub request_id: RequestId,
    state: State,
    proposal: Option<Proposal>,
    /// For a playbook. `proposal` is then its overview.
    itinerary: Option<Itinerary>,
    /// Whether `proposal` has been on the screen.
    seen: bool,
    accepted: Vec<Code>,
    focus: DialogFocus,
    word: Field,
    scroll: Scroll,
    /// Whether the next frame should scroll to the tick that has the focus.
    reveal: bool,
    tallest: usize,
}

impl WriteDialog {
    pub fn new(form: Form) -> Self {
        let state = State::Planning;
        let focus = DialogFocus::Confirm;
        Self {
            form,
            request_id: RequestId::default(),
            state,
            proposal: None,
            itinerary: None,
            seen: false,
            accepted: Vec::default(),
            focus,
            word: Field::default(),
            scroll: Scroll::default(),
            reveal: false,
            tallest: 0,
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Planning | State::Sending)
    }

    pub fn is_refused_as_stale(&self) -> bool {
        self.ready().is_some_and(|proposal| proposal.findings.iter().any(|it| it.code == Code::Stale))
    }

    pub fn plan_again(&mut self, request_id: RequestId) {
        (self.request_id, self.state, self.word) = (request_id, State::Planning, Field::default());
    }

    pub fn fail(&mut self, cause: String) {
        self.state = State::Failed(cause);
    }

    /// Takes a new plan. A finding stays accepted only if its text has not changed.
    pub fn receive(&mut self, proposal: Proposal) {
        let about = |proposal: &Proposal, code: Code| {
            proposal.findings.iter().filter(|finding| finding.code == code).cloned().collect::<Vec<_>>()
        };
        let before = self.proposal.take();
        self.accepted.retain(|code| {
            before.as_ref().is_some_and(|before| about(before, *code) == about(&proposal, *code))
        });
        (self.proposal, self.state, self.seen) = (Some(proposal), State::Ready, false);
        if !matches!(self.focus, DialogFocus::Entry(_)) {
            self.set_focus(self.next_step());
        }
    }

    /// What the operator has confirmed, if nothing stands in its way.
    pub fn take_approval(&mut self) -> Option<Approved> {
        let approved = self.ready()?.approve(&self.accepted)?;
        self.state = State::Sending;
        Some(approved)
    }

    fn ready(&self) -> Option<&Proposal> {
        self.proposal.as_ref().filter(|_| self.state == State::Ready)
    }

    fn ticks(&self) -> Vec<Code> {
        let mut codes = Vec::new();
        for finding in self.proposal.iter().flat_map(|proposal| &proposal.findings) {
            if finding.severity == Severity::Confirm && !codes.contains(&finding.code) {
                codes.push(finding.code);
            }
        }
        codes
    }

    fn is_blocked(&self) -> bool {
        self.proposal
            .as_ref()
            .is_some_and(|proposal| proposal.findings.iter().any(|it| it.severity == Severity::Block))
    }

    /// The first finding still to be ticked, or else the confirmation.
    fn next_step(&self) -> DialogFocus {
        let unticked = self.ticks().into_iter().find(|code| !self.accepted.contains(code));
        unticked.filter(|_| !self.is_blocked()).map_or(DialogFocus::Confirm, DialogFocus::Tick)
    }

    fn wants_word(&self) -> bool {
        self.ready()
            .is_some_and(|plan| plan.destroys && plan.has_work() && plan.refusals(&self.accepted).is_empty())
    }

    fn set_focus(&mut self, focus: DialogFocus) {
        (self.focus, self.reveal) = (focus, true);
    }

    fn tab(&mut self, backwards: bool) {
        let ticks = self.ticks().into_iter().map(DialogFocus::Tick);
        let tab_order: Vec<_> = [DialogFocus::Confirm]
            .into_iter()
            .chain(ticks)
            .chain((0..self.form.entries.len()).map(DialogFocus::Entry))
            .collect();
        let at = tab_order.iter().position(|focus| *focus == self.focus).unwrap_or(0);
        self.set_focus(tab_order[(at + if backwards { tab_order.len() - 1 } else { 1 }) % tab_order.len()]);
    }

    fn control(&mut self) -> Option<&mut FieldInput> {
        let DialogFocus::Entry(at) = self.focus else { return None };
        self.form.entries.get_mut(at).map(|(_, control)| control)
    }

    pub fn scroll(&mut self, motion: Motion) {
        self.scroll.go(motion);
    }

    /// Pasted text goes to a field, and never to the confirmation.
    pub fn paste(&mut self, text: &str) -> ModalResponse {
        let sending = self.state == State::Sending;
        let Some(FieldInput::Text(field, _)) = self.control().filter(|_| !sending) else {
            return ModalResponse::Stay;
        };
        field.paste(text);
        ModalResponse::Changed
    }

    pub fn press(&mut self, press: Press) -> ModalResponse {
        match press.key.code {
            KeyCode::Esc => return ModalResponse::Cancel,
            _ if self.state == State::Sending => {}
            KeyCode::Tab => self.tab(false),
            KeyCode::BackTab => self.tab(true),
            KeyCode::Up => self.scroll(Motion::Up),
            KeyCode::Down => self.scroll(Motion::Down),
            KeyCode::PageUp => self.scroll(Motion::PageUp),
            KeyCode::PageDown => self.scroll(Motion::PageDown),
            KeyCode::Enter if self.focus != DialogFocus::Confirm => self.set_focus(self.next_step()),
            _ => return self.press_on_focused(press),
        }
        ModalResponse::Stay
    }

    fn press_on_focused(&mut self, press: Press) -> ModalResponse {
        match self.control() {
            Some(FieldInput::Text(field, _)) => {
                return if field.press(press.key) { ModalResponse::Changed } else { ModalResponse::Stay };
            }
            Some(FieldInput::Toggle(on)) if press.is(' ') => {
                *on = !*on;
                return ModalResponse::Changed;
            }
            _ => {}
        }
        let deliberate = press.deliberate && self.seen;
        match self.focus {
            DialogFocus::Tick(code) if press.is(' ') && deliberate => self.toggle(code),
            DialogFocus::Confirm if self.wants_word() => match press.key.code {
                KeyCode::Enter if deliberate && self.word.text() == WORD => return ModalResponse::Confirm,
                _ => drop(self.word.press(press.key)),
            },
            _ if press.is('y')
                && deliberate
                && self.next_step() == DialogFocus::Confirm
                && !self.wants_word() =>
            {
                return ModalResponse::Confirm;
            }
            _ if press.is('y') => self.set_focus(self.next_step()),
            _ if press.is('r') && matches!(self.state, State::Failed(_)) => return ModalResponse::Changed,
            _ if press.is('n') || press.is('q') => return ModalResponse::Cancel,
            _ if press.is('j') => self.scroll(Motion::Down),
            _ if press.is('k') => self.scroll(Motion::Up),
            _ => {}
        }
        ModalResponse::Stay
    }

    fn toggle(&mut self, code: Code) {
        if self.accepted.contains(&code) {
            self.accepted.retain(|accepted| *accepted != code);
        } else {
            self.accepted.push(code);
            self.set_focus(self.next_step());
        }
    }
}
