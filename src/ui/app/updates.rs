//! Applies the engine's views and notices to the console's state.

use std::sync::Arc;

use super::{App, Effect, Flash, commands, writes::TYPING_PAUSE};
use crate::{
    engine::{Alert, Focus, Notice, NoticeKind, Screen, View},
    model::{Freshness, Name},
    plan::{Options, Until},
    rollout::{Phase, Summary},
    ui::{
        activity,
        engine_client::EngineCommand,
        modal::{Modal, picker::PickerKind},
        panes::{Pane, TextPane, Topic},
        release,
        screen_data::{ScreenData, Session},
        styled_text::plain,
    },
};

impl App {
    pub(super) fn on_view(&mut self, view: Arc<View>) {
        let before = std::mem::replace(&mut self.shared.view, view);
        if self.shared.screen_data().is_live() {
            // "In 90m" means from the launch, and only now is the server's time known.
            let until = &mut self.shared.session.options.until;
            *until = until.map(|until| Until::At(until.resolve(self.shared.clock.now)));
            if matches!(&self.modal, Some(Modal::Write(dialog)) if dialog.is_refused_as_stale()) {
                self.propose(TYPING_PAUSE);
            }
        }
        let data = self.shared.screen_data();
        self.guide.iter_mut().for_each(|guide| guide.observe(data.view));
        match (&data.view.screen, &mut self.rollout) {
            _ if !data.matches_focus => {}
            (Screen::Overview(summaries), _) => {
                let summaries = release::with_releases(summaries);
                if data.is_live() || summaries.len() >= self.summaries.len() {
                    self.overview.refresh(&summaries);
                    if let Some(target) = self.guide.as_mut().and_then(|guide| guide.point(&summaries)) {
                        self.overview.table.cursor.select(target);
                    }
                    self.summaries = summaries;
                }
            }
            (Screen::Release(_) | Screen::Unavailable(_), None) if let Some(screen) = &mut self.release => {
                screen.members = if let Screen::Release(members) = &data.view.screen {
                    members.clone()
                } else {
                    Arc::default()
                };
                self.summaries = screen.members.iter().map(Summary::from).collect();
                self.overview.refresh(&self.summaries);
            }
            (Screen::Rollout(shown), Some(screen)) => {
                screen.show(shown, data);
                self.effects.extend(alert_for_change(&before, data).map(Effect::Alert));
            }
            (Screen::Unavailable(_), Some(screen)) if matches!(data.view.focus, Focus::Rollout(_)) => {
                screen.shown = None
            }
            _ => {}
        }
    }

    pub(super) fn on_notice(&mut self, notice: Notice) {
        if let NoticeKind::Alert(alert) = notice.kind {
            self.effects.push(Effect::Alert(format!("{}: {}", notice.target, notice.text)));
            // On its own screen, a success already shows in the summary and the activity log.
            if self.rollout.as_ref().map(|screen| &screen.target) != Some(&notice.target) {
                let subject = plain(format!("{}  ", notice.target));
                self.flash = Some(Flash::Remark(subject.then(activity::describe(&notice))));
            } else if matches!(alert, Alert::Halted | Alert::UnitFailed) {
                self.flash = Some(Flash::Halt(notice.clone()));
            }
            if matches!(self.pane, Some(Pane::TextPane(TextPane { topic: Topic::History(_), .. }))) {
                self.send(EngineCommand::ReadHistory);
            }
        }
        if notice.kind == NoticeKind::Stopped && matches!(self.flash, Some(Flash::StoppingDrain)) {
            self.flash = Some(Flash::Halt(notice.clone()));
        }
        self.shared.activity.note(notice);
    }

    pub(super) fn on_namespaces(&mut self, names: Vec<Name>) {
        if let Some(Modal::Picker(picker)) = &mut self.modal
            && picker.subject == PickerKind::Namespace
        {
            picker.error = names.is_empty().then(|| "Namespaces cannot be listed; type a name.".to_owned());
            picker.offer(
                [commands::ALL.to_owned()].into_iter().chain(names.into_iter().map(String::from)).collect(),
            );
        }
    }

    pub(super) fn on_connected(&mut self, new: Session) {
        let old = std::mem::take(&mut self.shared.session);
        let shared = &mut self.shared;
        let Options { default_soak, default_width, .. } = new.options;
        let options = Options { default_soak, default_width, ..old.options };
        let namespace = if old.namespace.is_empty() { old.namespace } else { new.namespace.clone() };
        shared.session = Session { namespace, labels: old.labels, contexts: old.contexts, options, ..new };
        (shared.view, shared.activity, shared.subscriptions) = Default::default();
        (self.modal, self.flash) = (None, None);
        self.show_overview_afresh();
    }
}

/// The alert, if any, for a change in a rollout that this console only watches.
fn alert_for_change(before: &View, now: ScreenData) -> Option<String> {
    let (Screen::Rollout(was), Screen::Rollout(is)) = (&before.screen, &now.view.screen) else { return None };
    let (was, is) = (&was.rollout, &is.rollout);
    let ours = before.operations.iter().any(|it| it.target == is.target && it.outcome.is_none());
    let watched = was.uid == is.uid && before.freshness == Freshness::Live && now.is_live() && !ours;
    let moved = matches!(was.phase, Phase::Soaking | Phase::Progressing)
        && (was.record.is_some() || was.updated() < was.total);
    let stopped = matches!(is.phase, Phase::AwaitingApproval | Phase::Failed)
        || is.phase == Phase::Complete && was.record.is_some();
    (watched && moved && stopped).then(|| format!("{}: {}", is.target, is.situation()))
}
