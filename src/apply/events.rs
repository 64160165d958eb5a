//! Creates Events on the rollout's object, for `kubectl describe`.

use http::Method;
use serde_json::json;

use super::Writer;
use crate::{cluster::Call, model::Resource, plan::Plan};

const LONGEST_MESSAGE: usize = 1000;

impl Writer {
    pub async fn create_approval_event(&self, plan: &Plan, message: &str) {
        self.create_event(plan, "Normal", "Approved", message).await;
    }

    pub async fn create_failure_event(&self, plan: &Plan, message: &str) {
        self.create_event(plan, "Warning", "UnitFailed", message).await;
    }

    /// Best effort: a failure to create the Event is only logged.
    async fn create_event(&self, plan: &Plan, kind: &str, reason: &str, message: &str) {
        let Some((resource, key, uid)) = &plan.subject else { return };
        let namespace = if key.namespace.is_empty() { "default" } else { &key.namespace };
        let now = self.clusters.now();
        let name = &key.name[..key.name.floor_char_boundary(200)];
        let stamp = now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": format!("{name}.{:x}", now.as_nanosecond()), "namespace": namespace},
            "involvedObject": {
                "apiVersion": resource.api_version(), "kind": resource.kind,
                "namespace": key.namespace, "name": key.name, "uid": uid,
            },
            "type": kind,
            "reason": reason,
            "message": &message[..message.floor_char_boundary(LONGEST_MESSAGE)],
            "source": {"component": "rollgate"},
            "firstTimestamp": stamp,
            "lastTimestamp": stamp,
            "count": 1,
        });
        match self.call(Call::json(Method::POST, Resource::EVENTS.collection_path(namespace), &event)).await {
            Ok(reply) if reply.is_success() => {}
            Ok(reply) => tracing::warn!("no Event was made: {}", reply.status().message),
            Err(error) => tracing::warn!("no Event was made: {error}"),
        }
    }
}
