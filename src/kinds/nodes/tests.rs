//! Which budgets a pool and its nodes are shown with.

use serde_json::json;

use super::*;
use crate::{
    model::{Budget, Key, Labels, Meta, Object, Owner, Pod, Selector, Store, Update, wire},
    rollout::fixtures::{at, budget, meta, pod},
};

fn labels(app: &str) -> Labels {
    [("app", app)].into_iter().collect()
}

/// It counts four pods.
fn budget_of(app: &str, name: &str, required: i64) -> Object {
    let selector = Some(Selector::from_labels(&labels(app)));
    Object::Budget(Budget { meta: meta(name), selector, ..budget(required, 4) }.into())
}

/// Nodes `a` and `b`, each with a pod of an app of that name.
fn cluster(budgets: Vec<Object>) -> Store {
    let node = |name| {
        let meta = Meta { key: Key::new("", name), ..meta(name) };
        Object::Node(Node { meta, ..Node::default() }.into())
    };
    let pod_on = |name| {
        let meta = Meta { labels: labels(name), controller: Some(Owner::default()), ..meta(name) };
        Object::Pod(Pod { meta, node: Some(name.into()), ..pod(name) }.into())
    };
    let mut store = Store::default();
    store.apply(&WatchKey::all(Resource::NODES), Update::Listed(["a", "b"].map(node).into()));
    store.apply(&WatchKey::all(Resource::PODS), Update::Listed(["a", "b"].map(pod_on).into()));
    store.apply(&WatchKey::all(Resource::BUDGETS), Update::Listed(budgets));
    store
}

fn every_node() -> Target {
    Target::new(&PROFILE, "", "")
}

fn read(store: &Store, earlier: Option<Rollout>) -> Rollout {
    Nodes.reread(&Reader::new(store, at(0)), &every_node(), earlier).unwrap()
}

#[test]
fn a_change_to_a_budget_rereads_only_the_nodes_of_its_pods() {
    let mut store = cluster(vec![budget_of("a", "one", 1)]);
    let mut earlier = read(&store, None);
    // A unit that keeps this mark was reused.
    earlier.units.iter_mut().for_each(|unit| unit.grace_ends = Some(at(1)));
    store.apply(&WatchKey::all(Resource::BUDGETS), Update::Put(budget_of("a", "one", 3)));
    let units = read(&store, Some(earlier)).units;
    assert_eq!(Vec::from_iter(units.iter().map(|unit| unit.grace_ends.is_some())), [false, true]);
}

#[test]
fn a_node_with_a_pod_under_two_budgets_shows_no_allowance() {
    let store = cluster(vec![budget_of("a", "one", 1), budget_of("a", "two", 1), budget_of("b", "three", 1)]);
    let cells = Vec::from_iter(read(&store, None).units.into_iter().filter_map(|mut unit| unit.cells.pop()));
    assert_eq!(cells, ["one (overlap)", "three (3)"]);
}

#[test]
fn the_overview_leaves_out_a_budget_that_counts_only_a_daemon_sets_pods() {
    let mut store = cluster(vec![budget_of("agent", "its-own", 4), budget_of("proxy", "shared", 4)]);
    let daemon_set = |(app, pods): (&str, usize)| {
        let json = json!({
            "metadata": {"name": app, "namespace": "default"},
            "spec": {"template": {"metadata": {"labels": {"app": app}}}},
            "status": {"desiredNumberScheduled": pods},
        });
        Object::DynamicObject(wire::document(json.to_string().as_bytes()).unwrap().into())
    };
    let daemon_sets = [("agent", 4), ("proxy", 2)].map(daemon_set);
    store.apply(&WatchKey::all(Resource::DAEMON_SETS), Update::Listed(daemon_sets.into()));
    let rollout = Nodes.read_summary(&Reader::new(&store, at(0)), &every_node(), None).unwrap();
    assert_eq!(Vec::from_iter(rollout.budgets.iter().flatten().map(|it| it.meta.name())), ["shared"]);
}
