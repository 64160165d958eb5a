//! APIs that something still asks for, and that a later Kubernetes no longer serves. A stored object cannot tell,
//! since the server converts it to any version. The API server's own metric can.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    model::{ClusterRef, DynamicObject, Key, Reader, Resource, WatchKey, text, version::minor_of},
    rollout::{Code, Finding},
};

/// Those that are gone at this minor.
pub fn review(reader: &Reader, side: &ClusterRef, minor: u32) -> Vec<Finding> {
    let metrics = match reader.peek::<DynamicObject>(WatchKey::all(Resource::SERVER_METRICS).on(side)) {
        Ok(metrics) => metrics,
        Err(cause) => {
            let message = format!(
                "the API server's /metrics cannot be read ({cause}), so requests to APIs that 1.{minor} removes are \
                 unknown. Grant `get` on that URL"
            );
            return vec![Finding::confirm(Code::EvidenceMissing, message)];
        }
    };
    let Some(metrics) = metrics.iter().next() else { return Vec::new() };
    let started =
        metrics.at("/startedAt").as_f64().and_then(|seconds| Timestamp::from_second(seconds as i64).ok());
    let ago = started
        .map(|at| format!(" {} ago", text::duration(reader.now.duration_since(at))))
        .unwrap_or_default();
    let review = |labels: &Value| {
        let label = |name| labels[name].as_str().unwrap_or_default();
        let removed_in = minor_of(label("removed_release")).filter(|removed_in| *removed_in <= minor)?;
        let name = [label("resource"), label("version"), label("group")].join(".");
        let name = name.trim_end_matches('.');
        let message = format!(
            "1.{removed_in} removes {name}, and something has asked for it since this API server started{ago}. The \
             audit log names the caller, under k8s.io/removed-release"
        );
        Some(Finding::confirm(Code::RemovedApi, message).about("APIResource", &Key::new("", name)))
    };
    metrics.list("/deprecated").iter().filter_map(review).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Store, Update, wire};

    #[test]
    fn only_an_api_that_is_gone_by_then_counts() {
        let exposition = concat!(
            "# HELP apiserver_requested_deprecated_apis [STABLE] Gauge of deprecated APIs\n",
            r#"apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1"#,
            "\n",
            r#"apiserver_requested_deprecated_apis{group="networking.k8s.io",removed_release="1.37",resource="ipaddresses",subresource="",version="v1beta1"} 1"#,
            "\nprocess_start_time_seconds 1.7e+09\n"
        );
        let mut store = Store::default();
        let metrics = wire::decode(&Resource::SERVER_METRICS, exposition.as_bytes()).unwrap();
        store.apply(&WatchKey::all(Resource::SERVER_METRICS), Update::Listed(vec![metrics]));
        let reader = Reader::new(&store, Timestamp::from_second(1_700_007_200).unwrap());
        assert_eq!(review(&reader, &ClusterRef::Current, 36), []);
        let [found] = &review(&reader, &ClusterRef::Current, 37)[..] else { panic!("one finding") };
        assert!(
            found.message.contains("ipaddresses.v1beta1.networking.k8s.io")
                && found.message.contains("2h ago")
        );
    }
}
