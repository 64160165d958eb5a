//! Admission webhooks that fail closed. With no pod behind one, the API server refuses all that it covers.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use crate::{
    model::{
        ClusterRef, DynamicObject, Key, Reader, Resource, Unknown, WatchKey, text::printable, unreadable,
    },
    rollout::Finding,
};

pub struct Webhooks<'a> {
    /// One for each Service of each configuration. A webhook with a URL runs outside the cluster's view.
    pub closed: Vec<Webhook<'a>>,
    pub unreadable: Option<Unknown<'a>>,
}

pub struct Webhook<'a> {
    kind: &'static str,
    configuration: &'a DynamicObject,
    pub service: Key,
}

impl<'a> Webhooks<'a> {
    pub fn read(reader: &Reader<'a>, side: &ClusterRef) -> Self {
        let mut found = Self { closed: Vec::new(), unreadable: None };
        for resource in Resource::WEBHOOKS {
            let listing = reader.list::<DynamicObject>(WatchKey::all(resource).on(side));
            found.unreadable = found.unreadable.or(unreadable(&listing));
            for configuration in listing.unwrap_or_default().iter().map(Arc::as_ref) {
                let services: BTreeSet<_> =
                    configuration.list("/webhooks").iter().filter_map(closed_service).collect();
                found.closed.extend(services.into_iter().map(|service| Webhook {
                    kind: resource.kind,
                    configuration,
                    service,
                }));
            }
        }
        found
    }
}

fn closed_service(webhook: &Value) -> Option<Key> {
    let service = &webhook["clientConfig"]["service"];
    let key = Key::new(&printable(service["namespace"].as_str()?), &printable(service["name"].as_str()?));
    (webhook["failurePolicy"] != "Ignore").then_some(key)
}

impl Webhook<'_> {
    pub fn name(&self) -> &str {
        self.configuration.meta.name()
    }

    pub fn blamed(&self, finding: Finding) -> Finding {
        finding.about(self.kind, &self.configuration.meta.key)
    }
}
