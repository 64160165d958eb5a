//! A line of text whose parts each have a `Role`. The theme gives the colours when it is drawn.

use std::{borrow::Cow, fmt, mem};

use super::{fit, theme::Role};
use crate::model::text::printable;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StyledText(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub text: String,
    pub role: Role,
    pub bold: bool,
}

pub fn styled(role: Role, text: impl Into<String>) -> StyledText {
    StyledText::default().and(role, text)
}

pub fn plain(text: impl Into<String>) -> StyledText {
    styled(Role::Text, text)
}

pub fn muted(text: impl Into<String>) -> StyledText {
    styled(Role::Muted, text)
}

pub fn strong(role: Role, text: impl Into<String>) -> StyledText {
    StyledText::default().strong(role, text)
}

impl StyledText {
    /// All text enters here, so nothing from the cluster reaches the terminal as a control character.
    fn with(mut self, role: Role, bold: bool, text: String) -> Self {
        let text = if let Cow::Owned(cleaned) = printable(&text) { cleaned } else { text };
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if (last.role, last.bold) == (role, bold) => last.text.push_str(&text),
            _ => self.0.push(Piece { text, role, bold }),
        }
        self
    }

    pub fn and(self, role: Role, text: impl Into<String>) -> Self {
        self.with(role, false, text.into())
    }

    pub fn plain(self, text: impl Into<String>) -> Self {
        self.and(Role::Text, text)
    }

    pub fn muted(self, text: impl Into<String>) -> Self {
        self.and(Role::Muted, text)
    }

    pub fn strong(self, role: Role, text: impl Into<String>) -> Self {
        self.with(role, true, text.into())
    }

    pub fn then(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    /// Text in which keys and commands stand in backticks.
    pub fn highlight_keys(text: &str) -> Self {
        if text.matches('`').count() % 2 == 1 {
            return plain(text);
        }
        let parts = text.split('`').zip([false, true].into_iter().cycle());
        parts.fold(Self::default(), |all, (part, key)| {
            all.with(if key { Role::Accent } else { Role::Text }, key, part.into())
        })
    }

    /// Joins those of `parts` that are not empty.
    pub fn joined(parts: impl IntoIterator<Item = Self>, between: &str) -> Self {
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        parts.reduce(|all, part| all.muted(between).then(part)).unwrap_or_default()
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|piece| fit::width(&piece.text)).sum()
    }

    pub fn padded(self, width: usize) -> Self {
        let gap = width.saturating_sub(self.width());
        self.plain(" ".repeat(gap))
    }

    /// Cuts the end off.
    pub fn cut(self, mut room: usize) -> Self {
        let mut kept = Self::default();
        for Piece { text, role, bold } in self.0 {
            kept = kept.with(role, bold, fit::end(&text, room).into_owned());
            room = room.saturating_sub(fit::width(&text));
        }
        kept
    }

    pub fn first_word(mut self) -> Self {
        self.0.truncate(1);
        self.0
            .iter_mut()
            .for_each(|piece| piece.text.truncate(piece.text.find(' ').unwrap_or(piece.text.len())));
        self
    }

    /// Shortens the last piece, which holds a name, so that the whole fits.
    pub fn cut_name(mut self, shared: fit::CommonAffixes, room: usize) -> Self {
        let excess = self.width().saturating_sub(room);
        if let Some(last) = self.0.last_mut().filter(|_| excess > 0) {
            last.text = shared.cut(&last.text, fit::width(&last.text).saturating_sub(excess)).into_owned();
        }
        self
    }

    /// Breaks at spaces, and inside a word only when it is longer than a line.
    pub fn wrap(&self, room: usize) -> Vec<Self> {
        self.hang(0, room)
    }

    /// Wraps, and cuts what goes beyond `most` lines.
    pub fn wrap_within(&self, room: usize, most: usize) -> Vec<Self> {
        let mut lines = self.wrap(room);
        if lines.len() > most {
            let rest = lines.split_off(most.saturating_sub(1));
            lines.push(Self::joined(rest, " ").cut(room));
        }
        lines
    }

    /// Wraps, and indents every line but the first.
    pub fn hang(&self, indent: usize, room: usize) -> Vec<Self> {
        if self.width() <= room {
            return vec![self.clone()];
        }
        // Two cells always remain, so that the widest character makes progress.
        let (room, indent) = (room.max(2), indent.min(room / 2).min(room.saturating_sub(2)));
        let mut lines = Vec::new();
        let mut line = Self::default();
        let mut used = 0;
        for piece in &self.0 {
            for mut word in piece.text.split_inclusive(' ') {
                while used + fit::width(word.trim_end()) > room && !word.trim_end().is_empty() {
                    if fit::width(word.trim_end()) > room - indent {
                        let start = fit::head(word, room.saturating_sub(used));
                        if start.is_empty() && used <= indent {
                            break;
                        }
                        line = line.with(piece.role, piece.bold, start.to_owned());
                        word = &word[start.len()..];
                    }
                    lines.push(mem::replace(&mut line, plain(" ".repeat(indent))).trimmed());
                    used = indent;
                }
                line = line.with(piece.role, piece.bold, word.to_owned());
                used += fit::width(word);
            }
        }
        lines.push(line.trimmed());
        lines
    }

    fn trimmed(mut self) -> Self {
        while let Some(last) = self.0.last_mut() {
            last.text.truncate(last.text.trim_end().len());
            if !last.text.is_empty() {
                break;
            }
            self.0.pop();
        }
        self
    }
}

impl fmt::Display for StyledText {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|piece| f.write_str(&piece.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &StyledText, indent: usize, room: usize) -> Vec<String> {
        text.hang(indent, room).iter().map(StyledText::to_string).collect()
    }

    #[test]
    fn wrapping_breaks_at_spaces_and_hangs() {
        let text = styled(Role::Danger, "✗ ").plain("the pod cannot be pulled");
        assert_eq!(lines(&text, 2, 12), ["✗ the pod", "  cannot be", "  pulled"]);
    }

    #[test]
    fn a_word_longer_than_the_line_is_split_and_nothing_is_lost() {
        assert_eq!(lines(&plain("at sha256:0123456789"), 0, 8), ["at sha25", "6:012345", "6789"]);
        assert_eq!(lines(&plain("한국어"), 4, 0), ["한", "국", "어"]);
    }

    #[test]
    fn control_characters_are_dropped() {
        assert_eq!(plain("a\x1b]0;title\x07b").to_string(), "a]0;titleb");
    }
}
