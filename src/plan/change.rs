//! From what the operator typed to the settings that make the change.

use serde_json::Value;

use crate::{
    kinds::{Change, Layout},
    model::{Key, Resource},
    rollout::{ANNOTATION, Ability, Code, Finding, Profile, Rollout, Settings, annotation_pointer},
};

/// Others set the count, and the controllers keep these annotations.
const NOT_OURS: [&str; 4] = [
    "/spec/replicas",
    "/metadata/annotations/deprecated.daemonset.template.generation",
    "/metadata/annotations/deployment.kubernetes.io~1revision",
    "/metadata/annotations/machinedeployment.clusters.x-k8s.io~1revision",
];

/// What `kubectl get -o yaml` adds to a manifest.
const SERVER_FIELDS: [&str; 6] = [
    "/status",
    "/metadata/uid",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/creationTimestamp",
    "/metadata/managedFields",
];

/// A patch to try as a dry run. Only the server knows each list's merge key and each field's default.
#[derive(Clone, Debug)]
pub struct DryRunPatch {
    pub resource: Resource,
    pub key: Key,
    pub content_type: &'static str,
    pub body: Value,
}

pub fn check_fits(change: &Change, profile: &Profile) -> Result<(), String> {
    let asked = [
        (!change.images.is_empty(), Ability::Image, "--image"),
        (change.patch.is_some(), Ability::PatchFile, "--patch-file"),
        (change.restart || change.restart_for.is_some(), Ability::Restart, "--restart"),
        (change.to_revision.is_some(), Ability::ToRevision, "--to-revision"),
        (change.version.is_some(), Ability::Version, "--version"),
        (change.os_image.is_some(), Ability::Exec, "--os-image"),
        (change.kernel.is_some(), Ability::Exec, "--kernel"),
        (change.traffic_safe, Ability::TrafficSafe, "--traffic-safe"),
        (!change.chart.0.is_empty(), Ability::Chart, "-- CHART"),
        (!change.order.is_empty(), Ability::Chart, "--order"),
    ];
    let Some((_, _, flag)) = asked.iter().find(|(given, ability, _)| *given && !profile.can(*ability)) else {
        return Ok(());
    };
    let fitting: Vec<_> =
        asked.iter().filter(|(_, ability, _)| profile.can(*ability)).map(|(_, _, flag)| *flag).collect();
    Err(format!("{flag} does not apply to {}; it takes {}", profile.name, fitting.join(", ")))
}

pub fn draft(rollout: &Rollout, layout: &Layout, patch: &Value) -> Result<DryRunPatch, String> {
    let (resource, key) = (rollout.resource, rollout.target.key.clone());
    let identity =
        [("/kind", resource.kind), ("/metadata/name", &key.name), ("/metadata/namespace", &key.namespace)];
    for (pointer, ours) in identity {
        if let Some(theirs) = patch.pointer(pointer).and_then(Value::as_str).filter(|theirs| *theirs != ours)
        {
            return Err(format!(
                "the patch file is for {theirs:?}, not for {} in {}",
                rollout.target, key.namespace
            ));
        }
    }
    let mut body = patch.clone();
    let left_out = layout.borrows.iter().chain(&NOT_OURS).chain(&SERVER_FIELDS);
    let removal = Settings::default().with(&annotation_pointer(ANNOTATION), Value::Null);
    left_out.fold(removal, |removal, pointer| removal.with(pointer, Value::Null)).apply_to(&mut body);
    // Custom resources have no merge keys.
    let content_type = match (patch.is_array(), resource.group.contains('.')) {
        (true, _) => "application/json-patch+json",
        (false, true) => "application/merge-patch+json",
        (false, false) => "application/strategic-merge-patch+json",
    };
    Ok(DryRunPatch { resource, key, content_type, body })
}

pub fn ignored_fields(layout: &Layout, patch: &Value) -> Option<Finding> {
    let operates_on = |pointer: &str| {
        patch
            .as_array()
            .into_iter()
            .flatten()
            .any(|op| op["path"].as_str().is_some_and(|path| path.starts_with(pointer)))
    };
    let named = layout
        .borrows
        .iter()
        .chain(&NOT_OURS[..1])
        .filter(|at| patch.pointer(at).is_some() || operates_on(at));
    let named: Vec<_> = named.map(|pointer| pointer[1..].replace('/', ".")).collect();
    let message = format!("the patch file's {} is left out; apply that after the rollout", named.join(", "));
    (!named.is_empty()).then(|| Finding::note(Code::IgnoredFields, message))
}

/// The settings that turn `before` into `after`, but for the gate's own and those that are not ours.
pub fn between(before: &Value, after: &Value, layout: &Layout) -> Settings {
    let mut settings = Settings::default();
    walk(String::new(), before, after, layout, &mut settings);
    settings
}

fn walk(pointer: String, before: &Value, after: &Value, layout: &Layout, settings: &mut Settings) {
    let mut reserved = layout.borrows.iter().chain(&NOT_OURS);
    if before == after
        || pointer == annotation_pointer(ANNOTATION)
        || reserved.clone().any(|at| *at == pointer)
    {
        return;
    }
    if pointer != "/metadata/labels" && !reserved.any(|at| at.starts_with(&format!("{pointer}/"))) {
        settings.0.insert(pointer, after.clone());
        return;
    }
    let keys = [before, after].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    for key in keys.collect::<std::collections::BTreeSet<_>>() {
        walk(
            format!("{pointer}/{}", jsonptr::Token::new(key).encoded()),
            &before[key],
            &after[key],
            layout,
            settings,
        );
    }
}
