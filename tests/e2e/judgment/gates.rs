//! Whether a gate is closed is read from its fields, and so is what `abort` returns to.

use super::*;

fn phase_and_gate(lab: &Lab, target: &str) -> [String; 2] {
    let status = lab.status(target);
    ["phase", "gate"].map(|field| status[field].text().to_owned())
}

fn reopen(lab: &Lab, agent: &Workload, tag: &str) {
    let spec =
        json!({"updateStrategy": {"type": "RollingUpdate"}, "template": image(&format!("agent:{tag}"))});
    patch_as(lab, "helm", agent, spec);
}

#[test]
fn a_gate_that_an_apply_opens_is_called_open_with_its_writer_until_a_hold_closes_it() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    assert_eq!(phase_and_gate(&lab, "ds/agent"), ["complete", "none"]);
    lab.run("start ds/agent --yes").done();
    assert_eq!(phase_and_gate(&lab, "ds/agent"), ["armed", "closed"]);

    reopen(&lab, &agent, "v2");
    agent.settles_on("v2", 2);
    assert_eq!(phase_and_gate(&lab, "ds/agent"), ["blocked", "open"]);
    assert!(lab.status("ds/agent").finding("gate-open").contains("helm"));
    lab.run("status ds/agent").done().says("rollgate hold").never_says("gate is closed");
    lab.run("status").done().says("blocked").says("helm changed it");

    lab.run("hold ds/agent --yes").done();
    assert_eq!(phase_and_gate(&lab, "ds/agent"), ["armed", "closed"]);
    agent.set_tag("v3");
    lab.run(ABORT).done();
    assert_eq!((agent.get()["spec"]["template"].tag(), agent.ready_with("v2")), ("v2", 2));
}

#[test]
fn pods_that_rolled_through_an_open_gate_are_put_down_to_its_writer() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    reopen(&lab, &agent, "v2");
    agent.settles_on("v2", 3);
    assert!(lab.status("ds/agent").finding("unapproved").contains("while helm had the gate open"));
    patch_as(&lab, "helm", &agent, json!({"updateStrategy": {"type": "OnDelete"}}));
    assert!(lab.status("ds/agent").finding("unapproved").contains("while helm had the gate open"));
}

#[test]
fn a_gate_that_is_only_loosened_is_open_too() {
    let lab = lab!(2);
    let (db, web) = (lab.stateful_set("db", 3).create(), lab.deployment("web", 3).create());
    let loosenings = [
        ("sts/db", &db, json!({"updateStrategy": {"rollingUpdate": {"partition": 1}}})),
        ("deploy/web", &web, json!({"strategy": {"rollingUpdate": {"maxSurge": 2}}})),
    ];
    for (target, workload, spec) in loosenings {
        lab.run(&format!("start {target} --image main=app:v2 --soak 1s --yes")).done();
        assert_eq!(phase_and_gate(&lab, target), ["awaiting-approval", "closed"]);
        patch_as(&lab, "argocd", workload, spec);
        assert_eq!(phase_and_gate(&lab, target), ["blocked", "open"]);
        assert!(lab.status(target).finding("gate-open").contains("argocd"));
        lab.run(&format!("hold {target} --yes")).done();
        assert_eq!(phase_and_gate(&lab, target)[1], "closed");
    }
}

#[test]
fn a_partition_at_zero_is_not_called_closed() {
    let lab = lab!(1);
    lab.stateful_set("db", 1).create();
    let failed = lab.run("start sts/db --image main=db:crash --yes").halted();
    failed.says("past the gate").never_says("gate is closed");
    assert_eq!(phase_and_gate(&lab, "sts/db"), ["failed", "none"]);
    lab.run("abort sts/db --yes").done();
    assert_eq!(lab.pod("db-0").tag(), "v1");
}

#[test]
fn abort_returns_to_what_ran_last_and_never_to_a_template_that_nothing_runs() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    lab.run("start ds/agent --yes").done();
    reopen(&lab, &agent, "v2");
    agent.settles_on("v2", 3);
    lab.run("abort ds/agent --dry-run").done().says("nothing to take back").says("--to-revision");

    reopen(&lab, &agent, "crash");
    agent.rests_at(&[("v2", 2), ("crash", 1)]);
    lab.run(ABORT).done();
    assert_eq!((agent.ready_with("v2"), lab.proxy.removed().len()), (3, 1));
}

#[test]
fn abort_works_while_the_controller_has_not_seen_the_change() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    let before = agent.settings();
    lab.admit_only("apps", "controllerrevisions", "false", "the controller is stuck");
    lab.run(&format!("{START} --timeout 4s")).halted();
    lab.run(ABORT).done().says("aborted");
    assert_eq!((agent.get()["spec"]["template"].tag(), agent.settings()), ("v1", before));
    assert!(lab.proxy.removed().is_empty());
}

#[test]
fn a_deployment_left_between_two_steps_says_that_its_gate_is_weak_and_a_hold_mends_it() {
    let lab = lab!(2);
    let web = lab.deployment("web", 4).create();
    lab.run("start deploy/web --image main=web:v2 --soak 1s --yes").done();
    let releases = |request: &Request| {
        request.is_write() && request.body.to_string().contains("maxUnavailable\",\"value\":1")
    };
    let trap = lab.proxy.trap(releases);
    let mut driver = lab.spawn("approve deploy/web --yes");
    let release = driver.runs_into(&trap);
    driver.kill();
    release.land();
    lab.lapse_leases();
    web.rests_at(&[("v1", 3), ("v2", 2)]);
    assert!(lab.status("deploy/web").finding("gate-weak").contains("hold"));

    lab.run("hold deploy/web --yes").done();
    assert_eq!(web.get()["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"], 0);
    lab.run("status deploy/web").done().never_says("gate-weak");
}

#[test]
fn the_overview_agrees_that_a_damaged_record_is_blocked() {
    let lab = lab!(1);
    let web = lab.deployment("web", 1).create();
    lab.run("start deploy/web --yes").done();
    lab.api.patch(&web.path, json!({"metadata": {"annotations": {"rollgate/record": "{\"version\":1,"}}}));
    let overview = lab.run("status").done();
    assert!(overview.stdout.lines().any(|row| row.contains("/web") && row.contains("blocked")), "{overview}");
}

#[test]
fn a_template_too_large_for_the_record_is_refused_with_the_cause() {
    let lab = lab!(1);
    let bulk = json!({"env": [{"name": "BULK", "value": "x".repeat(130_000)}]});
    let copy = json!({"metadata": {"annotations": {"copy": "x".repeat(130_000)}}});
    lab.daemon_set("agent").container(bulk).with(copy).create();
    lab.run(START).refused().says("record-too-large").says("256 KiB");
    lab.proxy.assert_no_changes();
}

#[test]
fn a_write_that_is_refused_with_nothing_changed_halts_and_quotes_the_server() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    lab.run(START).done();
    let is_patch = |request: &Request| request.is_write() && request.resource() == "daemonsets";
    lab.proxy.inject(Fault::status(422, "the guard is not to my taste"), usize::MAX, is_patch);
    lab.run("hold ds/agent --yes").refused().says("with nothing changed").says("not to my taste");
}
