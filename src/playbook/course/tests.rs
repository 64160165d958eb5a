use super::*;
use crate::{
    playbook::{
        Approving::{self, *},
        Opener,
        Standing::*,
        fixtures::{playbook, readings},
    },
    rollout::{Hold, fixtures::at},
};

/// The turn that follows the first move of `approve`, which has ended so, once the legs stand as `then` says.
fn second_turn(
    approval: Approving,
    shown: &[Standing],
    ending: Ending,
    then: &[Standing],
    disturb: fn(&mut [Reading]),
) -> String {
    let playbook = playbook([approval; 2]);
    let shown = readings(&playbook, shown);
    let mut course = Course::new(Stretch::plan(&playbook, &shown, Opener::Approve, at(300)), shown.clone());
    let Turn::Make(first) = course.next(&playbook, &shown) else { panic!("no first move") };
    assert_eq!(course.after(playbook.leg(first.leg).unwrap(), Outcome::new(ending, ""), false), None);
    let mut readings = readings(&playbook, then);
    disturb(&mut readings);
    match course.next(&playbook, &readings) {
        Turn::Make(Move { leg, action }) => format!("{action:?}({leg})"),
        Turn::Wait { leg, .. } => format!("Wait({leg})"),
        Turn::End(outcome) => format!("{:?}", outcome.ending),
    }
}

#[test]
fn only_a_healthy_canary_goes_on_by_itself() {
    let after_canary = |then| second_turn(Auto, &[], Ending::Gated, &[then], |_| {});
    let turns = [AtGate, AtGateInDoubt, Canary, Failed, Contested, Unreachable].map(after_canary);
    assert_eq!(turns, ["GoOn(0)", "Gated", "Wait(0)", "UnitFailed", "Halted", "Wait(0)"]);
    let hold = |readings: &mut [Reading]| {
        readings[0].hold = Some(Hold { by: "colleague".into(), at: at(301), reason: None })
    };
    assert_eq!(second_turn(Auto, &[], Ending::Gated, &[AtGate], hold), "Halted");
}

#[test]
fn a_step_begins_only_after_those_before_it_and_only_on_what_was_shown() {
    let after_first =
        |then: &[Standing], disturb| second_turn(Manual, &[AtGate], Ending::Finished, then, disturb);
    let turns = [Done, Settling, Unreachable, Unhealthy, Pending].map(|first| after_first(&[first], |_| {}));
    assert_eq!(turns, ["Begin(1)", "Wait(0)", "Wait(0)", "UnitFailed", "Halted"]);
    assert_eq!(
        after_first(&[Done], |readings| readings[1].basis.state = "another template".into()),
        "Halted"
    );
    assert_eq!(after_first(&[Done, Contested], |_| {}), "Halted");
}

#[test]
fn a_canary_that_was_swapped_since_the_plan_does_not_go_on() {
    let second = |disturb| second_turn(Auto, &[AtGate, AtGate], Ending::Finished, &[Done, AtGate], disturb);
    assert_eq!(second(|_| {}), "GoOn(1)");
    assert_eq!(second(|readings| readings[1].basis.state = "another template".into()), "Gated");
    assert_eq!(second(|readings| readings[1].basis.identity = "another workload".into()), "Gated");
}

#[test]
fn it_reads_as_far_as_it_may_skip() {
    let mut playbook = playbook([Auto; 2]);
    let production = playbook.stages.remove(1);
    playbook.stages[0].contexts.extend(production.contexts);
    let shown = readings(&playbook, &[]);
    let mut course = Course::new(Stretch::plan(&playbook, &shown, Opener::Start, at(300)), shown);
    let now = readings(&playbook, &[Done, Done]);
    let turn = course.next(&playbook, &now[..course.legs_needed(&playbook)]);
    assert_eq!(turn, Turn::Make(Move { leg: 2, action: Action::Begin }));
}

#[test]
fn it_ends_sooner_than_planned_and_never_later() {
    assert_eq!(
        second_turn(Auto, &[AtGate], Ending::Gated, &[AtGate], |_| {}),
        "Gated",
        "a gate that was not foreseen"
    );
    assert_eq!(
        second_turn(Manual, &[], Ending::Finished, &[Done], |_| {}),
        "Gated",
        "a canary that was the only unit"
    );
}
