//! Something that the operator should know before a write.

use serde::Serialize;

use crate::model::{Key, Name};

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// There is no override.
    Block,
    /// Needs `--accept CODE`, or a tick in the dialog.
    Confirm,
    Note,
}

/// Scripts match on these names. `docs/reference.md` explains each.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    // The operator's standing.
    Readonly,
    Stale,
    MissingRight,
    EvidenceMissing,
    AnotherDriver,
    WindowClosed,
    WindowShort,
    // The rollout's state.
    RecordUnreadable,
    RecordLost,
    RecordTooLarge,
    NothingToDo,
    Unsupported,
    Aborting,
    Held,
    GateOpen,
    GateWeak,
    NoCanary,
    CanaryChoice,
    CanaryFailed,
    CanaryUnclear,
    SignalWorse,
    SoakShort,
    BadQuery,
    BrokenCanaryLeft,
    UnitFailed,
    AlreadyUpdated,
    InFlight,
    Unapproved,
    OldUnitsLeft,
    NodeNotReady,
    Unhealthy,
    NodesUnknown,
    Misscheduled,
    Paused,
    // The change.
    OrderOnly,
    IgnoredFields,
    PlacementChange,
    ForeignOwner,
    OperatorOwned,
    ManifestOwnsGate,
    ApplyConflict,
    HelmRelease,
    BrokenPod,
    // A Helm release.
    ReleaseState,
    ConfigOnly,
    NotGated,
    // A playbook.
    Unreachable,
    StepUnfit,
    StepDone,
    StepFailed,
    StepUnhealthy,
    OtherChange,
    Bake,
    // Budgets.
    BudgetUnknown,
    BudgetUncomputable,
    BudgetOverlap,
    BudgetNever,
    BudgetTight,
    // Traffic and surges.
    ServiceGap,
    TrafficUnknown,
    LocalTraffic,
    TrafficSafe,
    LastEndpoint,
    Recreate,
    NoSurge,
    SurgeAtRisk,
    Surplus,
    Autoscaler,
    UndoHangs,
    // Partitions.
    OwnPartition,
    WidthUnsupported,
    GroupRestart,
    // Emptying a node.
    UnmanagedPod,
    EmptyDir,
    LocalVolume,
    NowhereToGo,
    Preempts,
    DoNotDisrupt,
    ReturnsToNode,
    SingleReplica,
    VirtualMachine,
    Evictions,
    DrainSkipped,
    Cordoned,
    ManualUpgrade,
    OneWay,
    ExecMissing,
    SafeguardDropped,
    // What an upgrade rests on.
    WebhookAtRisk,
    WebhookDown,
    ApiUnavailable,
    RemovedApi,
    // Cluster API.
    VersionSkew,
    ControlPlaneUnstable,
    ClusterClass,
    TemplateMissing,
    DrainOverride,
    DeletionHook,
    NotOurs,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    /// The object to mend, where there is one. `preflight` groups by it.
    #[serde(skip)]
    pub subject: Option<Box<ObjectRef>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: Name,
    pub key: Key,
}

/// "PodDisruptionBudget db/pg".
impl std::fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(format!("{} {}", self.kind, self.key).trim_end())
    }
}

impl Finding {
    pub fn new(code: Code, severity: Severity, message: impl Into<String>) -> Self {
        Self { code, severity, message: message.into(), subject: None }
    }

    pub fn block(code: Code, message: impl Into<String>) -> Self {
        Self::new(code, Severity::Block, message)
    }

    pub fn confirm(code: Code, message: impl Into<String>) -> Self {
        Self::new(code, Severity::Confirm, message)
    }

    pub fn note(code: Code, message: impl Into<String>) -> Self {
        Self::new(code, Severity::Note, message)
    }

    pub fn about(self, kind: &str, key: &Key) -> Self {
        Self { subject: Some(Box::new(ObjectRef { kind: kind.into(), key: key.clone() })), ..self }
    }

    /// Whether it stands in the way of an operator who has accepted these codes.
    pub fn refuses(&self, accepted: &[Code]) -> bool {
        match self.severity {
            Severity::Block => true,
            Severity::Confirm => !accepted.contains(&self.code),
            Severity::Note => false,
        }
    }
}
