//! What confirms a write, and what does not.

use crossterm::event::Event;
use jiff::SignedDuration;

use super::{fixtures::*, harness::TestConsole};
use crate::{
    engine::View,
    kinds::Verb,
    model::{Freshness, IntOrPercent},
    plan::{CanaryChoice, Intent},
    rollout::{Code, Finding, Gate},
    ui::{
        app::{Effect, Message},
        engine_client::EngineCommand,
    },
};

fn new_console(view: View) -> TestConsole {
    TestConsole::new((100, 30), view)
}

#[test]
fn only_a_deliberate_y_on_a_plan_that_was_shown_confirms_it() {
    let mut console = new_console(view(waiting()));
    console.press("ay").propose(proposal(Verb::Approve, Vec::new())).sees("https://10.0.0.1:6443");
    console.press("⏎⏎ ").burst("yy").send(Message::Events(vec![Event::Paste("y".into())]));
    console.resize(20, 5).press("y").resize(100, 30);
    assert_eq!(console.executed(), 0);
    assert_eq!(console.press("yy").executed(), 1);
}

#[test]
fn a_y_that_arrives_between_a_plan_and_its_frame_confirms_nothing() {
    let mut console = new_console(view(waiting()));
    let (request_id, _) = console.press("a").values().unwrap();
    console.app.update(Message::Proposed(request_id, Ok(Box::new(proposal(Verb::Approve, Vec::new())))));
    assert_eq!(console.press("y").executed(), 0);
    assert_eq!(console.press("y").executed(), 1);
}

#[test]
fn an_edit_voids_the_plan_until_the_answer_to_that_edit_arrives() {
    let mut console = new_console(view(waiting()));
    let (first, _) = console.press("a").propose(proposal(Verb::Approve, Vec::new())).values().unwrap();
    console
        .press("⇥5⏎y")
        .send(Message::Proposed(first, Ok(Box::new(proposal(Verb::Approve, Vec::new())))))
        .press("y");
    assert_eq!(console.executed(), 0);
    assert!(matches!(
        console.values().unwrap().1.request.intent,
        Intent::Approve { reach: Some(IntOrPercent::Count(5)) }
    ));
    assert_eq!(console.propose(proposal(Verb::Approve, Vec::new())).press("y").executed(), 1);
}

#[test]
fn a_risk_needs_its_tick_and_loses_it_when_its_words_change() {
    let mut console = new_console(view(waiting()));
    console.press("a").propose(proposal(Verb::Approve, risks())).press("y").sees("1 risk to accept");
    let reworded = vec![Finding::confirm(Code::ForeignOwner, "Flux manages it")];
    console
        .press(" ")
        .sees("[✓] Argo")
        .press("⇥⇥9⏎")
        .propose(proposal(Verb::Approve, reworded))
        .sees("[ ] Flux");
    assert_eq!(console.press("y").executed(), 0);
    assert_eq!(console.press(" y").executed(), 1);
}

#[test]
fn nothing_overrides_a_block() {
    let findings = [vec![Finding::block(Code::Paused, "it is paused")], risks()].concat();
    let mut console = new_console(view(waiting()));
    console.press("a").propose(proposal(Verb::Approve, findings)).sees("Refused").lacks("y confirm");
    assert_eq!(console.press("y⇥ y").executed(), 0);
}

#[test]
fn machines_go_only_for_the_typed_word() {
    let mut console = new_console(view(rollout("md", 4, |_| {})));
    let mut plan = proposal(Verb::Replace, Vec::new());
    plan.destroys = true;
    console
        .press("jx")
        .propose(plan)
        .press("y⏎⌫")
        .send(Message::Events(vec![Event::Paste("delete".into())]))
        .press("⏎");
    console.press("⇥y⌫⇤").burst("delete⏎");
    assert_eq!(console.executed(), 0);
    let mut plan = proposal(Verb::Replace, Vec::new());
    plan.destroys = true;
    console.propose(plan).burst("delete⏎");
    assert_eq!(console.executed(), 0);
    assert_eq!(console.press("⏎").executed(), 1);
}

#[test]
fn the_fields_of_start_make_its_request_and_a_mistake_names_its_field() {
    let mut console = new_console(view(waiting()));
    console.press("j s⇥⌫1⇥⇥⇥⇥⇥soon").sees("soak: \"soon\" is not a duration").press("⌫⌫⌫⌫90s⇥25%,50%");
    let request = &console.values().unwrap().1.request;
    let Intent::Start { change, canary, gates } = &request.intent else { panic!("{request:?}") };
    assert_eq!(change.images, [("main".into(), "registry.example/agent:1.9.1".into())]);
    assert_eq!(
        (canary, gates),
        (
            &CanaryChoice::On(vec!["node-00".into()]),
            &vec![IntOrPercent::Percent(25), IntOrPercent::Percent(50)]
        )
    );
    assert_eq!(request.options.soak, Some(SignedDuration::from_secs(90)));
}

#[test]
fn the_time_limits_have_fields() {
    let mut console = TestConsole::new((80, 24), view(rollout("ds", 4, |rollout| rollout.record = None)));
    console.press("a").sees("ready-within 10m").press("⇤⇤⇤⇤").sees("check-timeout 1m").press("5m⇤⇤⇤20m");
    let options = &console.values().unwrap().1.request.options;
    assert_eq!(
        [options.ready_within, options.check_timeout],
        [20, 5].map(|it| Some(SignedDuration::from_mins(it)))
    );
}

#[test]
fn a_small_dialog_names_its_units_however_many_findings_there_are() {
    let notes = vec![Finding::note(Code::BudgetTight, "some will wait"); 20];
    TestConsole::new((80, 24), view(waiting()))
        .press("a")
        .propose(proposal(Verb::Approve, notes))
        .sees("node-00, node-02");
}

#[test]
fn a_refusal_by_the_server_stays_in_the_dialog() {
    let mut console = new_console(view(waiting()));
    let (request_id, _) =
        console.press("a").propose(proposal(Verb::Approve, Vec::new())).press("y").values().unwrap();
    console.send(Message::Began(request_id, Err("sam is driving it".into()))).sees("sam is driving it");
    assert_eq!(console.press("y").executed(), 1);
}

#[test]
fn hold_asks_first_only_where_rollgate_has_no_gate() {
    let holds = |console: &TestConsole| {
        console.engine_commands().filter(|command| matches!(command, EngineCommand::Hold(_))).count()
    };
    assert_eq!(holds(new_console(view(waiting())).press("p")), 1);
    let open = rollout("ds", 4, |rollout| (rollout.gate, rollout.record) = (Gate::Open, None));
    assert_eq!(holds(new_console(view(open)).press("p").sees("Hold DaemonSet/agent")), 0);
}

#[test]
fn narrowing_is_at_once_and_widening_is_confirmed() {
    let mut console = new_console(running(Verb::Approve, view(under_way(30))));
    console.press("-+⏎⎋++y");
    let widths = console.engine_commands().filter_map(|command| {
        if let EngineCommand::SetWidth(_, width) = command { Some(*width) } else { None }
    });
    assert_eq!(widths.collect::<Vec<_>>(), [2, 5]);
}

#[test]
fn an_empty_pick_is_never_sent_as_a_drain_of_every_node() {
    assert!(new_console(view(idle_pool())).press("/nothing⏎D").sees("Nothing is marked").values().is_none());
}

#[test]
fn quitting_during_an_operation_says_what_happens_and_asks() {
    let quits = |console: &TestConsole| console.effects.iter().any(|effect| matches!(effect, Effect::Quit));
    let mut console = new_console(running(Verb::Approve, view(under_way(30))));
    assert!(!quits(console.press("qq").sees("the gate stays closed").press("⏎⎋\x03")));
    assert!(quits(console.press("y")));
    assert!(quits(new_console(view(waiting())).press("\x03")));
}

#[test]
fn a_read_only_console_offers_and_opens_no_write() {
    let mut console = new_console(view(waiting()));
    console.app.shared.session.readonly = true;
    console.press("asxpUR").sees("read-only").lacks("a approve");
    assert!(
        console
            .engine_commands()
            .all(|command| matches!(command, EngineCommand::Focus(_) | EngineCommand::Mark(_)))
    );
}

#[test]
fn with_nothing_to_do_the_reason_is_the_whole_plan() {
    let mut plan =
        proposal(Verb::Approve, vec![Finding::note(Code::NothingToDo, "nothing to do: all are updated")]);
    plan.summary = "There is nothing to do.".into();
    let mut console = TestConsole::new((80, 24), view(waiting()));
    console.press("a").propose(plan).sees("│ Nothing to do: all are updated").lacks("There is nothing");
}

#[test]
fn picks_join_a_running_queue_only_with_the_same_commands() {
    let mut view = running(Verb::Replace, view(under_way(30)));
    let mut console = TestConsole::new((120, 36), view.clone());
    console.press("Gx").propose(proposal(Verb::Replace, Vec::new())).sees("joins the queue");
    view.operations[0].options.check = Some("./probe".into());
    console.show(view).sees("takes the place of");
}

#[test]
fn a_plan_that_was_refused_as_stale_is_made_again_once_the_view_is_live() {
    let freshness = Freshness::Stale { since: now(), cause: "no answer".into() };
    let stale = || View { freshness: freshness.clone(), ..view(waiting()) };
    let mut console = new_console(stale());
    console
        .press("a")
        .propose(proposal(Verb::Approve, vec![Finding::block(Code::Stale, "wait until it is live")]));
    let asked = console.engine_commands().count();
    assert_eq!(console.show(stale()).engine_commands().count(), asked);
    assert_eq!(console.show(view(waiting())).show(view(waiting())).engine_commands().count(), asked + 1);
}
