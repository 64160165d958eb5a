//! Webhooks and aggregated APIs that are down. Either can keep an evicted pod from being made again.

use std::collections::BTreeSet;

use super::{Services, Webhooks};
use crate::{
    model::{ClusterRef, DynamicObject, Name, Reader, Resource, WatchKey, unreadable},
    rollout::{Code, Finding},
};

pub fn read(reader: &Reader, side: &ClusterRef) -> Vec<Finding> {
    let mut findings = webhooks_down(&Webhooks::read(reader, side), &Services::read(reader, side, ""));
    let apis = reader.list::<DynamicObject>(WatchKey::all(Resource::API_SERVICES).on(side));
    findings.extend(unreadable(&apis).map(|cause| {
        Finding::note(
            Code::EvidenceMissing,
            format!("APIServices cannot be read, so one may be down: {cause}"),
        )
    }));
    findings.extend(apis.unwrap_or_default().iter().filter_map(|api| api_unavailable(api)));
    findings
}

/// The objects that are down, for the record. `None` if some could not be read.
pub fn names(findings: &[Finding]) -> Option<BTreeSet<Name>> {
    findings.iter().map(name).collect()
}

pub fn name(finding: &Finding) -> Option<Name> {
    finding.subject.as_ref().map(|subject| subject.to_string().into())
}

fn webhooks_down(webhooks: &Webhooks, services: &Services) -> Vec<Finding> {
    let unknown =
        webhooks.unreadable.or(services.unreadable.filter(|_| !webhooks.closed.is_empty())).map(|cause| {
            Finding::note(
                Code::EvidenceMissing,
                format!("rollgate cannot tell whether a webhook is down: {cause}"),
            )
        });
    let down = webhooks.closed.iter().filter(|_| services.unreadable.is_none()).filter_map(|webhook| {
        let trouble = match services.get(&webhook.service) {
            None => "does not exist",
            Some(service) if service.text("/spec/type") == Some("ExternalName") => return None,
            Some(service) if services.endpoints(service).is_empty() => "has no ready endpoint",
            Some(_) => return None,
        };
        let message = format!(
            "webhook {} fails closed and its Service {} {trouble}, so the API server refuses all that it covers. \
             Mend its pods, or remove the configuration",
            webhook.name(),
            webhook.service
        );
        Some(webhook.blamed(Finding::confirm(Code::WebhookDown, message)))
    });
    down.chain(unknown).collect()
}

fn api_unavailable(api: &DynamicObject) -> Option<Finding> {
    let available = api.condition("/status/conditions", "Available").filter(|available| !available.holds)?;
    let message = format!(
        "APIService {} is not available ({}: {}), which breaks discovery and garbage collection. Mend its \
         server, or delete it",
        api.meta.name(),
        available.reason,
        available.message
    );
    Some(Finding::confirm(Code::ApiUnavailable, message).about(Resource::API_SERVICES.kind, &api.meta.key))
}
