//! The grid.

use super::*;

#[test]
fn the_console_drives_it_and_a_cluster_that_is_down_freezes_no_other() {
    let estate = lab!(@or_skip Estate::new(2));
    let ([test, prod], _webs) =
        (estate.agents(), estate.labs().map(|lab| lab.deployment("web", 2).tagged("v2").create()));
    estate.write(
        &format!(
            "{WEB}{}",
            AGENT.replace(
                "soak: 1s",
                "soak: 1s, check: 'until test -e go; do sleep 0.1; done', check-timeout: 10m"
            )
        ),
        [AUTO, ""],
    );
    let mut console = estate.rollgate("").in_terminal(120, 36);
    console.sees("spring-upgrade").sees("ds/agent in test-eu is next").sees("● live");
    let pod_lists = |lab: &Lab| lab.proxy.requests(|request| request.resource() == "pods").len();
    assert_eq!(estate.labs().map(pod_lists), [0, 0], "no step is under way");

    console.press("s").sees("until test -e go").sees("y confirm").press("y").sees("under way");
    console.press("j").sees("╭ ds/agent in prod-eu").press(key::ENTER).sees("prod-eu › ").sees("Complete");
    estate.staging.write("plans/go", "");
    console.sees("all before stage production is done");
    test.settles_on("v2", 2);
    estate.production.proxy.assert_no_writes();

    console
        .press("q")
        .sees("runs the canary of ds/agent in prod-eu")
        .press("a")
        .sees("y confirm")
        .press("y")
        .sees("awaiting approval");
    prod.rests_at(&[("v1", 1), ("v2", 1)]);
    console.sees("waits at its gate");
    estate.staging.proxy.cut();
    console.sees("1 unreachable");
    estate.production.run("approve ds/agent --yes --accept safeguard-dropped").done();
    console.until("production to be done", |screen| {
        screen.lines().any(|line| line.contains("prod-eu") && line.matches("✓ done").count() == 2)
    });
    console.press("q");
    assert_eq!(console.finish(), 0);
}
