//! What can be typed after `:`.

use super::keys::{BINDINGS, KeyAction, KeyGroup};
use crate::{
    kinds,
    model::text,
    rollout::{Addressing, Profile},
};

/// For the help and the manual.
pub const COMMANDS: [(&str, &str); 12] = [
    ("ns [NAME]", "a namespace, or all"),
    ("ctx [NAME]", "another context"),
    ("ds NAME", "open one, of any kind"),
    ("nodes LABELS", "a pool of nodes"),
    ("preflight [V]", "for a version, such as v1.35.1"),
    ("label [KEY]", "a label as a column"),
    ("theme [NAME]", "preview and choose one"),
    ("ascii", "ASCII shapes on or off"),
    ("watches", "each watch's state"),
    ("guide", "hide the demo's guide"),
    ("approve", "any act, by its name"),
    ("quit", "quit"),
];

#[derive(Debug)]
pub enum Command {
    Namespace(Option<String>),
    Context(Option<String>),
    Theme(Option<String>),
    Label(Option<String>),
    /// A kind, and a name or a pool's selector.
    Open(&'static Profile, String),
    Preflight(Option<String>),
    Ascii,
    Watches,
    Guide,
    Do(KeyAction),
}

const SETTINGS: [&str; 7] = ["ns", "ctx", "theme", "label", "ascii", "watches", "guide"];

fn actions() -> impl Iterator<Item = (&'static str, KeyAction)> {
    let named = BINDINGS
        .iter()
        .filter(|binding| matches!(binding.group, KeyGroup::Act | KeyGroup::Look | KeyGroup::Anywhere));
    let aliases = [
        ("q", KeyAction::Quit),
        ("q!", KeyAction::Quit),
        ("pdb", KeyAction::Budgets),
        ("report", KeyAction::History),
    ];
    named.map(|binding| (binding.hint, binding.action)).chain(aliases)
}

fn words() -> impl Iterator<Item = &'static str> {
    let kinds = kinds::profiles().map(Profile::short_name);
    SETTINGS.into_iter().chain(kinds).chain(actions().map(|(word, _)| word))
}

/// The rest of the first command that begins with `typed`.
pub fn completion(typed: &str) -> Option<&'static str> {
    let unfinished = !typed.is_empty() && words().all(|word| word != typed);
    words().find_map(|word| word.strip_prefix(typed)).filter(|_| unfinished)
}

pub fn parse(line: &str) -> Result<Command, String> {
    let (word, rest) = line.split_once([' ', '/']).unwrap_or((line, ""));
    let word = word.to_lowercase();
    let rest = rest.trim();
    let argument = (!rest.is_empty()).then(|| rest.to_owned());
    if let Some(kind) = kinds::profiles().find(|kind| kind.aliases.contains(&word.as_str())) {
        let name =
            rest.strip_prefix("-l").filter(|_| kind.addressing == Addressing::Selector).unwrap_or(rest);
        return Ok(Command::Open(kind, name.trim().to_owned()));
    }
    Ok(match word.as_str() {
        "ns" | "namespace" | "namespaces" => Command::Namespace(argument),
        "ctx" | "context" | "contexts" => Command::Context(argument),
        "theme" | "themes" | "skin" => Command::Theme(argument),
        "label" => Command::Label(argument),
        "preflight" => Command::Preflight(argument),
        "ascii" => Command::Ascii,
        "watches" => Command::Watches,
        "guide" => Command::Guide,
        _ => match (actions().find(|(name, _)| *name == word), argument) {
            (Some((_, action)), None) => Command::Do(action),
            (Some(_), Some(_)) => {
                return Err(format!(":{word} takes nothing after it; it acts on what is marked or selected"));
            }
            (None, _) => {
                return Err(format!(
                    "there is no :{word}; did you mean {}?",
                    text::near(&word, words()).join(", ")
                ));
            }
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_in_the_help_is_understood_and_in_the_manual() {
        for (usage, help) in COMMANDS {
            assert!(parse(usage).is_ok(), ":{usage}");
            assert!(
                include_str!("../../docs/console.md").contains(&format!("| `:{usage}` | {help} |")),
                ":{usage}"
            );
        }
    }

    #[test]
    fn a_selector_keeps_its_slashes_and_a_typo_gets_a_suggestion() {
        assert!(
            matches!(parse("nodes -l a.io/b in (c)"), Ok(Command::Open(_, pool)) if pool == "a.io/b in (c)")
        );
        assert!(parse("thmee").unwrap_err().contains("did you mean theme"));
        assert_eq!(["the", "ns", ""].map(completion), [Some("me"), None, None]);
    }
}
