//! A colleague's `approve` keeps the safeguards that the rollout began with.

use super::*;

fn colleague<'l>(lab: &'l Lab, flags: &str) -> Rollgate<'l> {
    lab.rollgate(&format!("approve ds/agent --yes {flags}")).by(User::Colleague)
}

#[test]
fn each_safeguard_is_dropped_only_on_purpose() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    lab.write("health.yaml", "metrics: [{name: neighbours}]");
    lab.write("none.yaml", "metrics: []");
    let check = "--check 'true smoke-test'";
    let safeguards = format!("{check} --settle 1s --by-zone --abort-on-failure --analysis health.yaml");
    lab.run(&format!("start ds/agent --image main=agent:v2 --soak 1s --yes {safeguards}")).done();
    lab.run("hold ds/agent --yes").done();
    assert!(!agent.get().to_string().contains("smoke-test"));

    colleague(&lab, &format!("{check} --dry-run")).run().done();
    colleague(&lab, "").run().asks_to_accept("safeguard-dropped").says("a --check");
    let weaker = [
        ("--settle 0", "--settle 1s"),
        ("--by-zone=false", "--by-zone"),
        ("--abort-on-failure=false", "--abort-on-failure"),
        ("--analysis none.yaml", "judges neighbours"),
    ];
    for (flag, named) in weaker {
        colleague(&lab, &format!("{check} {flag}")).run().asks_to_accept("safeguard-dropped").says(named);
    }
    colleague(&lab, "--hand-off")
        .run()
        .asks_to_accept("safeguard-dropped")
        .says("--settle 1s")
        .says("leave --hand-off out");
    colleague(&lab, "--accept safeguard-dropped").run().done();
    agent.settles_on("v2", 3);
}

#[test]
fn a_colleague_settles_and_aborts_on_failure_unasked() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    let start = format!("start ds/agent --image main=agent:v2 --on {} --soak 1s --yes", lab.node(0));
    lab.run(&format!("{start} --abort-on-failure")).done();
    lab.run("approve ds/agent --to 2 --settle 1h --timeout 1s --yes").halted();
    agent.until("the second node", |pods| {
        pods.iter().filter(|pod| pod.tag() == "v2" && pod.is_ready()).count() == 2
    });

    let mut driver = colleague(&lab, "").spawn();
    agent.settles_on("v2", 3);
    driver.says(&format!("{} is ready", lab.node(2)));
    lab.crash_pod(agent.pod_on(&lab.node(2)).name());
    driver.finish().halted().says("--abort-on-failure: aborted");
    agent.settles_on("v1", 3);
}
