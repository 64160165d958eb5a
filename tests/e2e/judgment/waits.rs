//! Bad news that waiting may cure, or that is not the revision's fault, is no failure.

use super::*;

#[test]
fn a_pull_that_fails_and_then_works_is_a_wait_in_the_kubelets_words() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.run("start ds/agent --image main=agent:outage --soak 1s --abort-on-failure --yes")
        .done()
        .says("ErrImagePull");
    assert_eq!((agent.ready_with("outage"), verdict(&lab, "ds/agent").0), (1, "healthy".into()));
}

#[test]
fn an_unschedulable_canary_waits_for_the_autoscalers_node() {
    let lab = lab!(1);
    let web = lab.deployment("web", 1).container(json!({"resources": {"requests": {"cpu": "40"}}})).create();
    let mut driver = lab.spawn("start deploy/web --image main=web:v2 --soak 1s --yes");
    driver.says("Insufficient cpu");
    assert_eq!(verdict(&lab, "deploy/web").0, "pending");
    lab.add_node(1, json!({}));
    driver.finish().done();
    assert_eq!(web.nodes_with("v2"), [lab.node(1)]);
}

#[test]
fn the_deadline_runs_only_after_the_old_pods_grace_period() {
    let lab = lab!(1);
    let grace = json!({"terminationGracePeriodSeconds": 25});
    let port = json!({"ports": [{"containerPort": 80, "hostPort": 80}]});
    lab.daemon_set("agent").pod_spec(grace.clone()).tagged("linger").create();
    lab.deployment("web", 1).pod_spec(grace).container(port).tagged("linger").create();
    let flags = "--image main=app:v2 --soak 1s --ready-within 20s --accept no-surge --yes";
    let drivers = ["ds/agent", "deploy/web"].map(|target| lab.spawn(&format!("start {target} {flags}")));
    drivers.into_iter().for_each(|driver| drop(driver.finish().done()));
}

#[test]
fn a_wait_and_its_failure_quote_the_event_that_alone_has_the_cause() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    let mut driver = lab.spawn(&start_with("never"));
    let canary = agent.running_on(&lab.node(0), "never");
    let cause = "Readiness probe failed: no route to the database";
    lab.post_event(&canary, "Warning", "Unhealthy", cause);
    driver.says(cause);
    lab.rollgate("status ds/agent").by(User::Colleague).run().done().says(cause);
    driver.kill();
    lab.lapse_leases();
    lab.run(&format!("{APPROVE} --ready-within 1s")).halted().says("not ready after").says(cause);
}

#[test]
fn another_canary_is_chosen_when_the_firsts_node_is_scaled_away() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    let mut driver = lab.spawn(&format!("{} --on {}", start_with("v2"), lab.node(1)));
    await_soak(&agent);
    scale_away(&lab, &lab.node(1));
    driver.says(&format!("the canary {} is soaking", lab.node(0)));
    assert_eq!((verdict(&lab, "ds/agent").0, lab.proxy.removed().len()), ("soaking".into(), 2));
}

#[test]
fn a_soak_does_not_outlive_its_canarys_node() {
    let lab = lab!(3);
    lab.daemon_set("agent").create();
    lab.run(&format!("{START} --on {}", lab.node(1))).done();
    scale_away(&lab, &lab.node(1));
    assert_eq!(verdict(&lab, "ds/agent").0, "none");
    lab.run(APPROVE).asks_to_accept("no-canary");
    lab.run(START).done().says("healthy");
}

#[test]
fn a_node_that_is_scaled_away_in_flight_leaves_the_rollout() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    let before = agent.settings();
    lab.run(&format!("start ds/agent --image main=agent:slow --soak 1s --on {} --yes", lab.node(0))).done();
    let driver = lab.spawn(&format!("{APPROVE} --width 2 --abort-on-failure"));
    agent.running_on(&lab.node(2), "slow");
    scale_away(&lab, &lab.node(2));
    driver.finish().done();
    assert_eq!((agent.get()["spec"]["template"].tag(), agent.settings()), ("slow", before));
}

#[test]
fn a_new_pod_that_a_scale_down_takes_before_it_is_ready_has_not_failed() {
    let lab = lab!(2);
    let web = lab.deployment("web", 8).create();
    let mut driver =
        lab.spawn("start deploy/web --image main=web:never --canary 4 --width 4 --soak 1s --yes");
    web.until("the canaries", |pods| pods.iter().filter(|pod| pod.tag() == "never").count() == 4);
    driver.says("ContainersNotReady");
    web.patch(json!({"spec": {"replicas": 2}}));
    web.until("the scaling", |pods| pods.len() == 4);
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": now()});
    for canary in web.names_with("never") {
        lab.set_pod_status(&canary, json!({"conditions": [ready]}));
    }
    driver.finish().done();
}

#[test]
fn a_unit_that_was_in_trouble_goes_last_is_named_and_sets_off_no_abort() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    let troubled = agent.pod_on(&lab.node(0));
    lab.crash_pod(troubled.name());
    lab.run(START).done().says("unhealthy").says(troubled.name());
    let mut driver = lab.spawn(&format!("{APPROVE} --width 1 --settle 5s --abort-on-failure"));
    driver.says(&format!("{} is ready", lab.node(0)));
    assert_eq!(lab.proxy.removed().last().map(String::as_str), Some(troubled.name()));
    lab.crash_pod(agent.pod_on(&lab.node(0)).name());
    driver.finish().halted().says("in trouble before the change too");
    assert_eq!(
        (lab.status("ds/agent").standing(), verdict(&lab, "ds/agent").0),
        (("blocked", 4, 4), "healthy".into())
    );
    lab.run(&format!("{APPROVE} --accept unit-failed")).done().says("went on without");
}

#[test]
fn no_pod_goes_that_its_stateful_set_would_not_make_again() {
    let lab = lab!(2);
    let db = lab.stateful_set("db", 3).spec(json!({"updateStrategy": {"type": "OnDelete"}})).create();
    lab.set_pod_ready("db-0", false);
    let mut driver = lab.spawn("start sts/db --image main=db:v2 --on db-2 --soak 1s --yes");
    driver.says("... db-2 waits for db-0");
    assert!(lab.proxy.removed().is_empty());
    lab.set_pod_ready("db-0", true);
    driver.finish().done();
    assert_eq!(db.names_with("v2"), ["db-2"]);
}

#[test]
fn an_abort_does_not_wait_for_a_peer_that_the_bad_canary_made_unready() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    lab.run(&format!("{} --on {}", start_with("crash"), lab.node(0))).halted();
    lab.set_pod_ready(agent.pod_on(&lab.node(1)).name(), false);
    lab.run(&format!("{ABORT} --width 1 --timeout 1m")).done();
    assert_eq!(agent.nodes_with("v1").len(), 3);
}
