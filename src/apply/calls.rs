//! Writes as HTTP requests, and what each reply means.

use http::Method;
use serde_json::{Value, json};

use crate::{
    cluster::{Call, Reply},
    model::{Key, Resource},
    safety::field_owners::MANAGER,
    write::{Action, WriteError},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Real,
    DryRun,
}

pub fn patch(resource: &Resource, key: &Key, content_type: &'static str, body: &Value, mode: Mode) -> Call {
    let dry_run = if mode == Mode::DryRun { "&dryRun=All" } else { "" };
    let path = format!("{}?fieldManager={MANAGER}{dry_run}", resource.path(key));
    Call { method: Method::PATCH, content_type, body: escaped_like_go(body).into_bytes(), ..Call::get(path) }
}

/// The server compares a `test`'s value with its own JSON byte for byte, and Go escapes these characters.
fn escaped_like_go(body: &Value) -> String {
    let escape =
        |json: String, special: char| json.replace(special, &format!("\\u{:04x}", u32::from(special)));
    ['&', '<', '>', '\u{2028}', '\u{2029}'].into_iter().fold(body.to_string(), escape)
}

/// The request, and the path of the object that it is about. A command has neither.
pub fn request(action: &Action, mode: Mode) -> Option<(Call, String)> {
    match action {
        Action::Patch { resource, key, operations, .. } => {
            Some((patch(resource, key, "application/json-patch+json", operations, mode), resource.path(key)))
        }
        Action::Evict { pod, grace_seconds } if mode == Mode::Real => {
            let key = &pod.meta.key;
            let path = Resource::PODS.path(&pod.meta.key);
            let eviction = json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": key.name, "namespace": key.namespace},
                "deleteOptions": {"preconditions": {"uid": pod.meta.uid}, "gracePeriodSeconds": grace_seconds},
            });
            Some((Call::json(Method::POST, format!("{path}/eviction"), &eviction), path))
        }
        Action::Delete { resource, key, uid } if mode == Mode::Real => {
            let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}});
            Some((Call::json(Method::DELETE, resource.path(key), &options), resource.path(key)))
        }
        _ => None,
    }
}

pub fn refusal(action: &Action, reply: &Reply) -> WriteError {
    classify(matches!(action, Action::Evict { .. }), reply.code, reply.status())
}

/// Whether a webhook or an admission policy said this. The status code is theirs to choose, so it does not tell.
pub fn is_admission_denial(message: &str) -> bool {
    message.contains("admission webhook") || message.contains("denied request")
}

fn classify(is_eviction: bool, code: u16, status: crate::cluster::Status) -> WriteError {
    let says = |words: &str| status.message.contains(words);
    let cause =
        |reason: &str| status.causes.iter().find(|(found, _)| found == reason).map(|(_, message)| message);
    let is_admission = is_admission_denial(&status.message);
    match code {
        _ if is_eviction && (says("triggered evacuation of VMI") || says("Evacuation in progress")) => {
            WriteError::Migrating
        }
        _ if is_eviction && (says("is not live-migratable") || says("more than one PodDisruptionBudget")) => {
            WriteError::Final(status.message)
        }
        _ if is_eviction && (is_admission || cause("NamespaceTerminating").is_some()) => {
            WriteError::Webhook(status.message)
        }
        _ if is_admission => WriteError::Final(status.message),
        429 => match cause("DisruptionBudget") {
            Some(message) => WriteError::Budget(message.clone()),
            None if says("disruption budget") => WriteError::Budget(status.message),
            None => WriteError::Throttled(status.retry_after.unwrap_or(1)),
        },
        403 if says("forbidden: User") => WriteError::Forbidden(status.message),
        404 | 409 => WriteError::Outdated(status.message),
        // A failed JSON patch `test` names no field; a failed validation always does.
        422 if status.causes.is_empty() => WriteError::Outdated(status.message),
        401 | 408 | 500.. => WriteError::Unavailable(status.message),
        _ => WriteError::Final(status.message),
    }
}

/// Whether a write whose reply was lost took effect, from the object. `None` if that could not be read.
pub fn has_landed(action: &Action, reply: &Reply) -> Option<bool> {
    let object: Value = match reply.code {
        404 => Value::Null,
        403 => return Some(false),
        _ if reply.is_success() => serde_json::from_slice(&reply.body).ok()?,
        _ => return None,
    };
    let is_gone = |uid: &crate::model::Uid| {
        object["metadata"]["uid"] != *uid.0 || !object["metadata"]["deletionTimestamp"].is_null()
    };
    Some(match action {
        Action::Patch { proof: (pointer, value), .. } => {
            !object.is_null() && object.pointer(pointer).unwrap_or(&Value::Null) == value
        }
        Action::Evict { pod, .. } => is_gone(&pod.meta.uid),
        Action::Delete { uid, .. } => is_gone(uid),
        Action::Run(_) => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Status;

    fn eviction(code: u16, message: &str, cause: Option<&str>) -> WriteError {
        let causes = Vec::from_iter(cause.map(|reason| (reason.into(), "needs 3 healthy pods".into())));
        classify(
            true,
            code,
            Status { message: message.into(), causes, retry_after: Some(7), ..Status::default() },
        )
    }

    #[test]
    fn a_patch_spells_shell_operators_as_the_server_does_and_means_the_same() {
        let body = json!([{"op": "test", "value": "a && b >c <d \u{2028}\\&"}]);
        let text = escaped_like_go(&body);
        assert!(text.contains(r"a \u0026\u0026 b \u003ec \u003cd \u2028"), "{text}");
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), body);
    }

    #[test]
    fn each_429_is_told_apart() {
        let webhook = r#"admission webhook "x" denied the request: "#;
        assert_eq!(
            eviction(429, "no", Some("DisruptionBudget")),
            WriteError::Budget("needs 3 healthy pods".into())
        );
        assert_eq!(eviction(429, "Too many requests", None), WriteError::Throttled(7));
        assert_eq!(
            eviction(429, &format!("{webhook}Eviction triggered evacuation of VMI \"a\""), None),
            WriteError::Migrating
        );
        assert!(matches!(
            eviction(429, &format!("{webhook}VMI a is not live-migratable"), None),
            WriteError::Final(_)
        ));
        assert!(matches!(eviction(429, &format!("{webhook}moving data"), None), WriteError::Webhook(_)));
    }

    #[test]
    fn two_budgets_are_final_and_any_other_500_is_not() {
        assert!(matches!(
            eviction(500, "This pod has more than one PodDisruptionBudget", None),
            WriteError::Final(_)
        ));
        assert!(matches!(eviction(500, "etcd is down", None), WriteError::Unavailable(_)));
    }
}
