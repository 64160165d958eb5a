//! A longer text, laid out for a width: headings, labelled facts and hanging paragraphs.

use super::{
    display,
    styled_text::{StyledText, muted, plain, strong},
    theme::Role,
};
use crate::rollout::Finding;

const LABEL: usize = 12;

#[derive(Debug)]
pub struct Page {
    pub width: usize,
    pub lines: Vec<StyledText>,
}

impl Page {
    pub fn new(width: usize) -> Self {
        Self { width, lines: Vec::new() }
    }

    /// A blank line, unless there is one.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(StyledText::default());
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.text(strong(Role::Accent, title));
    }

    pub fn text(&mut self, text: StyledText) {
        self.lines.extend(text.wrap(self.width));
    }

    /// Wraps `text` clear of `prefix`.
    pub fn hanging(&mut self, prefix: StyledText, text: StyledText) {
        let indent = prefix.width();
        let mut prefix = Some(prefix);
        for line in text.wrap(self.width.saturating_sub(indent)) {
            self.lines.push(prefix.take().unwrap_or_else(|| plain(" ".repeat(indent))).then(line));
        }
    }

    /// Something that happened, after the time that it did.
    pub fn dated(&mut self, stamp: String, what: StyledText) {
        self.hanging(muted(stamp).plain("  "), what);
    }

    /// A label and its value. With no value, nothing is written.
    pub fn fact(&mut self, label: &str, value: StyledText) {
        if !value.is_empty() {
            self.hanging(muted(label).plain(" ").padded(LABEL), value);
        }
    }

    /// The room for a fact's value.
    pub fn fact_width(&self) -> usize {
        self.width.saturating_sub(LABEL)
    }

    /// A fact that is one of a list.
    pub fn item(&mut self, label: &str, value: StyledText) {
        self.hanging(muted(label).padded(LABEL).muted("· "), value);
    }

    pub fn finding(&mut self, finding: &Finding) {
        self.hanging(display::severity(finding.severity), display::prose(&finding.message));
    }
}
