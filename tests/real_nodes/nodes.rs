//! Drains, and a pool whose upgrade really reboots a node.

use crate::harness::*;

const POOL: &str = "nodes -l pool=a";
/// It names the node in the file `asked`, and leaves the reboot to the test.
const EXEC: &str = "--exec 'echo $ROLLGATE_NODE >asked'";

fn boot_ids(lab: &Lab) -> [String; 3] {
    NODES.map(|node| lab.node(node)["status"]["nodeInfo"]["bootID"].text().to_owned())
}

fn restarts(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]["restartCount"]
}

/// Starts the pool's upgrade on this node, and reboots it when asked to.
fn upgrade(lab: &Lab, node: &str) -> Outcome {
    let mut driver = lab.spawn(&format!("start {POOL} --on {node} {EXEC} --soak 5s --ready-within 4m --yes"));
    eventually("the command", || {
        assert!(driver.is_running(), "it ended before the command:\n{}", driver.output());
        let asked = std::fs::read_to_string(lab.folder().join("asked")).unwrap_or_default();
        if asked.trim() == node { Ok(()) } else { Err(driver.output()) }
    });
    lab.reboot(node);
    driver.finish()
}

#[test]
fn a_drain_keeps_the_budget_and_returns_once_the_containers_have_stopped() {
    let lab = lab!(alone);
    let agent = lab.daemon_set("agent").create();
    let web = lab.deployment("web", 3).slow_stop(3).spread().create();
    web.budget("web", json!({"maxUnavailable": 1}));
    let staying = [agent.pod_on("node-1"), lab.static_pod("node-1", "etcd")];
    let (leaving, history) = (["node-1", "node-2"].map(|node| web.pod_on(node)), web.follow_pods());

    lab.run("drain node-1 node-2 --width 2 --yes").done();
    assert_eq!((web.nodes_with("v1"), history.fewest_ready()), (vec!["node-3".to_owned(); 3], 2));
    let last_reports = history.versions();
    for pod in leaving {
        let last = last_reports.iter().rfind(|report| report.uid() == pod.uid()).unwrap();
        let exit = &last["status"]["containerStatuses"][0]["state"]["terminated"];
        assert_eq!(exit["exitCode"], 0, "it was not left to shut down: {last}");
    }
    for pod in staying {
        assert_eq!(lab.api.get(&lab.pod_path(pod.name())).uid(), pod.uid());
        assert_eq!(requests::get(requests::pod_address(&pod), "/").unwrap(), "v1");
    }
    lab.run("uncordon node-1 node-2 --yes").done();
    assert!(lab.nodes().iter().all(|node| node["spec"]["unschedulable"].is_null()));
}

/// The node is never seen to be down, and its pods' old reports outlast its new boot ID for a moment.
#[test]
fn pods_that_restart_once_for_a_reboot_leave_the_canary_healthy() {
    let lab = lab!(alone);
    let init = json!({"name": "prepare", "image": images::named("v1"), "command": ["sleep", "2"]});
    let agent = lab.daemon_set("agent").pod_spec(json!({"initContainers": [init]})).create();
    let pods = [agent.pod_on("node-1"), lab.static_pod("node-1", "etcd")];
    let nodes = lab.follow("/api/v1/nodes?fieldSelector=metadata.name=node-1");
    let reports = agent.follow_pods();

    upgrade(&lab, "node-1").done();
    assert_eq!(lab.status(POOL)["canary"]["verdict"], "healthy");
    for before in pods {
        let pod = lab.api.get(&lab.pod_path(before.name()));
        assert!(pod.uid() == before.uid() && pod.is_ready() && restarts(&pod) == 1, "{pod}");
    }
    // Nodes and pods share one etcd, so their resource versions tell which write came first.
    let back = reports.versions().into_iter().find(|pod| pod.is_ready() && restarts(pod) == 1).unwrap();
    let cordoned = nodes.versions().into_iter().skip_while(|node| node["spec"]["unschedulable"].is_null());
    let uncordoned = cordoned.into_iter().find(|node| node["spec"]["unschedulable"].is_null()).unwrap();
    assert!(back.version() < uncordoned.version(), "the node was uncordoned before its agent was back");
    lab.run(&format!("abort {POOL} --yes")).done();
}

#[test]
fn a_daemon_set_that_crashes_after_a_reboot_fails_the_canary() {
    let lab = lab!(alone);
    let fragile = lab.daemon_set("fragile").pod_spec(images::pod_that_runs_only_once()).create();
    let before = boot_ids(&lab);

    upgrade(&lab, "node-2").halted().says(fragile.pod_on("node-2").name()).says("exit code 1");
    assert_eq!(lab.status(POOL)["canary"]["verdict"], "failed");
    lab.run(&format!("approve {POOL} {EXEC} --yes")).refused();
    let rebooted: Vec<_> = boot_ids(&lab).iter().zip(&before).map(|(now, before)| now != before).collect();
    assert_eq!(rebooted, [false, true, false]);
    assert_eq!(lab.node("node-2")["spec"]["unschedulable"], true);
}
