//! The watch loop against a scripted server, on a paused clock.

use std::{convert::Infallible, io};

use bytes::Bytes;
use futures::{StreamExt, channel::mpsc};
use http::Request;
use http_body::Frame;
use http_body_util::StreamBody;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::timeout};

use super::*;
use crate::model::Resource;

type Frames = StreamBody<mpsc::UnboundedReceiver<Result<Frame<Bytes>, Infallible>>>;

/// A request that awaits its answer. Dropping it refuses the connection.
struct Asked {
    query: String,
    accept: String,
    answer: oneshot::Sender<Response<Frames>>,
}

/// A reply's body. Dropping it ends the reply.
struct Stream(mpsc::UnboundedSender<Result<Frame<Bytes>, Infallible>>);

struct Fixture {
    requests: mpsc::UnboundedReceiver<Asked>,
    updates: mpsc::UnboundedReceiver<Update>,
    guard: WatchGuard,
    clusters: Clusters,
}

impl Asked {
    fn open(self, code: u16) -> Stream {
        let (sender, frames) = mpsc::unbounded();
        let _ = self.answer.send(Response::builder().status(code).body(StreamBody::new(frames)).unwrap());
        Stream(sender)
    }

    fn list(self, version: &str, next: &str, names: &[&str]) {
        assert!(!self.query.contains("watch"), "{} is not a list", self.query);
        let items: Vec<_> = names.iter().map(|name| json!({"metadata": {"name": name}})).collect();
        self.open(200)
            .send(json!({"metadata": {"resourceVersion": version, "continue": next}, "items": items}));
    }

    fn watch_from(self, version: &str) -> Stream {
        assert!(
            self.query.ends_with(&format!("timeoutSeconds=8&resourceVersion={version}")),
            "{}",
            self.query
        );
        self.open(200)
    }
}

impl Stream {
    fn send(&self, line: Value) {
        self.0.unbounded_send(Ok(Frame::data(format!("{line}\n").into()))).unwrap();
    }

    fn event(&self, kind: &str, name: &str, version: &str) {
        self.send(json!({"type": kind, "object": {"metadata": {"name": name, "resourceVersion": version}}}));
    }
}

impl Fixture {
    fn new(prepare: fn(Clusters) -> Clusters) -> Self {
        let (asked, requests) = mpsc::unbounded();
        let (sink, updates) = mpsc::unbounded();
        let server = tower::service_fn(move |request: Request<Body>| {
            let (answer, answered) = oneshot::channel();
            let accept = request.headers()["accept"].to_str().unwrap().into();
            let _ =
                asked.unbounded_send(Asked { query: request.uri().query().unwrap().into(), accept, answer });
            async { answered.await.map_err(|_| io::Error::from(io::ErrorKind::ConnectionRefused)) }
        });
        let clusters =
            prepare(Clusters::from_client(kube::Client::new(server, "default"), "test", "the-server"));
        let guard =
            clusters.watch(WatchKey::all(Resource::PODS), move |update| drop(sink.unbounded_send(update)));
        Self { requests, updates, guard, clusters }
    }

    /// With pod `a` listed at version 1, and its watch open.
    async fn live() -> (Self, Stream) {
        let mut stage = Self::new(|clusters| clusters);
        stage.asked().await.list("1", "", &["a"]);
        assert_eq!(stage.told().await, "listed a");
        let watch = stage.asked().await.watch_from("1");
        (stage, watch)
    }

    async fn asked(&mut self) -> Asked {
        timeout(Duration::from_secs(600), self.requests.next()).await.unwrap().unwrap()
    }

    async fn told(&mut self) -> String {
        match timeout(Duration::from_secs(600), self.updates.next()).await.unwrap().unwrap() {
            Update::Listed(objects) => {
                objects.iter().fold("listed".into(), |text, object| format!("{text} {}", object.meta().key))
            }
            Update::Put(object) => format!("put {}", object.meta().key),
            Update::Removed(key) => format!("removed {key}"),
            Update::Became(Freshness::Stale { cause, .. }) => format!("stale: {cause}"),
            Update::Became(other) => format!("{other:?}"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn pages_make_one_list_that_no_cache_may_answer() {
    let mut stage = Fixture::new(|clusters| clusters);
    for (query, next, name) in [("limit=5000", "p/2", "a"), ("limit=5000&continue=p%2F2", "", "b")] {
        let asked = stage.asked().await;
        assert_eq!(asked.query, query);
        asked.list("5", next, &[name]);
    }
    assert_eq!(stage.told().await, "listed a b");
    stage.asked().await.watch_from("5");
}

#[tokio::test(start_paused = true)]
async fn a_watch_resumes_where_it_ended_and_says_nothing_of_it() {
    let (mut stage, watch) = Fixture::live().await;
    watch.event("ADDED", "b", "2");
    watch.event("BOOKMARK", "", "9");
    sleep(Duration::from_secs(8)).await;
    drop(watch);
    stage.asked().await.watch_from("9").event("DELETED", "a", "10");
    assert_eq!([stage.told().await, stage.told().await], ["put b", "removed a"]);
}

#[tokio::test(start_paused = true)]
async fn churn_is_held_briefly_and_a_lone_event_not_at_all() {
    let (mut stage, watch) = Fixture::live().await;
    for (events, delay) in [(1, 0), (100, 80), (1, 0)] {
        sleep(Duration::from_secs(1)).await;
        let began = Instant::now();
        (0..events).for_each(|at| watch.event("ADDED", &format!("p{at}"), "2"));
        for at in 0..events {
            assert_eq!(stage.told().await, format!("put p{at}"));
        }
        assert_eq!(began.elapsed().as_millis(), delay);
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_held_when_a_watch_ends_is_passed_on() {
    let (mut stage, watch) = Fixture::live().await;
    sleep(Duration::from_secs(8)).await;
    (0..100).for_each(|at| watch.event("ADDED", "b", &at.to_string()));
    drop(watch);
    stage.asked().await.watch_from("99");
}

#[tokio::test(start_paused = true)]
async fn a_silent_connection_is_stale_in_time_and_then_listed_again() {
    let (mut stage, _dead) = Fixture::live().await;
    let began = Instant::now();
    assert!(stage.told().await.starts_with("stale: the API server has stopped answering"));
    assert!(began.elapsed() < Duration::from_secs(15));
    stage.asked().await.list("2", "", &["b"]);
    assert_eq!(stage.told().await, "listed b");
}

#[tokio::test(start_paused = true)]
async fn a_long_outage_ends_soon_after_the_server_is_back() {
    let (mut stage, watch) = Fixture::live().await;
    drop(watch);
    for _ in 0..40 {
        stage.asked().await;
    }
    let _lost = stage.asked().await;
    let back = Instant::now();
    stage.asked().await.list("2", "", &["b"]);
    assert!(stage.told().await.starts_with("stale: cannot reach the-server: connection refused"));
    assert!(stage.told().await.starts_with("stale: the-server did not answer within 20s"));
    assert_eq!(stage.told().await, "listed b");
    assert!(back.elapsed() < Duration::from_secs(30));
}

#[tokio::test(start_paused = true)]
async fn an_expired_version_is_listed_again_from_storage_without_going_stale() {
    let mut stage = Fixture::new(Clusters::with_cached_first_lists);
    let first = stage.asked().await;
    assert_eq!(first.query, "resourceVersion=0");
    first.list("1", "", &["a"]);
    stage.asked().await.watch_from("1").send(json!({"type": "ERROR", "object": {"code": 410}}));
    let second = stage.asked().await;
    assert_eq!(second.query, "limit=5000");
    second.list("2", "", &["b"]);
    assert_eq!([stage.told().await, stage.told().await], ["listed a", "listed b"]);
}

#[tokio::test(start_paused = true)]
async fn an_event_that_cannot_be_read_is_made_up_by_a_list_and_a_slow_list_is_stale() {
    let (mut stage, watch) = Fixture::live().await;
    watch.send(json!({"type": "MODIFIED", "object": {"metadata": 5}}));
    let slow = stage.asked().await;
    assert_eq!(stage.told().await, "stale: the API server is slow to list");
    slow.list("2", "", &["b"]);
    assert_eq!(stage.told().await, "listed b");
}

#[tokio::test(start_paused = true)]
async fn protobuf_that_cannot_be_read_is_asked_for_as_json() {
    let mut stage = Fixture::new(|clusters| clusters);
    let first = stage.asked().await;
    assert!(first.accept.contains("protobuf"));
    first.open(200).0.unbounded_send(Ok(Frame::data(Bytes::from_static(b"k8s\0\xff")))).unwrap();
    let second = stage.asked().await;
    assert_eq!(second.accept, JSON);
    second.list("1", "", &["a"]);
    assert_eq!(stage.told().await, "listed a");
}

#[tokio::test(start_paused = true)]
async fn throttling_is_waited_out_for_as_long_as_the_server_asks() {
    let mut stage = Fixture::new(|clusters| clusters);
    stage.asked().await.open(503);
    stage.asked().await.open(429).send(json!({"details": {"retryAfterSeconds": 3}}));
    let began = Instant::now();
    stage.asked().await.list("1", "", &["a"]);
    assert_eq!((stage.told().await.as_str(), began.elapsed().as_secs()), ("listed a", 3));
}

#[tokio::test(start_paused = true)]
async fn a_refused_first_list_says_why_at_once() {
    let cases = [
        (400, "stale: the API server refused the request: no;", 0),
        (401, "stale: the login has expired", 0),
        (403, "Forbidden(\"no\")", 60),
        (404, "Absent", 60),
    ];
    for (code, told, pause) in cases {
        let mut stage = Fixture::new(|clusters| clusters);
        let began = Instant::now();
        stage.asked().await.open(code).send(json!({"message": "no"}));
        assert!(stage.told().await.starts_with(told) && began.elapsed().is_zero(), "{code}");
        stage.asked().await.list("1", "", &["a"]);
        assert_eq!((stage.told().await.as_str(), began.elapsed().as_secs()), ("listed a", pause));
    }
}

#[tokio::test(start_paused = true)]
async fn a_right_to_list_without_the_right_to_watch_is_forbidden() {
    let mut stage = Fixture::new(|clusters| clusters);
    stage.asked().await.list("1", "", &["a"]);
    stage.asked().await.open(403).send(json!({"message": "cannot watch"}));
    assert_eq!([stage.told().await, stage.told().await], ["listed a", "Forbidden(\"cannot watch\")"]);
}

#[tokio::test(start_paused = true)]
async fn a_live_watch_that_a_starting_server_refuses_is_stale_and_soon_live_again() {
    for code in [403, 404] {
        let (mut stage, watch) = Fixture::live().await;
        let began = Instant::now();
        drop(watch);
        stage.asked().await.open(code).send(json!({"message": "no"}));
        assert!(stage.told().await.starts_with(&format!("stale: the API server answered {code}: no")));
        stage.asked().await.list("2", "", &["b"]);
        assert_eq!(stage.told().await, "listed b");
        assert!(began.elapsed() < Duration::from_secs(5));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_lasts_a_minute_is_settled() {
    let (mut stage, watch) = Fixture::live().await;
    let began = Instant::now();
    drop(watch);
    while began.elapsed() < Duration::from_secs(61) {
        stage.asked().await.open(403).send(json!({"message": "no"}));
    }
    assert!(stage.told().await.starts_with("stale: "));
    assert_eq!(stage.told().await, "Forbidden(\"no\")");
    assert!(began.elapsed() < Duration::from_secs(70) && !stage.clusters.may_be_starting());
}

#[tokio::test(start_paused = true)]
async fn a_first_list_that_is_refused_while_another_watch_is_cut_off_is_asked_again() {
    let (mut stage, watch) = Fixture::live().await;
    drop(watch);
    let _unanswered = stage.asked().await;
    let (sink, updates) = mpsc::unbounded();
    stage.updates = updates;
    let _nodes =
        stage.clusters.watch(WatchKey::all(Resource::NODES), move |update| drop(sink.unbounded_send(update)));
    stage.asked().await.open(403);
    stage.asked().await.list("2", "", &["n"]);
    assert_eq!(stage.told().await, "listed n");
}

#[tokio::test(start_paused = true)]
async fn dropping_the_guard_ends_the_watch() {
    let (mut stage, _watch) = Fixture::live().await;
    drop(stage.guard);
    assert!(stage.updates.next().await.is_none());
}

mod turns;
