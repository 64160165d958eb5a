//! Where a playbook stops, and what lets it go on.

use super::*;

#[test]
fn two_operators_take_turns_and_one_report_has_both() {
    let estate = lab!(@or_skip Estate::new(2));
    let ([test, prod], webs) = (estate.agents(), estate.labs().map(|lab| lab.deployment("web", 2).create()));
    let before = prod.settings();
    estate.write(&format!("{AGENT}{WEB}"), ["", AUTO]);
    estate.run("start --yes").done().never_says("prod-eu");
    test.rests_at(&[("v1", 1), ("v2", 1)]);
    estate.run("start --yes").done().says("nothing to do");
    assert_eq!(estate.states(), [WAITING, "pending", "pending", "pending"]);

    estate
        .by_colleague("approve --yes")
        .done()
        .says("stops at the canary of deploy/web in test-eu")
        .never_says("prod-eu");
    webs[0].rests_at(&[("v1", 2), ("v2", 1)]);
    estate.by_colleague("approve --yes").done().says("all before stage production is done");
    estate.run("start --yes").done().says("nothing to do");
    estate.production.proxy.assert_no_writes();

    estate.by_colleague("approve --yes").done().says("every step of spring-upgrade");
    assert_eq!(
        (estate.states(), prod.settings(), webs[1].ready_with("v2")),
        (vec!["done".to_owned(); 4], before, 2)
    );
    let events = estate.production.our_events();
    assert!(!events.is_empty() && events.iter().all(|event| event["note"].text().contains("CHG-1234")));
    assert_eq!(
        estate.production.api.list(&estate.production.path("coordination.k8s.io/v1", "leases")),
        [] as [Value; 0]
    );

    let approvers = |report: Value| {
        Vec::from_iter(report["steps"].items().iter().map(|step| {
            json!([step["approvals"][0]["by"], step["approvals"][1]["by"], step["missing"].is_null()])
        }))
    };
    let (shared, alone) = (json!(["operator", "colleague", true]), json!(["colleague", "colleague", true]));
    assert_eq!(
        approvers(estate.run("report -o json").done().json()),
        [shared, alone.clone(), alone.clone(), alone]
    );
    estate.production.api.delete(&estate.production.path("v1", "events"));
    estate.run("report").done().says("CHG-1234").says("agent:v2").says("its Events have expired");
}

#[test]
fn a_changed_file_inherits_nothing_and_a_failure_keeps_it_from_production() {
    let estate = lab!(@or_skip Estate::new(2));
    let [test, _] = estate.agents();
    estate.write(AGENT, [AUTO, AUTO]);
    estate.run("start --yes").done();
    assert_eq!(estate.states(), ["done", "pending"]);

    estate.write(&AGENT.replace("v2", "crash"), [AUTO, AUTO]);
    assert_eq!(estate.states(), ["pending", "pending"]);
    estate.run("approve --yes").halted().says("ds/agent in test-eu");
    for verb in ["start", "approve"] {
        estate.by_colleague(&format!("{verb} --yes")).refused().says("failed");
    }
    assert_eq!(
        (estate.states(), test.pods_tagged("crash").len()),
        (vec!["failed".to_owned(), "pending".into()], 1)
    );

    estate.write(&AGENT.replace("v2", "v3"), ["", AUTO]);
    estate.run("approve --yes").asks_to_accept("other-change");
    estate.run("start --yes").done();
    test.rests_at(&[("v2", 1), ("v3", 1)]);
    estate.run("report").done().says("agent:v1 → agent:v2").says("agent:crash");
    estate.run("approve --yes").done();
    estate.run("abort --yes").done().says("3 is agent:crash, 2 is agent:v2").says("--to-revision N");
    estate.production.proxy.assert_no_writes();
}

#[test]
fn production_waits_for_the_bake_the_window_and_a_staging_that_is_still_healthy() {
    let estate = lab!(@or_skip Estate::new(2));
    let [test, prod] = estate.agents();
    let [from, to] = closed_window();
    estate.write(
        AGENT,
        ["approve: auto, bake: 1h", &format!("window: {{from: '{from}', to: '{to}', zone: UTC}}")],
    );
    estate.run("preflight").done().says("has 1h, so it fits");
    estate.run("start --yes").done();
    estate
        .by_colleague("approve --yes --accept bake")
        .refused()
        .says("[window-closed]")
        .says(format!("at {from}"));

    estate.write(AGENT, ["approve: auto, bake: 1h", ""]);
    estate.by_colleague("approve --yes").asks_to_accept("bake");
    let config = format!("[contexts.'prod-*']\nwindow = {{from = '{from}', to = '{to}', zone = 'UTC'}}");
    estate.staging.write("home-operator/.config/rollgate/config.toml", config);
    estate.run("approve --yes --accept bake").refused().says("[window-closed]");

    estate.write(AGENT, [AUTO, ""]);
    estate.staging.crash_pod(test.pods()[0].name());
    wait_until("the step to fail", || estate.states(), |states| states[0] == "failed");
    estate.by_colleague("approve --yes").asks_to_accept("step-unhealthy");
    estate.by_colleague("start --yes").asks_to_accept("step-unhealthy");
    estate.production.proxy.assert_no_writes();
    estate.by_colleague("approve --yes --accept step-unhealthy").done();
    prod.rests_at(&[("v1", 1), ("v2", 1)]);
}

#[test]
fn a_contexts_window_holds_for_a_single_target_too_and_never_for_going_back() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.run("start ds/agent --image main=agent:v2 --soak 1s --yes").done();
    let [from, to] = closed_window();
    lab.write(
        "home-operator/.config/rollgate/config.toml",
        format!("[contexts.lab]\nwindow = {{from = '{from}', to = '{to}', zone = 'UTC'}}"),
    );
    for line in ["approve ds/agent".to_owned(), format!("drain {}", lab.node(0))] {
        lab.run(&format!("{line} --yes")).refused().says("[window-closed]");
    }
    lab.run("abort ds/agent --yes").done();
    agent.settles_on("v1", 2);
}

#[test]
fn what_is_missing_or_unreachable_anywhere_is_found_before_any_write() {
    let estate = lab!(@or_skip Estate::new(1));
    let (_agents, _web) = (estate.agents(), estate.staging.deployment("web", 1).create());
    estate.write(&format!("{AGENT}{WEB}"), ["", ""]);
    for verb in ["start --yes", "preflight"] {
        estate.run(verb).refused().says("deploy/web in prod-eu").says("there is no Deployment web");
    }
    estate.write(&AGENT.replace("main", "mian"), ["", ""]);
    estate.run("start --yes").refused().says("did you mean main");
    estate.write(&AGENT.replace("soak", "saok"), ["", ""]);
    estate.run("start --yes").exits(1).says("spring.yaml, line 5").says("did you mean `soak`");

    estate.write(AGENT, ["", ""]);
    for flags in ["--context prod-eu", "--soak 1s", "--image main=agent:v9"] {
        estate.run(&format!("start --yes {flags}")).exits(2);
    }
    estate.production.proxy.cut();
    estate.run("start --yes").refused().says("prod-eu cannot be read");
    assert_eq!(estate.states(), ["pending", "unreachable"]);
    estate.labs().iter().for_each(|lab| lab.proxy.assert_no_writes());
}
