//! `guard`: admission policies that keep other writers from opening a gate. They are printed, never applied.

use serde_json::{Value, json};

use super::{
    args::{Global, GuardFlags},
    output::{say, warn},
};
use crate::{
    kinds::{self, Layout},
    model::Resource,
    rollout::{ANNOTATION, annotation_pointer, steps},
    safety::field_owners::MANAGER,
};

const GROUP: &str = "admissionregistration.k8s.io";
const MUTATING_VERSIONS: [&str; 2] = ["v1", "v1beta1"];

#[derive(Clone, Copy)]
enum Guard {
    /// Refuses the write, and its change with it.
    Validating,
    /// Lets the change in behind the gate. It is of that API version.
    Mutating(&'static str),
}

pub async fn run(global: &Global, flags: GuardFlags) -> anyhow::Result<()> {
    let guard = if flags.validating { Guard::Validating } else { choose(global, flags.mutating).await? };
    let objects =
        kinds::gated_resources().into_iter().flat_map(|(resource, layout)| policy(guard, resource, layout));
    let documents = objects.map(|object| Ok(format!("---\n{}", serde_saphyr::to_string(&object)?)));
    say(documents.collect::<anyhow::Result<String>>()?.trim_end());
    Ok(())
}

async fn choose(global: &Global, insists_on_mutating: bool) -> anyhow::Result<Guard> {
    let (handle, _) = global.connect(Default::default()).await?;
    for version in MUTATING_VERSIONS {
        if handle.serves(Resource::new(GROUP, version, "mutatingadmissionpolicies", "")).await? {
            return Ok(Guard::Mutating(version));
        }
    }
    if !insists_on_mutating {
        return Ok(Guard::Validating);
    }
    warn(
        "note: this server does not serve mutating admission policies, which are on by default from Kubernetes 1.36",
    );
    Ok(Guard::Mutating(MUTATING_VERSIONS[0]))
}

/// A policy and its binding.
fn policy(guard: Guard, resource: Resource, layout: &Layout) -> [Value; 2] {
    let name = format!("rollgate-{}-{}", resource.plural, resource.version);
    let record = |object: &str| format!("{object}.metadata.?annotations[?'{ANNOTATION}']");
    let field = |object: &str, pointer: &str| format!("{object}.?{}", steps(pointer).join(".?"));
    let mut spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"matchPolicy": "Exact", "resourceRules": [{
            "apiGroups": [resource.group], "apiVersions": [resource.version], "resources": [resource.plural], "operations": ["UPDATE"],
        }]},
        "matchConditions": [
            {"name": "is-gated", "expression": format!("{}.hasValue()", record("oldObject"))},
            {"name": "is-another-writer", "expression": format!("request.options.?fieldManager.orValue('') != '{MANAGER}'")},
        ],
    });
    let mut binding = json!({"policyName": name});
    let (kind, version) = match guard {
        Guard::Validating => {
            let gate = [layout.gate_field].into_iter().chain(layout.limits.iter().copied());
            let kept = gate
                .map(|pointer| format!("{} == {}", field("object", pointer), field("oldObject", pointer)));
            let kept: Vec<_> =
                kept.chain([format!("{} == {}", record("object"), record("oldObject"))]).collect();
            let message = "rollgate has gated this, and the write would move the gate or drop its record; finish with `rollgate approve`, `abort` or `release` first";
            spec["validations"] = json!([{"expression": kept.join(" && "), "message": message}]);
            binding["validationActions"] = json!(["Deny"]);
            ("ValidatingAdmissionPolicy", "v1")
        }
        Guard::Mutating(version) => {
            let keep = |pointer: &&str| {
                let (old, new) = (field("oldObject", pointer), field("object", pointer));
                let put = format!("[JSONPatch{{op: 'add', path: '{pointer}', value: {old}.value()}}]");
                format!(
                    "{old} == {new} ? [] : {old}.hasValue() ? {put} : [JSONPatch{{op: 'remove', path: '{pointer}'}}]"
                )
            };
            let keep_record = [
                "has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: oldObject.metadata.annotations}]".to_owned(),
                format!("[JSONPatch{{op: 'add', path: '{}', value: {}.value()}}]", annotation_pointer(ANNOTATION), record("oldObject")),
            ];
            let mutation =
                |expression| json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}});
            spec["mutations"] = layout.borrows.iter().map(keep).chain(keep_record).map(mutation).collect();
            spec["reinvocationPolicy"] = "IfNeeded".into();
            ("MutatingAdmissionPolicy", version)
        }
    };
    let object = |kind: String, spec| {
        let metadata = json!({"name": name, "labels": {"app.kubernetes.io/managed-by": MANAGER}});
        json!({"apiVersion": format!("{GROUP}/{version}"), "kind": kind, "metadata": metadata, "spec": spec})
    };
    [object(kind.into(), spec), object(format!("{kind}Binding"), binding)]
}
