//! `pod-deletion-cost` outranks the rule that `--traffic-safe` rests on.

use super::*;

const COST: &str = "controller.kubernetes.io/pod-deletion-cost";

fn set_cost(lab: &Lab, pod: &Value, cost: Option<&str>) {
    lab.api.patch(&lab.pod_path(pod.name()), json!({"metadata": {"annotations": {COST: cost}}}));
}

#[test]
fn the_plan_asks_about_a_deletion_cost_and_is_safe_once_that_is_removed() {
    let lab = lab!(4);
    let web = lab.deployment("web", 3).spread().create();
    let (cheap, history) = (web.pods().remove(0), web.follow_pods());
    set_cost(&lab, &cheap, Some("-5"));
    lab.run(&format!("{START} --traffic-safe")).asks_to_accept("local-traffic").says(COST).says(cheap.name());
    lab.run(&format!("{START} --traffic-safe --accept local-traffic")).done();
    lab.run(APPROVE).asks_to_accept("local-traffic");

    set_cost(&lab, &cheap, None);
    lab.run(APPROVE).done();
    web.settles_on("v2", 3);
    assert!(history.nodes_left_unserved().is_empty());
}

#[test]
fn a_deletion_cost_that_comes_after_the_plan_halts_it_before_any_node_is_lost() {
    let lab = lab!(4);
    let web = lab.deployment("web", 3).spread().create();
    let history = web.follow_pods();
    lab.run(&format!("{START} --traffic-safe")).done();
    // The first patch records the approval, and the second lets an old pod go.
    let trap = lab.proxy.trap_nth(2, |request| request.is_patch_of("deployments"));
    let mut driver = lab.spawn(APPROVE);
    let release = driver.runs_into(&trap);
    let (old, doubled) = (web.pods_tagged("v1"), web.nodes_with("v2"));
    let alone = old.iter().find(|pod| !doubled.iter().any(|node| node == pod.node())).unwrap();
    set_cost(&lab, alone, Some("5"));
    release.pass();

    driver.finish().halted().says(COST).says(alone.name());
    assert!(history.nodes_left_unserved().is_empty());
}
