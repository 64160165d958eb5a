//! JSON, merge and strategic merge patches.

use http::StatusCode;
use json_patch::{Patch, PatchOperation};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::demo::object::{Json, Object};
use crate::demo::store::Refusal;

pub fn apply(object: &Object, format: &str, patch: &Value) -> Result<Value, Refusal> {
    let custom = object.resource.group().ends_with("x-k8s.io");
    match format {
        "application/json-patch+json" => operations(object.to_json(), patch),
        "application/merge-patch+json" => Ok(object.merged(patch)),
        "application/strategic-merge-patch+json" if !custom => Ok(strategic(object, patch, "")),
        _ => {
            let message = format!("the body of the request was in an unknown format: {format}");
            Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "UnsupportedMediaType", message))
        }
    }
}

fn operations(mut json: Value, patch: &Value) -> Result<Value, Refusal> {
    let Patch(operations) =
        Patch::deserialize(patch).map_err(|error| Refusal::bad_request(error.to_string()))?;
    for operation in operations {
        if !tests_for_missing_key(&json, &operation) && json_patch::patch(&mut json, &[operation]).is_err() {
            let message = "the server rejected our request due to an error in our request";
            return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", message));
        }
    }
    // The API server stores no empty list.
    if let Some(spec) = json.get_mut("spec").and_then(Value::as_object_mut) {
        spec.retain(|field, value| field != "taints" || !value.items().is_empty());
    }
    Ok(json)
}

/// Unlike the RFC, Kubernetes lets a test for null pass on a key that its object lacks.
fn tests_for_missing_key(json: &Value, operation: &PatchOperation) -> bool {
    let PatchOperation::Test(test) = operation else { return false };
    let parent = test.path.parent().and_then(|parent| json.pointer(parent.as_str()));
    test.value.is_null() && parent.is_some_and(Value::is_object) && json.pointer(test.path.as_str()).is_none()
}

fn strategic(original: &Value, patch: &Value, field: &str) -> Value {
    match (patch, merge_key(field)) {
        (Value::Object(changes), _) => {
            let kept = original.as_object().filter(|_| patch["$patch"] != "replace");
            let mut fields = kept.cloned().unwrap_or_else(Map::new);
            for (key, change) in changes.iter().filter(|(key, _)| !key.starts_with('$')) {
                if change.is_null() || change["$patch"] == "delete" {
                    fields.remove(key);
                } else {
                    fields.insert(key.clone(), strategic(fields.get(key).unwrap_or_default(), change, key));
                }
            }
            fields.into()
        }
        (Value::Array(changes), Some(key)) => {
            let mut items = original.items().to_vec();
            for change in changes {
                match items.iter().position(|item| item[key] == change[key]) {
                    _ if change["$patch"] == "delete" => items.retain(|item| item[key] != change[key]),
                    Some(at) => items[at] = strategic(&items[at], change, ""),
                    None => items.push(strategic(&Value::Null, change, "")),
                }
            }
            items.into()
        }
        _ => patch.clone(),
    }
}

/// What identifies an item of the list called `field`. Other lists are replaced whole.
fn merge_key(field: &str) -> Option<&'static str> {
    match field {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        "ports" => Some("containerPort"),
        _ => None,
    }
}
