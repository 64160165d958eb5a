//! What an analysis makes of a real Prometheus's answers.

use super::*;

#[test]
fn a_ready_and_slow_canary_fails_for_everyone_and_is_charted() {
    let lab = lab!(2);
    let (db, monitor) = (lab.stateful_set("db", 5).create(), Monitor::start(&lab, 5, None));
    lab.run(&format!("{START} {} --dry-run", monitor.flags()))
        .done()
        .says("latency: 0.1 to 0.104, on 5 of 5 pods");
    monitor.set(&latency_of(4), 0.3);
    lab.run(&format!("{START} {}", monitor.flags()))
        .halted()
        .says("db-4 failed: latency is worse: 3.0 times the old pods' (0.3 against");

    let status = lab.status(&format!("sts/db {}", monitor.address()));
    assert_eq!(
        (verdicts(&status, "latency"), &signal(&status, "latency")["new"]),
        (("failed", "worse"), &json!(0.3))
    );
    let blind = lab.rollgate("status sts/db -o json").by(User::Colleague).run().done().rollout();
    assert_eq!(verdicts(&blind, "latency"), ("failed", "no-data"));
    let console = lab.rollgate(&format!("sts/db {}", monitor.address())).in_terminal(80, 24);
    console.sees("✗ worse").press("E").sees("── db-4").sees("░░ old");
    lab.rollgate(APPROVE).by(User::Colleague).run().refused().says("canary-failed");
    lab.rollgate("abort sts/db --yes").by(User::Colleague).run().done();
    db.settles_on("v1", 5);
}

#[test]
fn a_colleague_inherits_the_analysis_and_a_later_unit_keeps_its_slot_until_it_is_judged() {
    let lab = lab!(2);
    let (db, monitor) = (lab.stateful_set("db", 7).create(), Monitor::start(&lab, 7, None));
    let versions = db.follow();
    lab.run(&format!("{START} {}", monitor.flags())).done().says("healthy");
    lab.rollgate(APPROVE)
        .by(User::Colleague)
        .run()
        .asks_to_accept("canary-unclear,safeguard-dropped")
        .says("--prometheus");

    let colleague = |flags: &str| {
        lab.rollgate(&format!("{APPROVE} --width 1 {} {flags}", monitor.address())).by(User::Colleague)
    };
    let opening = lab.proxy.trap(|request| request.is_patch_of("statefulsets"));
    let mut driver = colleague("").spawn();
    let first_write = driver.runs_into(&opening);
    monitor.set(&latency_of(5), 0.5);
    first_write.pass();
    driver.finish().halted().says("db-5: keeps its slot").says("db-5 failed: latency is worse");
    db.rests_at(&[("v1", 5), ("v2", 2)]);

    colleague("--accept unit-failed").run().done();
    db.settles_on("v2", 7);
    assert!(versions.versions().iter().all(|version| !version.to_string().contains("127.0.0.1")));
}

#[test]
fn the_report_of_whoever_finishes_has_every_approval_and_its_evidence() {
    let lab = lab!(2);
    let (_db, monitor) = (lab.stateful_set("db", 5).create(), Monitor::start(&lab, 5, None));
    lab.run(&format!("{START} {}", monitor.flags())).done();
    lab.run(&format!("{APPROVE} --to 2 {}", monitor.address())).done();
    lab.rollgate(&format!("{APPROVE} --width 3 {}", monitor.address())).by(User::Colleague).run().done();

    let report = lab.rollgate("report").by(User::Colleague).run().done();
    let lines =
        |label: &str| Vec::from_iter(report.stdout.lines().filter_map(|line| line.strip_prefix(label)));
    assert_eq!(lines("- **Who:** "), ["operator", "operator", "colleague"]);
    assert_eq!(lines("- **Version:** "), ["db:v1 → db:v2"; 3]);
    let evidence = lines("- **Evidence:** the canary's verdict was healthy; latency fine (0.10");
    assert_eq!(evidence.len(), 2, "{report}");
    assert!(report.stdout.lines().count() < 40, "{report}");
    lab.rollgate("report --full").by(User::Colleague).run().done().says("| done |");
    let own = lab.run("report -o json").done().json();
    assert!(
        own["operations"].items().iter().all(|operation| operation["earlierApprovals"] == json!([])),
        "{own}"
    );
}

#[test]
fn nan_is_no_pass_and_no_dead_end() {
    let lab = lab!(2);
    let (db, monitor) = (lab.stateful_set("db", 4).create(), Monitor::start(&lab, 4, None));
    monitor.set(&latency_of(3), f64::NAN);
    lab.run(&format!("{START} {}", monitor.flags())).done().says("unclear").says("missing, or NaN");
    let status = lab.status(&format!("sts/db {}", monitor.address()));
    assert_eq!(
        (verdicts(&status, "latency"), &signal(&status, "latency")["new"]),
        (("unclear", "no-data"), &Value::Null)
    );
    lab.run(&format!("{APPROVE} {}", monitor.address())).asks_to_accept("canary-unclear");
    lab.run(&format!("{APPROVE} {} --width 3 --accept canary-unclear", monitor.address())).done();
    db.settles_on("v2", 4);
}

#[test]
fn nothing_more_begins_once_prometheus_has_gone_down() {
    let lab = lab!(2);
    let (db, mut monitor) = (lab.stateful_set("db", 6).create(), Monitor::start(&lab, 6, None));
    lab.run(&format!("{START} {}", monitor.flags())).done();
    // The check keeps db-4 in its slot until the driver has seen Prometheus go.
    let check =
        "--check 'test $ROLLGATE_POD != db-4 || until test -e go; do sleep 0.1; done' --check-timeout 5m";
    let mut driver =
        lab.spawn(&format!("{APPROVE} --width 1 --ready-within 25s {check} {}", monitor.address()));
    driver.says("db-4 is ready");
    monitor.prometheus.stop();
    driver.says("nothing more begins while latency has no data: cannot ask Prometheus");
    lab.write("go", "");
    driver.finish().halted().says("the verdict is unclear").says("--accept canary-unclear");
    db.rests_at(&[("v1", 4), ("v2", 2)]);
}

#[test]
fn only_an_alert_that_the_operator_has_not_seen_stops_the_rollout() {
    let lab = lab!(2);
    let (db, monitor) = (lab.stateful_set("db", 4).create(), Monitor::start(&lab, 4, None));
    lab.write("health.yaml", format!("{PACE}alerts: '{{severity=\"critical\"}}'\n"));
    monitor.fire("Old");
    lab.run(&format!("{START} {}", monitor.flags())).done().says("not counted: Old").says("healthy");
    monitor.fire("Mild");
    assert_eq!(
        verdicts(&lab.status(&format!("sts/db {}", monitor.address())), "alerts"),
        ("healthy", "fine")
    );

    monitor.fire("New");
    lab.run("hold sts/db --yes").done();
    let approve = format!("{APPROVE} --width 1 --settle 5m {}", monitor.address());
    lab.run(&approve).asks_to_accept("canary-unclear").says("New began to fire");
    let mut driver = lab.spawn(&format!("{approve} --accept canary-unclear"));
    driver.says("db-2 is ready");
    monitor.fire("Later");
    driver.finish().halted().says("db-2 failed: alerts are worse: Later began to fire");
    db.rests_at(&[("v1", 2), ("v2", 2)]);
}

#[test]
fn series_by_node_and_plain_limits_are_judged() {
    let lab = lab!(4);
    let (_agent, monitor) = (lab.daemon_set("agent").create(), Monitor::start(&lab, 1, None));
    let served = |node| format!(r#"served{{node="{}"}}"#, lab.node(node));
    (0..4).for_each(|node| monitor.put(&served(node), 100.0));
    monitor.set("queue_depth", 5.0);
    let metrics = "- {name: served, query: 'last_over_time(served[1m])', worse: lower}\n\
                   - {name: queue, query: 'max(last_over_time(queue_depth[1m]))', max: 10}\n";
    lab.write("health.yaml", format!("{PACE}metrics:\n{metrics}"));
    monitor.prometheus.until("queue_depth offset 2s");
    lab.run(&format!(
        "start ds/agent --image main=agent:v2 --on {} --soak 5s --yes {}",
        lab.node(0),
        monitor.flags()
    ))
    .done();

    let status = || lab.status(&format!("ds/agent {}", monitor.address()));
    assert_eq!([verdicts(&status(), "served"), verdicts(&status(), "queue")], [("healthy", "fine"); 2]);
    monitor.set("queue_depth", 50.0);
    monitor.set(&served(0), 1.0);
    let is_worse =
        |status: &Value| ["served", "queue"].iter().all(|name| verdicts(status, name) == ("failed", "worse"));
    assert!(
        signal(&wait_until("both to be worse", status, is_worse), "queue")["reason"]
            .text()
            .contains("max 10")
    );
}

#[test]
fn a_query_that_cannot_work_is_caught_before_the_change() {
    let lab = lab!(2);
    let (_db, monitor) = (lab.stateful_set("db", 3).create(), Monitor::start(&lab, 3, None));
    (0..3).for_each(|pod| monitor.put(&format!(r#"errors_total{{pod="db-{pod}"}}"#), 7.0));
    monitor.prometheus.until("errors_total offset 2s");
    let start = format!("{START} {}", monitor.flags());
    let cases = [
        ("sum(reply_seconds", "bad-query", "parse error"),
        ("reply_secnds", "evidence-missing", "returns nothing"),
        ("max(reply_seconds)", "evidence-missing", "no label `pod` or `node`"),
        ("last_over_time(errors_total[1m])", "evidence-missing", "compare its rate()"),
        (r#"label_replace(vector(1), "pod", "web", "", "")"#, "evidence-missing", "the first is of pod web"),
    ];
    for (query, code, cause) in cases {
        lab.write("health.yaml", format!("{PACE}metrics:\n- name: typo\n  query: {}\n", json!(query)));
        lab.run(&start).refused().says(format!("[{code}]")).says(cause);
    }
    for example in ["http-service", "node-agent"] {
        let file = format!("{}/examples/analyses/{example}.yaml", env!("CARGO_MANIFEST_DIR"));
        lab.run(&format!("{START} --analysis {file} {}", monitor.address()))
            .refused()
            .says("returns nothing")
            .never_says("bad-query");
    }
    lab.proxy.assert_no_writes();
}
