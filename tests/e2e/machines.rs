//! Cluster API's MachineDeployments. Drains go through the real eviction API.

pub mod fleet;
pub mod providers;
mod refusals;

use std::time::Duration;

use rollgate::demo::standin::cluster_api::{Options, STALE_KUBELET, Version};

use self::fleet::{Fleet, NEW, OLD, fewest_serving};
use crate::harness::{Json, User, json, shipped_rules, wait_until};

const START: &str = "start md/workers --version v1.34.3 --soak 1s --yes";

#[test]
fn a_new_version_goes_by_canary_approval_and_width() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 5);
    let (before, machines) = (fleet.settings(), fleet.follow());
    lab.run(START).done();
    fleet.rests_at(1);
    assert_eq!(
        (fewest_serving(&machines), machines.most(|_| true)),
        (4, 5),
        "fewest serving, and most at once"
    );
    let status = lab.status("md/workers");
    assert_eq!(
        json!([status["phase"], status["updated"], status["total"]]),
        json!(["awaiting-approval", 1, 5])
    );

    lab.run("approve md/workers --width 2 --yes").done();
    assert_eq!(fleet.names(NEW).len(), 5, "on return");
    assert_eq!(
        (fewest_serving(&machines), lab.proxy.removed().len()),
        (3, 5),
        "fewest serving, and deletions"
    );
    assert_eq!(fleet.settings(), before);
}

#[test]
fn picked_machines_go_in_order_and_the_first_goes_alone() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 4).pending();
    let (old, machines) = (fleet.machines(), fleet.follow());
    let picks = [&old[2], &old[0], &old[3]];
    let names = picks.map(Json::name);
    lab.run(&format!("replace md/workers {} --width 2 --soak 1s --yes", names.join(" "))).done();
    fleet.rests_at(3);

    let deletes = lab.proxy.requests(|request| request.is_removal());
    let deleted: Vec<_> = deletes.iter().map(|delete| (delete.name(), delete.guard())).collect();
    assert_eq!(deleted, picks.map(|machine| (machine.name(), machine.uid())));
    let second_went_early = machines.states(|state| {
        let canary_serves =
            state.iter().any(|m| m["spec"]["version"] == NEW && m["status"]["phase"] == "Running");
        !canary_serves && state.iter().any(|machine| machine.name() == names[1] && machine.is_terminating())
    });
    assert!(!second_went_early.contains(&true));
}

#[test]
fn a_gate_that_was_the_owners_stays_when_one_command_finishes_the_rollout() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2).pending();
    let before = fleet.settings();
    lab.run(&format!("replace md/workers {} --soak 1s --yes", fleet.names(OLD).join(" "))).done();
    fleet.rests_at(2);
    assert_eq!(fleet.settings(), before);
}

#[test]
fn the_gap_before_a_replacement_exists_is_a_missing_unit() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 3).pending();
    let new_set =
        lab.api.list(&fleet.path("machinesets")).into_iter().find(|set| set["spec"]["replicas"] == 0);
    fleet.annotate(&format!("machinesets/{}", new_set.unwrap().name()), "cluster.x-k8s.io/paused", json!(""));
    lab.api.delete(&fleet.path(&format!("machines/{}", fleet.names(OLD)[0])));
    wait_until("the Machine to go", || fleet.machines().len(), |count| *count == 2);

    let status = lab.status("md/workers");
    let missing = status["units"].items().iter().filter(|unit| unit["health"] == "missing");
    assert_eq!((missing.count(), &status["total"]), (1, &json!(3)), "{status}");
    let next = lab.run(&format!("replace md/workers {} --timeout 3s --yes", fleet.names(OLD)[0]));
    assert!(
        matches!(next.code, Some(3 | 4)) && lab.proxy.removed().is_empty(),
        "the only slot is taken: {next}"
    );
}

#[test]
fn a_replacement_that_is_recreated_again_and_again_costs_one_machine() {
    let lab = lab!(0);
    let fleet =
        Fleet::with(&lab, 3, Options { startup_limit: Some(Duration::from_secs(2)), ..Options::default() });
    let (before, machines) = (fleet.settings(), fleet.follow());
    lab.write(
        "change.yaml",
        "spec: {template: {spec: {version: v1.34.3, infrastructureRef: {name: broken}}}}",
    );
    let halted =
        lab.run("start md/workers --patch-file change.yaml --yes").halted().says("Waiting for a Node");
    let replacements = machines.versions().into_iter().filter(|machine| machine["spec"]["version"] == NEW);
    assert!(replacements.into_iter().any(|machine| halted.mentions(machine.name())), "{halted}");
    halted.says("`abort`");
    lab.run("approve md/workers --yes").refused();
    assert_eq!((lab.proxy.removed().len(), fleet.names(OLD).len()), (1, 2));

    lab.run("abort md/workers --yes").done();
    fleet.rests_at(0);
    assert_eq!((fewest_serving(&machines), fleet.settings()), (2, before));
}

#[test]
fn a_node_that_comes_up_on_another_version_fails_the_canary() {
    let lab = lab!(0);
    let _fleet = Fleet::new(&lab, 3);
    lab.write(
        "change.yaml",
        "spec: {template: {spec: {version: v1.34.3, infrastructureRef: {name: stale}}}}",
    );
    lab.run("start md/workers --patch-file change.yaml --soak 5s --yes").halted().says(STALE_KUBELET);
    assert_eq!(lab.proxy.removed().len(), 1);
}

#[test]
fn abort_replaces_only_the_new_machines() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 3);
    let before = fleet.settings();
    lab.run(START).done();
    fleet.rests_at(1);
    let canary = fleet.names(NEW);
    lab.proxy.clear_log();
    lab.run("abort md/workers --yes").done();
    fleet.rests_at(0);
    assert_eq!((lab.proxy.removed(), fleet.settings()), (canary, before));
}

#[test]
fn restart_replaces_machines_on_the_same_version() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2);
    let old = fleet.names(OLD);
    lab.run("start md/workers --restart --soak 1s --yes").done();
    lab.run("approve md/workers --yes").done();
    fleet.rests_at(0);
    assert!(fleet.names(OLD).iter().all(|name| !old.contains(name)));
    assert_eq!(lab.proxy.removed().len(), 2);
}

#[test]
fn release_hands_the_rest_to_cluster_api() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 3);
    let before = fleet.settings();
    lab.run(START).done();
    lab.run("release md/workers --yes").refused().says("old-units-left").says("within their pods' PDBs");
    lab.run("release md/workers --accept old-units-left --yes").done();
    fleet.rests_at(3);
    assert_eq!((lab.proxy.removed().len(), fleet.settings()), (1, before));
    assert_eq!(lab.status("md/workers")["phase"], "complete");
}

#[test]
fn a_hook_is_named_and_left_alone_and_hold_stops_the_queue() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 3);
    lab.run(START).done();
    let hook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup";
    let set_hooks = |value: Option<&str>| {
        fleet
            .names(OLD)
            .iter()
            .for_each(|name| fleet.annotate(&format!("machines/{name}"), hook, json!(value)));
    };
    set_hooks(Some("backup-operator"));
    let driver = lab.spawn("approve md/workers --accept deletion-hook --yes");
    wait_until("status to name the hook", || lab.run("status md/workers").stdout, |said| said.contains(hook));
    wait_until("a deletion", || lab.proxy.removed().len(), |count| *count == 2);
    lab.rollgate("hold md/workers --yes").by(User::Colleague).run().done();
    driver.finish().halted();
    set_hooks(None);
    fleet.rests_at(2);
    assert!(lab.proxy.requests(|request| request.is_patch_of("machines")).is_empty());
}

#[test]
fn machines_that_share_a_budget_do_not_go_together() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 4);
    // Before the start, since the scheduler shuns old Nodes once they are tainted as outdated.
    let web = lab.deployment("web", 4).spread().create();
    web.budget("web-budget", json!({"minAvailable": 3}));
    lab.run(START).done();
    web.settles_on("v1", 4);
    let (pods, machines) = (web.follow_pods(), fleet.follow());
    lab.run("approve md/workers --to 3 --width 3 --yes").done().says("web-budget");
    fleet.rests_at(3);
    assert_eq!(pods.fewest_ready(), 3);
    let held_together = machines.most(|machine| machine["status"].to_string().contains("DrainingNode"));
    assert_eq!(held_together, 1, "Machines that drained at once");
}

#[test]
fn after_kill_9_nothing_more_is_deleted_and_a_colleague_resumes() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 4);
    let (before, machines) = (fleet.settings(), fleet.follow());
    lab.run(START).done();
    let trap = lab.proxy.trap(|request| request.is_removal());
    let driver = lab.spawn("approve md/workers --yes");
    let delete = trap.wait();
    // The delete lands with nobody left to see its replacement.
    driver.kill();
    lab.api.delete(&fleet.path(&format!("machines/{}", delete.request.name())));
    drop(delete);
    fleet.rests_at(2);

    let resume = || lab.rollgate("approve md/workers --yes").by(User::Colleague).run().code;
    assert_eq!(wait_until("the dead driver's claim to lapse", resume, |code| *code != Some(3)), Some(0));
    fleet.rests_at(4);
    assert_eq!((fewest_serving(&machines), lab.proxy.removed().len()), (3, 3));
    assert_eq!(fleet.settings(), before);
}

/// One test, since it needs both control planes.
#[test]
fn v1beta1_manages_a_workload_cluster_that_is_reached_by_secret_or_flag() {
    let (lab, workload) = (lab!(alone, 0), lab!(0));
    let fleet =
        Fleet::managing(&lab, &workload, 2, Options { version: Version::V1Beta1, ..Options::default() });
    let before = fleet.settings();
    workload.deployment("web", 2).spread().create().budget("web-budget", json!({"minAvailable": 1}));
    let first_budget = |flags: &str| lab.status(&format!("md/workers {flags}"))["budgets"][0]["name"].clone();

    assert!(lab.status("md/workers")["budgets"].is_null());
    lab.run(START).refused().says("budget-unknown").says("--workload-kubeconfig");
    lab.write("workload.json", workload.kubeconfig(User::Operator).to_string());
    assert_eq!(first_budget("--workload-kubeconfig workload.json"), "web-budget");

    let mut rules = shipped_rules("workload-kubeconfig");
    rules[0]["resourceNames"] = json!(["prod-kubeconfig"]);
    lab.grant_to(User::Operator, rules);
    let token = lab.write("token", "operator-token");
    let plugin =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": ["ran"]});
    for user in [json!({"exec": plugin}), json!({"tokenFile": token})] {
        let mut kubeconfig = workload.kubeconfig(User::Operator);
        kubeconfig["users"][0]["user"] = user;
        fleet.store_kubeconfig(kubeconfig);
        lab.run(START).refused().says("prod-kubeconfig");
    }
    assert!(!lab.folder().join("ran").exists());
    lab.proxy.assert_no_changes();

    fleet.store_kubeconfig(workload.kubeconfig(User::Operator));
    assert_eq!(first_budget(""), "web-budget");
    lab.run(START).done().never_says("operator-token");
    fleet.rests_at(1);
    assert_eq!(fleet.settings()["strategy"]["type"], "OnDelete");
    lab.run("approve md/workers --yes").done();
    fleet.rests_at(2);
    assert_eq!(fleet.settings(), before);
    workload.proxy.assert_no_changes();
}
