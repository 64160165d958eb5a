//! Moving about, marking, and what the screen says as the cluster changes under it.

use ratatui::style::{Color, Modifier};

use super::{fixtures::*, harness::TestConsole};
use crate::{
    engine::{Alert, Focus, NoticeKind, Screen, View},
    kinds::Verb,
    model::{Event, Freshness, text},
    plan::Intent,
    rollout::{
        Health, RevisionState,
        fixtures::{at, unit},
    },
    ui::{
        app::{Effect, Message},
        engine_client::EngineCommand,
        keys::{BINDINGS, KeyGroup},
    },
};

fn new_console(view: View) -> TestConsole {
    TestConsole::new((120, 36), view)
}

fn replaced_by_x(console: &mut TestConsole) -> Vec<String> {
    let Intent::Replace(picks) = console.press("x").values().unwrap().1.request.intent.clone() else {
        panic!("no replace")
    };
    console.press("⎋");
    picks.into_iter().map(String::from).collect()
}

fn alerts(console: &TestConsole) -> usize {
    console.effects.iter().filter(|effect| matches!(effect, Effect::Alert(_))).count()
}

#[test]
fn the_cursor_stays_on_its_unit_while_rows_come_and_go_above_it() {
    let mut console = new_console(view(waiting()));
    console.press("G").show(view(rollout("ds", 30, |rollout| drop(rollout.units.drain(2..9)))));
    assert_eq!(replaced_by_x(&mut console), ["node-29"]);
    console
        .show(view(rollout("ds", 40, |rollout| rollout.units.insert(0, unit("added", RevisionState::Old)))));
    assert_eq!(replaced_by_x(&mut console), ["node-29"]);
}

#[test]
fn marks_keep_their_order_and_those_of_what_was_replaced_or_removed_are_dropped() {
    let mut console = new_console(view(waiting()));
    console.press("jjjjj kkkk\0");
    assert_eq!(replaced_by_x(&mut console), ["node-05", "node-04", "node-03", "node-02", "node-00"]);
    console.show(view(rollout("ds", 30, |rollout| {
        rollout.units[4].id = "another pod".into();
        rollout.units.remove(2);
    })));
    assert_eq!(replaced_by_x(&mut console), ["node-05", "node-03", "node-00"]);
    assert!(
        matches!(console.engine_commands().rfind(|command| matches!(command, EngineCommand::Mark(_))), Some(EngineCommand::Mark(marks)) if marks.len() == 3)
    );
}

#[test]
fn marks_and_the_selection_outlive_an_outage() {
    let stale = Freshness::Stale { since: at(3580), cause: "no answer".into() };
    let mut console = new_console(view(waiting()));
    console
        .press("j j")
        .show(View { freshness: stale, ..view(waiting()) })
        .sees("stale 20s")
        .lacks("live")
        .lacks("a approve");
    console.show(view(waiting())).sees("● live").sees("1 marked").sees("▸  node-02");
}

#[test]
fn the_header_is_not_live_on_the_answer_to_an_earlier_question() {
    let mut console = new_console(overview());
    console.sees("● live").press("j⏎").show(overview()).sees("loading").lacks("live");
    console.show(view(waiting())).sees("● live");
}

#[test]
fn hints_show_only_the_keys_that_work() {
    new_console(view(waiting())).sees("a approve").lacks("p hold").lacks("+ wider");
    new_console(view(failed())).sees("U abort").lacks("a approve");
    new_console(running(Verb::Approve, view(under_way(30))))
        .sees("p hold")
        .sees("+ wider")
        .lacks("a approve");
}

#[test]
fn a_pool_of_mixed_versions_is_not_called_complete_and_neither_is_a_drain() {
    new_console(overview()).press("/nodes⏎").sees("1/4   ◧ mixed versions");
    let mut console = new_console(view(idle_pool()));
    console
        .sees("◧ mixed versions")
        .sees("D drain")
        .lacks("complete")
        .lacks("→")
        .lacks("U abort")
        .lacks("x replace");
    let mut draining = running(Verb::Drain, view(idle_pool()));
    draining.operations[0].target = idle_pool().target;
    console.show(draining).sees("◐ drain");
}

#[test]
fn the_first_page_of_help_has_every_act_and_the_second_has_the_rest() {
    let mut console = TestConsole::new((80, 24), view(waiting()));
    let first = console.press("?").text();
    let both = format!("{first}{}", console.press("⇟").sees("Shapes").text());
    for binding in BINDINGS {
        let page = if matches!(binding.group, KeyGroup::Act | KeyGroup::Pick | KeyGroup::Look) {
            &first
        } else {
            &both
        };
        assert!(page.contains(binding.help), "no {:?} in\n{page}", binding.help);
    }
}

#[test]
fn a_long_canary_name_gives_way_to_its_node() {
    let long = rollout("deploy", 3, |rollout| {
        rollout.units[1].name = "ingress-nginx-controller-7d9f8c6b54-x2k4p".into()
    });
    TestConsole::new((80, 24), view(long)).sees("-x2k4p on node-01").sees("restarts");
}

#[test]
fn a_filter_that_keeps_nothing_says_so_everywhere() {
    for (keys, view) in [("", overview()), ("", view(waiting())), ("d", view(waiting())), ("b", budgets())] {
        let mut console = new_console(view.clone());
        console.press(keys).show(view).press("/zzz⏎").sees("matches; esc clears the filter");
    }
}

#[test]
fn an_overview_that_may_not_be_read_is_unknown_and_not_empty() {
    let mut empty = View { screen: Screen::Overview(Default::default()), ..overview() };
    new_console(empty.clone()).sees("No rollout in");
    empty.watches[0].1 = Freshness::Forbidden("no right to list".into());
    new_console(empty).sees("Unknown").sees("Cannot read pods").lacks("No rollout in");
}

#[test]
fn enter_keeps_a_filter_and_escape_clears_it_before_it_goes_back() {
    let mut console = new_console(view(waiting()));
    console
        .press("/")
        .burst("node-17⏎")
        .sees("1 of 30")
        .lacks("node-16")
        .press("⎋")
        .sees("node-16")
        .press("⎋");
    assert!(matches!(
        console.engine_commands().rfind(|command| matches!(command, EngineCommand::Focus(_))),
        Some(EngineCommand::Focus(Focus::Overview(_)))
    ));
}

#[test]
fn sorting_brings_the_most_restarts_to_the_top_with_their_exact_count() {
    let mut console = new_console(view(rollout("ds", 300, |rollout| rollout.units[250].restarts = 100_001)));
    console.lacks("node-250").press("oooo").sees("by restarts");
    let screen = console.text();
    assert!(screen.lines().any(|row| row.contains("▸  node-250") && row.contains(" 100001")), "{screen}");
}

#[test]
fn the_mouse_selects_opens_and_presses_hints() {
    let mut console = new_console(view(waiting()));
    console.click_on("node-05").sees("▸  node-05").click_on("node-05  ").sees("└ agent-x5");
    console.click_on("a approve").sees("Approve DaemonSet/agent");
}

#[test]
fn a_pick_leaves_a_running_queue() {
    let mut console = new_console(running(Verb::Replace, view(under_way(30))));
    console.press("/node-15⏎").sees("queued 2").press("X");
    assert!(
        matches!(console.engine_commands().next_back(), Some(EngineCommand::Dequeue(_, units)) if units == &["node-15"])
    );
}

#[test]
fn the_bell_rings_once_for_an_own_operation_and_once_for_a_watched_one() {
    let mut console = new_console(running(Verb::Approve, view(under_way(30))));
    console.send(Message::Notice(notice(NoticeKind::Step, "evicted"))).show(view(failed()));
    console
        .send(Message::Notice(notice(NoticeKind::Alert(Alert::UnitFailed), "node-01 broke")))
        .sees("✗ node-01 broke");
    assert_eq!(alerts(&console), 1);
    assert_eq!(alerts(new_console(view(under_way(30))).show(view(failed())).show(view(failed()))), 1);
}

#[test]
fn a_theme_is_previewed_and_escape_takes_it_back() {
    let background = |console: &mut TestConsole| console.terminal.backend().buffer()[(0, 0)].bg;
    let mut console = new_console(overview());
    assert_eq!(background(console.press(":theme⏎nord")), Color::Rgb(0x2e, 0x34, 0x40));
    assert_eq!(background(console.press("⎋")), Color::Reset);
    assert_eq!(
        background(console.press(":theme gruvbox⏎:theme nothing⏎").sees("no theme")),
        Color::Rgb(0x28, 0x28, 0x28)
    );
}

#[test]
fn production_is_marked_in_the_header_and_in_every_dialog() {
    let mut console = new_console(view(waiting()));
    console.app.shared.session.colour = Some(Color::Red);
    let buffer = console.press("a").propose(proposal(Verb::Approve, Vec::new())).terminal.backend().buffer();
    let marked = buffer
        .content
        .iter()
        .filter(|cell| cell.fg == Color::Red && cell.modifier.contains(Modifier::REVERSED));
    assert_eq!(marked.map(|cell| cell.symbol()).collect::<String>(), " prod-eu-1  prod-eu-1 ");
}

#[test]
fn wide_characters_leave_the_frames_straight_and_control_characters_never_reach_the_screen() {
    let spoiled = || {
        rollout("ds", 9, |rollout| {
            rollout.units[1].set_health(Health::Failing, "\x1b[2J\u{202e}파드를 시작할 수 없습니다".repeat(9))
        })
    };
    for width in 60..=63 {
        let mut console = TestConsole::new((width, 24), view(spoiled()));
        console.app.shared.session.context = "운영-클러스터-서울-첫번째-리전-관리자".into();
        for keys in ["j", "d", "⎋a"] {
            let screen = console.press(keys).sees("운영").sees("live").lacks("\x1b").lacks("\u{202e}").text();
            let edges = screen.lines().filter(|line| line.ends_with('│'));
            assert!(edges.map(crate::ui::fit::width).all(|edge| edge + 1 >= width.into()), "{screen}");
        }
    }
}

#[test]
fn another_context_starts_from_its_overview_with_nothing_of_the_old_one() {
    let mut console = new_console(view(waiting()));
    console.press(" :ctx⏎↓⏎");
    assert!(
        matches!(console.engine_commands().next_back(), Some(EngineCommand::Connect(context)) if context == "staging")
    );
    let session = crate::ui::screen_data::Session { context: "staging".into(), ..Default::default() };
    console.send(Message::Connected(Box::new(session))).sees("staging").sees("loading").lacks("node-01");
}

#[test]
fn a_failure_is_told_once_at_the_top_and_once_in_the_activity() {
    let mut rollout = failed();
    let message =
        format!("{} The gate is closed; `abort` goes back", rollout.situation().replacen("The", "the", 1));
    let announced = format!("rollgate halted: {}", text::without_keys(&message));
    rollout.events =
        vec![Event { reason: "UnitFailed".into(), message: announced, ..Event::default() }.into()];
    let mut console = TestConsole::new((200, 50), view(rollout));
    console.sees("rollgate halted");
    console.send(Message::Notice(notice(NoticeKind::Alert(Alert::UnitFailed), &message)));
    console.lacks("rollgate halted").sees("\n ✗ The gate is closed; abort (U) goes back");
    console.show(view(under_way(30))).sees("\n ✗ The canary node-01 failed");
}

#[test]
fn a_server_that_never_answered_has_left_no_old_data() {
    let freshness = Freshness::Stale { since: now(), cause: "cannot reach it".into() };
    let mut console =
        new_console(View { freshness: freshness.clone(), screen: Screen::Loading, ..overview() });
    console.sees("Nothing has loaded. Cannot reach it. Retrying.");
    console.show(overview()).show(View { freshness, ..overview() }).sees("This is old data");
}
