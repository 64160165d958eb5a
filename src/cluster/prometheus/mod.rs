//! Range queries to Prometheus, or to anything with its API: by URL, or through the API server.

mod discovery;

use std::{collections::HashMap, sync::Arc, time::Duration};

use http::{HeaderValue, header::AUTHORIZATION};
use tokio::{sync::Mutex, time::Instant};

use super::{
    Call, Reply,
    call::{JSON, ReadError},
    connection::Connection,
    failure::root_cause,
    kubeconfig::{certificates, proxy},
    transport::{Protocol, Transport},
};
use crate::{
    files::{self, PrometheusAddress, PrometheusConfig},
    model::{ClusterRef, Grid, SampleError, Sampling, Series, text, wire},
};

pub const TIME_LIMIT: Duration = Duration::from_secs(Sampling::TIME_LIMIT as u64);
/// A search may take the whole time limit, and every query of an analysis would wait for one of its own.
const SEARCH_PAUSE: Duration = Duration::from_secs(5);
/// They name a tenant of Mimir, Thanos or VictoriaMetrics. Any other header may be a key.
const TENANT_HEADERS: [&str; 4] = ["x-scope-orgid", "thanos-tenant", "accountid", "projectid"];
const MAX_BYTES: usize = 32 << 20;
const LONGEST_QUOTE: usize = 300;

/// What the search of a cluster found, and when.
type Search = (Result<PrometheusAddress, SampleError>, Instant);

#[derive(Default)]
pub struct Prometheus {
    config: PrometheusConfig,
    found: Mutex<HashMap<ClusterRef, Search>>,
    client: Mutex<Option<kube::Client>>,
}

impl Prometheus {
    pub fn new(config: PrometheusConfig) -> Arc<Self> {
        Arc::new(Self { config, ..Self::default() })
    }

    pub async fn locate(
        &self,
        cluster: &Connection,
        side: &ClusterRef,
    ) -> Result<PrometheusAddress, SampleError> {
        if let Some(address) = &self.config.address {
            return Ok(address.clone());
        }
        let mut found = self.found.lock().await;
        if let Some((result, _)) =
            found.get(side).filter(|(result, at)| result.is_ok() || at.elapsed() < SEARCH_PAUSE)
        {
            return result.clone();
        }
        let result = self.search(cluster).await;
        found.insert(side.clone(), (result.clone(), Instant::now()));
        result
    }

    async fn search(&self, cluster: &Connection) -> Result<PrometheusAddress, SampleError> {
        let candidates = discovery::candidates(cluster).await?;
        let probe = |address| self.query(cluster, address, "1", Grid { until: 0, step: 1, count: 1 });
        let answers = futures::future::join_all(candidates.iter().map(probe)).await;
        if let Some(at) = answers.iter().position(Result::is_ok) {
            return Ok(candidates[at].clone());
        }
        Err(SampleError::NoSource(match answers.into_iter().find_map(Result::err) {
            Some(cause) => format!("{cause}; name another Prometheus with --prometheus"),
            None => "no Prometheus was found in the cluster; name one with --prometheus".into(),
        }))
    }

    pub async fn query(
        &self,
        cluster: &Connection,
        address: &PrometheusAddress,
        query: &str,
        grid: Grid,
    ) -> Result<Vec<Series>, SampleError> {
        let [start, end, step] = [grid.from(), grid.until, grid.step].map(|number| number.to_string());
        let parameters = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("query", query), ("start", &start), ("end", &end), ("step", &step)])
            // Thanos and VictoriaMetrics would otherwise answer with what they could reach.
            .extend_pairs([("partial_response", "false"), ("deny_partial_response", "1")])
            .finish();
        let path = format!("/api/v1/query_range?{parameters}");
        let who = format!("Prometheus at {address}");
        let reply = bounded(&who, self.send(cluster, address, path)).await;
        if reply.is_err() {
            // Its one HTTP/2 connection may have died.
            self.client.lock().await.take();
        }
        let reply = reply?;
        match (wire::query_error(&reply.body), reply.code) {
            (Some(cause), 400 | 422) => Err(SampleError::Rejected(format!(
                "{who} rejects the query: {}",
                text::shortened(&cause, LONGEST_QUOTE)
            ))),
            (None, 200) => wire::matrix(&reply.body, grid).map_err(|cause| {
                SampleError::Unavailable(format!(
                    "{who} sent {cause}; check that the address leads to its API"
                ))
            }),
            (cause, code) => {
                let said = text::shortened(&cause.unwrap_or_else(|| refusal(&reply, address)), LONGEST_QUOTE);
                Err(SampleError::Unavailable(format!("{who} answered {code}: {said}")))
            }
        }
    }

    async fn send(
        &self,
        cluster: &Connection,
        address: &PrometheusAddress,
        path: String,
    ) -> Result<http::Response<kube::client::Body>, String> {
        let mut headers = self.config.headers.clone();
        let has_login = self.config.token_file.is_some()
            || headers.keys().any(|name| !TENANT_HEADERS.contains(&name.as_str()));
        let url = match address {
            PrometheusAddress::Service { .. } if has_login => {
                return Err("the API server passes no login on; give Prometheus's URL".into());
            }
            PrometheusAddress::Service { namespace, service, prefix } => {
                let path = format!("/api/v1/namespaces/{namespace}/services/{service}/proxy{prefix}{path}");
                let call = Call { headers, ..Call::get(path) };
                return cluster.request(call, JSON).await.map_err(|error| error.to_string());
            }
            PrometheusAddress::Url(url) => url,
        };
        if has_login && url.scheme_str() == Some("http") && !proxy::is_loopback(url) {
            return Err("a login is not sent over plain http; use https, or a port-forward".into());
        }
        if let Some(file) = &self.config.token_file {
            let token = files::read_text(file).map_err(|error| format!("the token-file {error}"))?;
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
                .map_err(|_| format!("the token-file {} must hold one token, on one line", file.display()))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let request =
            Call { headers, ..Call::get(path) }.into_request(JSON).map_err(|error| error.to_string())?;
        self.client(url).await?.send(request).await.map_err(|error| match root_cause(&error) {
            cause if cause.contains("UnknownIssuer") => format!("{cause}; name its ca-file in config.toml"),
            cause => cause,
        })
    }

    async fn client(&self, url: &http::Uri) -> Result<kube::Client, String> {
        let mut kept = self.client.lock().await;
        if let Some(client) = &*kept {
            return Ok(client.clone());
        }
        let mut config = kube::Config::new(url.clone());
        if let Some(file) = &self.config.ca_file {
            let bundle = files::read_text(file).map_err(|error| format!("the ca-file {error}"))?;
            let none = || format!("the ca-file {} holds no PEM certificate", file.display());
            config.root_cert = Some(certificates(bundle.as_bytes()).ok_or_else(none)?);
        } else if url.scheme_str() == Some("http") {
            // A machine may have no trust store to load.
            config.root_cert = Some(Vec::new());
        }
        config.proxy_url =
            proxy::choose(url, None, |name| std::env::var(name).ok()).map_err(|it| it.to_string())?;
        Ok(kept
            .insert(Transport::new(&config).map_err(|error| root_cause(&error))?.client(Protocol::Negotiated))
            .clone())
    }
}

/// A whole reply, within the limits on time and size.
pub async fn bounded(
    who: &str,
    response: impl Future<Output = Result<http::Response<kube::client::Body>, String>>,
) -> Result<Reply, SampleError> {
    let exchange = async {
        let response =
            response.await.map_err(|cause| SampleError::Unavailable(format!("cannot ask {who}: {cause}")))?;
        Reply::read_at_most(response, MAX_BYTES).await.map_err(|error| match error {
            ReadError::TooLarge => {
                SampleError::TooLarge(format!("{who} sent more than 32 MiB; ask for fewer series"))
            }
            ReadError::Cut(cause) => {
                SampleError::Unavailable(format!("the reply of {who} broke off: {cause}"))
            }
        })
    };
    let late = |_| SampleError::Unavailable(format!("{who} did not answer within {TIME_LIMIT:?}"));
    tokio::time::timeout(TIME_LIMIT, exchange).await.map_err(late)?
}

/// A stranger's page is not quoted: it may echo the request's headers.
fn refusal(reply: &Reply, address: &PrometheusAddress) -> String {
    match (address, reply.code) {
        (PrometheusAddress::Service { .. }, 403) => {
            format!("{}; docs/rbac/prometheus.yaml has a role that may", reply.status().message)
        }
        (PrometheusAddress::Service { .. }, _) if !reply.status().reason.is_empty() => reply.status().message,
        (_, 401 | 403) => "check the token-file and headers under `prometheus` in config.toml".into(),
        (_, 300..=404) => "check the address, and any path prefix such as /prometheus".into(),
        _ => "it may be overloaded, or restarting".into(),
    }
}
