//! The demo's guide, followed word for word on the real engine.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::{fixtures, harness::TestConsole};
use crate::{
    engine::View,
    ui::{
        app::{App, Effect, Message},
        appearance::Appearance,
        clock::DisplayClock,
        engine_client::EngineClient,
        screen_data::Session,
        theme::{Catalog, Depth},
    },
};

struct Tour {
    console: TestConsole,
    client: EngineClient,
}

impl Tour {
    /// Presses the keys, and lets the engine work until the screen has every one of `texts`.
    async fn step(&mut self, keys: &str, texts: &[&str]) {
        self.console.press(keys);
        let followed = async {
            loop {
                for effect in std::mem::take(&mut self.console.effects) {
                    if let Effect::Ask(command) = effect {
                        self.client.send(command);
                    }
                }
                let screen = self.console.text();
                if texts.iter().all(|text| screen.contains(text)) {
                    break;
                }
                self.console.send(self.client.next().await.unwrap());
            }
        };
        let outcome = tokio::time::timeout(Duration::from_secs(60), followed).await;
        assert!(outcome.is_ok(), "after {keys:?}, no {texts:?} in\n{}", self.console.text());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_guide_leads_through_an_approval_a_machine_and_an_abort_that_run_side_by_side() {
    let handle = fixtures::demo_engine();
    let appearance = Appearance::new(Catalog::default(), Depth::Full, None, false).unwrap();
    let app =
        App::new(Session::default(), appearance, DisplayClock::new(handle.now(), TimeZone::UTC), None, true);
    let mut console =
        TestConsole { app, effects: Vec::new(), ..TestConsole::new((120, 30), View::default()) };
    console.send(Message::Nothing);
    let mut tour = Tour { console, client: EngineClient::new(handle.clone(), None, Default::default()) };

    tour.step("", &["● live", "Select node-agent"]).await;
    tour.step("⏎", &["● live", "Press a, read the plan"]).await;
    tour.step("a", &["y confirm"]).await;
    tour.step("y", &["Watch the map fill", "p hold"]).await;

    tour.step("⎋/md search⏎", &["● live", "1 running", "select search"]).await;
    tour.step("⏎", &["● live", "Mark a Machine"]).await;
    tour.step(" ", &["1 marked", "fits"]).await;
    tour.step("x", &["Type delete, then enter"]).await;
    tour.step("delete⏎", &["Its node drains", "p hold"]).await;

    tour.step("⎋/log-shipper⏎", &["● live", "select log-shipper"]).await;
    tour.step("⏎", &["● live", "l shows why"]).await;
    tour.step("l", &["FATAL"]).await;
    tour.step("⎋U", &["y confirm"]).await;
    tour.step("y", &["That is done", "Complete"]).await;
    tour.step("⎋", &["That is the tour"]).await;
    tour.step(":ds dns-cache⏎", &["latency is worse", "✓ fine"]).await;
    tour.console.lacks("past the approval");
    tour.step("E", &["░░ old"]).await;
    tour.step("H", &["History"]).await;
    tour.step("/aborted⏎", &["aborted:"]).await;
    handle.shut_down().await;
}
