//! Drains that go well, and drains that are refused beforehand.

use super::*;

#[test]
fn nodes_that_share_a_budget_drain_together_within_it() {
    let lab = lab!(6);
    let (agent, web) =
        (lab.daemon_set("agent").create(), lab.deployment("web", 6).spread().slow_stop(2).create());
    web.budget("web-budget", json!({"maxUnavailable": 1}));
    let (picked, history) = ([0, 1, 2].map(|index| lab.node(index)), web.follow_pods());
    lab.run(&format!("drain {} --dry-run", picked.join(" "))).done().says("web-budget");
    lab.proxy.assert_no_writes();

    lab.run(&format!("drain {} --width 3 --yes", picked.join(" "))).done();
    assert!(web.nodes_with("v1").iter().all(|node| !picked.contains(node)));
    assert_eq!((history.fewest_ready(), lab.cordoned(), agent.ready_with("v1")), (5, picked.to_vec(), 6));
    let removals = lab.proxy.requests(Request::is_removal);
    assert!(removals.iter().all(|removal| removal.is_eviction() && !removal.guard().is_empty()));
    assert_eq!(lab.proxy.removed().len(), 3);

    lab.run(&format!("uncordon {} --yes", picked.join(" "))).done();
    assert!(lab.cordoned().is_empty());
    assert_no_annotations(&lab);
}

#[test]
fn a_drain_that_a_budget_can_never_allow_is_refused_before_the_cordon() {
    let lab = lab!(2);
    let db = lab.stateful_set("db", 2).spread().create();
    let (drain, pod) = (format!("drain {} --yes", lab.node(0)), db.pod_on(&lab.node(0)));
    db.budget("none-may-go", json!({"maxUnavailable": 0}));
    lab.run(&drain).refused().says("none-may-go").says(pod.name());

    lab.api.delete(&lab.path("policy/v1", "poddisruptionbudgets/none-may-go"));
    db.budget("first", json!({"maxUnavailable": 2}));
    db.budget("second", json!({"maxUnavailable": 2}));
    lab.run(&drain).refused().says("first").says("second").says(pod.name());
    lab.proxy.assert_no_changes();
}

#[test]
fn unmanaged_pods_and_empty_dirs_need_kubectls_flags_and_mirror_pods_stay() {
    let lab = lab!(2);
    let node = lab.node(0);
    let scratch = json!({"volumes": [{"name": "scratch", "emptyDir": {}}]});
    let cache = lab.deployment("cache", 2).spread().pod_spec(scratch).create();
    bare_pod(&lab, "orphan", &node, json!({}));
    lab.add_static_pod("etcd", &node);
    let (drain, cached) = (format!("drain {node} --ignore-daemonsets --yes"), cache.pod_on(&node));

    lab.run(&format!("{drain} --delete-emptydir-data")).asks_to_accept("unmanaged-pod").says("orphan");
    lab.run(&format!("{drain} --force")).asks_to_accept("empty-dir").says(cached.name());
    lab.proxy.assert_no_changes();
    lab.run(&format!("{drain} --force --delete-emptydir-data")).done();
    let mut removed = lab.proxy.removed();
    removed.sort();
    assert_eq!(removed, [cached.name(), "orphan"]);
}

#[test]
fn node_and_pod_selectors_and_the_grace_period_mean_what_they_do_to_kubectl() {
    let lab = lab!(3);
    let (web, db) = (web(&lab, 3), lab.deployment("db", 3).spread().create());
    let evicted = web.pod_on(&lab.node(1));
    let nodes = format!("{},topology.kubernetes.io/zone=zone-b", lab.selector());
    lab.run(&format!("drain -l {nodes} --pod-selector app=web --grace-period 7 --yes")).done();
    assert_eq!((lab.cordoned(), lab.proxy.removed()), (vec![lab.node(1)], vec![evicted.name().to_owned()]));
    assert_eq!(lab.evictions()[0].delete_options()["gracePeriodSeconds"], 7);
    assert!(db.pod_on(&lab.node(1)).is_ready());
}

#[test]
fn the_preview_names_pods_with_nowhere_to_go_and_a_services_last_endpoint() {
    let lab = lab!(2);
    let pinned = json!({"nodeSelector": {"kubernetes.io/hostname": lab.node(0)}});
    let web = lab.deployment("web", 1).pod_spec(pinned).create();
    web.service("shop", "Cluster");
    lab.run(&format!("drain {} --dry-run", lab.node(0)))
        .says("nowhere-to-go")
        .says(web.pods()[0].name())
        .says("shop");
    lab.proxy.assert_no_writes();
}

#[test]
fn an_unknown_node_stops_the_whole_drain() {
    let lab = lab!(2);
    let typo = lab.node(1).replace("node", "noed");
    lab.run(&format!("drain {} {typo} --yes", lab.node(0))).exits(1).says(&typo).says(lab.node(1));
    lab.run("drain --yes").exits(2);
    lab.run("drain -l pool=nowhere --yes").exits(1).says("pool=nowhere");
    lab.proxy.assert_no_writes();
}
