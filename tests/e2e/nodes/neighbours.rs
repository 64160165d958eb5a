//! A pool's upgrade, beside other work on the same nodes.

use super::pools::{ASK, approve, started_and_asked, status, upgrading};
use super::*;

const ZONE: &str = "topology.kubernetes.io/zone";

fn as_colleague(lab: &Lab, line: &str) -> Outcome {
    lab.rollgate(line).by(User::Colleague).run()
}

/// A colleague's command, with its plan made and its question open.
fn at_the_question(lab: &Lab, line: &str) -> Console {
    let terminal = lab.rollgate(line).by(User::Colleague).in_terminal(200, 50);
    terminal.sees("Go on?");
    terminal
}

fn start_in_zone(lab: &Lab, zone: &str) -> Running {
    let pool = format!("{},{ZONE}={zone}", lab.selector());
    lab.spawn(&format!("start nodes -l {pool} --version v1.34.3 --soak 1s --exec '{ASK}' --yes"))
}

#[test]
fn a_node_is_neither_drained_nor_uncordoned_while_someone_upgrades_it() {
    let lab = lab!(2);
    let node = lab.node(0);
    let mut early = at_the_question(&lab, &format!("drain {node}"));
    let driver = started_and_asked(&lab, "");
    early.press("y\r").sees("operator is upgrading");
    assert_ne!(early.finish(), 0);
    for verb in ["drain", "uncordon"] {
        as_colleague(&lab, &format!("{verb} {node} --yes")).refused().says("operator is upgrading");
    }
    as_colleague(&lab, &format!("uncordon -l {} --yes", lab.selector())).done().says("operator is upgrading");
    assert_eq!(lab.cordoned(), [lab.node(0)]);

    driver.kill();
    lab.lapse_leases();
    as_colleague(&lab, &format!("drain {node} --dry-run")).done().says("may lift");
    as_colleague(&lab, &format!("uncordon {node} --yes")).done();
    assert!(lab.cordoned().is_empty());
}

#[test]
fn an_upgraded_node_stays_upgraded_through_a_drain() {
    let lab = lab!(2);
    let (node, exec) = (lab.node(0), upgrading(&lab));
    lab.run(&format!("start nodes -l {} --on {node} --soak 1s {exec} --yes", lab.selector())).done();
    for verb in ["drain", "uncordon", "drain"] {
        as_colleague(&lab, &format!("{verb} {node} --yes")).done();
        assert_eq!(status(&lab).standing(), ("awaiting-approval", 1, 2), "after {verb}");
    }
    lab.run(&approve(&lab, &exec)).done();
    assert_eq!((lab.lines("asked"), lab.cordoned()), (vec![lab.node(0), lab.node(1)], vec![lab.node(0)]));
    as_colleague(&lab, &format!("uncordon {node} --yes")).done();
    assert_no_annotations(&lab);
}

#[test]
fn a_pool_that_another_has_overlapped_since_the_plan_does_not_start() {
    let lab = lab!(2);
    let start = format!("start nodes -l {} --on {} --exec '{ASK}'", lab.selector(), lab.node(1));
    let mut late = at_the_question(&lab, &start);
    let driver = start_in_zone(&lab, "zone-a");
    wait_until("the command", || lab.lines("asked"), |asked| !asked.is_empty());
    late.press("y\r").sees("are in the upgrade of");
    assert_ne!(late.finish(), 0);
    lab.reboot(&lab.node(0), "v1.34.3");
    driver.finish().done();
    assert_eq!(lab.lines("asked"), [lab.node(0)]);
}

#[test]
fn a_node_that_joins_meanwhile_is_not_taken_for_the_canary() {
    let lab = lab!(2);
    let driver = started_and_asked(&lab, "");
    lab.add_node(7, json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.3"}}}));
    assert_eq!(status(&lab)["total"], 3);
    lab.reboot(&lab.node(0), "v1.34.3");
    driver.finish().done().says(format!("the canary {} is healthy", lab.node(0)));
}

#[test]
fn control_plane_nodes_go_one_at_a_time_across_pools() {
    let lab = lab!(0);
    for index in 0..2 {
        lab.add_node(index, json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}));
    }
    let first = start_in_zone(&lab, "zone-a");
    wait_until("the first command", || lab.lines("asked"), |asked| asked.len() == 1);
    let mut second = start_in_zone(&lab, "zone-b");
    eventually("the second to wait", || {
        assert_eq!(lab.cordoned(), [lab.node(0)]);
        let output = second.output();
        if output.contains(&format!("since control-plane node {} is in flight", lab.node(0))) {
            Ok(())
        } else {
            Err(output)
        }
    });
    lab.reboot(&lab.node(0), "v1.34.3");
    first.finish().done();
    second.says(&format!("cordon node {}", lab.node(1)));
}

#[test]
fn the_overview_has_a_row_for_each_pool_under_way_with_its_own_budget() {
    let (lab, other) = (lab!(2), lab!(2));
    web(&lab, 3).budget("loose", json!({"maxUnavailable": 2}));
    web(&other, 2).budget("tight", json!({"maxUnavailable": 1}));
    for lab in [&lab, &other] {
        lab.run(&pools::start(lab, &pools::upgrading(lab))).done();
    }
    let overview = lab.run("status").done().to_string();
    for (lab, budget) in [(&lab, "loose"), (&other, "tight")] {
        let is_its_row =
            |line: &str| line.contains(&lab.selector()) && line.contains("1/2") && line.contains(budget);
        assert!(overview.lines().any(is_its_row), "{overview}");
    }
    lab.run("status nodes").done().never_says("No upgrade is under way");
}
