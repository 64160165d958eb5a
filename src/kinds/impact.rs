//! What a patch of a workload makes its controller do.

use std::sync::Arc;

use serde_json::Value;

use super::Kind;
use crate::{
    model::{DynamicObject, Pod, Reader},
    rollout::{Revision, Rollout, Unit},
    write::{Action, Write},
};

#[derive(Debug)]
pub enum Impact {
    None,
    /// It begins this many units, deletes these pods with no regard for their budgets, and stops again.
    Releases {
        units: usize,
        pods: Vec<Arc<Pod>>,
    },
    /// It replaces every old unit, with this many unavailable at a time, and is sure to begin with these pods.
    OpensGate {
        at_once: usize,
        pods: Vec<Arc<Pod>>,
    },
    /// It would act on a status that is out of date.
    Unsettled(String),
}

/// The workload as a patch would leave it.
pub struct Patched<'r> {
    pub object: DynamicObject,
    /// The units that would then be old, and are not yet on their way.
    pub outdated: Vec<&'r Unit>,
}

pub fn impact(kind: &'static dyn Kind, reader: &Reader, rollout: &Rollout, write: &Write) -> Impact {
    let (Action::Patch { resource, key, settings, .. }, Some(object)) = (&write.action, rollout.object())
    else {
        return Impact::None;
    };
    if settings.is_empty() || (resource, key) != (&rollout.resource, &object.meta.key) {
        return Impact::None;
    }
    let mut body = object.editable();
    settings.apply_to(&mut body);
    let outdated = rollout.units.iter().filter(outdated_by(kind, rollout, &body));
    let outdated: Vec<_> = outdated.filter(|unit| !rollout.is_waived(unit)).collect();
    if outdated.is_empty() {
        return Impact::None;
    }
    kind.impact(
        reader,
        rollout,
        &Patched { object: DynamicObject { body, ..DynamicObject::default() }, outdated },
    )
}

/// Tells which units are left to replace once the object is as in `after`.
pub fn outdated_by<'r>(
    kind: &'static dyn Kind,
    rollout: &'r Rollout,
    after: &Value,
) -> impl Fn(&&Unit) -> bool + use<'r> {
    let target = Revision::of("", 0, &kind.layout(rollout).template(after));
    let changes = target.fingerprint != rollout.fingerprint || !rollout.observed;
    move |unit| {
        if changes {
            !unit.revision.is_empty() && kind.differs(rollout, unit, &target)
        } else {
            !unit.is_committed()
        }
    }
}
