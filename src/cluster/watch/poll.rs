//! What the API server says of itself cannot be watched, so it is fetched again and again.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{Fault, Watcher};
use crate::{
    cluster::{Call, link::LONGEST_TURN},
    model::{Freshness, Object, Resource, Update, wire},
};

const VERSION_INTERVAL: Duration = Duration::from_secs(8);
/// The metrics run to megabytes.
const METRICS_INTERVAL: Duration = Duration::from_secs(300);

impl Watcher {
    pub(super) async fn poll(mut self) {
        let resource = self.watch_key.resource;
        let interval = if resource == Resource::SERVER_METRICS { METRICS_INTERVAL } else { VERSION_INTERVAL };
        let mut last = None;
        loop {
            let pause = match self.fetch(resource).await {
                Ok(object) => {
                    if self.freshness != Freshness::Live || last.as_ref() != Some(&object) {
                        (self.sink)(Update::Listed(vec![object.clone()]));
                    }
                    (self.freshness, self.current_at, self.failures) = (Freshness::Live, Instant::now(), 0);
                    (self.was_live, self.interruption, self.doze, last) = (true, None, None, Some(object));
                    interval
                }
                Err(fault) => self.handle_fault(&fault),
            };
            sleep(pause).await;
            if let Some(next_vigil) = self.clusters.vigils.next().filter(|_| self.failures == 0) {
                self.doze = Some(self.clusters.vigils.doze());
                let _ = timeout(LONGEST_TURN.saturating_sub(pause), next_vigil).await;
                self.current_at = Instant::now();
            }
        }
    }

    async fn fetch(&self, resource: Resource) -> Result<Object, Fault> {
        let call = Call::get(format!("/{}", resource.plural));
        let reply = self.connection.send(call, self.clusters.shared.request_timeout).await?;
        if !reply.is_success() {
            return Err(Fault::Refused { code: reply.code, status: reply.status() });
        }
        Ok(wire::decode(&resource, &reply.body)?)
    }
}
