//! An API server that restarts refuses everyone until it has read its roles.

use super::*;

#[test]
fn a_rollout_outlives_a_server_that_starts_with_403_or_404() {
    for code in [403, 404] {
        let lab = lab!(4);
        let agent = lab.daemon_set("agent").create();
        let before = agent.settings();
        lab.run(START).done();
        let (mut driver, eviction) = approve_until_midway(&lab, "");
        lab.proxy.inject(Fault::status(code, "not just now"), usize::MAX, |_| true);
        let began = jiff::Timestamp::now();
        lab.proxy.expire_watches();
        eviction.fail(Fault::status(code, "not just now"));
        driver.says("stale");
        let is_refused_renewal =
            |request: &Request| request.name().starts_with("rollgate-") && request.at > began;
        wait_until("a renewal", || lab.proxy.requests(is_refused_renewal), |refused| !refused.is_empty());
        lab.proxy.heal();
        driver.finish().done();
        assert_eq!((agent.ready_with("v2"), agent.settings(), lab.proxy.removed().len()), (4, before, 4));
    }
}
