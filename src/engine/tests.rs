//! The engine over the demo's cluster.

use super::*;
use crate::model::{Freshness, Node, Reader, Resource};

fn nodes(reader: &Reader) -> (usize, Freshness) {
    (
        reader.list::<Node>(WatchKey::all(Resource::NODES)).unwrap_or_default().iter().count(),
        reader.freshness(),
    )
}

#[tokio::test(start_paused = true)]
async fn the_first_reading_after_a_sleep_is_stale_and_writes_wait_for_a_new_list() {
    let clusters = Clusters::from_client(crate::demo::start(), "demo", "in-process");
    let handle = spawn(
        clusters.clone(),
        Setup { readonly: true, journal: Journal::in_memory(), notify: None, window: None },
    );
    let (count, freshness) = handle.query(nodes).await.unwrap();
    assert_eq!(freshness, Freshness::Live);

    clusters.sleep().simulate_sleep(3600);
    let sleeper = clusters.clone();
    let on_waking = handle.query(move |reader| (nodes(reader), sleeper.sleep().caught_up())).await.unwrap();
    assert!(matches!(on_waking, ((kept, Freshness::Stale { .. }), None) if kept == count), "{on_waking:?}");

    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_eq!(handle.query(nodes).await.unwrap(), (count, Freshness::Live));
    assert!(clusters.sleep().caught_up().is_some());
}
