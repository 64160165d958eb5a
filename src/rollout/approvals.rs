//! Who approved what, and on what evidence. The record carries these to whoever finishes the rollout.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Reading;
use crate::model::Name;

/// The record has to stay small.
const MAX_BYTES: usize = 12 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    pub by: String,
    /// When its plan was made.
    pub at: Timestamp,
    pub verb: String,
    pub summary: String,
    /// The images or the version, before and after.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub from: Vec<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub to: Vec<Name>,
    /// The codes of the findings that were accepted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accepted: Vec<String>,
    /// The canary's verdict, if the approval rested on one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<Reading>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// The playbook that an approval was given through.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub playbook: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<Name>,
    /// A digest of the step's target and change.
    pub step: Name,
}

/// "playbook spring, ticket CHG-1234".
impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "playbook {}", self.playbook)?;
        self.ticket.iter().try_for_each(|ticket| write!(f, ", ticket {ticket}"))
    }
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approvals {
    pub kept: Vec<Approval>,
    /// How many there was no room for.
    #[serde(skip_serializing_if = "is_zero")]
    pub omitted: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Approvals {
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    /// To make room, older approvals lose their signals, and only then their place. The first two stay whole: the
    /// change, and what its canary showed.
    pub fn add(&mut self, approval: Approval) {
        const FIRST: usize = 2;
        if self.kept.iter().any(|earlier| (&earlier.by, earlier.at) == (&approval.by, approval.at)) {
            return;
        }
        self.kept.push(approval);
        while self.kept.len() > FIRST + 1
            && serde_json::to_vec(self).is_ok_and(|stored| stored.len() > MAX_BYTES)
        {
            let last = self.kept.len() - 1;
            match self.kept[FIRST..last].iter_mut().find(|older| !older.signals.is_empty()) {
                Some(older) => older.signals.clear(),
                None => {
                    self.kept.remove(FIRST);
                    self.omitted = self.omitted.saturating_add(1);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::{SignalVerdict, fixtures::at};

    #[test]
    fn a_long_night_keeps_its_first_and_last_approvals_and_counts_what_it_loses() {
        let reading =
            Reading { name: "latency".into(), new: Some(0.1), old: Some(0.1), verdict: SignalVerdict::Fine };
        let approval =
            |second| Approval { at: at(second), signals: vec![reading.clone(); 6], ..Approval::default() };
        let mut approvals = Approvals::default();
        (0..60).chain([59]).for_each(|second| approvals.add(approval(second)));
        assert_eq!((approvals.kept.len(), approvals.omitted), (60, 0));
        (60..300).for_each(|second| approvals.add(approval(second)));
        assert_eq!(approvals.kept.len() + approvals.omitted, 300);
        assert_eq!((&approvals.kept[1], approvals.kept.last()), (&approval(1), Some(&approval(299))));
        assert!(serde_json::to_vec(&approvals).unwrap().len() <= MAX_BYTES);
    }
}
