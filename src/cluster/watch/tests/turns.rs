//! The watches of an idle console, on one HTTP/2 connection.

use std::sync::Mutex;

use super::*;

const WATCHES: usize = 8;

#[derive(Default)]
struct Scene {
    /// The `timeoutSeconds` of each watch so far.
    asked: Vec<u64>,
    is_frozen: bool,
    /// The namespace whose watch never ends.
    dead: Option<&'static str>,
    stale: Vec<String>,
}

struct Idle {
    scene: Arc<Mutex<Scene>>,
    clusters: Clusters,
    guards: Vec<WatchGuard>,
}

async fn serve(scene: Arc<Mutex<Scene>>, request: Request<Body>) -> Result<Response<Frames>, Infallible> {
    if scene.lock().unwrap().is_frozen {
        std::future::pending::<()>().await;
    }
    let (sender, frames) = mpsc::unbounded();
    let query = form_urlencoded::parse(request.uri().query().unwrap().as_bytes());
    let lasts = query.into_iter().find(|(key, _)| key == "timeoutSeconds").map(|(_, it)| it.parse().unwrap());
    let (stream, path) = (Stream(sender), request.uri().path().to_owned());
    scene.lock().unwrap().asked.extend(lasts);
    match lasts {
        None => stream.send(json!({"metadata": {"resourceVersion": "1"}, "items": []})),
        Some(seconds) => drop(tokio::spawn(async move {
            sleep(Duration::from_secs(seconds)).await;
            let hangs = |scene: &Scene| scene.is_frozen || scene.dead.is_some_and(|dead| path.contains(dead));
            if hangs(&scene.lock().unwrap()) {
                std::future::pending::<()>().await;
            }
            drop(stream);
        })),
    }
    Ok(Response::builder().version(http::Version::HTTP_2).body(StreamBody::new(frames)).unwrap())
}

impl Idle {
    async fn after(seconds: u64) -> Self {
        let scene = Arc::<Mutex<Scene>>::default();
        let served = scene.clone();
        let server = tower::service_fn(move |request| serve(served.clone(), request));
        let clusters =
            Clusters::from_client(kube::Client::new(server, "default"), "test", "the-server").at_ease();
        let watch = |number| {
            let (scene, namespace) = (scene.clone(), format!("ns{number}"));
            clusters.watch(WatchKey::within(Resource::PODS, &namespace), move |update| {
                let is_stale = matches!(update, Update::Became(Freshness::Stale { .. }));
                scene.lock().unwrap().stale.extend(is_stale.then(|| namespace.clone()));
            })
        };
        let guards = (0..WATCHES).map(watch).collect();
        let idle = Self { scene, clusters, guards };
        idle.during(seconds).await;
        idle
    }

    /// The watches that are asked for in that time, and those that go stale.
    async fn during(&self, seconds: u64) -> (Vec<u64>, Vec<String>) {
        sleep(Duration::from_secs(seconds)).await;
        let scene = &mut *self.scene.lock().unwrap();
        scene.stale.sort();
        scene.stale.dedup();
        (std::mem::take(&mut scene.asked), std::mem::take(&mut scene.stale))
    }
}

#[tokio::test(start_paused = true)]
async fn they_ask_little_and_stay_live_as_some_are_dropped() {
    let mut idle = Idle::after(10).await;
    for left in [8, 5, 2, 1] {
        idle.guards.truncate(left);
        let (asked, stale) = idle.during(300).await;
        assert!(asked.len() <= 50 && stale.is_empty(), "with {left}: {asked:?} {stale:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_frozen_server_makes_each_of_them_stale_as_soon_as_ever() {
    for freezes_at in 1..70 {
        let idle = Idle::after(freezes_at).await;
        idle.scene.lock().unwrap().is_frozen = true;
        assert_eq!(idle.during(14).await.1.len(), WATCHES, "frozen at {freezes_at}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_that_dies_alone_is_stale_at_its_turn() {
    for dies_at in (1..70).step_by(3) {
        let mut idle = Idle::after(dies_at).await;
        if dies_at % 2 == 0 {
            idle.guards = vec![idle.guards.remove(3)];
            idle.during(70).await;
        }
        idle.scene.lock().unwrap().dead = Some("ns3");
        assert_eq!(idle.during(66).await.1, ["ns3"], "dead at {dies_at}");
    }
}

#[tokio::test(start_paused = true)]
async fn in_a_vigil_each_is_resumed_at_once_and_proves_itself() {
    let idle = Idle::after(30).await;
    let vigil = idle.clusters.keep_vigil();
    assert_eq!(idle.during(1).await.0, [8; WATCHES]);
    idle.scene.lock().unwrap().dead = Some("ns3");
    assert_eq!(idle.during(13).await.1, ["ns3"]);
    idle.scene.lock().unwrap().dead = None;
    drop(vigil);
    idle.during(30).await;
    assert!(idle.during(60).await.0.len() <= 10);
}

#[tokio::test(start_paused = true)]
async fn a_plan_waits_until_each_is_resumed_or_stale() {
    for (is_frozen, expected) in [(false, (WATCHES, 0)), (true, (0, WATCHES))] {
        let idle = Idle::after(30).await;
        idle.scene.lock().unwrap().is_frozen = is_frozen;
        let _vigil = idle.clusters.keep_vigil().all_awake().await;
        let (asked, stale) = idle.during(0).await;
        assert_eq!((asked.len(), stale.len()), expected);
    }
}
