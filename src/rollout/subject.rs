//! What a rollout changes: one workload, or a pool of nodes.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Finding, Rollout};
use crate::model::{DynamicObject, Name};

#[derive(Clone, Debug)]
pub enum Subject {
    Workload(Workload),
    Pool(NodePool),
}

/// An object whose controller makes units from a template, and so needs a gate to stop it.
#[derive(Clone, Debug)]
pub struct Workload {
    pub object: Arc<DynamicObject>,
    /// The JSON pointers of the fields that make up the gate.
    pub gate_fields: Vec<&'static str>,
    /// The field manager, other than rollgate, that has written to the gate since it was closed.
    pub gate_writer: Option<String>,
    /// A reach at which the owner's own settings already stop.
    pub owners_gate: Option<usize>,
    /// Whether the template has changed since rollgate last wrote its record.
    pub changed_by_others: bool,
}

/// The nodes that a label selector matches. Nothing moves them but rollgate, so there is no gate, no way
/// back, and no rollout until there is a record.
#[derive(Clone, Debug, Default)]
pub struct NodePool {
    /// What the upgrade under way takes them to.
    pub version: Option<Name>,
    /// Another pool's upgrade of some of the same nodes, which no Lease keeps out.
    pub overlap: Option<Finding>,
}

impl Workload {
    pub fn new(object: Arc<DynamicObject>, gate_fields: Vec<&'static str>) -> Self {
        Self { object, gate_fields, gate_writer: None, owners_gate: None, changed_by_others: false }
    }
}

impl Subject {
    /// What a change is made to. All that can be changed of a pool is its version.
    pub fn editable(&self) -> Value {
        match self {
            Self::Workload(workload) => workload.object.editable(),
            Self::Pool(pool) => json!({"spec": {"version": pool.version}}),
        }
    }
}

impl Rollout {
    pub fn workload(&self) -> Option<&Workload> {
        match &self.subject {
            Subject::Workload(workload) => Some(workload),
            Subject::Pool(_) => None,
        }
    }

    pub fn object(&self) -> Option<&Arc<DynamicObject>> {
        self.workload().map(|workload| &workload.object)
    }

    /// A field of the workload; null if there is none.
    pub fn at(&self, pointer: &str) -> &Value {
        self.object().map_or(&Value::Null, |object| object.at(pointer))
    }

    pub fn gate_writer(&self) -> Option<&str> {
        self.workload()?.gate_writer.as_deref()
    }

    /// Another rollout's claim on some of the same units.
    pub fn overlap(&self) -> Option<&Finding> {
        match &self.subject {
            Subject::Workload(_) => None,
            Subject::Pool(pool) => pool.overlap.as_ref(),
        }
    }

    /// Nodes at different versions are no rollout until someone starts one.
    pub fn is_idle_pool(&self) -> bool {
        matches!(self.subject, Subject::Pool(_)) && self.record.is_none()
    }
}
