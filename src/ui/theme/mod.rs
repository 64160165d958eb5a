//! Colours, named by what they mean.

mod catalog;
mod depth;
mod file;
mod skin;
#[cfg(test)]
mod tests;

use std::str::FromStr;

pub use catalog::{Catalog, Shade};
pub use depth::Depth;
use ratatui::style::{Color, Modifier, Style};
use strum::EnumCount;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumCount,
    strum::EnumIter,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Background,
    #[default]
    Text,
    Muted,
    Border,
    /// Titles and keys.
    Accent,
    /// Behind the selected row. The terminal's own colour means reverse video.
    Selection,
    /// On the selected row. The terminal's own colour leaves each cell as it was.
    SelectionText,
    Mark,
    Old,
    New,
    Busy,
    Good,
    Warning,
    Danger,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Theme([Color; Role::COUNT]);

impl Theme {
    pub fn color(&self, role: Role) -> Color {
        self.0[role as usize]
    }

    fn set(&mut self, role: Role, color: Color) {
        self.0[role as usize] = color;
    }

    /// What an empty cell looks like.
    pub fn base(&self) -> Style {
        Style::new().fg(self.color(Role::Text)).bg(self.color(Role::Background))
    }

    pub fn text_style(&self, role: Role) -> Style {
        match (role, self.color(role)) {
            (Role::Muted | Role::Border, Color::Reset) => Style::new().fg(Color::Reset).dim(),
            (_, color) => Style::new().fg(color),
        }
    }

    /// Laid over the selected row.
    pub fn selection(&self) -> Style {
        let plain = Style::new().remove_modifier(Modifier::DIM);
        match (self.color(Role::Selection), self.color(Role::SelectionText)) {
            (Color::Reset, _) => plain.fg(self.color(Role::Text)).reversed(),
            (behind, Color::Reset) => plain.bg(behind),
            (behind, text) => plain.bg(behind).fg(text),
        }
    }
}

/// Reads `default`, one of the terminal's sixteen names, a palette index, `#rrggbb` or a web name.
pub fn parse_color(text: &str) -> Option<Color> {
    match text.trim() {
        "default" => Some(Color::Reset),
        text => Color::from_str(text).ok().or_else(|| web_color(text)),
    }
}

fn web_color(text: &str) -> Option<Color> {
    let rgba = color::parse_color(text).ok()?.to_alpha_color::<color::Srgb>().to_rgba8();
    Some(if rgba.a == 0 { Color::Reset } else { Color::Rgb(rgba.r, rgba.g, rgba.b) })
}
