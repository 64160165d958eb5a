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
    pub addressing: Addressing,
    /// What one unit is called.
    pub noun: &'static str,
    /// Titles for each unit's `cells`.
    pub columns: &'static [&'static str],
    pub width: IntOrPercent,
    pub ready_within: SignedDuration,
    pub successor: Successor,
    pub abilities: &'static [Ability],
    pub words: Words,
}

/// How a command line picks a rollout of the kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// `KIND/NAME`, in a namespace.
    Name,
    /// `KIND -l SELECTOR`.
    Selector,
}

/// The phrases in which kinds differ.
#[derive(Clone, Copy, Debug)]
pub struct Words {
    /// What is done to a unit, to begin a sentence with.
    pub replace: &'static str,
    /// What follows the last unit.
    pub finish: &'static str,
    /// The same once it has happened, to end a sentence with.
    pub finished: &'static str,
    /// What `abort` does.
    pub abort: &'static str,
    /// What `release` would do.
    pub release: &'static str,
    /// How the controller treats budgets once it has the rollout to itself.
    pub unattended: &'static str,
    /// What happens if rollgate stops in mid-rollout.
    pub if_stopped: &'static str,
    /// What the record says to whoever finds it with kubectl, given the target's arguments.
    pub note: fn(&str) -> String,
}

impl Words {
    pub const WORKLOAD: Self = Self {
        replace: "Replace",
        finish: "restore the settings",
        finished: ", and the settings are restored",
        abort: "goes back",
        release: "Restore the borrowed settings and remove rollgate's record.",
        unattended: "past any PDB",
        if_stopped: "Nothing new begins, and what is in flight finishes. The gate stays closed, and anyone can resume.",
        note: |target| {
            format!("Gated by rollgate. See `rollgate status {target}`, then approve, abort or release.")
        },
    };
}

/// What a replaced unit comes back as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Successor {
    SameName,
    NewName,
    /// The same node, however often it boots on the way, or another that joins in its place.
    Rebooted,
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
    /// It is a Helm release, which a chart upgrades.
    Chart,
    TrafficSafe,
    /// The operator's own command upgrades a unit.
    Exec,
    /// Its units can be drained and uncordoned, with no rollout.
    Drain,
    /// Replacing a unit takes a whole node away, with every pod on it.
    VacatesNodes,
    /// Something makes a unit again when it fails, so a new identity may hide a crash.
    RecreatesOnFailure,
    /// Replacing a unit destroys a machine, which takes a typed word to confirm.
    Destroys,
    /// Nothing can hold it, so it is only shown.
    WatchOnly,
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

    /// "ds/agent".
    pub fn short(&self) -> String {
        format!("{}/{}", self.kind.short_name(), self.key.name)
    }

    /// How a command line names it.
    pub fn arguments(&self) -> String {
        let (short, Key { namespace, name }) = (self.kind.short_name(), &self.key);
        match (self.kind.addressing, name.as_str()) {
            (Addressing::Selector, "") => short.to_owned(),
            (Addressing::Selector, selector) => {
                format!("{short} -l {}", shlex::try_quote(selector).unwrap_or_default())
            }
            (Addressing::Name, _) => format!("{short}/{name} -n {namespace}"),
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
