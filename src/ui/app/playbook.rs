//! The keys and updates of a playbook's grid, which lies under every other screen.

use super::{App, Effect, Flash};
use crate::{
    conductor::{Order, Terms},
    engine::{Notice, NoticeKind},
    kinds::Verb,
    plan::{Options, Request},
    playbook::Opener,
    ui::{
        activity,
        engine_client::EngineCommand,
        keys::KeyAction,
        modal::{
            Modal,
            write::{Form, WriteDialog},
        },
        panes::{Pane, Topic},
        playbook::PlaybookScreen,
        playbook_client::{PlaybookCommand, Visit},
        screen_data::Session,
        styled_text::plain,
    },
};

impl App {
    /// The playbook, unless a rollout or a release covers it.
    pub(super) fn grid(&self) -> Option<&PlaybookScreen> {
        self.playbook.as_ref().filter(|_| self.rollout.is_none() && self.release.is_none())
    }

    /// Returns whether the key stops here.
    pub(super) fn act_on_grid(&mut self, action: KeyAction) -> bool {
        let is_in_front = self.grid().is_some() && self.pane.is_none();
        let data = self.shared.screen_data();
        let Some(screen) = self.playbook.as_mut().filter(|_| is_in_front) else { return false };
        let selected = screen.selected(data);
        match action {
            KeyAction::Go(_) | KeyAction::Left | KeyAction::Right => screen.go(action, data),
            KeyAction::Open | KeyAction::Nodes | KeyAction::Budgets | KeyAction::History => {
                self.send(EngineCommand::Visit(selected, action))
            }
            KeyAction::Preflight => {
                let (request_id, terms) = (self.request_ids.next(), terms(&self.shared.session.options));
                self.pane = Some(Pane::text(Topic::PlaybookPreflight(request_id, None)));
                self.send(EngineCommand::Playbook(PlaybookCommand::Preflight(request_id, terms)));
            }
            KeyAction::Start => self.open_playbook_dialog(Verb::Start),
            KeyAction::Approve => self.open_playbook_dialog(Verb::Approve),
            KeyAction::Abort => self.open_playbook_dialog(Verb::Abort),
            KeyAction::Hold => {
                self.send(EngineCommand::Playbook(PlaybookCommand::Hold));
                self.flash_message("Holding: what is in flight will finish, and nothing more starts.");
            }
            _ if action.passes_through_panes() => self.flash_message("Open a step with `enter` first."),
            _ => return false,
        }
        true
    }

    fn open_playbook_dialog(&mut self, verb: Verb) {
        let Some(screen) = &self.playbook else { return };
        let form = Form::for_playbook(verb, &screen.target, self.shared.session.options.clone());
        self.modal = Some(Modal::Write(Box::new(WriteDialog::new(form))));
        self.propose(std::time::Duration::ZERO);
    }

    /// What a dialog starts from: on a step's own screen, that step's commands and pace.
    pub(super) fn base_options(&self) -> Options {
        let session = &self.shared.session.options;
        match self.playbook.as_ref().and_then(|screen| screen.opened.as_ref()) {
            Some((target, own)) if Some(target) == self.open_target() => {
                Options { width: session.width.or(own.width), until: session.until, ..own.clone() }
            }
            Some((_, own)) => Options { windows: own.windows.clone(), ..session.clone() },
            None => session.clone(),
        }
    }

    pub(super) fn on_visit(&mut self, session: Session, Visit { context, target, options, action }: Visit) {
        self.on_connected(session);
        let Some(screen) = &mut self.playbook else { return };
        self.shared.activity = screen.activity_in(context);
        screen.opened = Some((target.clone(), options));
        match action {
            KeyAction::Open if target.kind.name == crate::playbook::CONTROL_PLANE.name => {
                self.act_anywhere(KeyAction::Nodes)
            }
            KeyAction::Open => self.open(target),
            other => self.act_anywhere(other),
        }
    }

    pub(super) fn on_notice_in(&mut self, context: usize, notice: Notice) {
        let Some(screen) = &mut self.playbook else { return };
        let name = screen.playbook.contexts().nth(context).map_or("", |(_, _, name)| name).to_owned();
        screen.note(context, notice.clone());
        match notice.kind {
            NoticeKind::Alert(_) if notice.target == screen.target => {
                self.effects.push(Effect::Alert(format!("{}: {}", notice.target, notice.text)));
                self.flash = Some(Flash::Remark(activity::describe(&notice)));
            }
            _ if name == self.shared.session.context => self.on_notice(notice),
            NoticeKind::Alert(_) => {
                self.effects.push(Effect::Alert(format!("{} in {name}: {}", notice.target, notice.text)));
                self.flash = Some(Flash::Remark(
                    plain(format!("{} in {name}  ", notice.target)).then(activity::describe(&notice)),
                ));
            }
            _ => {}
        }
    }
}

fn terms(options: &Options) -> Terms {
    Terms { width: options.width, until: options.until, timeout: None }
}

/// What a playbook's dialog asks for.
pub fn order(Request { intent, options, .. }: &Request) -> (Order, Terms) {
    let order = match intent.verb() {
        Verb::Start => Order::Run(Opener::Start),
        Verb::Abort => Order::Abort,
        _ => Order::Run(Opener::Approve),
    };
    (order, terms(options))
}
