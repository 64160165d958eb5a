//! Whether a gate holds. That is read from the object's fields; the record says only whether it should.

use serde::Serialize;

use super::{Order, Record, Rollout, Stage, Subject};

/// Whether the cluster would go on replacing units with no client running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Open,
    Closed,
    /// An approval took the partition down to 0, so it has nothing left to hold.
    Lowered,
}

/// The gate as it is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum GateStatus {
    Closed,
    /// The record says gated, and the fields no longer hold.
    Open,
    None,
}

impl GateStatus {
    pub fn of(gate: Gate, record: Option<&Record>, order: Order) -> Self {
        match gate {
            Gate::Closed => Self::Closed,
            Gate::Open if record.is_some_and(|record| record.is_gated(order)) => Self::Open,
            Gate::Open | Gate::Lowered => Self::None,
        }
    }
}

impl Record {
    /// False once rollgate itself has left the work to the controller.
    fn is_gated(&self, order: Order) -> bool {
        match self.stage {
            Stage::Armed | Stage::Rolling => true,
            Stage::Aborting => order != Order::Counted,
            Stage::HandedOff | Stage::Restored => false,
        }
    }

    /// The number that rollgate last wrote to one of the gate's fields.
    pub fn gate_count(&self, pointer: &str) -> Option<usize> {
        let count = self.gate.get(pointer).filter(|_| self.stage != Stage::Restored)?;
        count.as_u64()?.try_into().ok()
    }
}

impl Rollout {
    pub fn gate_status(&self) -> GateStatus {
        match self.subject {
            Subject::Workload(_) => GateStatus::of(self.gate, self.record.as_ref(), self.order),
            Subject::Pool(_) => GateStatus::None,
        }
    }

    /// Whether someone else has opened a gate that rollgate had closed.
    pub fn is_reopened(&self) -> bool {
        self.gate_status() == GateStatus::Open
    }

    /// What holds the rest back now, to begin a sentence with.
    pub fn gate_in_words(&self) -> String {
        let noun = self.profile().noun;
        match self.gate {
            _ if matches!(self.subject, Subject::Pool(_)) => format!("No other {noun} is touched"),
            Gate::Closed => "The gate is closed".into(),
            Gate::Lowered => format!("Every {noun} is past the gate"),
            Gate::Open if self.is_reopened() => "THE GATE IS OPEN".into(),
            Gate::Open => "The controller goes on by itself".into(),
        }
    }
}
