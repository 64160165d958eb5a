//! What every kind shares: a rollout, its units and revisions, and the canary's verdict. No I/O.

mod approvals;
mod baseline;
mod canary;
mod chart_settings;
mod difference;
mod driver;
mod evidence;
mod finding;
#[cfg(test)]
pub mod fixtures;
mod gate;
mod membership;
mod node_software;
mod pod_health;
mod profile;
mod record;
mod release_state;
mod revision;
mod safeguards;
mod setback;
mod settings;
mod standing;
mod subject;
mod summary;
mod unit;

use std::sync::Arc;

use jiff::SignedDuration;

pub use approvals::{Approval, Approvals, Origin};
pub use baseline::{NodeBaseline, PodReport, system_owner};
pub use canary::{Canary, Concern, Doubt, Gap, Verdict};
pub use chart_settings::{CHART_ANNOTATION, ChartSettings};
pub use difference::{Difference, Line};
pub use driver::{Driver, lease_key};
#[cfg(test)]
pub use evidence::{Chart, Force};
pub use evidence::{Evidence, Reading, Signal, SignalVerdict, Trial, try_queries};
pub use finding::{Code, Finding, ObjectRef, Severity};
pub use gate::{Gate, GateStatus};
pub use membership::{MEMBER_KINDS, Member, Membership, Place};
pub use node_software::NodeSoftware;
pub use pod_health::{PodHealth, RETRY_PERIOD};
pub use profile::{Ability, Addressing, Profile, Successor, Target, Words};
pub use record::{ANNOTATION, Failure, Hold, Ownership, Pool, Record, Stage, Upgrading};
pub use release_state::ReleaseState;
pub use revision::{Revision, fingerprint, images_in};
pub use safeguards::Safeguards;
pub use setback::ReadyMark;
pub use settings::{Settings, annotation_pointer, steps};
pub use standing::Phase;
pub use subject::{NodePool, Subject, Workload};
pub use summary::Summary;
pub use unit::{Health, RevisionState, Unit, Wait};

use crate::model::{Budget, ClusterRef, Event, IntOrPercent, Name, Resource, Stamp, Uid};

pub const DEFAULT_SOAK: SignedDuration = SignedDuration::from_mins(2);

/// Who decides which unit goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The operator may pick any.
    Any,
    /// The last unit goes first, and none can be skipped.
    HighestFirst,
    /// Only the number can be chosen.
    Counted,
}

/// How far each list had come when a rollout was read from it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ListVersions {
    pub nodes: Stamp,
    pub pods: Stamp,
    pub budgets: Stamp,
}

#[derive(Clone, Debug)]
pub struct Rollout {
    pub target: Target,
    pub uid: Uid,
    pub resource: Resource,
    pub subject: Subject,
    /// The cluster that its pods and nodes are in.
    pub side: ClusterRef,
    /// Identifies the template. An approval is bound to it.
    pub fingerprint: Name,
    /// Newest first.
    pub revisions: Vec<Revision>,
    pub gate: Gate,
    /// The owner's `minReadySeconds`: the least soak, and the least pause after each unit.
    pub min_ready: SignedDuration,
    pub order: Order,
    /// Whether the controller has acted on the current spec, so that old and new can be told apart.
    pub observed: bool,
    /// Whether the controller's status shows that the settings can be restored.
    pub settled: bool,
    pub record: Option<Record>,
    pub units: Vec<Unit>,
    /// How many units should exist.
    pub total: usize,
    /// Every budget that covers its pods, tightest first. `None` when they cannot be read.
    pub budgets: Option<Vec<Arc<Budget>>>,
    /// What would stop the next unit, were it approved.
    pub obstacle: Option<String>,
    /// A change that its owner has yet to make.
    pub awaited_change: Option<String>,
    /// Whether its controller would no longer make an old unit, so that `abort` would be refused.
    pub is_one_way: bool,
    /// How things stand, whatever the operator means to do.
    pub findings: Vec<Finding>,
    /// About the workload, its pods and its nodes; newest first.
    pub events: Vec<Arc<Event>>,
    pub driver: Option<Driver>,
    pub evidence: Evidence,
    pub canary: Canary,
    pub phase: Phase,
    /// Set by a kind that can bring an earlier reading up to date.
    pub basis: ListVersions,
}

impl Rollout {
    /// A rollout with no units yet, for a kind to fill in and then `conclude`.
    pub fn new(target: &Target, resource: Resource, subject: Subject, uid: Uid, fingerprint: Name) -> Self {
        Self {
            target: target.clone(),
            uid,
            resource,
            subject,
            side: ClusterRef::Current,
            fingerprint,
            revisions: Vec::new(),
            gate: Gate::Closed,
            min_ready: SignedDuration::ZERO,
            order: Order::Any,
            observed: true,
            settled: true,
            record: None,
            units: Vec::new(),
            total: 0,
            budgets: None,
            obstacle: None,
            awaited_change: None,
            is_one_way: false,
            findings: Vec::new(),
            events: Vec::new(),
            driver: None,
            evidence: Evidence::default(),
            canary: Canary::default(),
            phase: Phase::Complete,
            basis: ListVersions::default(),
        }
    }

    /// Takes the record in an annotation, if it is this rollout's own and not a copy.
    pub fn adopt(&mut self, annotation: Option<&str>) {
        match annotation.map(Record::parse) {
            Some(Ok(record)) if record.uid == self.uid => {
                if let Subject::Workload(workload) = &mut self.subject {
                    workload.changed_by_others = record.revision != self.fingerprint;
                }
                self.record = Some(record.for_revision(&self.fingerprint))
            }
            Some(Err(finding)) => self.findings.push(finding),
            _ => {}
        }
    }

    pub fn profile(&self) -> &'static Profile {
        self.target.kind
    }

    pub fn unit(&self, name: &str) -> Option<&Unit> {
        self.units.iter().find(|unit| unit.name == name)
    }

    /// The annotation that stores `record`, under a serial that no earlier value had.
    pub fn annotation_for(&self, record: &Record) -> String {
        let next = self.record.as_ref().map_or(1, |current| current.serial.saturating_add(1));
        Record { serial: record.serial.max(next), ..record.clone() }.to_annotation()
    }

    /// How many of its pods the tightest budget lets be down when all the others are well.
    pub fn most_disruptions(&self) -> Option<usize> {
        self.budgets.iter().flatten().map(|budget| budget.most_allowed_of(self.total)).min()
    }

    /// How many units have the target revision.
    pub fn updated(&self) -> usize {
        self.units.iter().filter(|unit| unit.is_new()).count()
    }

    pub fn target_revision(&self) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.is_target)
    }

    pub fn revision_of(&self, unit: &Unit) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.id == unit.revision)
    }

    /// The revision that most of the old units run.
    pub fn old_revision(&self) -> Option<&Revision> {
        let old = self.revisions.iter().filter(|revision| !revision.is_target && revision.units > 0);
        old.max_by_key(|revision| revision.units)
    }

    pub fn stage(&self) -> Option<Stage> {
        self.record.as_ref().map(|record| record.stage)
    }

    pub fn soak(&self) -> SignedDuration {
        self.record.as_ref().map_or(DEFAULT_SOAK, |record| record.soak).max(self.min_ready)
    }

    /// How long a unit may take before that counts as a failure.
    pub fn ready_within(&self) -> SignedDuration {
        self.record.as_ref().map_or(self.profile().ready_within, |record| record.ready_within)
    }

    /// The width that an approval gets unless it asks for another.
    pub fn width(&self) -> IntOrPercent {
        self.record.as_ref().and_then(|record| record.width).unwrap_or(self.profile().width)
    }

    /// The failed units that no one has agreed to go on without.
    pub fn failed_units(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(|unit| unit.has_failed() && !self.is_waived(unit))
    }

    pub fn is_waived(&self, unit: &Unit) -> bool {
        // A gap that is merely waiting to be filled is not the one that was waived.
        let is_other_gap = Unit::is_placeholder(&unit.name) && !unit.has_failed();
        !is_other_gap && self.record.as_ref().is_some_and(|record| record.waived.contains(&unit.name))
    }

    /// What was wrong with the unit before the change, in which case its failure is not the revision's.
    pub fn prior_trouble(&self, unit: &str) -> Option<&String> {
        self.record.as_ref()?.troubled.get(unit)
    }

    /// How many units have the target revision, or will get it with no further approval.
    pub fn committed(&self) -> usize {
        self.units.iter().filter(|unit| unit.is_committed()).count()
    }

    /// Each borrowed setting as it stands now, and what it was.
    pub fn still_borrowed(&self) -> Vec<String> {
        let (Some(object), Some(record)) = (self.object(), &self.record) else { return Vec::new() };
        let editable = object.editable();
        let describe = |(pointer, original): (&String, &serde_json::Value)| {
            let value = editable.pointer(pointer).unwrap_or_default();
            let now = Settings::default().with(pointer, value.clone());
            let was = if original.is_null() {
                "unset".into()
            } else {
                original.as_str().map_or(original.to_string(), str::to_owned)
            };
            (value != original).then(|| format!("{now} (was {was})"))
        };
        record.borrowed.0.iter().filter_map(describe).collect()
    }

    /// "1 node", "3 Machines".
    pub fn count(&self, units: usize) -> String {
        crate::model::text::count(units, self.profile().noun)
    }
}
