//! The console's log pane, through the API server to a kubelet.

use crate::harness::*;

#[test]
fn the_console_follows_a_canarys_log_and_shows_the_run_before_its_restart() {
    let lab = lab!();
    let agent = lab.daemon_set("agent").create();
    lab.run(&format!("start ds/agent --image main={} --on node-1 --soak 1s --yes", images::named("v2")))
        .done();
    let canary = agent.pod_on("node-1");
    let (address, greeting) = (requests::pod_address(&canary), format!("v2 starts on {}", canary.name()));

    let console = lab.rollgate("ds/agent").in_terminal(120, 40);
    console.sees("node-3").press("l").sees(&greeting);
    let _ = requests::get(address, "/cgi-bin/log");
    console.sees("asked to log");

    let _ = requests::get(address, "/cgi-bin/exit");
    console.sees("fatal: lost the database");
    let restarted = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"] == 1;
    agent.until("the canary to restart", |pods| pods.iter().any(restarted));
    let console = lab.rollgate("ds/agent").in_terminal(120, 40);
    assert!(!console.sees("node-3").press("l").sees(&greeting).text().contains("asked to log"));
    console.press("P").sees("previous run").sees("fatal: lost the database");
}
