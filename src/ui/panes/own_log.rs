//! rollgate's own log.

use std::fmt;

use ratatui::{layout::Rect, widgets::Widget};
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};
use tui_logger::{LevelFilter, TuiLoggerWidget, TuiTracingSubscriberLayer, TuiWidgetEvent, TuiWidgetState};

use crate::ui::{
    canvas::{Canvas, padded},
    styled_text::{StyledText, muted},
    theme::Role,
    widgets::Motion,
};

/// Starts collecting. Only our own lines are kept: libraries may log headers and bodies.
///
/// `tui_logger::init_logger` is left out on purpose. It adds only a thread that wakes a hundred times a
/// second to move lines along, and `draw` does that when there is someone to read them.
pub fn collect() {
    tui_logger::set_default_level(LevelFilter::Debug);
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
    // This fails only if the caller has its own subscriber, which then gets the lines.
    let _ = tracing_subscriber::registry().with(TuiTracingSubscriberLayer).with(ours).try_init();
}

#[derive(Default)]
pub struct OwnLog(TuiWidgetState);

impl OwnLog {
    pub fn go(&self, motion: Motion) {
        self.0.transition(match motion {
            Motion::Up | Motion::PageUp | Motion::Top => TuiWidgetEvent::PrevPageKey,
            Motion::Down | Motion::PageDown => TuiWidgetEvent::NextPageKey,
            Motion::Bottom => TuiWidgetEvent::EscapeKey,
        });
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        tui_logger::move_events();
        let inside = canvas.panel(area, "rollgate's log", StyledText::default());
        let theme = canvas.theme;
        TuiLoggerWidget::default()
            .state(&self.0)
            .style(theme.base())
            .style_error(theme.text_style(Role::Danger))
            .style_warn(theme.text_style(Role::Warning))
            .style_debug(theme.text_style(Role::Muted))
            .output_separator(' ')
            .output_target(false)
            .output_file(false)
            .output_line(false)
            .render(padded(inside), canvas.buffer);
        // The widget does not tell whether it had anything to draw.
        if inside.positions().all(|place| canvas.buffer[place].symbol() == " ") {
            canvas.centred(inside, &muted("Nothing yet. Writes, and trouble with watches, are logged here."));
        }
    }
}

impl fmt::Debug for OwnLog {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("OwnLog")
    }
}
