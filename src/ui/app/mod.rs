//! The console's state, the messages that change it, and the effects that it asks for.

mod commands;
mod draw;
mod flash;
mod hints;
mod input;
mod navigate;
mod playbook;
mod summary;
mod updates;
mod writes;

use std::sync::Arc;

use crossterm::event::Event;

use self::flash::Flash;
use super::{
    activity::Activity,
    appearance::Appearance,
    canvas::Hits,
    clock::DisplayClock,
    display,
    engine_client::{EngineCommand, RequestId},
    guide::Guide,
    modal::Modal,
    overview::OverviewScreen,
    panes::{Logs, Pane, TextPane, Topic},
    playbook::PlaybookScreen,
    playbook_client::Visit,
    release::ReleaseScreen,
    rollout::RolloutScreen,
    screen_data::{ScreenData, Session},
    styled_text::{StyledText, strong},
    theme::{Role, Shade},
};
use crate::{
    apply::JournalEntry,
    cluster::LogRequest,
    conductor::{Board, Itinerary, PlaybookPreflight},
    engine::{Focus, Notice, OperationView, View},
    kinds::Verb,
    model::{Freshness, Name},
    plan::{PreflightReport, Proposal},
    playbook::Playbook,
    rollout::{Summary, Target},
};

#[derive(Debug)]
pub enum Message {
    Nothing,
    Events(Vec<Event>),
    Background(Shade),
    View(Arc<View>),
    Notice(Notice),
    Proposed(RequestId, Result<Box<Proposal>, String>),
    Began(RequestId, Result<(), String>),
    HoldNeedsDialog(Target),
    Suggested(Target, Vec<Name>),
    Namespaces(Vec<Name>),
    History(Result<Vec<JournalEntry>, String>),
    Preflight(RequestId, Result<PreflightReport, String>),
    LogLine(RequestId, String),
    LogEnded(RequestId, Result<(), String>),
    Connected(Box<Session>),
    Board(Arc<Board>),
    /// From the playbook's context with that index.
    NoticeIn(usize, Notice),
    Itinerary(RequestId, Box<Itinerary>),
    PlaybookPreflight(RequestId, Box<(Playbook, PlaybookPreflight)>),
    Visited(Box<(Session, Visit)>),
    Error(String),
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
struct Subscriptions {
    focus: Focus,
    marks: Vec<Name>,
    log: Option<(RequestId, LogRequest)>,
}

/// What has come from the engine. It is apart from the screens, so that they can change while they read it.
#[derive(Debug)]
pub struct SharedState {
    pub session: Session,
    pub clock: DisplayClock,
    view: Arc<View>,
    /// Empty with no playbook.
    board: Arc<Board>,
    activity: Activity,
    subscriptions: Subscriptions,
}

/// A `playbook` takes the place of `overview`. With a `release` open, `overview` lists its workloads. `rollout` covers that list, `pane` covers `rollout`, and `modal` covers them all.
#[derive(Debug)]
pub struct App {
    pub shared: SharedState,
    appearance: Appearance,
    summaries: Arc<[Summary]>,
    overview: OverviewScreen,
    playbook: Option<PlaybookScreen>,
    release: Option<ReleaseScreen>,
    rollout: Option<RolloutScreen>,
    pane: Option<Pane>,
    modal: Option<Modal>,
    /// A remark that stays until the next key.
    flash: Option<Flash>,
    guide: Option<Guide>,
    /// `None` when the last frame showed nothing that could be answered.
    hits: Option<Hits>,
    request_ids: RequestId,
    effects: Vec<Effect>,
}

impl SharedState {
    fn screen_data(&self) -> ScreenData<'_> {
        let matches_focus = self.view.focus == self.subscriptions.focus;
        ScreenData {
            session: &self.session,
            view: &self.view,
            board: &self.board,
            matches_focus,
            clock: &self.clock,
            activity: &self.activity,
        }
    }
}

impl App {
    pub fn new(
        session: Session,
        appearance: Appearance,
        clock: DisplayClock,
        target: Option<Target>,
        guide: bool,
    ) -> Self {
        let mut app = Self {
            shared: SharedState {
                session,
                clock,
                view: Arc::default(),
                board: Arc::default(),
                activity: Activity::default(),
                subscriptions: Subscriptions::default(),
            },
            appearance,
            summaries: Arc::default(),
            overview: OverviewScreen::new(),
            playbook: None,
            release: None,
            rollout: None,
            pane: None,
            modal: None,
            flash: None,
            guide: guide.then(Guide::default),
            hits: None,
            request_ids: RequestId::default(),
            effects: Vec::new(),
        };
        target.into_iter().for_each(|target| app.open(target));
        app
    }

    pub fn show_playbook(&mut self, playbook: Playbook) {
        self.shared.board = Arc::new(Board::loading(&playbook));
        self.playbook = Some(PlaybookScreen::new(playbook));
    }

    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        match message {
            Message::Nothing => {}
            Message::Events(events) => self.on_events(events),
            Message::Background(shade) => self.appearance.learn_background(shade),
            Message::View(view) => self.on_view(view),
            Message::Notice(notice) => self.on_notice(notice),
            Message::Proposed(request_id, proposal) => self.on_proposal(request_id, proposal),
            Message::Began(request_id, outcome) => self.on_began(request_id, outcome),
            Message::HoldNeedsDialog(target)
                if self.open_target() == Some(&target) && self.modal.is_none() =>
            {
                self.flash = None;
                self.open_write_dialog(Verb::Hold);
            }
            Message::HoldNeedsDialog(target) => {
                self.flash_error(&format!("{target} was not held; press p there to see why"))
            }
            Message::Suggested(target, batch) => self.on_suggestion(&target, &batch),
            Message::Namespaces(names) => self.on_namespaces(names),
            Message::History(entries) => {
                if let Some(Pane::TextPane(TextPane { topic: Topic::History(shown), .. })) = &mut self.pane {
                    *shown = Some(entries);
                }
            }
            Message::Preflight(request_id, report) => {
                if let Some(Pane::TextPane(TextPane { topic: Topic::Preflight(asked, shown), .. })) =
                    &mut self.pane
                    && *asked == request_id
                {
                    *shown = Some(report);
                }
            }
            Message::LogLine(request_id, line) => {
                self.logs(request_id).into_iter().for_each(|logs| logs.push(line.clone()))
            }
            Message::LogEnded(request_id, how) => {
                self.logs(request_id).into_iter().for_each(|logs| logs.end(how.clone()))
            }
            Message::Connected(session) => self.on_connected(*session),
            Message::Board(board) => self.shared.board = board,
            Message::NoticeIn(context, notice) => self.on_notice_in(context, notice),
            Message::Itinerary(request_id, itinerary) => {
                if let Some(dialog) = self.dialog(request_id) {
                    dialog.receive_itinerary(*itinerary);
                }
            }
            Message::PlaybookPreflight(request_id, report) => {
                if let Some(Pane::TextPane(TextPane {
                    topic: Topic::PlaybookPreflight(asked, shown), ..
                })) = &mut self.pane
                    && *asked == request_id
                {
                    *shown = Some(report);
                }
            }
            Message::Visited(visited) => self.on_visit(visited.0, visited.1),
            Message::Error(cause) => self.flash_error(&cause),
        }
        self.sync_subscriptions();
        std::mem::take(&mut self.effects)
    }

    pub fn has_guide(&self) -> bool {
        self.guide.is_some()
    }

    /// Whether the operator is waiting for the engine's next update, which should then be drawn at once.
    pub fn is_waiting(&self) -> bool {
        let data = self.shared.screen_data();
        let loading =
            self.grid().is_none() && (!data.matches_focus || data.view.freshness == Freshness::Syncing);
        let planning = matches!(&self.modal, Some(Modal::Write(dialog)) if dialog.is_waiting());
        loading || planning
    }

    /// What quitting leaves behind, for the shell's scrollback.
    pub fn exit_messages(&self) -> Vec<String> {
        let data = self.shared.screen_data();
        let stopped = |it: &OperationView| {
            format!("Stopped the {} of {}. {}", it.verb, it.target, display::titled(it.if_stopped))
        };
        let playbook = data
            .board
            .is_driving
            .then(|| "Stopped the playbook. Every gate stays closed, and `approve` resumes it.".to_owned());
        data.running().map(stopped).chain(playbook).collect()
    }

    fn send(&mut self, command: EngineCommand) {
        self.effects.push(Effect::Ask(command));
    }

    fn open_target(&self) -> Option<&Target> {
        let release = self.release.as_ref().map(|screen| &screen.target);
        self.rollout.as_ref().map(|screen| &screen.target).or(release)
    }

    fn flash_message(&mut self, text: &str) {
        self.flash = Some(Flash::Remark(StyledText::highlight_keys(text)));
    }

    fn flash_error(&mut self, cause: &str) {
        self.flash = Some(Flash::Remark(strong(Role::Danger, "✗ ").plain(display::capitalised(cause))));
    }

    /// Tells the engine what the screen now needs, where that has changed.
    fn sync_subscriptions(&mut self) {
        let namespace = &self.shared.session.namespace;
        let (focus, marks) = match (&self.pane, &self.rollout) {
            (Some(Pane::Budgets(_)), _) => (Focus::Budgets(namespace.clone()), &[][..]),
            (_, Some(screen)) => (Focus::Rollout(screen.target.clone()), screen.marks.names()),
            (_, None) if let Some(release) = &self.release => {
                (Focus::Rollout(release.target.clone()), &[][..])
            }
            (_, None) if self.playbook.is_some() => (Focus::Nothing, &[][..]),
            (_, None) => (Focus::Overview(namespace.clone()), &[][..]),
        };
        let subscriptions = &mut self.shared.subscriptions;
        let moved = subscriptions.focus != focus;
        if moved {
            subscriptions.focus = focus.clone();
            self.effects.push(Effect::Ask(EngineCommand::Focus(focus)));
        }
        if moved || subscriptions.marks != marks {
            subscriptions.marks = marks.to_vec();
            self.effects.push(Effect::Ask(EngineCommand::Mark(marks.to_vec())));
        }
        let log = if let Some(Pane::Logs(logs)) = &self.pane { Some(logs.request()) } else { None };
        if subscriptions.log.as_ref().map(|(_, request)| request) != log.as_ref() {
            subscriptions.log = log.map(|request| (self.request_ids.next(), request));
            let side =
                self.rollout.as_ref().and_then(RolloutScreen::rollout).map(|rollout| rollout.side.clone());
            let log = subscriptions
                .log
                .clone()
                .map(|(request_id, request)| (request_id, side.unwrap_or_default(), request));
            self.send(EngineCommand::Follow(log));
        }
    }

    fn logs(&mut self, request_id: RequestId) -> Option<&mut Logs> {
        match (&mut self.pane, &self.shared.subscriptions.log) {
            (Some(Pane::Logs(logs)), Some((wanted, _))) if *wanted == request_id => Some(logs),
            _ => None,
        }
    }
}
