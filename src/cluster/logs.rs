//! A container's log.

use std::{sync::Arc, time::Duration};

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use serde_json::Value;

use super::{Call, Reply, connection::Connection, lines::Lines};
use crate::model::{Key, Name, Resource, text::printable};

const RESTART_POLL: Duration = Duration::from_secs(2);
const RESTARTED: &str = "--- the container has restarted ---";
const TAIL: &str = "500";
const LONGEST_LINE: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogRequest {
    pub pod: Key,
    pub container: Name,
    /// The log of the run before the last restart.
    pub previous: bool,
}

/// Run after run, for as long as the pod lives.
pub fn follow(
    connection: Arc<Connection>,
    request: LogRequest,
    request_timeout: Duration,
) -> BoxStream<'static, Result<String, String>> {
    let next_run = move |followed: Option<Option<u64>>| {
        let (connection, request) = (connection.clone(), request.clone());
        async move {
            let restarts = match followed {
                None => container_status(&connection, &request, request_timeout)
                    .await
                    .map(|(restarts, _)| restarts),
                Some(before) => Some(next_restart(&connection, &request, request_timeout, before?).await?),
            };
            let notice = stream::iter(followed.map(|_| Ok(RESTARTED.to_owned())));
            Some((notice.chain(follow_run(connection, request, request_timeout)), Some(restarts)))
        }
    };
    stream::unfold(None, next_run).flatten().boxed()
}

/// Waits for the container to start again, and returns its count. `None` if its log ended for another reason.
async fn next_restart(
    connection: &Connection,
    request: &LogRequest,
    request_timeout: Duration,
    before: u64,
) -> Option<u64> {
    // A kubelet takes a moment to report an exit.
    let mut patience = 3;
    while patience > 0 {
        let (restarts, is_running) = container_status(connection, request, request_timeout).await?;
        if restarts > before {
            return Some(restarts);
        }
        patience -= u8::from(is_running);
        tokio::time::sleep(RESTART_POLL).await;
    }
    None
}

/// Its restart count, and whether it runs. `None` if no other run is to be followed.
async fn container_status(
    connection: &Connection,
    request: &LogRequest,
    request_timeout: Duration,
) -> Option<(u64, bool)> {
    // The roles may list pods, and need no right to get one.
    let Key { namespace, name } = &request.pod;
    let path = format!("{}?fieldSelector=metadata.name%3D{name}", Resource::PODS.collection_path(namespace));
    let call = Some(Call::get(path)).filter(|_| !request.previous)?;
    let list: Value =
        serde_json::from_slice(&connection.send(call, request_timeout).await.ok()?.body).ok()?;
    let pod = &list["items"][0];
    let status =
        Some(&pod["status"]).filter(|status| status["phase"] == "Running" || status["phase"] == "Pending")?;
    let lists = ["containerStatuses", "initContainerStatuses"].map(|list| status[list].as_array());
    let container =
        lists.into_iter().flatten().flatten().find(|it| it["name"] == request.container.as_str())?;
    // Only an init container that has succeeded is ready when it has ended.
    let is_done = container["ready"] == true && container["state"]["terminated"].is_object();
    Some((
        container["restartCount"].as_u64().filter(|_| !is_done)?,
        container["state"]["running"].is_object(),
    ))
}

fn follow_run(
    connection: Arc<Connection>,
    request: LogRequest,
    request_timeout: Duration,
) -> BoxStream<'static, Result<String, String>> {
    let opened = async move {
        let timed_out = |_| connection.timed_out(request_timeout).to_string();
        let lines =
            tokio::time::timeout(request_timeout, open(&connection, &request)).await.map_err(timed_out)??;
        Ok::<_, String>(stream::try_unfold(lines, |mut lines| async move {
            let line = lines.next().await.map_err(|error| error.to_string())?;
            Ok(line.map(|line| (shown(&String::from_utf8_lossy(&line)), lines)))
        }))
    };
    stream::once(opened).try_flatten().boxed()
}

async fn open(connection: &Arc<Connection>, request: &LogRequest) -> Result<Lines, String> {
    let query = form_urlencoded::Serializer::new(String::new())
        .append_pair("container", &request.container)
        .append_pair("tailLines", TAIL)
        .append_pair(if request.previous { "previous" } else { "follow" }, "true")
        .finish();
    let call = Call::get(format!("{}/log?{query}", Resource::PODS.path(&request.pod)));
    let response =
        connection.request(call, "application/json, */*").await.map_err(|error| error.to_string())?;
    if response.status().is_success() {
        Ok(Lines::new(response.into_body(), LONGEST_LINE))
    } else {
        Err(Reply::read(response)
            .await
            .map_or_else(|error| error.to_string(), |reply| reply.status().message))
    }
}

/// Programs colour their logs. Dropping only the escape would leave `[31m` all over them.
fn shown(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let first = parts.next().into_iter();
    let after_codes =
        parts.map(|part| part.split_once(|c| ('@'..='~').contains(&c)).map_or("", |(_, text)| text));
    first.chain(after_codes).map(printable).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lines_are_bounded_and_lose_their_colours() {
        let server = tower::service_fn(|request: http::Request<kube::client::Body>| async move {
            let log = format!("{}\n\x1b[1;31mred\x1b[0m\x07\r\n{}\nunended", request.uri(), "x".repeat(9000));
            http::Response::builder().body(kube::client::Body::from(log.into_bytes()))
        });
        let connection = Connection::fixed(kube::Client::new(server, "default"), "server");
        let request = LogRequest { pod: Key::new("ns", "p"), container: "main".into(), previous: false };
        let lines: Vec<_> = follow(connection, request, Duration::MAX).try_collect().await.unwrap();
        let asked = "/api/v1/namespaces/ns/pods/p/log?container=main&tailLines=500&follow=true";
        assert_eq!(lines, [asked, "red", &"x".repeat(LONGEST_LINE), "unended"]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_next_run_is_followed_until_the_pod_has_gone() {
        let mut restarts = [0, 0, 0, 1].into_iter();
        let server = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let pod = |count| serde_json::json!({"items": [{"status": {"phase": "Running", "containerStatuses": [{"name": "main", "restartCount": count}]}}]});
            let is_log = request.uri().path().ends_with("/log");
            let body =
                if is_log { "line".into() } else { restarts.next().map(pod).unwrap_or_default().to_string() };
            async { http::Response::builder().body(kube::client::Body::from(body.into_bytes())) }
        });
        let connection = Connection::fixed(kube::Client::new(server, "default"), "server");
        let request = LogRequest { pod: Key::new("ns", "p"), container: "main".into(), previous: false };
        let lines: Vec<_> = follow(connection, request, Duration::MAX).try_collect().await.unwrap();
        assert_eq!(lines, ["line", RESTARTED, "line"]);
    }
}
