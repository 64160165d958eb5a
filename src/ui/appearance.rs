//! The theme in use, fitted to this terminal.

use ratatui::style::{Color, Style};

use super::theme::{Catalog, Depth, Role, Shade, Theme};

#[derive(Debug)]
pub struct Appearance {
    catalog: Catalog,
    depth: Depth,
    /// `None` follows the terminal's background.
    chosen: Option<String>,
    pub theme: Theme,
    pub ascii: bool,
}

impl Appearance {
    pub fn new(catalog: Catalog, depth: Depth, chosen: Option<String>, ascii: bool) -> anyhow::Result<Self> {
        let theme = depth.fit(&catalog.load(chosen.as_deref())?);
        Ok(Self { catalog, depth, chosen, theme, ascii })
    }

    pub fn names(&self) -> Vec<String> {
        self.catalog.names()
    }

    pub fn chosen(&self) -> Option<&str> {
        self.chosen.as_deref()
    }

    /// Shows a theme until `revert`.
    pub fn preview(&mut self, name: &str) -> anyhow::Result<()> {
        self.theme = self.depth.fit(&self.catalog.load(Some(name))?);
        Ok(())
    }

    pub fn choose(&mut self, name: &str) -> anyhow::Result<()> {
        self.preview(name)?;
        self.chosen = Some(name.to_owned());
        Ok(())
    }

    /// A chosen file that no longer loads leaves the screen as it is.
    pub fn revert(&mut self) {
        if let Ok(theme) = self.catalog.load(self.chosen()) {
            self.theme = self.depth.fit(&theme);
        }
    }

    pub fn learn_background(&mut self, shade: Shade) {
        self.catalog.shade = Some(shade);
        self.revert();
    }

    /// Reverse video, so that it stands out even with no colour.
    pub fn badge(&self, color: Color) -> Style {
        Style::new().fg(self.depth.reduce(color)).bg(self.theme.color(Role::Background)).reversed().bold()
    }
}
