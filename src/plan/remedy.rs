//! A command that takes an operation on from where it stopped.

use std::fmt;

use crate::{kinds::Verb, model::Name, rollout::Code};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remedy {
    pub verb: Verb,
    /// What to name, for a verb that takes names.
    pub units: Vec<Name>,
    pub accept: Vec<Code>,
    /// For `start`, that the operator is to bring another change, and not resume this one.
    pub needs_change: bool,
    /// What it would do: "goes back".
    pub effect: &'static str,
}

impl Remedy {
    pub fn new(verb: Verb, effect: &'static str) -> Self {
        Self { verb, units: Vec::new(), accept: Vec::new(), needs_change: false, effect }
    }

    pub fn accepting(code: Code, effect: &'static str) -> Self {
        Self { accept: vec![code], ..Self::new(Verb::Approve, effect) }
    }

    pub fn another_change() -> Self {
        Self { needs_change: true, ..Self::new(Verb::Start, "tries another change") }
    }

    /// Whether it would go on with the revision as it is.
    pub fn resumes(&self) -> bool {
        self.verb == Verb::Approve || self.verb == Verb::Start && !self.needs_change
    }

    pub fn on(self, units: impl IntoIterator<Item = Name>) -> Self {
        Self { units: units.into_iter().collect(), ..self }
    }

    /// "`abort` goes back, and `release` lets go".
    pub fn list(all: &[Self]) -> String {
        let words: Vec<_> = all.iter().map(Self::to_string).collect();
        match words.split_last() {
            Some((last, others)) if !others.is_empty() => format!("{}, and {last}", others.join(", ")),
            _ => words.concat(),
        }
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}", self.verb)?;
        // The cause has named a single unit already.
        if self.units.len() > 1 {
            self.units.iter().try_for_each(|unit| write!(f, " {unit}"))?;
        }
        self.accept.iter().try_for_each(|code| write!(f, " --accept {code}"))?;
        write!(f, "` {}", self.effect)
    }
}
