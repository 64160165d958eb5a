//! What every part of the screen may read.

use anyhow::Context;
use ratatui::style::Color;

use super::{
    activity::Activity,
    clock::DisplayClock,
    styled_text::{StyledText, plain},
    theme::parse_color,
};
use crate::{
    conductor::Board,
    engine::{Handle, OperationView, Screen, View},
    files::Defaults,
    model::{Freshness, Name, text},
    plan::Options,
    rollout::Target,
};

/// The cluster in use, and how the operator wants to work on it.
#[derive(Clone, Debug, Default)]
pub struct Session {
    pub context: String,
    pub server: String,
    pub readonly: bool,
    /// Marks production.
    pub colour: Option<Color>,
    pub default_namespace: Name,
    /// The overview's scope. Empty means all namespaces.
    pub namespace: Name,
    pub labels: Vec<String>,
    pub contexts: Vec<String>,
    pub options: Options,
}

impl Session {
    pub fn of(handle: &Handle, defaults: &Defaults, options: Options) -> anyhow::Result<Self> {
        let colour = |name: &String| {
            parse_color(name).with_context(|| {
                format!(
                    r##"config.toml: `colour` is {name:?}, which is no colour; write "red" or "#rrggbb""##
                )
            })
        };
        Ok(Self {
            context: handle.context().to_owned(),
            server: handle.server().to_owned(),
            readonly: handle.is_readonly(),
            colour: defaults.colour.as_ref().map(colour).transpose()?,
            default_namespace: handle.default_namespace().into(),
            namespace: handle.default_namespace().into(),
            options: Options { default_soak: defaults.soak, default_width: defaults.width, ..options },
            ..Self::default()
        })
    }

    pub fn scope(&self) -> &str {
        if self.namespace.is_empty() { "all namespaces" } else { &self.namespace }
    }
}

#[derive(Clone, Copy)]
pub struct ScreenData<'a> {
    pub session: &'a Session,
    pub view: &'a View,
    pub board: &'a Board,
    /// Whether `view` is for the screen that is open, and not for the one before it.
    pub matches_focus: bool,
    pub clock: &'a DisplayClock,
    pub activity: &'a Activity,
}

impl<'a> ScreenData<'a> {
    pub fn is_live(self) -> bool {
        self.matches_focus
            && self.view.freshness == Freshness::Live
            && !matches!(self.view.screen, Screen::Loading)
    }

    pub fn running(self) -> impl Iterator<Item = &'a OperationView> {
        self.view.operations.iter().filter(|operation| operation.outcome.is_none())
    }

    /// Whether this console is running anything, in any context.
    pub fn is_busy(self) -> bool {
        self.running().next().is_some() || self.board.is_driving || !self.board.operations.is_empty()
    }

    /// The operation that this console is running on a rollout.
    pub fn operation(self, target: &Target) -> Option<&'a OperationView> {
        self.running().filter(|operation| operation.target == *target).last()
    }

    /// The resources whose watches are in some state: "pods, nodes".
    fn resources(self, wanted: impl Fn(&Freshness) -> bool) -> String {
        let watches =
            self.view.watches.iter().filter(|(_, freshness)| self.matches_focus && wanted(freshness));
        let mut plurals: Vec<_> = watches.map(|(watch_key, _)| watch_key.resource.name()).collect();
        plurals.sort_by_key(|plural| (plural.len(), *plural));
        plurals.dedup();
        text::names(plurals)
    }

    /// Names the lists that may not be read, if there are any.
    pub fn unreadable(self) -> Option<StyledText> {
        let forbidden = self.resources(|state| matches!(state, Freshness::Forbidden(_)));
        (!forbidden.is_empty()).then(|| {
            plain(format!("Cannot read {forbidden}. "))
                .then(StyledText::highlight_keys("`:watches` says why."))
        })
    }

    /// "Loading pods, nodes…"
    pub fn loading(self) -> String {
        format!("{}…", format!("Loading {}", self.resources(|state| *state == Freshness::Syncing)).trim())
    }
}
