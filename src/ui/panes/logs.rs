//! One container's log.

use std::{collections::VecDeque, sync::Arc};

use ratatui::layout::Rect;

use crate::{
    cluster::LogRequest,
    model::{Name, Pod},
    ui::{
        canvas::{Canvas, padded},
        display,
        styled_text::{StyledText, muted, plain, styled},
        theme::Role,
        widgets::{Filter, Scroll},
    },
};

const MAX_LINES: usize = 5000;

#[derive(Debug)]
pub struct Logs {
    pub pod: Arc<Pod>,
    container: usize,
    previous: bool,
    lines: VecDeque<String>,
    /// Why no more will come.
    ended: Option<StyledText>,
    pub scroll: Scroll,
    filter: Filter,
    /// `lines`, filtered and wrapped to `width`.
    shown: VecDeque<StyledText>,
    width: usize,
}

impl Logs {
    /// Opens on the container that most needs a look.
    pub fn of(pod: Arc<Pod>) -> Self {
        let need = |at: &usize| {
            let container = &pod.containers[*at];
            (container.ready || container.restarts == 0, container.init)
        };
        let container = (0..pod.containers.len()).min_by_key(need).unwrap_or(0);
        Self {
            pod,
            container,
            previous: false,
            lines: VecDeque::default(),
            ended: None,
            scroll: Scroll::at_end(),
            filter: Filter::default(),
            shown: VecDeque::default(),
            width: 0,
        }
    }

    pub fn request(&self) -> LogRequest {
        LogRequest { pod: self.pod.meta.key.clone(), container: self.container(), previous: self.previous }
    }

    fn container(&self) -> Name {
        self.pod.containers.get(self.container).map(|container| container.name.clone()).unwrap_or_default()
    }

    pub fn next_container(&mut self) {
        self.container = (self.container + 1) % self.pod.containers.len().max(1);
        self.clear();
    }

    pub fn toggle_previous(&mut self) {
        self.previous = !self.previous;
        self.clear();
    }

    fn clear(&mut self) {
        (self.lines, self.shown, self.ended) = Default::default();
        self.scroll = Scroll::at_end();
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    pub fn set_filter(&mut self, filter: Filter) {
        (self.filter, self.width) = (filter, 0);
    }

    pub fn push(&mut self, line: String) {
        if self.lines.len() == MAX_LINES
            && let Some(oldest) = self.lines.pop_front()
        {
            let rows = self.rows(&oldest).len().min(self.shown.len());
            self.shown.drain(..rows);
            self.scroll.forget(rows);
        }
        self.shown.extend(self.rows(&line));
        self.lines.push_back(line);
    }

    pub fn end(&mut self, outcome: Result<(), String>) {
        self.ended = Some(outcome.map_or_else(
            |cause| styled(Role::Danger, format!("✗ {cause}")),
            |()| muted("The log has ended."),
        ));
    }

    fn rows(&self, line: &str) -> Vec<StyledText> {
        if self.width > 0 && self.filter.keeps([line]) { plain(line).hang(2, self.width) } else { Vec::new() }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let state = match (self.previous, self.scroll.following) {
            (true, _) => styled(Role::Warning, "previous run"),
            (false, true) => styled(Role::Good, "following"),
            (false, false) => muted("paused"),
        };
        let remark =
            StyledText::joined([self.filter.caption(self.shown.len(), self.lines.len()), state], "  ");
        let inside =
            canvas.panel(area, &format!("Logs of {} › {}", self.pod.meta.name(), self.container()), remark);
        let width = padded(inside).width.into();
        if self.width != width {
            self.width = width;
            self.shown = self.lines.iter().flat_map(|line| self.rows(line)).collect();
        }
        let ending = self.ended.as_ref().map(|why| why.wrap(width)).unwrap_or_default();
        let total = self.shown.len() + ending.len();
        let window = self.scroll.window(total, inside.height.into());
        canvas.scrollbar(inside, window.start, total);
        canvas.lines(padded(inside), self.shown.iter().chain(&ending).skip(window.start));
        if total == 0 {
            canvas.centred(
                inside,
                &if self.lines.is_empty() { muted("No lines yet.") } else { display::no_match("line") },
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_keeps_only_its_newest_lines() {
        let mut logs = Logs { width: 80, ..Logs::of(Arc::default()) };
        (0..MAX_LINES + 10).for_each(|number| logs.push(number.to_string()));
        assert_eq!((logs.lines.len(), logs.shown.len()), (MAX_LINES, MAX_LINES));
        assert_eq!(logs.shown[0].to_string(), "10");
    }
}
