//! The loop: wait for something to happen, update, and draw if that changed anything.

use std::time::Duration;

use jiff::tz::TimeZone;
use tokio::time::{Instant, sleep_until};

use super::{
    Launch,
    app::{App, Effect, Message},
    appearance::Appearance,
    ascii,
    clock::DisplayClock,
    engine_client::EngineClient,
    panes::own_log,
    screen_data::Session,
    terminal::{Input, Inputs, Terminal},
    theme::{Catalog, Depth},
    widgets::Filter,
};
use crate::engine::Shutdown;

/// A change after a quiet spell is drawn at once. A stream of them is drawn this often.
const BUSY_FRAME: Duration = Duration::from_millis(30);

pub async fn run(launch: Launch, shutdown: Shutdown) -> anyhow::Result<()> {
    let Launch { handle, defaults, target, filter, namespace, labels, options, contexts, guide, playbook } =
        launch;
    let ascii = defaults.ascii || ascii::locale_needs_it();
    let appearance =
        Appearance::new(Catalog::on_this_machine(), Depth::detect(), defaults.theme.clone(), ascii)?;
    let (contexts, connect) = contexts.unzip();
    let session = Session {
        namespace,
        labels,
        contexts: contexts.unwrap_or_default(),
        ..Session::of(&handle, &defaults, options)?
    };
    let mut app =
        App::new(session, appearance, DisplayClock::new(handle.now(), TimeZone::system()), target, guide);
    filter.into_iter().for_each(|text| app.set_filter(Filter::new(&text)));
    playbook.iter().for_each(|conductor| app.show_playbook(conductor.playbook().clone()));
    own_log::collect();

    let mut client = match playbook {
        Some(conductor) => EngineClient::of_playbook(handle, conductor, shutdown.clone()),
        None => EngineClient::new(handle, connect, shutdown.clone()),
    };
    shutdown.listen()?;
    let mut terminal = Terminal::open()?;
    let mut inputs = Input::listen()?;
    let ended = event_loop(&mut app, &mut client, &mut terminal, &mut inputs, &shutdown).await;
    // First, since giving the terminal back may block.
    shutdown.request();
    terminal.close();
    Terminal::print_lines(&app.exit_messages());
    // A server that does not answer must not hold up the shell: a Lease that is not released lapses.
    tokio::select! {
        () = shutdown.completed() => {}
        () = shutdown.forced() => {}
    }
    ended
}

async fn event_loop(
    app: &mut App,
    client: &mut EngineClient,
    terminal: &mut Terminal,
    inputs: &mut Inputs,
    shutdown: &Shutdown,
) -> anyhow::Result<()> {
    let mut due = Instant::now();
    let mut next_update = Instant::now();
    let mut effects = app.update(Message::Nothing);
    // The demo loads in a moment. Shown half loaded, its first key would miss the row that the guide names.
    let mut is_held_back = app.has_guide();
    loop {
        for effect in effects {
            match effect {
                Effect::Quit => {
                    shutdown.interrupt();
                    return Ok(());
                }
                Effect::Suspend => terminal.suspend()?,
                Effect::Alert(message) => terminal.alert(&message),
                Effect::Ask(command) => client.send(command),
            }
        }
        is_held_back &= app.is_waiting();
        if !is_held_back && due <= Instant::now() {
            app.shared.clock.now = client.now();
            terminal.draw(|frame| app.draw(frame))?;
            due = Instant::now() + app.shared.clock.take_redraw_delay();
        }
        let (message, wanted_by) = tokio::select! {
            biased;
            () = shutdown.requested() => return Ok(()),
            input = inputs.recv(), if !is_held_back => {
                // Draw the engine's response to a key at once too, without throttling.
                next_update = Instant::now();
                (match input {
                    Some(Input::Events(events)) => Message::Events(events),
                    Some(Input::Background(shade)) => Message::Background(shade),
                    Some(Input::Resumed) => terminal.retake().map(|()| Message::Nothing)?,
                    Some(Input::Closed) | None => return Ok(()),
                }, next_update)
            }
            message = client.next() => {
                let message = message?;
                let now = Instant::now();
                if next_update <= now || app.is_waiting() {
                    next_update = now + BUSY_FRAME;
                    (message, now)
                } else {
                    (message, next_update)
                }
            }
            () = sleep_until(due), if !is_held_back => (Message::Nothing, due),
        };
        app.shared.clock.now = client.now();
        effects = app.update(message);
        due = due.min(wanted_by);
    }
}
