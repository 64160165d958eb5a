//! Samples cannot be watched, so they are fetched at each step of their grid. A failure is reported as the
//! samples' own, and never as a stale watch: it must not stand in the way of a write.

use std::{sync::Arc, time::Duration};

use super::{SETTLED_PAUSE, Watcher, read};
use crate::{
    cluster::{call::JSON, prometheus::bounded},
    model::{Grid, Meta, Object, Resource, SampleError, Samples, Sampling, Series, Span, Update, wire},
};

/// How many of the latest samples are fetched again, since some stores take a while to receive them.
const OVERLAP: usize = 8;
/// Twice the pods of a DaemonSet on the largest cluster, each with its CPU and its memory.
const MAX_SERIES: usize = 20_000;
const USAGE_API: &str = "metrics.k8s.io";

impl Watcher {
    pub(super) async fn sample(self, sampling: Arc<Sampling>) {
        let mut last: Option<Arc<Samples>> = None;
        loop {
            let latest = Grid::ending(self.clusters.now(), sampling.step, 1);
            let samples = if self.watch_key.resource == Resource::POD_METRICS {
                let series = self.fetch_usage(latest).await;
                Samples { meta: Meta::default(), source: USAGE_API.into(), grid: latest, series }
            } else {
                let known = last.as_ref().filter(|last| last.series.is_ok()).map(|last| last.grid.until);
                self.fetch_range(&sampling.query, wanted(sampling.span, latest, known)).await
            };
            let mut samples = match last.as_ref().filter(|_| sampling.span == Span::Recent) {
                Some(last) => samples.continuing(last),
                None => samples,
            };
            if samples.series.as_ref().is_ok_and(|series| series.len() > MAX_SERIES) {
                let cause = format!("there are more than {MAX_SERIES} series; ask for fewer");
                samples.series = Err(SampleError::TooLarge(cause));
            }
            let is_settled =
                matches!(samples.series, Err(SampleError::NoSource(_) | SampleError::TooLarge(_)));
            (self.sink)(Update::Listed(vec![Object::Samples(last.insert(Arc::new(samples)).clone())]));
            let to_next_step = (latest.until + latest.step) * 1000 - self.clusters.now().as_millisecond();
            let pause = Duration::from_millis(to_next_step.clamp(100, latest.step * 1000).unsigned_abs() + 5);
            tokio::time::sleep(if is_settled { SETTLED_PAUSE.max(pause) } else { pause }).await;
        }
    }

    async fn fetch_range(&self, query: &str, grid: Grid) -> Samples {
        let prometheus = &self.clusters.prometheus;
        let (source, series) = match prometheus.locate(&self.connection, &self.watch_key.side).await {
            Ok(address) => {
                (address.to_string(), prometheus.query(&self.connection, &address, query, grid).await)
            }
            Err(error) => (String::new(), Err(error)),
        };
        Samples { meta: Meta::default(), source, grid, series }
    }

    async fn fetch_usage(&self, grid: Grid) -> Result<Vec<Series>, SampleError> {
        let request = async {
            self.connection.request(read(&self.watch_key, &[]), JSON).await.map_err(|error| error.to_string())
        };
        let reply = bounded(USAGE_API, request).await?;
        match reply.code {
            200 => wire::usage(&reply.body, grid)
                .map_err(|cause| SampleError::Unavailable(format!("{USAGE_API} sent {cause}"))),
            403 => Err(SampleError::NoSource(reply.status().message)),
            404 => Err(SampleError::NoSource(format!(
                "this cluster does not serve {USAGE_API}; it needs metrics-server"
            ))),
            code => Err(SampleError::Unavailable(format!(
                "{USAGE_API} answered {code}: {}",
                reply.status().message
            ))),
        }
    }
}

/// `known` is the time of the last sample in hand.
fn wanted(span: Span, latest: Grid, known: Option<i64>) -> Grid {
    let all = Grid { count: Grid::LONGEST, ..latest };
    match (span, known) {
        (Span::At(until), _) => Grid { until, ..latest },
        (Span::Latest, _) => latest,
        (Span::Recent, None) => all,
        (Span::Recent, Some(known)) => {
            Grid { count: (all.count_since(known) + OVERLAP).min(all.count), ..all }
        }
    }
}
