//! As much of the Kubernetes API as rollgate uses, as a function from request to response.

mod logs;
mod metrics;
pub(super) mod patch;
mod read;
mod reviews;
mod write;

use std::collections::HashMap;
use std::convert::Infallible;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use http::header::{CONTENT_TYPE, DATE};
use http::{HeaderValue, Method, Request, Response, StatusCode, request};
use http_body::Frame;
use http_body_util::StreamBody;
use jiff::Timestamp;
use serde_json::Value;

use super::cluster::Shared;
use super::resource::{PODS, Resource, SERVED, SERVICES};
use super::store::Refusal;

type Reply = Response<StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>>;

const JSON: &str = "application/json";

pub async fn answer(store: Shared, request: Request<kube::client::Body>) -> Result<Reply, kube::Error> {
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let mut reply =
        route(store, &head, &body).unwrap_or_else(|refusal| json(refusal.code, &refusal.status()));
    let date = Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
    reply.headers_mut().extend(HeaderValue::try_from(date).ok().map(|date| (DATE, date)));
    Ok(reply)
}

/// A request about one resource.
struct Call {
    resource: Resource,
    /// Empty for all namespaces.
    namespace: String,
    /// Empty for the collection.
    name: String,
    query: HashMap<String, String>,
    body: Value,
}

impl Call {
    fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    fn flag(&self, name: &str) -> bool {
        matches!(self.parameter(name), "true" | "1")
    }
}

fn route(store: Shared, head: &request::Parts, body: &[u8]) -> Result<Reply, Refusal> {
    let body = match body {
        [] => Value::Null,
        _ => serde_json::from_slice(body).map_err(|error| Refusal::bad_request(error.to_string()))?,
    };
    let path: Vec<_> = head.uri.path().split('/').filter(|step| !step.is_empty()).collect();
    if let Some(reply) = reviews::answer(&path, &body) {
        return Ok(reply);
    }
    let (api_version, path) = match path[..] {
        ["version"] => return Ok(json(StatusCode::OK, &serde_json::json!({"gitVersion": "v1.34.3"}))),
        ["metrics"] => return Ok(streamed("text/plain", stream::empty())),
        ["apis", "metrics.k8s.io", _, "pods"] => return Ok(metrics::usage(&store.lock(), "")),
        ["apis", "metrics.k8s.io", _, "namespaces", namespace, "pods"] => {
            return Ok(metrics::usage(&store.lock(), namespace));
        }
        ["api", version, ref rest @ ..] => (version.to_owned(), rest),
        ["apis", group, version, ref rest @ ..] => (format!("{group}/{version}"), rest),
        _ => return Err(Refusal::no_such_path()),
    };
    let (namespace, path) = match path {
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
        _ => ("", path),
    };
    let [plural, name, subresource] = [0, 1, 2].map(|step| path.get(step).copied().unwrap_or_default());
    let served = SERVED.iter().find(|served| served.api_version == api_version && served.plural == plural);
    let resource = *served.ok_or_else(Refusal::no_such_path)?;
    let query =
        form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    let call = Call { resource, namespace: namespace.to_owned(), name: name.to_owned(), query, body };
    let format = head.headers.get(CONTENT_TYPE).and_then(|format| format.to_str().ok()).unwrap_or_default();

    match (&head.method, name, subresource) {
        (&Method::GET, "", _) if call.flag("watch") => Ok(read::watch(store, &call)),
        (&Method::GET, "", _) => Ok(read::list(&store.lock(), &call)),
        (&Method::GET, _, "") => Ok(json(StatusCode::OK, store.lock().get(resource, namespace, name)?)),
        (&Method::GET, _, "log") if resource == PODS => logs::read(store, &call),
        (&Method::GET, _, "proxy") if resource == SERVICES => Ok(metrics::query_range(&store.lock(), &call)),
        (&Method::POST, "", _) => write::create(&mut store.lock(), &call),
        (&Method::POST, _, "eviction") if resource == PODS => write::evict(&mut store.lock(), &call),
        (&Method::PUT, _, "") => write::replace(&mut store.lock(), &call),
        (&Method::PATCH, _, "") => write::patch(&mut store.lock(), &call, format),
        (&Method::DELETE, _, "") => write::delete(&mut store.lock(), &call),
        _ => Err(Refusal::no_such_path()),
    }
}

fn json(code: StatusCode, body: &Value) -> Reply {
    let mut reply = streamed(JSON, stream::iter([body.to_string()]));
    *reply.status_mut() = code;
    reply
}

fn streamed(format: &'static str, chunks: impl Stream<Item = String> + Send + 'static) -> Reply {
    let mut reply = Response::new(StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk.into()))).boxed()));
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(format));
    reply
}
