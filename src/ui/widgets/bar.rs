//! Bars made of text.

use crate::ui::{styled_text::StyledText, theme::Role};

/// Shares `width` cells among the parts. A part that is not empty always shows.
pub fn bar(parts: &[(usize, Role, &str)], width: usize) -> StyledText {
    let mut left: usize = parts.iter().map(|(count, ..)| count).sum();
    let mut waiting = parts.iter().filter(|(count, ..)| *count > 0).count();
    let mut drawn = StyledText::default();
    let mut room = width;
    for (count, role, symbol) in parts.iter().filter(|(count, ..)| *count > 0) {
        waiting -= 1;
        let share = ((count * room + left / 2) / left).max(1).min(room.saturating_sub(waiting));
        drawn = drawn.and(*role, symbol.repeat(share));
        (left, room) = (left - count, room - share);
    }
    drawn.and(Role::Border, "╌".repeat(room))
}

pub fn progress(done: usize, total: usize, role: Role, width: usize) -> StyledText {
    bar(&[(done.min(total), role, "━"), (total.saturating_sub(done), Role::Border, "╌")], width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_is_neither_empty_nor_full_until_it_is() {
        let drawn = [0, 1, 2500, 4999, 5000].map(|done| progress(done, 5000, Role::New, 4).to_string());
        assert_eq!(drawn, ["╌╌╌╌", "━╌╌╌", "━━╌╌", "━━━╌", "━━━━"]);
        assert_eq!(progress(0, 0, Role::New, 2).to_string(), "╌╌");
    }
}
