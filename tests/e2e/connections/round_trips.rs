//! What is asked for side by side, since from far away each question in turn costs a round trip.

use super::*;

#[test]
fn an_approval_asks_for_its_rights_traffic_and_evidence_while_the_pods_load() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    lab.run("start ds/agent --image main=app:v2 --soak 0s --yes").done();
    let beside_canary = format!("nodeName%3D{}", agent.nodes_with("v2")[0]);
    lab.proxy.clear_log();

    let trap =
        lab.proxy.trap(|request| request.uri.contains("/api/v1/") && request.uri.contains("labelSelector"));
    let mut command = lab.spawn("approve ds/agent --dry-run");
    let pods = command.runs_into(&trap);
    assert_eq!(pods.request.resource(), "pods");
    for wanted in ["selfsubjectaccessreviews", "endpointslices", "metrics.k8s.io", &beside_canary] {
        wait_until(
            wanted,
            || lab.proxy.requests(|request| request.uri.contains(wanted)).len(),
            |asked| *asked > 0,
        );
    }
    pods.pass();
    command.finish().done();
}
