//! Creates Events on the rollout's object, for `kubectl describe`.

use http::Method;
use serde_json::{Value, json};

use super::Writer;
use crate::{
    cluster::Call,
    model::{Event, Key, Resource, Uid},
    plan::Plan,
    rollout::Approval,
};

const LONGEST_MESSAGE: usize = 1000;
/// The label of an approval's Event, and the annotation that holds the approval.
pub const APPROVAL_EVENTS: &str = "rollgate/approval";

/// An approval, and the object whose Event tells of it.
#[derive(Clone, Copy)]
pub struct Announcement<'a> {
    pub subject: Option<&'a (Resource, Key, Uid)>,
    pub approval: &'a Approval,
}

impl<'a> From<&'a Plan> for Announcement<'a> {
    fn from(plan: &'a Plan) -> Self {
        Self { subject: plan.subject.as_ref(), approval: &plan.approval }
    }
}

pub fn approval_in(event: &Event) -> Option<Approval> {
    serde_json::from_str(event.meta.annotations.get(APPROVAL_EVENTS)?).ok()
}

impl Writer {
    pub async fn create_approval_event(&self, about: Announcement<'_>) {
        let Approval { by, verb, summary, origin, .. } = about.approval;
        let origin = origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
        let message = format!("{by} approved {verb} with rollgate{origin}: {summary}");
        let metadata = json!({
            "labels": {APPROVAL_EVENTS: ""},
            "annotations": {APPROVAL_EVENTS: json!(about.approval).to_string()},
        });
        self.create_event(about, "Normal", "Approved", &message, metadata).await;
    }

    pub async fn create_failure_event(&self, about: Announcement<'_>, cause: &str) {
        let origin = about.approval.origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
        let message = format!("rollgate halted{origin}: {cause}");
        self.create_event(about, "Warning", "UnitFailed", &message, json!({})).await;
    }

    /// Best effort: a failure to create the Event is only logged.
    async fn create_event(
        &self,
        about: Announcement<'_>,
        kind: &str,
        reason: &str,
        message: &str,
        mut metadata: Value,
    ) {
        let Some((resource, key, uid)) = about.subject else { return };
        let namespace = if key.namespace.is_empty() { "default" } else { &key.namespace };
        let now = self.clusters.now();
        let name = &key.name[..key.name.floor_char_boundary(200)];
        let stamp = now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        metadata["name"] = format!("{name}.{:x}", now.as_nanosecond()).into();
        metadata["namespace"] = namespace.into();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": metadata,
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
