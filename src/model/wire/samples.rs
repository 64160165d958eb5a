//! Prometheus's reply to a range query, and a list of PodMetrics.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::{
    DecodeError, from_json, prose,
    quantity::{Quantity, quantity},
    word,
};
use crate::model::{BuiltIn, Grid, Series};

/// metrics-server scrapes at least once a minute, so anything older says nothing about now.
const OLDEST_USAGE_SECONDS: i64 = 150;

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Failure {
    Error { error: String },
}

#[derive(Deserialize)]
struct Success {
    data: Matrix,
}

#[derive(Deserialize)]
struct Matrix {
    result: Vec<Range>,
}

#[derive(Deserialize)]
struct Range {
    metric: BTreeMap<String, String>,
    /// A native histogram has none.
    #[serde(default)]
    values: Vec<(f64, crate::model::Name)>,
}

/// What Prometheus says went wrong, if this is its reply.
pub fn query_error(json: &[u8]) -> Option<String> {
    serde_json::from_slice(json).ok().map(|Failure::Error { error }| prose(&error))
}

/// NaN and the infinities count as no sample.
pub fn matrix(json: &[u8], grid: Grid) -> Result<Vec<Series>, DecodeError> {
    let series = |range: Range| {
        let mut values = vec![f64::NAN; grid.count];
        for (second, text) in &range.values {
            if let Some((at, value)) =
                grid.index(*second).zip(text.parse::<f64>().ok().filter(|it| it.is_finite()))
            {
                values[at] = value;
            }
        }
        Series { labels: range.metric.iter().map(|(key, value)| (word(key), word(value))).collect(), values }
    };
    Ok(from_json::<Success>(json)?.data.result.into_iter().map(series).collect())
}

#[derive(Deserialize)]
struct UsageList {
    #[serde(default)]
    items: Vec<PodUsage>,
}

#[derive(Deserialize)]
struct PodUsage {
    metadata: PodName,
    timestamp: Option<Timestamp>,
    #[serde(default)]
    containers: Vec<ContainerUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodName {
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
struct ContainerUsage {
    #[serde(default)]
    usage: BTreeMap<String, Quantity>,
}

/// One sample of each pod's CPU and one of its memory, told apart by the label `resource`.
pub fn usage(json: &[u8], grid: Grid) -> Result<Vec<Series>, DecodeError> {
    let series = |pod: &PodUsage, resource: BuiltIn| {
        let resource = resource.to_string();
        let amounts = pod.containers.iter().map(|container| quantity(&container.usage.get(&resource)?.text));
        let is_recent = pod.timestamp.is_some_and(|at| grid.until - at.as_second() <= OLDEST_USAGE_SECONDS);
        let total = amounts.sum::<Option<f64>>().filter(|_| is_recent && !pod.containers.is_empty());
        let PodName { namespace, name } = &pod.metadata;
        let labels = [("namespace", word(namespace)), ("pod", word(name)), ("resource", resource.into())];
        Series { labels: labels.into_iter().collect(), values: vec![total.unwrap_or(f64::NAN)] }
    };
    let pods = from_json::<UsageList>(json)?.items;
    Ok(pods.iter().flat_map(|pod| [BuiltIn::Cpu, BuiltIn::Memory].map(|it| series(pod, it))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_finite_values_on_the_grid_are_samples() {
        let reply =
            br#"{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"pod":"a\u001b"},
            "values":[[0,"9"],[10,"1.5"],[20,"NaN"],[30,"+Inf"],[40.001,"2e3"],[1e300,"9"]]}]}}"#;
        let all = matrix(reply, Grid { until: 40, step: 10, count: 4 }).unwrap();
        assert_eq!(format!("{:?}", all[0].values), "[1.5, NaN, NaN, 2000.0]");
        assert_eq!(all[0].labels.get("pod"), Some("a"));
        assert!(matrix(b"<html>Sign in</html>", Grid { until: 0, step: 1, count: 1 }).is_err());
    }

    #[test]
    fn usage_is_summed_over_containers_and_counts_only_while_it_is_recent() {
        let pod = |timestamp: &str| {
            let containers =
                r#"[{"usage":{"cpu":"250m","memory":"1Ki"}},{"usage":{"cpu":"500000000n","memory":"1Ki"}}]"#;
            format!(r#"{{"metadata":{{"name":"a"}},"timestamp":"{timestamp}","containers":{containers}}}"#)
        };
        let list =
            format!(r#"{{"items":[{},{}]}}"#, pod("1970-01-01T00:09:30Z"), pod("1970-01-01T00:01:00Z"));
        let all = usage(list.as_bytes(), Grid { until: 600, step: 15, count: 1 }).unwrap();
        let values: Vec<_> = all.iter().map(|series| series.values[0]).collect();
        assert_eq!(format!("{values:?}"), "[0.75, 2048.0, NaN, NaN]");
    }
}
