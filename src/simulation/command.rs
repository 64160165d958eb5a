//! What an operator types.

use std::fmt;

use jiff::SignedDuration;

use super::workload::{Version, Workload};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verb {
    /// With no version it takes the template as it is, or closes the gate ahead of a change.
    Start {
        version: Option<Version>,
        canaries: usize,
    },
    Approve {
        to: Option<usize>,
    },
    HandOff,
    Replace(Vec<String>),
    Hold,
    Abort,
    Release,
    Drain(String),
    Uncordon(Vec<String>),
}

impl Verb {
    pub const NAMES: [&str; 9] =
        ["start", "approve", "hand-off", "replace", "hold", "abort", "release", "drain", "uncordon"];

    pub fn name(&self) -> &'static str {
        match self {
            Self::Start { .. } => "start",
            Self::Approve { .. } => "approve",
            Self::HandOff => "hand-off",
            Self::Replace(_) => "replace",
            Self::Hold => "hold",
            Self::Abort => "abort",
            Self::Release => "release",
            Self::Drain(_) => "drain",
            Self::Uncordon(_) => "uncordon",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Command {
    pub user: &'static str,
    pub workload: Workload,
    pub verb: Verb,
    pub width: usize,
    pub timeout: SignedDuration,
    pub has_check: bool,
    /// Whether the operator goes on in spite of a failed unit or an unclear verdict.
    pub insists: bool,
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.verb.name(), self.workload)?;
        match &self.verb {
            Verb::Start { version, canaries } => {
                version.iter().try_for_each(|version| write!(f, " {}", version.name(self.workload.kind)))?;
                write!(f, " --canary {canaries}")?;
            }
            Verb::Approve { to: Some(reach) } => write!(f, " --to {reach}")?,
            Verb::Replace(names) | Verb::Uncordon(names) => write!(f, " {}", names.join(" "))?,
            Verb::Drain(node) => write!(f, " {node}")?,
            _ => {}
        }
        if !matches!(self.verb, Verb::Hold | Verb::Release | Verb::Drain(_) | Verb::Uncordon(_)) {
            write!(f, " --width {}", self.width)?;
        }
        write!(f, " --timeout {}s", self.timeout.as_secs())?;
        let flags = [(self.has_check, " --check"), (self.insists, " --accept unit-failed,canary-unclear")];
        flags.into_iter().filter(|(given, _)| *given).try_for_each(|(_, flag)| f.write_str(flag))
    }
}
