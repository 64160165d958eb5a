//! Every view and dialog, as text. `INSTA_UPDATE=always cargo test --lib ui::` takes them anew.

use super::{fixtures::*, harness::TestConsole};
use crate::{
    engine::{NoticeKind, Screen, View},
    kinds::Verb,
    model::Freshness,
    rollout::{Code, Difference, Finding, fixtures::at},
    ui::{app::Message, engine_client::EngineCommand},
};

const SMALL: (u16, u16) = (80, 24);
const MEDIUM: (u16, u16) = (120, 36);
const LARGE: (u16, u16) = (200, 50);

pub struct Shot {
    name: &'static str,
    sizes: &'static [(u16, u16)],
    pub take: fn((u16, u16)) -> TestConsole,
}

fn after(
    size: (u16, u16),
    view: View,
    steps: impl FnOnce(&mut TestConsole) -> &mut TestConsole,
) -> TestConsole {
    let mut console = TestConsole::new(size, view);
    steps(&mut console);
    console
}

fn machines() -> View {
    with_what_if(view(rollout("md", 6, |rollout| {
        rollout
            .units
            .iter_mut()
            .for_each(|unit| unit.name = format!("prod-eu-1-workers-7d9f8-{}", &unit.name[5..]).into());
    })))
}

fn logs(console: &mut TestConsole) -> &mut TestConsole {
    let request_id = console.press("l").engine_commands().find_map(|command| match command {
        EngineCommand::Follow(log) => log.as_ref().map(|(request_id, ..)| *request_id),
        _ => None,
    });
    let request_id = request_id.unwrap();
    console
        .send(Message::LogLine(request_id, "fatal: no such flag: --legacy".into()))
        .send(Message::LogEnded(request_id, Ok(())))
}

fn start(console: &mut TestConsole) -> &mut TestConsole {
    let mut plan = proposal(Verb::Start, risks());
    plan.headline = Some("agent:1.9.0 → agent:1.9.1".into());
    plan.difference = Difference::between(
        &serde_json::json!({"image": "agent:1.9.0"}),
        &serde_json::json!({"image": "agent:1.9.1"}),
    );
    console.press("s⇥⌫1").propose(plan)
}

fn delete(console: &mut TestConsole) -> &mut TestConsole {
    let mut plan = proposal(Verb::Replace, Vec::new());
    plan.destroys = true;
    console.press("jx").propose(plan).press("del")
}

fn stale() -> View {
    View {
        freshness: Freshness::Stale { since: at(3577), cause: "the server does not answer".into() },
        ..view(waiting())
    }
}

fn loading() -> View {
    let mut view = View { freshness: Freshness::Syncing, screen: Screen::Loading, ..view(waiting()) };
    view.watches[0].1 = Freshness::Syncing;
    view
}

const fn shot(name: &'static str, sizes: &'static [(u16, u16)], take: fn((u16, u16)) -> TestConsole) -> Shot {
    Shot { name, sizes, take }
}

#[rustfmt::skip]
pub const SHOTS: &[Shot] = &[
    shot("overview", &[SMALL, MEDIUM], |size| TestConsole::new(size, overview())),
    shot("waiting", &[(60, 16), SMALL, MEDIUM], |size| TestConsole::new(size, view(waiting()))),
    shot("failed", &[SMALL, MEDIUM], |size| TestConsole::new(size, view(failed()))),
    shot("slow", &[SMALL, MEDIUM], |size| TestConsole::new(size, view(slow()))),
    shot("evidence", &[SMALL, MEDIUM], |size| after(size, view(slow()), |console| console.press("E"))),
    shot("approve_evidence", &[SMALL], |size| after(size, view(slow()), |console| {
        let mut plan = proposal(Verb::Approve, Vec::new());
        plan.signals = slow().evidence.signals;
        console.press("a").propose(plan)
    })),
    shot("running", &[SMALL, MEDIUM], |size| TestConsole::new(size, running(Verb::Replace, view(under_way(30))))),
    shot("five_thousand", &[SMALL, LARGE], |size| TestConsole::new(size, view(under_way(5000)))),
    shot("machines", &[SMALL, MEDIUM], |size| after(size, machines(), |console| console.press("j j ⏎"))),
    shot("idle_pool", &[SMALL], |size| TestConsole::new(size, view(idle_pool()))),
    shot("traffic", &[SMALL], |size| after(size, view(rollout("deploy", 3, |_| {})), |console| console.press("t"))),
    shot("traffic_card", &[MEDIUM], |size| TestConsole::new(size, view(rollout("deploy", 3, |_| {})))),
    shot("what_if", &[SMALL], |size| after(size, machines(), |console| console.press("j j w"))),
    shot("filter", &[SMALL], |size| after(size, view(waiting()), |console| console.press("/zone-b !01"))),
    shot("stale", &[SMALL], |size| after(size, view(waiting()), |console| console.show(stale()))),
    shot("loading", &[SMALL], |size| after(size, overview(), |console| console.press("j⏎").show(loading()))),
    shot("budgets", &[SMALL], |size| after(size, overview(), |console| console.press("b").show(budgets()))),
    shot("help", &[SMALL, MEDIUM], |size| after(size, overview(), |console| console.press("?"))),
    shot("details", &[SMALL], |size| after(size, view(failed()), |console| console.press("d"))),
    shot("revisions", &[SMALL], |size| after(size, view(waiting()), |console| console.press("v"))),
    shot("logs", &[SMALL], |size| after(size, view(failed()), logs)),
    shot("own_log", &[SMALL], |size| after(size, overview(), |console| console.press("L"))),
    shot("history", &[SMALL], |size| after(size, overview(), |console| console.press("H").send(Message::History(Ok(Vec::new()))))),
    shot("watches", &[SMALL], |size| after(size, overview(), |console| console.press(":watches⏎"))),
    shot("activity", &[SMALL], |size| after(size, view(waiting()), |console| {
        console.send(Message::Notice(notice(NoticeKind::Wait, "node-03 waits for PDB agent-budget"))).press("e")
    })),
    shot("output", &[SMALL], |size| after(size, view(waiting()), |console| {
        console.send(Message::Notice(notice(NoticeKind::Output, "node-01: 200 OK"))).press("c")
    })),
    shot("themes", &[SMALL], |size| after(size, overview(), |console| console.press(":theme⏎↓"))),
    shot("start", &[SMALL, MEDIUM], |size| after(size, view(waiting()), start)),
    shot("approve", &[SMALL, MEDIUM], |size| after(size, view(waiting()), |console| {
        console.press("a").propose(proposal(Verb::Approve, risks()))
    })),
    shot("refused", &[SMALL], |size| after(size, view(failed()), |console| {
        console.press("a").propose(proposal(Verb::Approve, vec![Finding::block(Code::CanaryFailed, "the canary failed")]))
    })),
    shot("delete", &[SMALL], |size| after(size, machines(), delete)),
    shot("widen", &[SMALL], |size| after(size, running(Verb::Approve, view(under_way(30))), |console| console.press("++"))),
    shot("quit", &[SMALL], |size| after(size, running(Verb::Approve, view(under_way(30))), |console| console.press("\x03"))),
];

#[test]
fn every_view_and_dialog_looks_as_it_did() {
    let mut settings = insta::Settings::new();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    for Shot { name, sizes, take } in SHOTS {
        let screens: Vec<_> =
            sizes.iter().map(|size| format!("{}x{}\n{}", size.0, size.1, take(*size).text())).collect();
        settings.bind(|| insta::assert_snapshot!(*name, screens.join("\n\n")));
    }
}

#[test]
fn ascii_mode_has_a_stand_in_for_every_symbol() {
    for Shot { name, take, .. } in SHOTS {
        for size in [SMALL, MEDIUM] {
            let mut buffer = take(size).terminal.backend().buffer().clone();
            crate::ui::ascii::redraw(&mut buffer);
            let left = buffer.content.iter().find(|cell| !cell.symbol().is_ascii());
            assert_eq!(left.map(|cell| cell.symbol()), None, "in {name}");
        }
    }
}
