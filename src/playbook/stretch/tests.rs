use jiff::SignedDuration;

use super::{Opener::*, *};
use crate::{
    playbook::{
        Approving::{self, *},
        Standing::*,
        fixtures::{playbook, readings, step},
    },
    rollout::fixtures::at,
};

fn in_brief(playbook: &Playbook, readings: &[Reading], opener: Opener, now: i64) -> String {
    let Stretch { moves, stop, findings, .. } = Stretch::plan(playbook, readings, opener, at(now));
    let moves = moves.iter().map(|Move { leg, action }| format!("{action:?}({leg})"));
    let findings = findings.iter().map(|finding| format!("{}:{}", finding.severity, finding.code));
    moves.chain([format!("{stop:?}")]).chain(findings).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_command_goes_to_the_next_stop_and_only_approve_passes_one() {
    let cases: [([Approving; 2], &[Standing], Opener, &str); 20] = [
        ([Manual; 2], &[], Start, "Begin(0) Gate(0)"),
        ([Manual; 2], &[Canary], Approve, "ResumeCanary(0) Gate(0)"),
        ([Manual; 2], &[AtGate], Start, "Gate(0)"),
        ([Manual; 2], &[AtGate], Approve, "GoOn(0) Begin(1) Gate(1)"),
        ([Manual; 2], &[AtGate, AtGate], Approve, "GoOn(0) Gate(1)"),
        ([Manual; 2], &[Done, AtGate], Approve, "GoOn(1) Stage(2)"),
        ([Manual; 2], &[Done, Done], Approve, "Begin(2) Gate(2)"),
        ([Auto; 2], &[], Start, "Begin(0) GoOn(0) Begin(1) GoOn(1) Stage(2)"),
        ([Auto; 2], &[Done, Done], Start, "Stage(2)"),
        // A step that production had already does not mean that production was approved.
        ([Auto; 2], &[Done, AtGate, Done], Approve, "GoOn(1) Stage(3)"),
        ([Auto; 2], &[Done, Done, Done], Start, "Stage(3)"),
        ([Auto; 2], &[AtGateInDoubt], Start, "Gate(0)"),
        ([Auto; 2], &[Done, Done, Done, Done], Approve, "End"),
        ([Auto; 2], &[Failed], Start, "Obstacle(0) block:step-failed"),
        (
            [Manual; 2],
            &[Pending, Pending, Unreachable, Unreachable],
            Start,
            "Begin(0) Gate(0) block:unreachable",
        ),
        ([Manual; 2], &[Unreachable, Unreachable], Approve, "Obstacle(0) block:unreachable"),
        ([Manual; 2], &[AtGate, Unfit], Approve, "GoOn(0) Obstacle(1)"),
        ([Manual; 2], &[Unhealthy, Settling], Approve, "Await(1) Begin(2) Gate(2) confirm:step-unhealthy"),
        // The file has changed: staging begins again, and production's old canary is not taken on.
        ([Manual; 2], &[Pending, Done, Contested], Approve, "Begin(0) Gate(0)"),
        ([Manual; 2], &[Contested], Approve, "Begin(0) Gate(0) confirm:other-change"),
    ];
    for (approvals, standings, opener, expected) in cases {
        let playbook = playbook(approvals);
        assert_eq!(
            in_brief(&playbook, &readings(&playbook, standings), opener, 300),
            expected,
            "{opener:?} at {standings:?}"
        );
    }
}

#[test]
fn a_bake_counts_from_the_last_ready_unit_and_is_asked_about_once() {
    let mut playbook = playbook([Auto, Manual]);
    playbook.stages[0].bake = Some(SignedDuration::from_secs(500));
    let asks =
        |readings: &[Reading], now| in_brief(&playbook, readings, Approve, now).contains("confirm:bake");
    let mut baking = readings(&playbook, &[Done, Done]);
    assert_eq!([asks(&baking, 599), asks(&baking, 600)], [true, false]);
    baking[1].ready_since = Some(at(150));
    assert!(asks(&baking, 600));
    baking.iter_mut().for_each(|reading| reading.ready_since = None);
    assert!(asks(&baking, 9999), "an unknown time is no proof");

    let mut begun = readings(&playbook, &[Done, Done, AtGate]);
    assert!(!asks(&begun, 300));
    let mut by_hand = begun.clone();
    by_hand[2].rollout = Some((Owner::SameChange, at(200)));
    assert!(asks(&by_hand, 300), "no one was asked");
    begun[1].ready_since = Some(at(250));
    assert!(asks(&begun, 300), "staging got the second step after production had begun the first");

    playbook.steps[0].target.kind = &crate::playbook::CONTROL_PLANE;
    let mut undated = readings(&playbook, &[Done, Done]);
    undated[0].ready_since = None;
    assert!(
        in_brief(&playbook, &undated, Approve, 9999).contains("confirm:bake"),
        "the control plane may be newer"
    );
}

#[test]
fn a_workload_that_a_node_upgrade_disturbs_does_not_keep_that_from_resuming() {
    let mut playbook = playbook([Manual; 2]);
    playbook.steps[1] = step("nodes", Default::default());
    let plan = |standings| in_brief(&playbook, &readings(&playbook, standings), Approve, 300);
    assert_eq!(plan(&[Unhealthy, AtGate]), "GoOn(1) Stage(2)");
    assert_eq!(plan(&[Unhealthy, Pending]), "Begin(1) Gate(1) confirm:step-unhealthy");
}
