//! How a kind describes itself, so that no client has to know which kind it shows.

use std::{cmp::Ordering, fmt, hash};

use jiff::SignedDuration;

use crate::model::{IntOrPercent, Key};

#[derive(Debug)]
pub struct Profile {
    /// Spelled in full.
    pub name: &'static str,
    /// kubectl's spellings, the short one first.
    pub aliases: &'static [&'static str],
    /// What one unit is called.
    pub noun: &'static str,
    /// Titles for each unit's `cells`.
    pub columns: &'static [&'static str],
    pub width: IntOrPercent,
    pub ready_within: SignedDuration,
    pub successor: Successor,
    pub abilities: &'static [Ability],
}

/// What a replaced unit comes back as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Successor {
    SameName,
    NewName,
}

/// What only some kinds can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ability {
    Image,
    PatchFile,
    Restart,
    ToRevision,
    Version,
    HandOff,
    TrafficSafe,
    /// Its target is a label selector, its units can be drained, and a command upgrades them.
    Pool,
    /// Replacing a unit takes a whole node away, with every pod on it.
    VacatesNodes,
    /// Something makes a unit again when it fails, so a new identity may hide a crash.
    RecreatesOnFailure,
    /// Replacing a unit destroys a machine, which takes a typed word to confirm.
    Destroys,
}

impl Profile {
    pub fn can(&self, ability: Ability) -> bool {
        self.abilities.contains(&ability)
    }

    pub fn short_name(&self) -> &'static str {
        self.aliases.first().copied().unwrap_or(self.name)
    }
}

/// Names one rollout. A pool has no namespace, and its name is its label selector.
#[derive(Clone, Debug)]
pub struct Target {
    pub kind: &'static Profile,
    pub key: Key,
}

impl Target {
    pub fn new(kind: &'static Profile, namespace: &str, name: &str) -> Self {
        Self { kind, key: Key::new(namespace, name) }
    }

    /// How a command line names it.
    pub fn arguments(&self) -> String {
        let (short, Key { namespace, name }) = (self.kind.short_name(), &self.key);
        match (self.kind.can(Ability::Pool), name.as_str()) {
            (true, "") => short.to_owned(),
            (true, selector) => format!("{short} -l {}", shlex::try_quote(selector).unwrap_or_default()),
            (false, _) => format!("{short}/{name} -n {namespace}"),
        }
    }

    fn identity(&self) -> (&Key, &str) {
        (&self.key, self.kind.name)
    }
}

/// "DaemonSet/node-agent".
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = if self.key.name.is_empty() { "all" } else { &self.key.name };
        write!(f, "{}/{name}", self.kind.name)
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Target {}

impl PartialOrd for Target {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Target {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl hash::Hash for Target {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
