//! virt-operator runs a canary of its own on virt-handler. Its state is not published, so it is inferred.

use super::MAX_UNAVAILABLE;
use crate::{
    model::DynamicObject,
    rollout::{Code, Finding, Rollout, Unit},
};

pub fn describe(rollout: &Rollout, object: &DynamicObject) -> Finding {
    let new = || rollout.units.iter().filter(|unit| unit.is_new());
    let state = if rollout.units.iter().all(Unit::is_done) {
        "it is at rest"
    } else if new().any(Unit::is_ready) && object.text(MAX_UNAVAILABLE) == Some("10%") {
        "its canary passed, and it is replacing 10% at a time"
    } else if new().any(Unit::is_ready) {
        "its canary is ready, and it is about to widen to 10%"
    } else if new().any(|unit| unit.restarts > 0 || unit.has_failed()) {
        "its canary failed, and it does not roll back"
    } else {
        "it is waiting for its canary, one node"
    };
    let key = "kubevirt.io/install-strategy-version";
    let old = rollout
        .old_revision()
        .and_then(|old| old.template["template"]["metadata"]["annotations"][key].as_str());
    let versions = match (old, object.at("/spec/template/metadata/annotations")[key].as_str()) {
        (Some(old), Some(new)) => format!(" from {old} to {new}"),
        _ => String::new(),
    };
    Finding::note(Code::OperatorOwned, format!("KubeVirt's virt-operator drives this{versions}: {state}"))
}
