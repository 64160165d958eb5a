//! Finds the Services that select a pod, and their ready endpoints, without trying each in turn.

use std::{cell::OnceCell, collections::HashMap, sync::Arc};

use serde_json::Value;

use crate::{
    model::{
        ClusterRef, DynamicObject, Key, Labels, Objects, Reader, Resource, Unknown, WatchKey, unreadable,
    },
    rollout::{Code, Finding},
};

type Documents<'a> = Vec<&'a Arc<DynamicObject>>;

/// Each index is built when it is first needed.
pub struct Services<'a> {
    services: Objects<'a, DynamicObject>,
    slices: Objects<'a, DynamicObject>,
    /// Why one of those two is empty, if it could not be read.
    pub unreadable: Option<Unknown<'a>>,
    /// Under (namespace, key, value) of one label that the selector requires.
    by_label: OnceCell<HashMap<(&'a str, &'a str, &'a str), Documents<'a>>>,
    /// Under (namespace, name) of the Service.
    backends: OnceCell<HashMap<(&'a str, &'a str), Backends<'a>>>,
}

#[derive(Default)]
struct Backends<'a> {
    slices: Documents<'a>,
    ready: OnceCell<Vec<Endpoint<'a>>>,
}

/// A ready endpoint.
pub struct Endpoint<'a> {
    pub pod: &'a str,
    pub node: &'a str,
}

impl<'a> Services<'a> {
    pub fn read(reader: &Reader<'a>, side: &ClusterRef, namespace: &str) -> Self {
        let list = |resource| reader.list(WatchKey::within(resource, namespace).on(side));
        let (services, slices) = (list(Resource::SERVICES), list(Resource::ENDPOINT_SLICES));
        Self {
            unreadable: unreadable(&services).or(unreadable(&slices)),
            services: services.unwrap_or_default(),
            slices: slices.unwrap_or_default(),
            by_label: OnceCell::new(),
            backends: OnceCell::new(),
        }
    }

    pub fn unknown(&self) -> Option<Finding> {
        let message = format!("rollgate cannot tell whether this drops traffic: {}", self.unreadable?);
        Some(Finding::confirm(Code::TrafficUnknown, message))
    }

    pub fn get(&self, key: &Key) -> Option<&'a DynamicObject> {
        self.services.get(&key.namespace, &key.name).map(Arc::as_ref)
    }

    /// In the order of their names.
    pub fn selecting(&self, namespace: &str, labels: &Labels) -> Documents<'a> {
        let index: &HashMap<(&str, &str, &str), Documents<'a>> = self.by_label.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for service in self.services.iter() {
                if let Some((key, value)) = selector(service).next() {
                    index.entry((service.meta.namespace().as_str(), key, value)).or_default().push(service);
                }
            }
            index
        });
        let listed = labels.iter().filter_map(|(key, value)| index.get(&(namespace, key, value))).flatten();
        let selects = |service: &&Arc<DynamicObject>| {
            selector(service).all(|(key, value)| labels.get(key) == Some(value))
        };
        let mut found: Vec<_> = listed.copied().filter(selects).collect();
        found.sort_by_key(|service| service.meta.name());
        found
    }

    pub fn endpoints(&self, service: &'a DynamicObject) -> &[Endpoint<'a>] {
        let index = self.backends.get_or_init(|| {
            let mut index = HashMap::<_, Backends>::new();
            for slice in self.slices.iter() {
                if let Some(service) = slice.meta.labels.get("kubernetes.io/service-name") {
                    index.entry((slice.meta.namespace().as_str(), service)).or_default().slices.push(slice);
                }
            }
            index
        });
        let backends = index.get(&(service.meta.namespace().as_str(), service.meta.name().as_str()));
        backends.map_or(&[], |backends| backends.ready.get_or_init(|| ready_endpoints(&backends.slices)))
    }
}

fn selector(service: &DynamicObject) -> impl Iterator<Item = (&str, &str)> {
    let pairs = service.body["spec"]["selector"].as_object().into_iter().flatten();
    pairs.map(|(key, value)| (key.as_str(), text(value)))
}

fn ready_endpoints<'a>(slices: &[&'a Arc<DynamicObject>]) -> Vec<Endpoint<'a>> {
    let all = slices.iter().flat_map(|slice| slice.list("/endpoints"));
    let mut ready: Vec<_> = all
        .filter(|one| one["conditions"]["ready"] != false)
        .map(|one| Endpoint { pod: text(&one["targetRef"]["name"]), node: text(&one["nodeName"]) })
        .collect();
    // A dual-stack Service lists each pod once for each address family.
    ready.sort_by_key(|endpoint| endpoint.pod);
    ready.dedup_by(|a, b| a.pod == b.pod && !a.pod.is_empty());
    ready
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
