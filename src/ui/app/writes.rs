//! The keys that lead to writes.

use std::time::Duration;

use super::{App, Flash};
use crate::{
    kinds::Verb,
    model::Name,
    plan::Proposal,
    rollout::{Ability, Gate, Target},
    ui::{
        engine_client::{EngineCommand, RequestId},
        keys::KeyAction,
        modal::{
            Modal,
            question::Question,
            write::{Form, WriteDialog},
        },
        playbook_client::PlaybookCommand,
    },
};

/// Each plan makes API requests, so typing in a field is debounced.
pub const TYPING_PAUSE: Duration = Duration::from_millis(200);

const READ_ONLY: &str = "This console is read-only.";

impl App {
    fn form(&mut self, verb: Verb) -> Option<Form> {
        if let (Some(release), None, false) = (&self.release, &self.rollout, self.shared.session.readonly) {
            let form = Form::new(verb, release.lead()?, Vec::new(), self.base_options());
            return Some(form.for_release(&release.target));
        }
        let Some(screen) = self.rollout.as_ref() else {
            self.flash_message(READ_ONLY);
            return None;
        };
        let picks = if verb == Verb::Start { screen.marks.names().to_vec() } else { screen.picks() };
        let refusal = match verb {
            _ if self.shared.session.readonly => READ_ONLY,
            Verb::Drain | Verb::Uncordon if !screen.target.kind.can(Ability::Drain) => {
                "Nodes are drained from their own screen: press `n`."
            }
            // To the engine, a drain of no nodes is a drain of them all.
            Verb::Replace | Verb::Drain | Verb::Uncordon if picks.is_empty() => {
                "Nothing is marked or selected."
            }
            _ => return Some(Form::new(verb, screen.rollout()?, picks, self.base_options())),
        };
        self.flash_message(refusal);
        None
    }

    pub(super) fn open_write_dialog(&mut self, verb: Verb) {
        if let Some(form) = self.form(verb) {
            self.modal = Some(Modal::Write(Box::new(WriteDialog::new(form))));
            self.propose(Duration::ZERO);
        }
    }

    pub(super) fn propose(&mut self, pause: Duration) {
        let Some(Modal::Write(dialog)) = &mut self.modal else { return };
        let request_id = self.request_ids.next();
        dialog.plan_again(request_id);
        match dialog.form.draft() {
            Ok(draft)
                if self.playbook.as_ref().is_some_and(|screen| screen.target == draft.request.target) =>
            {
                let (order, terms) = super::playbook::order(&draft.request);
                self.send(EngineCommand::Playbook(PlaybookCommand::Propose(request_id, order, terms, pause)))
            }
            Ok(draft) => self.send(EngineCommand::Propose(request_id, Box::new(draft), pause)),
            Err(mistake) => dialog.fail(mistake),
        }
    }

    pub(super) fn dialog(&mut self, request_id: RequestId) -> Option<&mut WriteDialog> {
        match &mut self.modal {
            Some(Modal::Write(dialog)) if dialog.request_id == request_id => Some(dialog),
            _ => None,
        }
    }

    pub(super) fn on_proposal(&mut self, request_id: RequestId, proposal: Result<Box<Proposal>, String>) {
        match (self.dialog(request_id), proposal) {
            (Some(dialog), Ok(proposal)) => dialog.receive(*proposal),
            (Some(dialog), Err(cause)) => dialog.fail(cause),
            (None, _) => {}
        }
    }

    pub(super) fn on_began(&mut self, request_id: RequestId, outcome: Result<(), String>) {
        match (self.dialog(request_id), outcome) {
            (Some(dialog), Err(cause)) => dialog.fail(cause),
            (None, Err(cause)) => self.flash_error(&cause),
            (None, Ok(())) => {}
            (Some(dialog), Ok(())) => {
                // After picking by hand, the operator is likely to pick the next from the same place.
                let picked = matches!(dialog.form.verb, Verb::Replace | Verb::Drain | Verb::Uncordon);
                (self.modal, self.pane) = (None, None);
                if let Some(screen) = &mut self.rollout {
                    screen.mark_only(&[]);
                    screen.units.pin_to_top(!picked);
                }
            }
        }
    }

    /// Holding what rollgate already gates only stops things, and so needs no dialog.
    pub(super) fn hold(&mut self) {
        // A drain has no record in which it would see a hold.
        let here =
            self.shared.screen_data().running().filter(|running| Some(&running.target) == self.open_target());
        let (drains, others): (Vec<_>, Vec<_>) =
            here.map(|running| (running.id, running.verb)).partition(|(_, verb)| *verb == Verb::Drain);
        drains.iter().for_each(|(drain, _)| self.send(EngineCommand::Stop(*drain)));
        if !drains.is_empty() && others.is_empty() {
            self.flash = Some(Flash::StoppingDrain);
            return;
        }
        let rollout = self.rollout.as_ref().and_then(|screen| screen.rollout());
        let driven =
            rollout.is_some_and(|rollout| self.shared.screen_data().operation(&rollout.target).is_some());
        let is_gated = match (&self.release, &self.rollout) {
            (Some(release), None) => release.is_under_way(),
            _ => rollout
                .is_some_and(|rollout| (rollout.record.is_some() || driven) && rollout.gate != Gate::Open),
        };
        if !is_gated {
            return self.open_write_dialog(Verb::Hold);
        }
        if let Some(Ok(draft)) = self.form(Verb::Hold).map(|form| form.draft()) {
            self.send(EngineCommand::Hold(Box::new(draft.request)));
            self.flash_message("Holding: what is in flight will finish, and nothing more starts.");
        }
    }

    /// Changes the operation that is running.
    pub(super) fn adjust_operation(&mut self, action: KeyAction) {
        let Some(screen) = &mut self.rollout else { return };
        let Some(operation) = self.shared.screen_data().operation(&screen.target) else {
            return self.flash_message(
                "This console is running nothing here. The dialog of `a` has a field for the width.",
            );
        };
        let id = operation.id;
        let width = operation.width;
        match action {
            KeyAction::Wider => self.modal = Some(Modal::Question(Question::Widen(id, width + 1))),
            KeyAction::Narrower if width <= 1 => {
                self.flash_message("It is already one at a time. `p` holds it.")
            }
            KeyAction::Narrower => self.send(EngineCommand::SetWidth(id, width - 1)),
            _ => {
                let leaving: Vec<_> =
                    screen.picks().into_iter().filter(|name| operation.queue.contains(name)).collect();
                if leaving.is_empty() {
                    return self.flash_message("That is not waiting in the queue.");
                }
                screen.mark_only(&[]);
                self.send(EngineCommand::Dequeue(id, leaving));
            }
        }
    }

    pub(super) fn on_suggestion(&mut self, target: &Target, batch: &[Name]) {
        match self.rollout.as_mut().filter(|screen| screen.target == *target) {
            Some(_) if batch.is_empty() => {
                self.flash_message("No old unit is safe to take now. Mark one with `space` to see why.")
            }
            Some(screen) => screen.mark_only(batch),
            None => {}
        }
    }
}
