//! Requests that use a writing verb and change nothing: self-subject reviews, access reviews and dry runs.

use http::Method;
use serde_json::{Value, json};

use super::{Writer, calls};
use crate::{
    cluster::{Call, Reply, RequestError, StartupGrace},
    model::{DynamicObject, text, wire},
    plan::{DryRun, DryRunPatch},
    write::{Permission, WriteError},
};

impl Writer {
    /// The user's name as the server knows it.
    pub async fn user(&self) -> Result<&str, String> {
        let ask = || async {
            let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
            let reply = self.review("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review).await?;
            // Servers before 1.28 cannot say.
            let name = reply.as_ref().and_then(|reply| reply["status"]["userInfo"]["username"].as_str());
            Ok(name.map_or_else(
                || format!("a user of {}", self.clusters.context()),
                |name| text::printable(name).into(),
            ))
        };
        self.user.get_or_try_init(ask).await.map(String::as_str)
    }

    /// A SelfSubjectAccessReview. True if the server gives none, since RBAC still checks the write itself.
    pub async fn may(&self, permission: &Permission) -> Result<bool, String> {
        let Permission { verb, resource, subresource, namespace, name } = permission;
        let attributes = json!({
            "verb": verb, "group": resource.group, "resource": resource.plural,
            "subresource": subresource, "namespace": namespace, "name": name,
        });
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        });
        let mut grace = StartupGrace::default();
        loop {
            let was_starting = self.clusters.may_be_starting();
            let reply =
                self.review("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).await?;
            let is_allowed = reply.is_none_or(|reply| reply["status"]["allowed"] == true);
            if is_allowed || !self.should_retry_refusal(was_starting, &mut grace) {
                return Ok(is_allowed);
            }
            tokio::time::sleep(super::RETRY_DELAY).await;
        }
    }

    async fn review(&self, path: &str, review: &Value) -> Result<Option<Value>, String> {
        let reply = self.call_with_retries(Call::json(Method::POST, path, review)).await?;
        Ok(reply.is_success().then(|| serde_json::from_slice(&reply.body).ok()).flatten())
    }

    /// The object as a patch file would leave it. A field that the server does not know is an error.
    pub async fn try_draft(&self, draft: &DryRunPatch) -> Result<DynamicObject, WriteError> {
        let mut call =
            calls::patch(&draft.resource, &draft.key, draft.content_type, &draft.body, calls::Mode::DryRun);
        call.path.push_str("&fieldValidation=Strict");
        let reply = self.call_with_retries(call).await.map_err(WriteError::Unavailable)?;
        if reply.is_success() { document(&reply) } else { Err(WriteError::Final(reply.status().message)) }
    }

    pub async fn dry_run(&self, dry_run: &DryRun) -> Result<DynamicObject, WriteError> {
        let action = &dry_run.write().action;
        let (call, _) = calls::request(action, calls::Mode::DryRun)
            .ok_or(WriteError::Final("only a patch has a dry run".into()))?;
        let reply = self.call_with_retries(call).await.map_err(WriteError::Unavailable)?;
        if reply.is_success() { document(&reply) } else { Err(calls::refusal(action, &reply)) }
    }

    /// Retries transient errors a few times. Only for idempotent requests.
    pub(super) async fn call_with_retries(&self, call: Call) -> Result<Reply, String> {
        const TRIES: u32 = 5;
        let mut cause = String::new();
        for turn in 0..TRIES {
            tokio::time::sleep(super::RETRY_DELAY * turn / 2).await;
            cause = match self.call_past_startup(&call).await {
                Ok(reply) if !matches!(reply.code, 401 | 429 | 500..) => return Ok(reply),
                Ok(reply) => reply.status().message,
                Err(error) => error.to_string(),
            };
        }
        Err(cause)
    }

    async fn call_past_startup(&self, call: &Call) -> Result<Reply, RequestError> {
        let mut grace = StartupGrace::default();
        loop {
            let was_starting = self.clusters.may_be_starting();
            let reply = self.call(call.clone()).await?;
            if !reply.could_be_startup() || !self.should_retry_refusal(was_starting, &mut grace) {
                return Ok(reply);
            }
            tokio::time::sleep(super::RETRY_DELAY).await;
        }
    }

    /// A missing permission should be reported at once, so a refusal is retried only while a watch is disconnected.
    pub(super) fn should_retry_refusal(&self, was_starting: bool, grace: &mut StartupGrace) -> bool {
        (was_starting || self.clusters.may_be_starting()) && grace.should_retry()
    }
}

fn document(reply: &Reply) -> Result<DynamicObject, WriteError> {
    wire::document(&reply.body).map_err(|error| WriteError::Unavailable(error.to_string()))
}
