use std::sync::Arc;

use super::*;
use crate::{
    model::{Node, Termination},
    rollout::{
        RevisionState,
        fixtures::{at, gated, unit},
    },
};

/// The canary `a`, marked when it became ready at second 0, beside an old unit. The soak is 120 s.
fn soaking() -> Rollout {
    let mut rollout = gated(vec![unit("a", RevisionState::New), unit("b", RevisionState::Old)]);
    rollout.record.as_mut().unwrap().ready_within = SignedDuration::from_mins(10);
    rollout.units[0].place(&"n".into(), Some(&node(true, -999)));
    let mark = ReadyMark::of(&rollout, &rollout.units[0], None);
    rollout.record.as_mut().unwrap().canaries.push(mark);
    rollout
}

fn node(ready: bool, changed: i64) -> Arc<Node> {
    Node {
        ready,
        ready_changed: Some(at(changed)),
        meta: crate::rollout::fixtures::meta("n"),
        ..Node::default()
    }
    .into()
}

fn judged(second: i64, edit: impl FnOnce(&mut Rollout)) -> Canary {
    let mut rollout = soaking();
    edit(&mut rollout);
    Canary::judge(&rollout, at(second))
}

fn restart(unit: &mut Unit, second: i64) {
    let container = &mut Arc::make_mut(&mut unit.pods[0]).containers[0];
    let end = Termination {
        reason: "OOMKilled".into(),
        exit_code: 137,
        at: Some(at(second)),
        ..Termination::default()
    };
    (container.restarts, container.last_termination) = (container.restarts + 1, Some(end.into()));
    unit.restarts += 1;
}

fn lose_node(unit: &mut Unit, second: i64) {
    unit.node = Some(node(false, second));
    unit.mark_down("node n is NotReady".into());
}

/// Each leaves the unit as it looks after that setback at that second.
const SETBACKS: [fn(&mut Unit, i64); 6] = [
    restart,
    lose_node,
    |unit, second| (unit.id, unit.created) = ("again".into(), Some(at(second))),
    |unit, second| unit.node = Some(node(true, second)),
    |unit, second| Arc::make_mut(&mut unit.pods[0]).ready_changed = Some(at(second)),
    |unit, second| {
        let pod = Arc::make_mut(&mut unit.pods[0]);
        (pod.ready, pod.ready_changed) = (false, Some(at(second)));
        unit.set_health(Health::Unready, "lost readiness");
    },
];

#[test]
fn the_soak_counts_by_the_servers_clock_whatever_the_nodes_says() {
    for skew in [-180, 0, 180] {
        let mut rollout = gated(vec![unit("a", RevisionState::New), unit("b", RevisionState::Old)]);
        rollout.units[0].ready_since = Some(at(skew));
        let verdicts = [119, 120].map(|second| Canary::judge(&rollout, at(second)).verdict);
        assert_eq!(verdicts, [Verdict::Soaking, Verdict::Healthy], "{skew}");
    }
}

#[test]
fn min_ready_seconds_is_the_least_soak() {
    let verdict =
        |second| judged(second, |rollout| rollout.min_ready = SignedDuration::from_secs(300)).verdict;
    assert_eq!([299, 300].map(verdict), [Verdict::Soaking, Verdict::Healthy]);
}

#[test]
fn a_setback_within_the_soak_fails_it_and_a_later_one_is_unclear_however_well_it_looks_now() {
    for (index, setback) in SETBACKS.iter().enumerate() {
        let verdict = |second| judged(900, |rollout| setback(&mut rollout.units[0], second)).verdict;
        assert_eq!([60, 500].map(verdict), [Verdict::Failed, Verdict::Unclear], "setback {index}");
    }
}

#[test]
fn an_unclear_verdict_gives_the_last_termination() {
    let canary = judged(900, |rollout| restart(&mut rollout.units[0], 500));
    assert_eq!(canary.reason, "pod a: container main restarted (OOMKilled, exit code 137), after its soak");
}

#[test]
fn an_acceptance_covers_no_later_restart() {
    let mut rollout = soaking();
    restart(&mut rollout.units[0], 500);
    let shown = Canary::judge(&rollout, at(600)).doubts;
    assert!(Canary::judge(&rollout, at(700)).doubts[0].is_among(&shown));
    restart(&mut rollout.units[0], 800);
    assert!(!Canary::judge(&rollout, at(900)).doubts[0].is_among(&shown));
}

#[test]
fn a_node_that_stops_answering_gets_a_moment_to_be_deleted() {
    let verdict = |second| judged(second, |rollout| lose_node(&mut rollout.units[0], 60)).verdict;
    assert_eq!([89, 90].map(verdict), [Verdict::Pending, Verdict::Failed]);
}

#[test]
fn a_canary_that_is_gone_has_failed_unless_it_had_passed() {
    let verdict = |passed| {
        let remove = |rollout: &mut Rollout| {
            rollout.record.as_mut().unwrap().passed = passed;
            rollout.units.remove(0);
        };
        judged(900, remove).verdict
    };
    assert_eq!([None, Some(at(120))].map(verdict), [Verdict::Failed, Verdict::Unclear]);
}

#[test]
fn a_canary_that_passed_fails_again_if_it_is_failing_now() {
    let crash = |rollout: &mut Rollout| {
        rollout.record.as_mut().unwrap().passed = Some(at(120));
        rollout.units[0].set_health(Health::Failing, "CrashLoopBackOff");
    };
    assert_eq!(judged(900, crash).verdict, Verdict::Failed);
}

#[test]
fn any_new_unit_that_restarted_or_cannot_be_read_makes_it_unclear() {
    let spoilers: [fn(&mut Unit); 2] =
        [|unit| restart(unit, 500), |unit| unit.unreadable = Some("forbidden".into())];
    for spoil in spoilers {
        let canary = judged(900, |rollout| {
            rollout.units.push(unit("c", RevisionState::New));
            spoil(&mut rollout.units[2]);
        });
        assert_eq!((canary.verdict, canary.doubts[0].unit.as_str()), (Verdict::Unclear, "c"));
    }
}

#[test]
fn an_old_unit_that_fails_is_not_the_canarys_fault() {
    let crash_old = |rollout: &mut Rollout| {
        rollout.record = None;
        restart(&mut rollout.units[1], 500);
        rollout.units[1].set_health(Health::Failing, "CrashLoopBackOff");
    };
    assert_eq!(judged(900, crash_old).verdict, Verdict::Healthy);
}

#[test]
fn with_no_gate_nothing_soaks() {
    let ungated = |rollout: &mut Rollout| (rollout.record, rollout.gate) = (None, Gate::Open);
    assert_eq!(judged(5, ungated).verdict, Verdict::None);
}
