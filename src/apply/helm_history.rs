//! Reads a release's stored revisions, and changes the manifest in one.

use http::Method;

use super::{JournalEvent, JournalWriter, Lease, Writer};
use crate::{
    cluster::Call,
    helm::{History, StoredRevision},
    model::{DynamicObject, Key, Resource, wire},
    safety::field_owners::MANAGER,
};

impl Writer {
    pub async fn helm_history(&self, release: &Key) -> Result<History, String> {
        History::in_reply(&self.call_with_retries(Call::get(History::path(release))).await?)
    }

    /// One write of the whole Secret, guarded by its resource version, so Helm can always read it.
    pub async fn store_manifest(
        &self,
        revision: &StoredRevision,
        manifest: String,
        what: &str,
        journal: &JournalWriter,
        lease: &Lease,
    ) -> Result<(), String> {
        let key = revision.key();
        let call = Call::json(
            Method::PUT,
            format!("{}?fieldManager={MANAGER}", Resource::SECRETS.path(&key)),
            &revision.secret_with(manifest)?,
        );
        let put = async {
            let reply = self.call_with_retries(call).await?;
            if reply.is_success() { Ok(()) } else { Err(reply.status().message) }
        };
        journaled(format!("update Secret {key}: {what}"), journal, lease, put).await
    }

    /// Past any watch, for what another program has just written. `None` if it is gone.
    pub async fn read_now(&self, resource: Resource, key: &Key) -> Result<Option<DynamicObject>, String> {
        match self.call_with_retries(Call::get(resource.path(key))).await? {
            reply if reply.is_success() => {
                wire::document(&reply.body).map(Some).map_err(|error| error.to_string())
            }
            reply if reply.is_object_missing() => Ok(None),
            reply => Err(reply.status().message),
        }
    }
}

/// Makes a write that is a release's and no one rollout's: under the Lease, and journaled before and after.
pub async fn journaled(
    write: String,
    journal: &JournalWriter,
    lease: &Lease,
    act: impl Future<Output = Result<(), String>>,
) -> Result<(), String> {
    lease.may_write().map_err(|error| error.to_string())?;
    journal.record(JournalEvent::Sending { write: write.clone(), units: Vec::new() })?;
    let result = act.await;
    journal.record_or_log(JournalEvent::Answer {
        write,
        units: Vec::new(),
        refusal: result.clone().err(),
        output: Vec::new(),
    });
    result
}
