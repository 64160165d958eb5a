//! Short titled texts, stacked in one frame.

use ratatui::layout::Rect;

use crate::ui::{
    canvas::{Canvas, cells, padded, take_top},
    styled_text::{StyledText, strong},
    theme::Role,
};

#[derive(Debug)]
pub struct Card {
    pub title: String,
    pub remark: StyledText,
    /// Most needed first: a card that is short of room loses its end.
    pub lines: Vec<StyledText>,
}

impl Card {
    pub fn new(title: impl Into<String>, remark: StyledText, lines: Vec<StyledText>) -> Self {
        Self { title: title.into(), remark, lines }
    }

    /// The width of a card's lines in a frame this wide.
    pub fn room(frame: Rect) -> usize {
        usize::from(frame.width).saturating_sub(4)
    }

    pub fn stack(canvas: &mut Canvas, area: Rect, cards: Vec<Self>) {
        let mut inside = canvas.panel(area, "", StyledText::default());
        let wanted: Vec<_> = cards.iter().map(|card| card.lines.len()).collect();
        let heights = share_out(&wanted, inside.height.into());
        let spare = usize::from(inside.height).saturating_sub(heights.iter().sum());
        let air = usize::from(spare + 2 >= 2 * heights.len());
        for (at, (mut card, height)) in cards.into_iter().zip(heights).enumerate() {
            let title = strong(Role::Accent, card.title);
            match at {
                0 => canvas.caption(padded(area), title, card.remark),
                _ => canvas.divider(take_top(&mut inside, 1), title, card.remark),
            }
            // The sign that there is more never takes the place of a figure.
            if card.lines.len() > height
                && height > 2
                && card.lines[height - 1].width() + 2 <= Self::room(area)
            {
                card.lines[height - 1] = std::mem::take(&mut card.lines[height - 1]).muted(" …");
            }
            canvas.lines(padded(take_top(&mut inside, cells(height))), &card.lines);
            take_top(&mut inside, cells(air));
        }
    }
}

/// The lines that each card gets. Those that cannot have two are left out, the last first.
fn share_out(wanted: &[usize], mut room: usize) -> Vec<usize> {
    let mut heights = Vec::new();
    for wanted in wanted {
        let least = 2.min(*wanted);
        let divider = usize::from(!heights.is_empty());
        let Some(left) = room.checked_sub(least + divider) else { break };
        heights.push(least);
        room = left;
    }
    while let Some(shortest) =
        (0..heights.len()).filter(|at| heights[*at] < wanted[*at]).min_by_key(|at| heights[*at])
        && room > 0
    {
        heights[shortest] += 1;
        room -= 1;
    }
    heights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_card_does_not_push_out_the_next() {
        assert_eq!(share_out(&[50, 3, 9], 16), [6, 3, 5]);
        assert_eq!(share_out(&[50, 3, 9], 6), [3, 2]);
    }
}
