//! Kills, holds and aborts.

use super::*;

#[test]
fn a_killed_playbook_is_resumed_by_a_colleague_and_what_is_done_is_passed_over() {
    let estate = lab!(@or_skip Estate::new(3));
    let ([first, second], _webs) =
        (estate.agents(), estate.labs().map(|lab| lab.deployment("web", 2).create()));
    write(
        &estate.staging,
        &format!(
            "{WEB}{}stages: [{{name: all, contexts: [test-eu, prod-eu], {AUTO}}}]",
            AGENT.replace("100%", "1")
        ),
    );
    let trap = estate.staging.proxy.trap_nth(2, Request::is_removal);
    let mut driver = estate.rollgate("start --yes").spawn();
    let eviction = driver.runs_into(&trap);
    estate.by_colleague("approve --yes").refused().says("operator is driving");
    driver.kill();
    eviction.land();
    first.rests_at(&[("v1", 1), ("v2", 2)]);
    estate.production.proxy.assert_no_writes();

    estate.staging.lapse_leases();
    estate.staging.proxy.clear_log();
    estate.by_colleague("approve --yes").done();
    [first, second].iter().for_each(|agent| agent.settles_on("v2", 3));
    assert_eq!(
        estate.staging.proxy.requests(|request| request.is_write() && request.name() == "web").len(),
        0
    );
    assert_eq!(estate.staging.proxy.removed().len(), 1);
}

#[test]
fn a_hold_stops_it_though_a_cluster_is_down_and_an_abort_takes_back_the_step_under_way() {
    let estate = lab!(@or_skip Estate::new(3));
    let ([agent, _], [web, _]) =
        (estate.agents(), estate.labs().map(|lab| lab.deployment("web", 2).create()));
    let before = [agent.settings(), web.settings()];
    estate.write(&format!("{WEB}{}", AGENT.replace("soak: 1s", "soak: 1h")), [AUTO, AUTO]);
    let mut driver = estate.rollgate("start --yes").spawn();
    driver.says("soak");
    agent.until("the canary", |_| agent.ready_with("v2") == 1);

    estate.production.proxy.cut();
    estate
        .by_colleague("hold --yes --reason alarms")
        .halted()
        .says("not held: prod-eu")
        .says("held: ds/agent in test-eu");
    driver.finish().halted().says("held");
    let aborted = estate.by_colleague("abort --yes").done().says("alarms");
    let way_back = format!(
        "rollgate start deploy/web -n {} --context test-eu --to-revision 1",
        estate.staging.namespace
    );
    aborted.says(way_back);
    agent.settles_on("v1", 3);
    assert_eq!(([agent.settings(), web.settings()], web.ready_with("v2")), (before, 2));
    estate.production.proxy.assert_no_writes();
}

#[test]
fn a_step_that_is_taken_out_of_the_file_is_not_forgotten() {
    let lab = lab!(2);
    let (_agent, _web) = (lab.daemon_set("agent").create(), lab.deployment("web", 1).tagged("v2").create());
    let run = |line: &str| lab.run(&format!("{line} -f {FILE}"));
    write(&lab, AGENT);
    run("start --yes").done().never_says("is replacing");
    write(&lab, WEB);
    for line in ["status", "report"] {
        run(line).done().says("whose file no longer has it").never_says("every borrowed setting is back");
    }
    run("approve --yes").asks_to_accept("other-change");
    run("abort --yes").refused().says("rollgate abort ds/agent");
    run("hold --yes").done().says("held: ds/agent");
}

#[test]
fn someone_elses_rollout_is_neither_replaced_nor_aborted_unasked() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.rollgate("start ds/agent --image main=agent:v7 --soak 1s --yes").by(User::Colleague).run().done();
    write(&lab, AGENT);
    for verb in ["start", "approve", "abort"] {
        lab.run(&format!("{verb} -f {FILE} --yes")).asks_to_accept("other-change");
    }
    lab.run(&format!("hold -f {FILE} --yes")).done().says("nothing to hold");
    agent.rests_at(&[("v1", 1), ("v7", 1)]);
}
