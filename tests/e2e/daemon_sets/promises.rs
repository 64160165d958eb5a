//! What rollgate promises of every rollout.

use super::*;

#[test]
fn a_rollout_goes_one_then_exactly_as_far_as_approved_then_gives_everything_back() {
    let lab = lab!(12);
    let agent = lab.daemon_set("agent").create();
    let (before, pods, history) = (agent.settings(), agent.pods(), agent.follow_pods());

    lab.run(&format!("{START} --on {}", lab.node(7))).done().says("approve");
    agent.rests_at(&[("v1", 11), ("v2", 1)]);
    let status = lab.status("ds/agent");
    assert_eq!(status.standing(), ("awaiting-approval", 1, 12));
    assert_eq!(status["canary"]["verdict"], "healthy");
    assert_eq!(status.units_where("generation", "new"), [lab.node(7)]);
    assert_eq!(history.fewest_ready(), 11);

    lab.rollgate(&format!("{APPROVE} --to 25%")).by(User::Colleague).run().done();
    agent.rests_at(&[("v1", 9), ("v2", 3)]);

    lab.run(APPROVE).done();
    assert_eq!(agent.ready_with("v2"), 12, "it returned before the pods were ready");
    assert_eq!(history.fewest_ready(), 10, "10% of 12 rounds up to 2");
    assert_eq!(agent.settings(), before);
    assert_eq!(lab.status("ds/agent").standing(), ("complete", 12, 12));

    let removals = lab.proxy.requests(|request| request.is_removal() && request.succeeded());
    assert_eq!(removals.len(), 12);
    for removal in removals {
        let shown = pods.iter().find(|pod| pod.name() == removal.name()).unwrap();
        assert!(removal.is_eviction() && removal.guard() == shown.uid(), "{removal:?}");
    }
}

#[test]
fn a_changed_template_voids_the_approval_and_keeps_the_saved_settings() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").create();
    let before = agent.settings();
    lab.run(START).done();
    let (driver, eviction) = approve_until_midway(&lab, "");
    agent.set_tag("v3");
    eviction.pass();
    driver.finish().halted().says("template");
    agent.rests_at(&[("v1", 3), ("v2", 2), ("v3", 1)]);

    lab.run(ABORT).done();
    agent.settles_on("v1", 6);
    assert_eq!(agent.settings(), before);
}

#[test]
fn a_patch_misses_an_object_that_was_made_again_under_the_same_name() {
    let lab = lab!(2);
    let draft = lab.daemon_set("agent");
    let agent = draft.clone().create();
    let trap = lab.proxy.trap(|request| request.is_patch_of("daemonsets"));
    let mut driver = lab.spawn(START);
    let patch = driver.runs_into(&trap);
    lab.api.delete(&agent.path);
    agent.until("the pods to go", <[Value]>::is_empty);
    let fresh = draft.create().settings();
    patch.pass();
    assert_ne!(driver.finish().code, Some(0));
    assert_eq!((agent.settings(), agent.get()["spec"]["template"].tag()), (fresh, "v1"));
    assert!(lab.evictions().is_empty());
}

#[test]
fn the_gate_and_the_record_arrive_in_the_same_write_as_the_change() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    let before = agent.settings();
    let trap = lab.proxy.trap(|request| request.is_patch_of("daemonsets"));
    let mut driver = lab.spawn(START);
    let patch = driver.runs_into(&trap);
    driver.kill();
    patch.pass();

    let changed = wait_until("the patch", || agent.get(), |found| found["spec"]["template"].tag() == "v2");
    assert_eq!(changed["spec"]["updateStrategy"]["type"], "OnDelete");
    assert_eq!(changed.our_annotations(), ["rollgate/record"]);
    agent.rests_at(&[("v1", 3)]);

    lab.lapse_leases();
    lab.rollgate(ABORT).by(User::Colleague).run().done();
    assert_eq!((agent.settings(), agent.get()["spec"]["template"].tag()), (before, "v1"));
    assert!(lab.evictions().is_empty());
}

#[test]
fn after_a_kill_nothing_moves_and_a_colleague_resumes_once_the_lease_lapses() {
    let lab = lab!(5);
    let agent = lab.daemon_set("agent").create();
    let before = agent.settings();
    lab.run(START).done();
    let (driver, eviction) = approve_until_midway(&lab, "");
    driver.kill();
    eviction.pass();
    agent.rests_at(&[("v1", 2), ("v2", 3)]);

    let lease = &lab.api.list(&lab.path("coordination.k8s.io/v1", "leases"))[0];
    assert!(lease["spec"]["leaseDurationSeconds"].as_u64().unwrap() <= 20, "{lease}");
    eventually("the colleague's turn", || {
        let outcome = lab.rollgate(APPROVE).by(User::Colleague).run();
        if outcome.code == Some(0) {
            return Ok(());
        }
        assert_eq!(agent.nodes_with("v2").len(), 3);
        std::thread::sleep(std::time::Duration::from_secs(2));
        Err(outcome.refused().says("operator").to_string())
    });
    agent.settles_on("v2", 5);
    assert_eq!((agent.settings(), lab.proxy.removed().len()), (before, 5));
}

#[test]
fn a_budget_narrows_the_width() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").min_ready_seconds(2).create();
    agent.budget("agent-budget", json!({"minAvailable": 4}));
    let history = agent.follow_pods();
    lab.run(START).done();
    lab.budget_allows("agent-budget", 2);
    assert_eq!(lab.status("ds/agent")["budgets"][0]["allowed"], 2);
    lab.run(&format!("{APPROVE} --width 100%")).done().says("agent-budget");
    assert_eq!((history.fewest_ready(), agent.ready_with("v2")), (4, 6));
}

#[test]
fn its_own_evictions_count_while_the_watches_are_silent() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").create();
    agent.budget("agent-budget", json!({"minAvailable": 4}));
    lab.run(START).done();
    lab.budget_allows("agent-budget", 2);
    lab.proxy.clear_log();
    let trap = lab.proxy.trap(Request::is_eviction);
    let mut driver = lab.spawn(&format!("{APPROVE} --width 100% --timeout 15s"));
    let eviction = driver.runs_into(&trap);
    lab.proxy.freeze_only(|request| request.method == "GET" && request.resource() != "leases");
    eviction.pass();
    driver.finish().halted();
    assert_eq!(lab.evictions().len(), 2);
}

#[test]
fn a_wait_for_a_budget_names_it_and_ends_at_the_timeout() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    agent.budget("agent-budget", json!({"minAvailable": 3}));
    lab.run(START).done();
    lab.take_down(&agent.nodes_with("v1")[0]);
    lab.budget_allows("agent-budget", 0);
    lab.proxy.clear_log();

    lab.run(&format!("{APPROVE} --timeout 10s")).halted().says("agent-budget");
    assert!(lab.proxy.removed().is_empty());
    assert_eq!(lab.status("ds/agent").standing(), ("blocked", 1, 4));
}

#[test]
fn a_budget_that_the_cluster_cannot_compute_is_kept_by_rollgate_once_accepted() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").slow_stop(2).create();
    agent.budget("by-scale", json!({"maxUnavailable": 2}));
    assert_eq!(lab.status("ds/agent")["budgets"][0]["allowed"], Value::Null);
    lab.run(START).asks_to_accept("budget-uncomputable").says("by-scale");
    lab.proxy.assert_no_changes();

    let history = agent.follow_pods();
    lab.run(&format!("{START} --accept budget-uncomputable")).done();
    lab.run(&format!("{APPROVE} --width 100% --accept budget-uncomputable")).done();
    assert_eq!((history.fewest_ready(), agent.ready_with("v2")), (4, 6));
    assert!(lab.proxy.requests(Request::is_removal).iter().all(|removal| !removal.guard().is_empty()));
}

#[test]
fn two_budgets_over_one_pod_are_named_before_anything_changes() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    agent.budget("first", json!({"minAvailable": 1}));
    agent.budget("second", json!({"minAvailable": 1}));
    lab.run(START).refused().says("first").says("second");
    lab.proxy.assert_no_changes();
}

#[test]
fn a_second_budget_over_any_pod_that_is_left_shows_as_blocking() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    agent.budget("first", json!({"minAvailable": 1}));
    lab.run(START).done();
    let last = agent.pod_on(agent.nodes_with("v1").iter().max().unwrap());
    let labels = json!({"special": "yes"});
    lab.api.patch(&lab.path("v1", &format!("pods/{}", last.name())), json!({"metadata": {"labels": labels}}));
    let spec = json!({"selector": {"matchLabels": labels}, "minAvailable": 0});
    lab.api.create(
        &lab.path("policy/v1", "poddisruptionbudgets"),
        json!({"metadata": {"name": "second"}, "spec": spec}),
    );
    lab.budget_allows("first", 2);
    assert_eq!(lab.status("ds/agent").standing(), ("blocked", 1, 3));
    lab.run("status ds/agent").done().says("refuses every eviction");
}

#[test]
fn budgets_that_cannot_be_read_are_unknown_and_not_absent() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    assert_eq!(lab.status("ds/agent")["budgets"], json!([]));
    let budgets = |request: &Request| request.resource() == "poddisruptionbudgets";
    lab.proxy.inject(Fault::status(403, "poddisruptionbudgets is forbidden"), usize::MAX, budgets);
    assert_eq!(lab.status("ds/agent")["budgets"], Value::Null);
    lab.run("status ds/agent").done().says("unknown");
    lab.run(&format!("{START} --dry-run")).says("budget-unknown");
}

#[test]
fn a_driver_cannot_overwrite_a_hold() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    let opens = |request: &Request| {
        request.is_patch_of("daemonsets") && request.body.to_string().contains("\"RollingUpdate\"")
    };
    let trap = lab.proxy.trap(opens);
    let mut driver = lab.spawn(&format!("{APPROVE} --hand-off"));
    let patch = driver.runs_into(&trap);
    lab.rollgate("hold ds/agent --yes").by(User::Colleague).run().done();
    patch.pass();
    driver.finish().refused().says("colleague");
    assert_eq!(strategy(&agent), "OnDelete");
    agent.rests_at(&[("v1", 3), ("v2", 1)]);
}

#[test]
fn a_gate_that_someone_reopens_halts_the_operation() {
    let lab = lab!(5);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    let (driver, eviction) = approve_until_midway(&lab, "");
    agent.patch(json!({"spec": {"updateStrategy": {"type": "RollingUpdate"}}}));
    eviction.pass();
    driver.finish().halted().says("gate");
    assert_eq!(lab.evictions().len(), 3);
}

#[test]
fn a_dry_run_readonly_mode_and_a_missing_yes_write_nothing() {
    let lab = lab!(3);
    lab.daemon_set("agent").create();
    let unconfirmed = START.trim_end_matches(" --yes");
    lab.run(&format!("{unconfirmed} --on {} --dry-run", lab.node(2)))
        .done()
        .says(lab.node(2))
        .says("OnDelete");
    lab.run(&format!("{START} --readonly")).refused().says("readonly");
    lab.run(&format!("{START} --readonly --dry-run")).refused();
    let asked = lab.run(unconfirmed).says("--yes");
    assert!(matches!(asked.code, Some(2 | 3)), "{asked}");
    lab.proxy.assert_no_writes();

    lab.run(START).done();
    lab.proxy.clear_log();
    for command in
        ["approve ds/agent", "hold ds/agent", "abort ds/agent", &format!("replace ds/agent {}", lab.node(1))]
    {
        lab.run(&format!("{command} --yes --readonly")).refused();
    }
    for command in ["approve", "hold", "abort"] {
        lab.run(&format!("{command} ds/agent --dry-run")).done();
    }
    lab.run("release ds/agent --dry-run").asks_to_accept("old-units-left");
    lab.proxy.assert_no_writes();
}

#[test]
fn in_a_terminal_it_asks_and_only_a_yes_goes_on() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    let answer = |keys| {
        let mut terminal = lab.rollgate(START.trim_end_matches(" --yes")).in_terminal(120, 40);
        terminal.sees("y/N").press(keys);
        terminal.finish()
    };
    assert_eq!(answer(key::ENTER), 3);
    lab.proxy.assert_no_changes();
    assert_eq!(answer("y\r"), 0);
    agent.rests_at(&[("v1", 1), ("v2", 1)]);
}
