//! The console's state, the messages that change it, and the effects that it asks for.

mod acts;
mod commands;
mod draw;
mod flash;
mod hints;
mod input;
mod lead;
mod navigate;
mod updates;

use std::sync::Arc;

use crossterm::event::Event;

use self::flash::Flash;
use super::{
    activity::Activity,
    appearance::Appearance,
    canvas::Hits,
    clock::Clock,
    guide::Guide,
    link::{EngineCommand, Ticket},
    look,
    modal::Modal,
    overview::Overview,
    panes::{Logs, Pane, Reading, Topic},
    phrase::{Phrase, strong},
    rollout::RolloutScreen,
    scene::{Scene, Session},
    theme::{Role, Shade},
};
use crate::{
    apply::JournalEntry,
    cluster::LogRequest,
    engine::{Focus, Notice, View},
    kinds::Verb,
    model::{Freshness, Name},
    plan::Proposal,
    rollout::{Summary, Target},
};

#[derive(Debug)]
pub enum Message {
    Nothing,
    Events(Vec<Event>),
    Background(Shade),
    View(Arc<View>),
    Notice(Notice),
    Proposed(Ticket, Result<Box<Proposal>, String>),
    Began(Ticket, Result<(), String>),
    HoldNeedsDialog(Target),
    Suggested(Target, Vec<Name>),
    Namespaces(Vec<Name>),
    History(Result<Vec<JournalEntry>, String>),
    LogLine(Ticket, String),
    LogEnded(Ticket, Result<(), String>),
    Connected(Box<Session>),
    Trouble(String),
}

#[derive(Debug)]
pub enum Effect {
    Ask(EngineCommand),
    Alert(String),
    Suspend,
    Quit,
}

/// What the engine was last told that the screen needs.
#[derive(Debug, Default)]
struct Wants {
    focus: Focus,
    marks: Vec<Name>,
    log: Option<(Ticket, LogRequest)>,
}

/// What has come from the engine. It is apart from the screens, so that they can change while they read it.
#[derive(Debug)]
pub struct World {
    pub session: Session,
    pub clock: Clock,
    view: Arc<View>,
    activity: Activity,
    wants: Wants,
}

/// Each of `rollout`, `pane` and `modal` lies over those before it.
#[derive(Debug)]
pub struct App {
    pub world: World,
    appearance: Appearance,
    summaries: Arc<[Summary]>,
    overview: Overview,
    rollout: Option<RolloutScreen>,
    pane: Option<Pane>,
    modal: Option<Modal>,
    /// A remark that stays until the next key.
    flash: Option<Flash>,
    guide: Option<Guide>,
    /// `None` when the last frame showed nothing that could be answered.
    hits: Option<Hits>,
    tickets: Ticket,
    effects: Vec<Effect>,
}

impl World {
    fn scene(&self) -> Scene<'_> {
        let answered = self.view.focus == self.wants.focus;
        Scene {
            session: &self.session,
            view: &self.view,
            answered,
            clock: &self.clock,
            activity: &self.activity,
        }
    }
}

impl App {
    pub fn new(
        session: Session,
        appearance: Appearance,
        clock: Clock,
        target: Option<Target>,
        guide: bool,
    ) -> Self {
        Self {
            world: World {
                session,
                clock,
                view: Arc::default(),
                activity: Activity::default(),
                wants: Wants::default(),
            },
            appearance,
            summaries: Arc::default(),
            overview: Overview::new(),
            rollout: target.map(RolloutScreen::new),
            pane: None,
            modal: None,
            flash: None,
            guide: guide.then(Guide::default),
            hits: None,
            tickets: Ticket::default(),
            effects: Vec::new(),
        }
    }

    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        match message {
            Message::Nothing => {}
            Message::Events(events) => self.on_events(events),
            Message::Background(shade) => self.appearance.learn_background(shade),
            Message::View(view) => self.on_view(view),
            Message::Notice(notice) => self.on_notice(notice),
            Message::Proposed(ticket, proposal) => self.on_proposal(ticket, proposal),
            Message::Began(ticket, outcome) => self.on_began(ticket, outcome),
            Message::HoldNeedsDialog(target)
                if self.open_target() == Some(&target) && self.modal.is_none() =>
            {
                self.flash = None;
                self.ask(Verb::Hold);
            }
            Message::HoldNeedsDialog(target) => {
                self.complain(&format!("{target} was not held; press p there to see why"))
            }
            Message::Suggested(target, batch) => self.on_suggestion(&target, &batch),
            Message::Namespaces(names) => self.on_namespaces(names),
            Message::History(entries) => {
                if let Some(Pane::Reading(Reading { topic: Topic::History(shown), .. })) = &mut self.pane {
                    *shown = Some(entries);
                }
            }
            Message::LogLine(ticket, line) => {
                self.logs(ticket).into_iter().for_each(|logs| logs.push(line.clone()))
            }
            Message::LogEnded(ticket, how) => {
                self.logs(ticket).into_iter().for_each(|logs| logs.end(how.clone()))
            }
            Message::Connected(session) => self.on_connected(*session),
            Message::Trouble(cause) => self.complain(&cause),
        }
        self.sync_subscriptions();
        std::mem::take(&mut self.effects)
    }

    /// Whether the operator is waiting for the engine's next update, which should then be drawn at once.
    pub fn is_waiting(&self) -> bool {
        let scene = self.world.scene();
        let loading = !scene.answered || scene.view.freshness == Freshness::Syncing;
        let planning = matches!(&self.modal, Some(Modal::Write(dialog)) if dialog.is_waiting());
        loading || planning
    }

    /// What quitting leaves behind, for the shell's scrollback.
    pub fn exit_messages(&self) -> Vec<String> {
        let running = self.world.scene().running();
        running
            .map(|it| format!("Stopped the {} of {}. {}", it.verb, it.target, look::titled(it.if_stopped)))
            .collect()
    }

    fn send(&mut self, command: EngineCommand) {
        self.effects.push(Effect::Ask(command));
    }

    fn open_target(&self) -> Option<&Target> {
        self.rollout.as_ref().map(|screen| &screen.target)
    }

    fn remark(&mut self, text: &str) {
        self.flash = Some(Flash::Remark(Phrase::keyed(text)));
    }

    fn complain(&mut self, cause: &str) {
        self.flash = Some(Flash::Remark(strong(Role::Danger, "✗ ").plain(look::capitalised(cause))));
    }

    /// Tells the engine what the screen now needs, where that has changed.
    fn sync_subscriptions(&mut self) {
        let namespace = &self.world.session.namespace;
        let (focus, marks) = match (&self.pane, &self.rollout) {
            (Some(Pane::Budgets(_)), _) => (Focus::Budgets(namespace.clone()), &[][..]),
            (_, Some(screen)) => (Focus::Rollout(screen.target.clone()), screen.marks.names()),
            (_, None) => (Focus::Overview(namespace.clone()), &[][..]),
        };
        let wants = &mut self.world.wants;
        let moved = wants.focus != focus;
        if moved {
            wants.focus = focus.clone();
            self.effects.push(Effect::Ask(EngineCommand::Focus(focus)));
        }
        if moved || wants.marks != marks {
            wants.marks = marks.to_vec();
            self.effects.push(Effect::Ask(EngineCommand::Mark(marks.to_vec())));
        }
        let log = if let Some(Pane::Logs(logs)) = &self.pane { Some(logs.request()) } else { None };
        if wants.log.as_ref().map(|(_, request)| request) != log.as_ref() {
            wants.log = log.map(|request| (self.tickets.next(), request));
            let side =
                self.rollout.as_ref().and_then(RolloutScreen::rollout).map(|rollout| rollout.side.clone());
            let log = wants.log.clone().map(|(ticket, request)| (ticket, side.unwrap_or_default(), request));
            self.send(EngineCommand::Follow(log));
        }
    }

    fn logs(&mut self, ticket: Ticket) -> Option<&mut Logs> {
        match (&mut self.pane, &self.world.wants.log) {
            (Some(Pane::Logs(logs)), Some((wanted, _))) if *wanted == ticket => Some(logs),
            _ => None,
        }
    }
}
