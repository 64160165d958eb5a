//! The Services that the usual charts and operators put before a Prometheus.

use k8s_openapi::{List, api::core::v1::Service};

use super::TIME_LIMIT;
use crate::{
    cluster::{Call, connection::Connection},
    files::PrometheusAddress,
    model::SampleError,
};

/// A label selector and the path before the API, most likely first.
const USUAL: [(&str, &str); 7] = [
    ("operated-prometheus=true", ""),
    ("app.kubernetes.io/name=prometheus", ""),
    ("app=prometheus", ""),
    ("app.kubernetes.io/name=thanos-query", ""),
    ("app.kubernetes.io/name=vmsingle", ""),
    ("app.kubernetes.io/name=vmselect", "/select/0/prometheus"),
    ("app.kubernetes.io/name=mimir,app.kubernetes.io/component=query-frontend", "/prometheus"),
];
const PORT_NAMES: [&str; 4] = ["web", "http-web", "http", "http-metrics"];
const MAX_CANDIDATES: usize = 6;

pub async fn candidates(cluster: &Connection) -> Result<Vec<PrometheusAddress>, SampleError> {
    let search = async |(selector, prefix): (&str, &str)| {
        let selector: String = form_urlencoded::byte_serialize(selector.as_bytes()).collect();
        let call = Call::get(format!("/api/v1/services?resourceVersion=0&labelSelector={selector}"));
        let reply = cluster.send(call, TIME_LIMIT).await.map_err(|error| error.to_string())?;
        if !reply.is_success() {
            return Err(reply.status().message);
        }
        let list: List<Service> = serde_json::from_slice(&reply.body).map_err(|error| error.to_string())?;
        Ok(list.items.iter().filter_map(|service| address(service, prefix)).collect::<Vec<_>>())
    };
    let found = futures::future::try_join_all(USUAL.map(search)).await.map_err(|cause| {
        SampleError::NoSource(format!("cannot look for Prometheus ({cause}); name one with --prometheus"))
    })?;
    Ok(found.into_iter().flatten().take(MAX_CANDIDATES).collect())
}

fn address(service: &Service, prefix: &str) -> Option<PrometheusAddress> {
    let ports = service.spec.as_ref()?.ports.as_ref()?;
    let named = ports.iter().find(|port| port.name.as_deref().is_some_and(|name| PORT_NAMES.contains(&name)));
    let (namespace, name) = (service.metadata.namespace.as_ref()?, service.metadata.name.as_ref()?);
    format!("svc/{namespace}/{name}:{}{prefix}", named.or(ports.first())?.port).parse().ok()
}
