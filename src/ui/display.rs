//! The symbol, colour and wording of each state. No two states differ by colour alone.

use super::{
    keys::{self, KeyAction},
    styled_text::{StyledText, muted, strong, styled},
    theme::Role,
};
use crate::{
    model::{Budget, Event},
    rollout::{
        Addressing, Health, Line, Phase, Revision, RevisionState, Severity, Summary, Target, Unit, Verdict,
    },
};

/// A unit's health and revision as one status, in the order that bars are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount, strum::EnumIter)]
pub enum UnitStatus {
    New,
    Mixed,
    InFlight,
    Failing,
    Down,
    Old,
}

impl UnitStatus {
    pub fn of(unit: &Unit) -> Self {
        match (unit.health, unit.generation) {
            (Health::Failing | Health::Unready, _) => Self::Failing,
            (Health::Unknown, _) => Self::Down,
            _ if unit.moving => Self::InFlight,
            (_, RevisionState::None) => Self::InFlight,
            (_, RevisionState::Mixed) => Self::Mixed,
            (_, RevisionState::New) => Self::New,
            (_, RevisionState::Old) => Self::Old,
        }
    }

    pub fn indicator(self) -> (Role, &'static str, &'static str) {
        match self {
            Self::New => (Role::New, "■", "new"),
            Self::Mixed => (Role::Warning, "◧", "mixed"),
            Self::InFlight => (Role::Busy, "◐", "in flight"),
            Self::Failing => (Role::Danger, "✗", "failing"),
            Self::Down => (Role::Warning, "?", "down"),
            Self::Old => (Role::Old, "□", "old"),
        }
    }
}

pub fn generation(generation: RevisionState) -> (Role, &'static str) {
    match generation {
        RevisionState::New => (Role::New, "■"),
        RevisionState::Mixed => (Role::Warning, "◧"),
        RevisionState::None => (Role::Muted, "◌"),
        RevisionState::Old => (Role::Old, "□"),
    }
}

pub fn health(health: Health) -> StyledText {
    match health {
        Health::Ready => styled(Role::Good, "✓ ").plain("ready"),
        Health::Failing => strong(Role::Danger, "✗ failing"),
        Health::Unready => styled(Role::Danger, "✗ unready"),
        Health::Unknown => styled(Role::Warning, "? unknown"),
        Health::Missing | Health::Terminating | Health::Starting => styled(Role::Busy, format!("◐ {health}")),
    }
}

/// The shape that stands before a revision's name.
pub fn revision(revision: &Revision) -> StyledText {
    let (role, symbol) = generation(if revision.is_target { RevisionState::New } else { RevisionState::Old });
    styled(role, format!("{symbol} "))
}

/// Where a rollout stands, in the order of the overview.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DisplayPhase {
    Unfinished(Phase),
    /// A pool whose nodes differ, with no upgrade under way. Its phase is complete, but its nodes are not.
    Mixed,
    Complete,
}

impl DisplayPhase {
    pub fn new(target: &Target, phase: Phase, all_updated: bool) -> Self {
        match phase {
            Phase::Complete if !all_updated && target.kind.addressing == Addressing::Selector => Self::Mixed,
            Phase::Complete => Self::Complete,
            _ => Self::Unfinished(phase),
        }
    }

    pub fn of(summary: &Summary) -> Self {
        Self::new(&summary.target, summary.phase, summary.updated >= summary.total)
    }

    pub fn indicator(self) -> (Role, &'static str, &'static str) {
        match self {
            Self::Unfinished(Phase::Failed) => (Role::Danger, "✗", "failed"),
            Self::Unfinished(Phase::Blocked) => (Role::Warning, "‖", "blocked"),
            Self::Unfinished(Phase::AwaitingApproval) => (Role::Warning, "▶", "awaiting approval"),
            Self::Unfinished(Phase::Soaking) => (Role::Busy, "◐", "soaking"),
            Self::Unfinished(Phase::Progressing) => (Role::Busy, "◐", "progressing"),
            Self::Unfinished(Phase::Armed) => (Role::Accent, "○", "armed"),
            Self::Mixed => (Role::Text, "◧", "mixed versions"),
            Self::Unfinished(Phase::Complete) | Self::Complete => (Role::Good, "✓", "complete"),
        }
    }

    /// Its name in one word.
    pub fn word(self) -> &'static str {
        self.indicator().2.trim_start_matches("awaiting ").trim_end_matches(" versions")
    }
}

pub fn verdict(verdict: Verdict) -> StyledText {
    match verdict {
        Verdict::Failed => strong(Role::Danger, "✗ failed"),
        Verdict::Pending | Verdict::Soaking => styled(Role::Busy, format!("◐ {verdict}")),
        Verdict::Unclear => strong(Role::Warning, "? unclear"),
        Verdict::Healthy => styled(Role::Good, "✓ healthy"),
        Verdict::None => muted("-"),
    }
}

pub fn allowance(budget: &Budget) -> StyledText {
    match budget.allowed() {
        None => styled(Role::Warning, "? not computed"),
        Some(0) => styled(Role::Warning, "0 allowed"),
        Some(allowed) => styled(Role::Text, format!("{allowed} allowed")),
    }
}

/// What stands before a finding.
pub fn severity(severity: Severity) -> StyledText {
    match severity {
        Severity::Block => strong(Role::Danger, "✗ "),
        Severity::Confirm => strong(Role::Warning, "! "),
        Severity::Note => strong(Role::Muted, "· "),
    }
}

pub fn no_match(noun: &str) -> StyledText {
    muted(format!("No {noun} matches; esc clears the filter."))
}

/// Points to the pane that has the whole of something.
pub fn more(action: KeyAction) -> StyledText {
    strong(Role::Accent, action.key()).muted(" more")
}

pub fn diff_line(line: &Line) -> StyledText {
    match line {
        Line::Same(text) => muted(format!("  {text}")),
        Line::Removed(text) => styled(Role::Danger, format!("- {text}")),
        Line::Added(text) => styled(Role::Good, format!("+ {text}")),
        Line::Place(place) => styled(Role::Accent, format!("@ {place}")),
    }
}

/// A message from the engine.
pub fn prose(message: &str) -> StyledText {
    StyledText::highlight_keys(&capitalised(&with_keys(message)))
}

/// Follows each command in backticks with the key that runs it here.
pub fn with_keys(message: &str) -> String {
    let acts = keys::BINDINGS.iter().filter(|binding| binding.group == keys::KeyGroup::Act);
    acts.fold(message.to_owned(), |text, binding| match binding.keys.first() {
        Some(key) => text.replace(&format!("`{}`", binding.hint), &format!("`{}` ({key})", binding.hint)),
        None => text,
    })
}

/// Begins a sentence with a capital, unless it begins with a name.
pub fn capitalised(sentence: &str) -> String {
    const OPENERS: [&str; 20] = [
        "a", "an", "the", "no", "this", "there", "it", "its", "nothing", "every", "you", "until", "pod",
        "node", "each", "with", "cannot", "what", "someone", "stopped;",
    ];
    match sentence.split(' ').next().filter(|word| OPENERS.contains(word)) {
        Some(_) => titled(sentence),
        None => sentence.to_owned(),
    }
}

/// "Node", from "node".
pub fn titled(noun: &str) -> String {
    let mut letters = noun.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub fn event(event: &Event) -> StyledText {
    let reason = if event.warning {
        styled(Role::Warning, format!("! {}", event.reason))
    } else {
        muted(event.reason.as_str())
    };
    reason.muted(format!(" {}: ", event.involved_name)).plain(&event.message)
}
