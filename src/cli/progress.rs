//! Progress on stderr: a bar with an estimate on a terminal, and plain lines in a pipe.

use std::{io::IsTerminal, time::Duration};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::warn;
use crate::{
    engine::{Notice, NoticeKind, OperationView},
    model::text,
};

pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new() -> Self {
        let bar = || {
            let style = ProgressStyle::with_template("{spinner} {bar:24} {pos}/{len} {elapsed} {wide_msg}");
            let bar = ProgressBar::new(0).with_style(style.unwrap_or(ProgressStyle::default_bar()));
            bar.enable_steady_tick(Duration::from_millis(250));
            bar.with_finish(ProgressFinish::AndClear)
        };
        Self(std::io::stderr().is_terminal().then(bar))
    }

    pub fn line(&self, line: &str) {
        match &self.0 {
            Some(bar) => bar.suspend(|| warn(line)),
            None => warn(line),
        }
    }

    pub fn tell(&self, notice: &Notice) {
        let time = notice.at.to_zoned(jiff::tz::TimeZone::system());
        let what = text::printable(&notice.text);
        let time = time.strftime("%H:%M:%S");
        match notice.kind {
            NoticeKind::Step => self.line(&format!("{time} {what}")),
            NoticeKind::Wait => self.line(&format!("{time} ... {what}")),
            NoticeKind::Output => self.line(&format!("{time} | {what}")),
            // The bell, then a desktop notification where the terminal has them.
            NoticeKind::Alert(alert) if self.0.is_some() => {
                let ring = format!(
                    "\x07\x1b]9;rollgate: {} {alert}\x1b\\",
                    text::printable(&notice.target.to_string())
                );
                let _ = std::io::Write::write_all(&mut std::io::stderr(), ring.as_bytes());
            }
            NoticeKind::Alert(_) | NoticeKind::Stopped => {}
        }
    }

    pub fn show(&self, operation: &OperationView) {
        let Some(bar) = &self.0 else { return };
        bar.set_length(operation.planned as u64);
        bar.set_position(operation.done as u64);
        let estimate = operation.estimate.map(|left| format!("about {} left", text::duration(left)));
        let parts: Vec<_> = estimate.into_iter().chain(operation.waits.first().cloned()).collect();
        bar.set_message(text::printable(&parts.join("; ")).into_owned());
    }
}
