//! The one table of keys. Key presses, hints, help and the manual all come from it.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::widgets::Motion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAction {
    Go(Motion),
    Left,
    Right,
    Open,
    Cancel,
    Back,
    Filter,
    Command,
    Help,
    Suspend,
    Quit,
    Start,
    Approve,
    Replace,
    Wider,
    Narrower,
    Hold,
    Abort,
    Release,
    Drain,
    Uncordon,
    Mark,
    MarkRange,
    Suggest,
    Unmark,
    Dequeue,
    Sort,
    Reverse,
    Logs,
    Details,
    Diff,
    WhatIf,
    Evidence,
    Events,
    Traffic,
    Output,
    Nodes,
    Budgets,
    History,
    Preflight,
    OwnLog,
    Follow,
    Previous,
    Container,
}

/// Where a key applies, which is also its heading in the help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
pub enum KeyGroup {
    Act,
    Pick,
    Look,
    Move,
    Anywhere,
    #[strum(to_string = "Pod logs")]
    Logs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keystroke {
    Char(char),
    Ctrl(char),
    Named(KeyCode, &'static str),
}

#[derive(Debug)]
pub struct Binding {
    pub group: KeyGroup,
    pub keys: &'static [Keystroke],
    pub action: KeyAction,
    /// For the hint bar.
    pub hint: &'static str,
    pub help: &'static str,
}

const fn bind(
    group: KeyGroup,
    keys: &'static [Keystroke],
    action: KeyAction,
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { group, keys, action, hint, help }
}

#[rustfmt::skip]
pub static BINDINGS: &[Binding] = {
    use {KeyAction::*, KeyGroup::{Act, Anywhere, Look, Move, Pick}, Keystroke::*, KeyCode as Code};
    &[
        bind(Act, &[Char('s')], Start, "start", "start a gated change"),
        bind(Act, &[Char('a')], Approve, "approve", "approve, or resume"),
        bind(Act, &[Char('x'), Ctrl('d')], Replace, "replace", "replace marked or selected"),
        bind(Act, &[Char('+'), Char('=')], Wider, "wider", "more at a time"),
        bind(Act, &[Char('-')], Narrower, "narrower", "fewer at a time"),
        bind(Act, &[Char('p')], Hold, "hold", "hold: start nothing more"),
        bind(Act, &[Char('U')], Abort, "abort", "abort: undo the change"),
        bind(Act, &[Char('R')], Release, "release", "release to the controller"),
        bind(Act, &[Char('D')], Drain, "drain", "drain marked or selected"),
        bind(Act, &[Char('u')], Uncordon, "uncordon", "uncordon them"),
        bind(Pick, &[Char(' ')], Mark, "mark", "mark, or unmark"),
        bind(Pick, &[Ctrl(' ')], MarkRange, "range", "mark from the last mark"),
        bind(Pick, &[Char('m')], Suggest, "safe batch", "mark a batch that is safe"),
        bind(Pick, &[Char('M')], Unmark, "unmark all", "clear the marks"),
        bind(Pick, &[Char('X')], Dequeue, "dequeue", "take out of the queue"),
        bind(Pick, &[Char('o')], Sort, "sort", "sort by the next column"),
        bind(Pick, &[Char('O')], Reverse, "reverse", "reverse the order"),
        bind(Look, &[Char('l')], Logs, "logs", "the pod's logs"),
        bind(Look, &[Char('d')], Details, "details", "details and events"),
        bind(Look, &[Char('v')], Diff, "diff", "revisions, and what changed"),
        bind(Look, &[Char('w')], WhatIf, "what-if", "findings and what-if, in full"),
        bind(Look, &[Char('E')], Evidence, "evidence", "new against old, as charts"),
        bind(Look, &[Char('e')], Events, "events", "all activity and events"),
        bind(Look, &[Char('t')], Traffic, "traffic", "Services' endpoints by node"),
        bind(Look, &[Char('c')], Output, "output", "output of --exec and --check"),
        bind(Move, &[Char('j'), Named(Code::Down, "down")], Go(Motion::Down), "down", "down"),
        bind(Move, &[Char('k'), Named(Code::Up, "up")], Go(Motion::Up), "up", "up"),
        bind(Move, &[Named(Code::Left, "left")], Left, "step before", "a playbook's step before"),
        bind(Move, &[Named(Code::Right, "right")], Right, "next step", "a playbook's next step"),
        bind(Move, &[Ctrl('f'), Named(Code::PageDown, "pgdn")], Go(Motion::PageDown), "page down", "a page down"),
        bind(Move, &[Ctrl('b'), Named(Code::PageUp, "pgup")], Go(Motion::PageUp), "page up", "a page up"),
        bind(Move, &[Char('g'), Named(Code::Home, "home")], Go(Motion::Top), "top", "to the top"),
        bind(Move, &[Char('G'), Named(Code::End, "end")], Go(Motion::Bottom), "bottom", "to the bottom"),
        bind(Move, &[Named(Code::Enter, "enter")], Open, "open", "open it, or its pods"),
        bind(Move, &[Char('/')], Filter, "filter", "filter; !word leaves out"),
        bind(Move, &[Named(Code::Esc, "esc")], Cancel, "back", "clear filter, or go back"),
        bind(Move, &[Char('q')], Back, "quit", "go back, or quit"),
        bind(Anywhere, &[Char('n')], Nodes, "nodes", "the nodes"),
        bind(Anywhere, &[Char('b')], Budgets, "budgets", "every disruption budget"),
        bind(Anywhere, &[Char('F')], Preflight, "preflight", "what would stop an upgrade"),
        bind(Anywhere, &[Char('H')], History, "history", "what was done from here"),
        bind(Anywhere, &[Char('L')], OwnLog, "log", "rollgate's own log"),
        bind(Anywhere, &[Char(':')], Command, "command", "a command"),
        bind(Anywhere, &[Char('?')], Help, "help", "help"),
        bind(Anywhere, &[Ctrl('z')], Suspend, "suspend", "suspend"),
        bind(Anywhere, &[Ctrl('c')], Quit, "quit", "quit"),
        bind(KeyGroup::Logs, &[Char('f')], Follow, "follow", "follow the end, or stop"),
        bind(KeyGroup::Logs, &[Char('P')], Previous, "previous", "the run before the last restart"),
        bind(KeyGroup::Logs, &[Named(Code::Tab, "tab")], Container, "container", "the next container"),
    ]
};

impl KeyAction {
    pub fn of(press: KeyEvent) -> Option<Self> {
        let bound = BINDINGS.iter().find(|binding| binding.keys.iter().any(|key| key.is(press)));
        bound.map(|binding| binding.action)
    }

    fn binding(self) -> Option<&'static Binding> {
        BINDINGS.iter().find(|binding| binding.action == self)
    }

    /// The name of its first key.
    pub fn key(self) -> String {
        self.binding().and_then(|binding| binding.keys.first()).map(Keystroke::to_string).unwrap_or_default()
    }

    /// Whether it concerns the open rollout, and so works while a pane lies over that.
    pub fn passes_through_panes(self) -> bool {
        self.binding().is_some_and(|binding| matches!(binding.group, KeyGroup::Act | KeyGroup::Look))
    }

    pub fn hint(self) -> &'static str {
        self.binding().map_or("", |binding| binding.hint)
    }
}

impl Keystroke {
    pub fn is(self, press: KeyEvent) -> bool {
        let held = press.modifiers - KeyModifiers::SHIFT;
        match self {
            Self::Char(key) => press.code == KeyCode::Char(key) && held.is_empty(),
            Self::Ctrl(key) => press.code == KeyCode::Char(key) && held == KeyModifiers::CONTROL,
            Self::Named(code, _) => press.code == code && held.is_empty(),
        }
    }
}

impl fmt::Display for Keystroke {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Char(' ') => f.write_str("space"),
            Self::Char(key) => write!(f, "{key}"),
            Self::Ctrl(key) => write!(f, "ctrl-{}", Self::Char(key)),
            Self::Named(_, name) => f.write_str(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_meanings() {
        let keys: Vec<_> = BINDINGS.iter().flat_map(|binding| binding.keys).collect();
        for (at, key) in keys.iter().enumerate() {
            assert!(!keys[..at].contains(key), "{key} is bound twice");
        }
    }

    #[test]
    fn the_manual_lists_exactly_these_keys() {
        let row = |binding: &Binding| {
            let keys: Vec<_> = binding.keys.iter().map(|key| format!("`{key}`")).collect();
            format!("| {} | {} | {} |\n", binding.group, keys.join(" "), binding.help)
        };
        let table = format!("|---|---|---|\n{}\n", BINDINGS.iter().map(row).collect::<String>());
        assert!(include_str!("../../docs/console.md").contains(&table), "docs/console.md needs:\n{table}");
    }
}
