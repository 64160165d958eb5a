//! The patches that borrow a workload's settings for the gate, and give them back.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    kinds::Layout,
    model::DynamicObject,
    rollout::{
        ANNOTATION, CHART_ANNOTATION, ChartSettings, Code, Ownership, Record, Rollout, Settings, Workload,
        annotation_pointer,
    },
    safety::field_owners,
    write::{GuardedPatch, Write},
};

pub fn save(rollout: &Rollout, object: &DynamicObject, settings: &Settings, record: &Record) -> Write {
    let patch = GuardedPatch::of(rollout.resource, object, ANNOTATION).setting(settings);
    patch.write(Some(rollout.annotation_for(record)))
}

/// A patch of its own: the server credits a field to whoever changes it, whatever `managedFields` says.
pub fn clear(rollout: &Rollout) -> Vec<Write> {
    let (Some(object), Some(record)) = (rollout.object(), &rollout.record) else { return Vec::new() };
    let chart = ChartSettings::on(object).map(|settings| settings.chart).unwrap_or_default();
    let returned =
        [&record.borrowed, &record.previous, &chart].into_iter().flat_map(|settings| settings.0.keys());
    let returned: Vec<_> = returned.map(String::as_str).collect();
    // Were the chart's fields not Helm's again, one that a later chart stopped naming would stay for good.
    let annotation = annotation_pointer(CHART_ANNOTATION);
    let mut owners = record.owners.clone();
    for helm in field_owners::owners_under(object, [&annotation].into_iter()) {
        field_owners::merge(&mut owners, &[Ownership { fields: field_owners::fields_in(&chart), ..helm }]);
    }
    let operations = field_owners::give_back(object, &rollout.resource.api_version(), &owners, &returned);
    let patch = GuardedPatch::of(rollout.resource, object, ANNOTATION).along_with(operations);
    vec![Write {
        quiet: true,
        ..patch.setting(&Settings::default().with(&annotation, Value::Null)).write(None)
    }]
}

/// The settings to end with: the borrowed ones, with whatever a chart has since said of them.
pub fn owners_settings(rollout: &Rollout, record: &Record) -> Settings {
    let Some(chart) = rollout.object().and_then(|object| ChartSettings::on(object)) else {
        return record.borrowed.clone();
    };
    let mut ungated = rollout.subject.editable();
    record.borrowed.apply_to(&mut ungated);
    let mut settings = record.borrowed.clone();
    settings.0.retain(|pointer, _| !chart.chart.0.keys().any(|above| pointer.starts_with(above)));
    settings.and(chart.merged_into(&ungated))
}

/// Saves in the record what these settings replace in `object`, who owned it, and how they leave the gate.
pub fn borrow(rollout: &Rollout, record: &mut Record, settings: &Settings, object: &Value) {
    let Some(workload) = rollout.workload() else { return };
    record.borrowed.remember(settings, object);
    let mut after = object.clone();
    settings.apply_to(&mut after);
    let fields = workload.gate_fields.iter().map(|pointer| ((*pointer).to_owned(), Value::Null));
    record.gate = Settings(fields.collect()).values_in(&after);
    field_owners::merge(&mut record.owners, &field_owners::owners_under(&workload.object, settings.0.keys()));
}

/// Who has opened the gate, or has had it open for long enough that units went past the approval.
pub fn gate_writer(rollout: &Rollout) -> Option<String> {
    let (Workload { object, gate_fields, .. }, record) = (rollout.workload()?, rollout.record.as_ref()?);
    let fields = || gate_fields.iter().copied();
    let mut written: Vec<_> = if rollout.is_reopened() {
        fields().filter(|pointer| record.gate.get(pointer) != Some(object.at(pointer))).collect()
    } else if record.approved.is_some_and(|approved| rollout.updated() > approved) {
        let is_set_by_us =
            |pointer: &&str| record.borrowed.get(pointer).is_some() && !object.at(pointer).is_null();
        fields().filter(is_set_by_us).filter(|pointer| !field_owners::is_ours(object, pointer)).collect()
    } else {
        return None;
    };
    if written.is_empty() && rollout.is_reopened() {
        written.extend(fields());
    }
    field_owners::last_writer(object, &written).filter(|_| !written.is_empty())
}

/// The gate field's default, if rollgate was the last to write it.
pub fn default_gate(rollout: &Rollout, layout: &Layout) -> Settings {
    let ours = rollout.object().filter(|object| field_owners::is_ours(object, layout.gate_field));
    let open = |object: &Arc<DynamicObject>| {
        let default = serde_json::from_str::<Value>(layout.gate_default).unwrap_or_default();
        Settings::default().with(layout.gate_field, default).unmet_in(&object.body)
    };
    ours.map(open).unwrap_or_default()
}

/// Sets `settings` and removes a damaged record. `None` if there is neither to do.
pub fn reset_gate(rollout: &Rollout, settings: &Settings) -> Option<Write> {
    let damaged = rollout.findings.iter().any(|finding| finding.code == Code::RecordLost);
    let object = rollout.object().filter(|_| damaged || !settings.is_empty())?;
    Some(GuardedPatch::of(rollout.resource, object, ANNOTATION).setting(settings).write(None))
}

/// Changes the gate for one step, and saves what that borrows.
pub fn move_gate(rollout: &Rollout, settings: &Settings) -> Option<Write> {
    let (object, mut record) = (rollout.object()?, rollout.record.clone()?);
    let settings = settings.clone().unmet_in(&object.body);
    borrow(rollout, &mut record, &settings, &object.body);
    Some(save(rollout, object, &settings, &record))
}
