//! The annotation from which anyone can resume or abort a rollout.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Approvals, Code, Finding, Membership, NodeBaseline, NodeSoftware, ReadyMark, Safeguards, Settings,
};
use crate::model::{DynamicObject, IntOrPercent, Meta, Name, Uid, text::printable};

pub const ANNOTATION: &str = "rollgate/record";
const VERSION: u32 = 1;
/// The same format, with fields that a rollgate which knows only version 1 must not go on without.
const GUARDED_VERSION: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    pub version: u32,
    /// For whoever finds the annotation with kubectl.
    pub note: String,
    /// Controllers copy annotations downwards. A record counts only on the object that it names.
    pub uid: Uid,
    /// Rises with each write, so that no two values of the annotation are the same.
    pub serial: u64,
    /// The fingerprint of the template that the canaries, failures and waivers are about.
    pub revision: Name,
    pub stage: Stage,
    pub started_by: String,
    pub started_at: Timestamp,
    pub soak: SignedDuration,
    pub ready_within: SignedDuration,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub width: Option<IntOrPercent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<IntOrPercent>,
    /// How many units have been approved, unless all have. More than that were created, not replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved: Option<usize>,
    /// Identifies the latest approval. A driver that finds another here has been superseded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_at: Option<Timestamp>,
    /// The operator agreed that old pods go before new ones come, since none can surge.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_place: bool,
    /// The last approval had a `--surge`. The command itself is never stored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub surges: bool,
    /// The original value of each setting that the gate changed.
    pub borrowed: Settings,
    /// The gate's fields as rollgate last wrote them.
    #[serde(skip_serializing_if = "Settings::is_empty")]
    pub gate: Settings,
    /// What `abort` puts back.
    pub previous: Settings,
    /// Who owned the fields that rollgate has written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<Ownership>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub canaries: Vec<ReadyMark>,
    /// When the canaries finished their soak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed: Option<Timestamp>,
    /// The failures that a driver has halted on.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failures: BTreeMap<Name, Failure>,
    /// A `--check` failed on this revision, and no one has run one or gone on regardless since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub check_failed: bool,
    /// Failed units that the operator went on without.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub waived: BTreeSet<Name>,
    /// What was wrong with each unit that was in trouble before it was replaced.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub troubled: BTreeMap<Name, String>,
    /// The pods beside a canary that were in trouble before it came.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub excused: BTreeSet<Uid>,
    #[serde(skip_serializing_if = "Safeguards::is_empty")]
    pub safeguards: Safeguards,
    #[serde(skip_serializing_if = "Approvals::is_empty")]
    pub approvals: Approvals,
    /// What the old nodes had in common, for a new Node that has no past of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<NodeBaseline>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Hold>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<Pool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Membership>,
    /// The name of the playbook that made the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub playbook: Option<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// The gate was closed ahead of a change.
    Armed,
    #[default]
    Rolling,
    /// The controller is replacing the rest.
    HandedOff,
    /// The previous template is the target again.
    Aborting,
    /// The settings are back. Only their ownership and this record are left to clear.
    Restored,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub id: Uid,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub by: String,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// "op", or "op (waiting for the database team)".
impl std::fmt::Display for Hold {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&printable(&self.by))?;
        self.reason.iter().try_for_each(|reason| write!(f, " ({})", printable(reason)))
    }
}

/// Part of one `managedFields` entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ownership {
    pub manager: String,
    pub operation: String,
    /// In the `FieldsV1` format.
    pub fields: serde_json::Value,
}

/// What a node pool has in place of a template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pool {
    pub selector: Name,
    #[serde(flatten)]
    pub target: NodeSoftware,
    /// Kept here as well as on each node, because a Node may vanish while it is upgraded.
    pub upgrading: Vec<Upgrading>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Upgrading {
    pub node: Name,
    pub uid: Uid,
    pub boot_id: Name,
    pub since: Timestamp,
    /// Nodes that have joined since then, and stand in for others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taken: Vec<Uid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<NodeBaseline>,
    /// Its successor joins before it is drained.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub surged: bool,
    /// When the last of its pods had left for that successor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drained_at: Option<Timestamp>,
}

impl Upgrading {
    /// Whether a Node that joined under a new name may be this one's successor.
    pub fn may_be_succeeded_by(&self, node: &Meta) -> bool {
        node.created.as_second() >= self.since.as_second() && !self.taken.contains(&node.uid)
    }
}

impl Record {
    pub fn new(uid: Uid, by: &str, now: Timestamp) -> Self {
        Self { version: VERSION, uid, started_by: by.into(), started_at: now, ..Self::default() }
    }

    /// The error is a finding that blocks every write.
    pub fn parse(annotation: &str) -> Result<Self, Finding> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |cause| {
            Finding::block(
                Code::RecordLost,
                format!("the annotation {ANNOTATION} is damaged ({cause}); `release` removes it"),
            )
        };
        match serde_json::from_str::<Versioned>(annotation).map_err(damaged)?.version {
            VERSION | GUARDED_VERSION => serde_json::from_str(annotation).map_err(damaged),
            other => {
                let message = format!("the annotation {ANNOTATION} has format {other}; use a newer rollgate");
                Err(Finding::block(Code::RecordUnreadable, message))
            }
        }
    }

    /// The object's own record, and not a copy of its owner's.
    pub fn on(object: &DynamicObject) -> Result<Option<Self>, Finding> {
        let record = object.meta.annotations.get(ANNOTATION).map(Self::parse).transpose()?;
        Ok(record.filter(|record| record.uid == object.meta.uid))
    }

    pub fn to_annotation(&self) -> String {
        let version =
            if self.safeguards.is_empty() && self.release.is_none() { VERSION } else { GUARDED_VERSION };
        serde_json::to_string(&Self { version, ..self.clone() }).unwrap_or_default()
    }

    /// Saved settings outlive a change of template; what was learned about the canary does not.
    pub fn for_revision(mut self, fingerprint: &Name) -> Self {
        if self.revision != *fingerprint {
            self.revision = fingerprint.clone();
            self.approved = Some(0);
            self.check_failed = false;
            self.excused.clear();
            self.forget_canaries();
            if self.stage == Stage::Aborting && !self.release.as_ref().is_some_and(|release| release.aborting)
            {
                self.stage = Stage::Rolling;
            }
        }
        self
    }

    pub fn forget_canaries(&mut self) {
        self.canaries.clear();
        self.passed = None;
        self.failures.clear();
        self.waived.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every field of format 1. This text must open in every later release.
    const FORMAT_1: &str = concat!(
        r#"{"version":1,"note":"n","uid":"u","serial":4,"revision":"r","stage":"handed-off","startedBy":"op","#,
        r#""startedAt":"2026-01-01T00:00:00Z","soak":"PT2M","readyWithin":"PT10M","width":"10%","gates":["5"],"#,
        r#""approved":5,"approvedAt":"2026-01-01T00:01:00Z","inPlace":true,"borrowed":{"/spec/paused":null},"previous":{"/spec/template":{}},"#,
        r#""owners":[{"manager":"helm","operation":"Apply","fields":{"f:spec":{}}}],"#,
        r#""canaries":[{"unit":"a","id":"1","readyAt":null}],"passed":"2026-01-01T00:02:00Z","#,
        r#""failures":{"b":{"id":"2","reason":"x"}},"waived":["b"],"held":{"by":"op","at":"2026-01-01T00:03:00Z"},"#,
        r#""pool":{"selector":"pool=a","kubelet":"v1.34.3","#,
        r#""upgrading":[{"node":"c","uid":"3","bootId":"4","since":"2026-01-01T00:04:00Z","taken":["5"]}]}}"#
    );

    #[test]
    fn format_1_opens_whole() {
        assert_eq!(Record::parse(FORMAT_1).unwrap().to_annotation(), FORMAT_1);
    }

    #[test]
    fn a_record_with_safeguards_is_closed_to_a_release_that_would_drop_them() {
        let mut record = Record::parse(FORMAT_1).unwrap();
        record.safeguards.by_zone = true;
        let stored = Record::parse(&record.to_annotation()).unwrap();
        assert_eq!((stored.version, stored.safeguards.by_zone), (2, true));
    }

    #[test]
    fn a_newer_or_damaged_record_says_which() {
        assert!(
            Record::parse(r#"{"version":3,"stage":"new"}"#).unwrap_err().message.contains("newer rollgate")
        );
        assert!(Record::parse("{").unwrap_err().message.contains("damaged"));
    }

    #[test]
    fn another_template_voids_the_canary_and_keeps_the_settings() {
        let record = Record::parse(FORMAT_1).unwrap();
        let moved = record.clone().for_revision(&"other".into());
        assert_eq!((moved.passed, moved.canaries.len(), moved.waived.len()), (None, 0, 0));
        assert_eq!((moved.borrowed, moved.previous), (record.borrowed, record.previous));
    }
}
