//! A plan says what will happen, and a message offers only what would be accepted.

use super::*;

#[test]
fn a_plan_that_leaves_no_old_unit_says_that_it_finishes_and_how_to_go_back() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.stateful_set("db", 1).create();
    let only_unit = lab.run("start sts/db --image main=db:v2 --dry-run").done();
    only_unit.says("start --to-revision 1").never_says("wait at the gate");

    lab.run(&format!("{START} --on {}", lab.node(0))).done().says("wait at the gate");
    let last_unit = lab.run(&format!("replace ds/agent {} --yes", lab.node(1))).done();
    last_unit.says("start --to-revision 1").never_says("wait at the gate");
    lab.run("start ds/agent --to-revision 1 --soak 1s --yes").done();
    assert_eq!(agent.ready_with("v1"), 1);
}

#[test]
fn after_a_hold_at_rest_approve_and_abort_say_what_is_so() {
    let lab = lab!(1);
    let agent = lab.daemon_set("agent").create();
    let before = agent.settings();
    lab.run("hold ds/agent --yes").done().says("the next change will wait");
    lab.run(APPROVE).done().says("The gate stays closed").says("release");
    lab.run(ABORT).done().says("nothing to take back").never_says("previous revision");
    assert_eq!(agent.settings(), before);
}

#[test]
fn the_reason_for_a_hold_is_shown_to_whoever_resumes() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    lab.run(START).done();
    lab.run("hold ds/agent --reason 'errors <&> on \x1b[2Jthe dashboard' --yes").done();
    for line in ["status ds/agent", APPROVE] {
        let seen = lab.rollgate(line).by(User::Colleague).run().done();
        seen.says("errors <&> on [2Jthe dashboard").never_says("\x1b");
    }
}

#[test]
fn a_rollout_with_no_gate_has_no_canary_and_says_that_the_controller_drives() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    agent.set_tag("never");
    agent.rests_at(&[("v1", 2), ("never", 1)]);
    assert_eq!(verdict(&lab, "ds/agent").0, "none");
    lab.run("status ds/agent").done().says("No gate holds it: the controller is replacing");
    let console = lab.rollgate("ds/agent").in_terminal(120, 36);
    console.sees("its controller drives").sees("Press p to close the gate");
}

#[test]
fn a_hand_off_is_refused_a_window_in_the_console_as_on_the_command_line() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    lab.run(&format!("{APPROVE} --hand-off --until 1h")).exits(2).says("cannot be used with --until");
    let console = lab.rollgate("ds/agent --until 1h").in_terminal(160, 40);
    console
        .sees("a approve")
        .press("a")
        .sees("y confirm")
        .press("\t\t\t\t\t ")
        .sees("cannot be used with --until");
    assert_eq!(strategy(&agent), "OnDelete");
}

#[test]
fn a_time_limit_out_of_range_is_a_usage_error_that_gives_the_range() {
    let lab = lab!(0);
    lab.run(&format!("{APPROVE} --ready-within 0")).exits(2).says("from 1s to 8760h");
    lab.run(&format!("{APPROVE} --soak 8761h")).exits(2).says("from 0s to 8760h");
}

#[test]
fn a_stateful_set_with_no_rolling_update_block_is_asked_by_a_dry_run_whether_it_can_widen() {
    let lab = lab!(2);
    let spec = json!({"podManagementPolicy": "Parallel", "updateStrategy": {"type": "RollingUpdate"}});
    lab.stateful_set("db", 3).spec(spec).create();
    lab.run("start sts/db --image main=db:v2 --canary 2 --width 2 --dry-run")
        .done()
        .never_says("width-unsupported");
}

#[test]
fn traffic_safe_is_unsupported_where_the_server_drops_its_affinity_keys() {
    let lab = lab!(2);
    let web = lab.deployment("web", 2).create();
    web.service("edge", "Local");
    // As a server without the feature answers: the terms are kept, less their keys.
    let mut kept = web.get();
    let term = json!({"weight": 100, "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname"}});
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [term]});
    kept["spec"]["template"]["spec"]["affinity"] =
        json!({"podAffinity": preferred, "podAntiAffinity": preferred});
    kept["code"] = 200.into();
    lab.proxy.inject(Fault::Answer(kept), usize::MAX, |request| request.uri.contains("dryRun"));
    let refused = lab.run("start deploy/web --image main=web:v2 --traffic-safe --yes").refused();
    refused.says("[unsupported]").says("matchLabelKeys").never_says("Add --traffic-safe");
    lab.proxy.assert_no_changes();
}

#[test]
fn a_retry_without_the_check_that_failed_is_unclear_and_one_with_it_is_healthy() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    lab.run(&format!("{START} --on {} --check 'exit 1'", lab.node(0))).halted();
    let retry = format!("replace ds/agent {} --yes", lab.node(0));
    lab.run(&format!("{retry} --accept safeguard-dropped")).done().says("--check failed on an earlier try");
    lab.run(APPROVE).asks_to_accept("canary-unclear");
    lab.run(&format!("{retry} --check true")).done();
    assert_eq!(verdict(&lab, "ds/agent").0, "healthy");
}

#[test]
fn a_second_hold_keeps_the_reason_of_the_first() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    lab.run("hold ds/agent --reason 'waiting for storage' --yes").done();
    lab.run("hold ds/agent --yes").done();
    lab.run("status ds/agent").done().says("waiting for storage");
}
