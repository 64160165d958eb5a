//! The edit that keeps Helm from opening a gate: the live gate fields take the place of the chart's, which
//! wait in an annotation. Applying a field's live value changes nothing, and conflicts with no one.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Manifest;
use crate::{
    files, kinds,
    model::Name,
    rollout::{CHART_ANNOTATION, ChartSettings, Member, Rollout, Settings, annotation_pointer},
};

/// The command by which Helm runs rollgate as its post-renderer.
pub const RENDER_COMMAND: &str = "post-render";

#[derive(Serialize, Deserialize)]
pub struct Gates {
    namespace: Name,
    gates: Vec<Gate>,
}

#[derive(Serialize, Deserialize)]
struct Gate {
    workload: Member,
    live: Settings,
    former: Settings,
}

impl Gates {
    /// `latest` is the manifest that a workload with no chart settings waiting has its own from.
    pub fn of(namespace: &str, members: &[Rollout], latest: &Manifest) -> Self {
        let gate = |rollout: &Rollout| {
            let borrows = kinds::of(&rollout.target).layout(rollout).borrows.iter();
            let places = Settings(borrows.map(|pointer| ((*pointer).to_owned(), Value::Null)).collect());
            let workload = Member::of(&rollout.target);
            let waiting = rollout.object().and_then(|object| ChartSettings::on(object));
            Gate {
                live: places.values_in(&rollout.subject.editable()),
                former: waiting.map_or_else(
                    || places.values_in(latest.get(&workload).unwrap_or_default()),
                    |it| it.former,
                ),
                workload,
            }
        };
        Self { namespace: namespace.into(), gates: members.iter().map(gate).collect() }
    }

    pub fn put_into(&self, manifest: &Manifest) -> Result<String, String> {
        manifest.edited(|member, object| {
            let Some(Gate { live, former, .. }) = self.gates.iter().find(|gate| gate.workload == *member)
            else {
                return;
            };
            let kept = ChartSettings::new(live.values_in(object), former.clone()).to_annotation();
            live.clone().with(&annotation_pointer(CHART_ANNOTATION), kept).apply_to(object);
        })
    }

    /// The manifest as the chart rendered it.
    pub fn take_out_of(manifest: &Manifest) -> Result<String, String> {
        manifest.edited(|_, object| {
            let pointer = annotation_pointer(CHART_ANNOTATION);
            let Some(kept) = object.pointer(&pointer).and_then(Value::as_str).and_then(ChartSettings::parse)
            else {
                return;
            };
            let is_alone = object["metadata"]["annotations"].as_object().is_some_and(|all| all.len() == 1);
            kept.chart
                .with(if is_alone { "/metadata/annotations" } else { &pointer }, Value::Null)
                .apply_to(object);
        })
    }
}

/// The post-renderer. `gates` is the file that the rollgate which runs Helm has written.
pub fn render(gates: &Path, manifest: &str) -> Result<String, String> {
    let gates = files::read_text(gates).map_err(|error| error.to_string())?;
    let gates: Gates = serde_json::from_str(&gates).map_err(|error| error.to_string())?;
    gates.put_into(&Manifest::parse(manifest, &gates.namespace)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_live_gate_goes_in_and_the_charts_own_settings_come_back() {
        let chart = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"minReadySeconds": 3}});
        let workload = Member { kind: "Deployment".into(), namespace: "ops".into(), name: "web".into() };
        let live = Settings::default().with("/spec/paused", true).with("/spec/minReadySeconds", Value::Null);
        let gates = Gates {
            namespace: "ops".into(),
            gates: vec![Gate { workload: workload.clone(), live, former: Settings::default() }],
        };
        let parsed = |text: String| Manifest::parse(&text, "ops").unwrap();
        let gated = parsed(gates.put_into(&parsed(chart.to_string())).unwrap());
        assert_eq!(gated.get(&workload).unwrap()["spec"], json!({"paused": true}));
        assert_eq!(parsed(Gates::take_out_of(&gated).unwrap()).get(&workload), Some(&chart));
    }
}
