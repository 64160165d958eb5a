//! The writer against a scripted server, on a paused clock.

mod version_1;

use std::{
    io,
    sync::{Arc, Mutex},
};

use http::{Method, Request, Response};
use kube::client::Body;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::*;
use crate::{
    model::{Resource, WatchKey},
    rollout::{Target, fixtures},
    write::Permission,
};

const FORBIDDEN: (u16, &str) = (403, r#"forbidden: User "op" cannot do that"#);
const NO_SUCH_PATH: (u16, &str) = (404, "the server could not find the requested resource");

/// `None` breaks the connection.
type Answer = Option<(u16, Value)>;

fn refusal((code, message): (u16, &str)) -> Answer {
    Some((code, json!({"message": message})))
}

fn writer(answer: impl Fn(&Method, &str) -> Answer + Send + 'static) -> Writer {
    let server = tower::service_fn(move |request: Request<Body>| {
        let reply = answer(request.method(), &request.uri().to_string()).map(|(code, body)| {
            Response::builder().status(code).body(Body::from(body.to_string().into_bytes())).unwrap()
        });
        async { reply.ok_or(io::Error::from(io::ErrorKind::ConnectionReset)) }
    });
    Writer::new(Clusters::from_client(kube::Client::new(server, "default"), "test", "the-server"))
}

/// Says whether the present moment lies in those seconds from now.
fn during(seconds: std::ops::Range<u64>) -> impl Fn() -> bool + Copy {
    let began = Instant::now();
    let from = seconds.start;
    let to = seconds.end;
    move || (from..to).contains(&began.elapsed().as_secs())
}

fn eviction() -> Action {
    Action::Evict { pod: fixtures::pod("a").into(), grace_seconds: None }
}

async fn evict(writer: &Writer) -> Result<(), WriteError> {
    let (epoch, _slot) = writer.admit(&eviction(), None).await?;
    writer.send(epoch, &eviction()).await
}

/// A server that keeps one Lease, and answers with `trouble` when that gives something.
fn lease_keeper(trouble: impl Fn() -> Answer + Send + 'static) -> Writer {
    let holder = Arc::new(Mutex::new(String::new()));
    let known = holder.clone();
    let exists = std::cell::Cell::new(false);
    let writer = writer(move |method, _| {
        trouble().or_else(|| {
            exists.set(exists.get() || method == Method::POST);
            let lease = json!({"metadata": {}, "spec": {"holderIdentity": *known.lock().unwrap()}});
            if exists.get() { Some((200, lease)) } else { refusal((404, r#"leases "a" not found"#)) }
        })
    });
    *holder.lock().unwrap() = writer.holder("op");
    writer
}

async fn take_lease(writer: &Writer) -> Arc<Lease> {
    writer.take_lease(&Target::new(&fixtures::PROFILE, "default", "a"), "op").await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_refused_as_by_a_starting_server_may_be_asked_again() {
    for answer in [FORBIDDEN, NO_SUCH_PATH, (403, "forbidden: not yet ready to handle request")] {
        assert_eq!(
            evict(&writer(move |_, _| refusal(answer))).await,
            Err(WriteError::Forbidden(answer.1.into()))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_denial_by_admission_and_a_missing_object_are_believed_at_once() {
    for answer in [(403, r#"admission webhook "x" denied the request"#), (404, r#"pods "a" not found"#)] {
        let refused = evict(&writer(move |_, _| refusal(answer))).await;
        assert!(matches!(refused, Err(WriteError::Webhook(_) | WriteError::Outdated(_))), "{refused:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_write_is_read_back_only_once_the_server_has_started() {
    for (answer, uid_now, has_landed) in [(FORBIDDEN, "another", true), (NO_SUCH_PATH, "uid-a", false)] {
        let is_starting = during(0..20);
        let writer = writer(move |method, _| match *method {
            Method::GET if is_starting() => refusal(answer),
            Method::GET => Some((200, json!({"metadata": {"uid": uid_now}}))),
            _ => None,
        });
        assert_eq!(evict(&writer).await.is_ok(), has_landed, "{answer:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_outlives_a_starting_server() {
    for answer in [FORBIDDEN, NO_SUCH_PATH] {
        let is_starting = during(1..20);
        let writer = lease_keeper(move || refusal(answer).filter(|_| is_starting()));
        let lease = take_lease(&writer).await;
        sleep(Duration::from_secs(19)).await;
        assert!(matches!(lease.may_write(), Err(WriteError::Unavailable(_))), "{answer:?}");
        sleep(Duration::from_secs(5)).await;
        assert_eq!(lease.may_write(), Ok(()));
    }
}

#[tokio::test(start_paused = true)]
async fn reviews_are_doubted_only_while_a_watch_that_was_live_is_cut_off() {
    let is_starting = during(1..20);
    let writer = writer(move |_, uri| match (is_starting(), uri.contains("selfsubjectaccessreviews")) {
        (true, false) => refusal(FORBIDDEN),
        (_, true) => Some((201, json!({"status": {"allowed": !is_starting()}}))),
        _ => Some((
            200,
            json!({"metadata": {"resourceVersion": "1"}, "items": [], "status": {"userInfo": {"username": "op"}}}),
        )),
    });
    let watch = writer.clusters.watch(WatchKey::all(Resource::PODS), drop);
    sleep(Duration::from_secs(5)).await;
    let permission = Permission::to_evict("default");
    assert_eq!(tokio::join!(writer.may(&permission), writer.user()), (Ok(true), Ok("op")));
    drop(watch);

    let denying = self::writer(|_, _| Some((201, json!({"status": {}}))));
    let began = Instant::now();
    assert_eq!(denying.may(&permission).await, Ok(false));
    assert!(began.elapsed() < Duration::from_secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_lease_from_before_a_sleep_allows_no_write_until_it_is_renewed() {
    let writer = lease_keeper(|| None);
    let lease = take_lease(&writer).await;
    sleep(Duration::from_millis(100)).await;
    writer.clusters.sleep().simulate_sleep(3600);
    assert!(matches!(lease.may_write(), Err(WriteError::Unavailable(_))));
    sleep(Duration::from_secs(1)).await;
    assert_eq!(lease.may_write(), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_write_from_before_a_sleep_is_never_sent() {
    // An eviction that arrived would succeed.
    let writer = writer(|_, _| Some((200, json!({"metadata": {"uid": "uid-a"}}))));
    let (admitted_in, _slot) = writer.admit(&eviction(), None).await.unwrap();
    writer.clusters.sleep().simulate_sleep(3600);
    let slept = Err(WriteError::Unavailable(RequestError::Slept.to_string()));
    assert_eq!(writer.send(admitted_in, &eviction()).await, slept);
    assert_eq!(evict(&writer).await, slept, "one that was planned and had yet to be admitted");
}
