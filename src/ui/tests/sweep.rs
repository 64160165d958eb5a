//! No size and no sequence of keys makes the console panic, or write unasked.

use crossterm::event::{Event, MouseButton, MouseEventKind};

use super::{
    fixtures::*,
    harness::{TestConsole, key, mouse},
    screens::SHOTS,
};
use crate::{engine::View, kinds::Verb, ui::app::Message};

#[test]
fn every_screen_survives_every_small_size_and_recovers() {
    for shot in SHOTS {
        let mut console = (shot.take)((80, 24));
        for (width, height) in
            [(0, 0), (1, 1), (2, 40), (43, 12), (44, 12), (45, 13), (50, 18), (112, 12), (112, 21), (300, 1)]
        {
            console.resize(width, height);
        }
        console.resize(30, 5).sees("too small").resize(80, 24).sees("prod-eu-1").lacks("too small");
    }
}

#[test]
fn random_keys_clicks_sizes_and_views_never_panic_and_never_write_without_a_yes() {
    let keys: Vec<_> = "sax+-URDu mMXoOldvwetcjkgG⏎⏎/⎋⎋⎋qnbHL:?fP⇥⇤⌫↓⇟\0\x06\x02한1%,".chars().collect();
    let views: [fn() -> View; 7] = [
        overview,
        budgets,
        || view(failed()),
        || view(rollout("ds", 0, |_| {})),
        || with_what_if(view(rollout("ds", 2, |rollout| rollout.revisions.clear()))),
        || running(Verb::Replace, view(under_way(30))),
        View::default,
    ];
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut console = TestConsole::new((80, 24), view(waiting()));
        println!("seed {seed}");
        let mut chances_to_write = 0;
        for _ in 0..250 {
            let click = mouse(MouseEventKind::Down(MouseButton::Left), random.u16(..130), random.u16(..40));
            match random.u8(..20) {
                0 => console.resize(random.u16(30..130), random.u16(8..40)),
                1 | 2 => console.show(views[random.usize(..views.len())]()),
                3 => {
                    console.propose(proposal(Verb::Approve, if random.bool() { risks() } else { Vec::new() }))
                }
                4 => console.send(Message::Events(vec![click])),
                5 => console.send(Message::Events(vec![Event::Paste("y\ndelete\n\x1b[2J".into())])),
                6 => console.press("⎋⎋:ds ops/agent⏎").show(view(waiting())),
                7 => console
                    .press("⎋⎋:ds ops/agent⏎")
                    .show(view(waiting()))
                    .press("a")
                    .propose(proposal(Verb::Approve, Vec::new())),
                _ => console.send(Message::Events(vec![key(keys[random.usize(..keys.len())])])),
            };
            chances_to_write += usize::from(console.text().contains("y confirm"));
        }
        assert!(chances_to_write > 10, "seed {seed} hardly met a plan that could be confirmed");
        assert_eq!(console.executed(), 0, "seed {seed}");
    }
}
