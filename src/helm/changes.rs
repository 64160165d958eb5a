//! How two manifests of a release differ.

use serde_json::Value;

use super::{Manifest, Secrets, secrets::HIDDEN};
use crate::{
    model::text,
    rollout::{Difference, Line, MEMBER_KINDS, Member},
};

/// They change with every version of a chart, on every object.
const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "app.kubernetes.io/version", "chart"];
const CONFIGURATION: [&str; 2] = ["ConfigMap", "Secret"];

/// Each object is named as "ConfigMap cilium-config".
#[derive(Default)]
pub struct Changes {
    pub lines: Vec<Line>,
    pub configuration: Vec<String>,
    /// Those that change, and are neither configuration nor a workload.
    pub others: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl Changes {
    pub fn between(old: &Manifest, new: &Manifest, secrets: &Secrets) -> Self {
        let mut changes = Self::default();
        let name =
            |member: &Member| secrets.hide_in(&text::printable(&format!("{} {}", member.kind, member.name)));
        let mut objects: Vec<_> = new.objects().collect();
        objects.sort_by_key(|(member, _)| {
            (!CONFIGURATION.contains(&&*member.kind), !MEMBER_KINDS.contains(&&*member.kind))
        });
        for (member, after) in objects {
            let Some(before) = old.get(&member) else {
                changes.added.push(name(&member));
                changes.lines.push(Line::Added(format!("# {} is new", name(&member))));
                continue;
            };
            let [mut shown_before, mut shown_after] = [before, after].map(without_versions);
            if Difference::between(&shown_before, &shown_after) == Difference::None {
                continue;
            }
            if member.kind == "Secret" {
                hide_values(&mut shown_before, &mut shown_after);
            }
            secrets.hide_within(&mut shown_before);
            secrets.hide_within(&mut shown_after);
            changes.lines.push(Line::Same(format!("# {}", name(&member))));
            match Difference::between(&shown_before, &shown_after) {
                Difference::Lines(lines) => changes.lines.extend(lines),
                _ => changes.lines.push(Line::Same("only a hidden value, or an order, changes".into())),
            }
            match member.kind.as_str() {
                kind if CONFIGURATION.contains(&kind) => changes.configuration.push(name(&member)),
                kind if !MEMBER_KINDS.contains(&kind) => changes.others.push(name(&member)),
                _ => {}
            }
        }
        changes.removed = old
            .objects()
            .filter(|(member, _)| new.get(member).is_none())
            .map(|(member, _)| name(&member))
            .collect();
        changes
            .lines
            .extend(changes.removed.iter().map(|name| Line::Removed(format!("# {name} is deleted"))));
        changes
    }
}

fn without_versions(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(labels) = object.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
        labels.retain(|key, _| !VERSION_LABELS.contains(&key.as_str()));
    }
    // Helm 4 drops an empty one when it runs a post-renderer.
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|_, field| field.as_object().is_none_or(|pairs| !pairs.is_empty()));
    }
    object
}

/// The diff still shows which keys come, go and change.
fn hide_values(before: &mut Value, after: &mut Value) {
    for field in ["data", "stringData"] {
        let earlier = before[field].clone();
        for (is_after, secret) in [(false, &mut *before), (true, &mut *after)] {
            let Some(values) = secret.get_mut(field).filter(|values| !values.is_null()) else { continue };
            let hide = |(key, value): (&String, &Value)| {
                let is_changed = is_after && earlier.get(key).is_some_and(|earlier| earlier != value);
                (key.clone(), if is_changed { "(hidden, and changed)" } else { HIDDEN })
            };
            *values = values.as_object().into_iter().flatten().map(hide).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn configuration_shows_by_content_and_a_secret_only_by_its_keys() {
        let manifest = |mode: &str, pin: &str, more: &str| {
            let text = format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c, labels: {{chart: {mode}}}}}, data: {{mode: {mode}, url: 'db://{pin}-long'}}}}\n---\n\
                 {{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{pin: {pin}, long: {pin}-long}}}}\n---\n\
                 {{apiVersion: v1, kind: Service, metadata: {{name: {more}}}}}\n"
            );
            Manifest::parse(&text, "ops").unwrap()
        };
        let (old, new) = (manifest("tunnel", "p17", "a"), manifest("native", "p42", "b"));
        let changes = Changes::between(&old, &new, &Secrets::default().and_those_in(&old).and_those_in(&new));
        let shown = format!("{:?}", changes.lines);
        assert!(shown.contains("mode: native") && shown.contains("pin: (hidden, and changed)"), "{shown}");
        assert!(!["p17", "p42", "chart"].iter().any(|word| shown.contains(word)), "{shown}");
        assert_eq!(
            [changes.configuration, changes.added, changes.removed].concat(),
            ["ConfigMap c", "Secret s", "Service b", "Service a"]
        );
    }
}
