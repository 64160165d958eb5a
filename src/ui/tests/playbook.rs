//! A playbook's grid.

use std::sync::Arc;

use super::harness::TestConsole;
use crate::{
    conductor::Board,
    engine::View,
    playbook::{
        Approving, Playbook,
        Standing::{self, *},
        fixtures::{playbook, readings, step},
    },
    ui::{app::Message, engine_client::EngineCommand, keys::KeyAction},
};

fn console(size: (u16, u16), playbook: &Playbook, standings: &[Standing]) -> TestConsole {
    let mut console = TestConsole::new(size, View::default());
    console.app.show_playbook(playbook.clone());
    console.send(Message::Board(Arc::new(Board {
        readings: readings(playbook, standings),
        ..Board::default()
    })));
    console
}

#[test]
fn the_grid_says_what_happens_and_what_comes_next() {
    let console = console((80, 24), &playbook([Approving::Auto, Approving::Manual]), &[Done, Done, AtGate]);
    insta::assert_snapshot!(console.text());
}

#[test]
fn every_leg_of_a_large_playbook_can_be_reached_at_any_size() {
    let mut playbook = playbook([Approving::Manual; 2]);
    playbook.steps.extend((0..12).map(|number| step(&format!("sts/db-{number}"), Default::default())));
    playbook.stages[1].contexts = (0..19)
        .map(|number| format!("arn:aws:eks:eu-west-1:123456789012:cluster/\x1b[2Jprod-{number}"))
        .collect();
    for size in [(44, 12), (80, 24), (200, 50)] {
        let mut console = console(size, &playbook, &[Unreachable, Failed]);
        console
            .press("G")
            .press(&"→".repeat(20))
            .sees("db-11")
            .sees("-18")
            .sees("▸ ○ pending")
            .lacks("\x1b")
            .press("⏎");
        assert!(matches!(console.engine_commands().last(), Some(EngineCommand::Visit(279, KeyAction::Open))));
    }
}
