//! Finds a theme by name or path: the user's own, a built-in one, or a k9s skin.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use etcetera::BaseStrategy;
use ratatui::style::Color;

use super::{Role, Theme, file, skin};
use crate::{files, model::text};

const AUTO: &str = "auto";
const TERMINAL: &str = include_str!("../../../themes/terminal.toml");
const BUILT_IN: [(&str, &str); 8] = [
    ("dark", include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    ("terminal", TERMINAL),
    ("high-contrast", include_str!("../../../themes/high-contrast.toml")),
    ("colorblind", include_str!("../../../themes/colorblind.toml")),
    ("catppuccin", include_str!("../../../themes/catppuccin.toml")),
    ("gruvbox", include_str!("../../../themes/gruvbox.toml")),
    ("nord", include_str!("../../../themes/nord.toml")),
];

/// The terminal's background.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shade {
    Dark,
    Light,
}

impl Shade {
    /// From `$COLORFGBG`, which some terminals set to the palette indexes of their text and background.
    fn hinted(colors: &str) -> Option<Self> {
        Some(if matches!(colors.rsplit(';').next()?.parse().ok()?, 7_u8 | 9..=15) {
            Self::Light
        } else {
            Self::Dark
        })
    }
}

#[derive(Debug, Default)]
pub struct Catalog {
    pub own_folder: Option<PathBuf>,
    pub skin_folder: Option<PathBuf>,
    /// Until the terminal tells, `auto` is the terminal's own sixteen colours.
    pub shade: Option<Shade>,
}

pub(super) fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(name, _)| *name)
}

pub(super) fn built_in(name: &str) -> Option<Theme> {
    file::parse(BUILT_IN.iter().find(|(known, _)| *known == name)?.1, Theme::default()).ok()
}

impl Catalog {
    pub fn on_this_machine() -> Self {
        let folder = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let native = || {
            let base = etcetera::base_strategy::choose_native_strategy().ok()?;
            Some(if cfg!(target_os = "macos") { base.data_dir() } else { base.config_dir() })
        };
        let k9s =
            folder("K9S_CONFIG_DIR").or_else(|| Some(folder("XDG_CONFIG_HOME").or_else(native)?.join("k9s")));
        Self {
            own_folder: files::config_dir().map(|folder| folder.join("themes")),
            skin_folder: k9s.map(|folder| folder.join("skins")),
            shade: env::var("COLORFGBG").ok().as_deref().and_then(Shade::hinted),
        }
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = [AUTO].into_iter().chain(built_in_names()).map(str::to_owned).collect();
        let found: Vec<_> = self.files().map(|(name, _)| name).filter(|name| !names.contains(name)).collect();
        names.extend(found);
        names
    }

    fn files(&self) -> impl Iterator<Item = (String, PathBuf)> {
        let folders = [(&self.own_folder, "", false), (&self.skin_folder, "k9s:", true)];
        folders.into_iter().flat_map(|(folder, prefix, skins)| {
            let entries = folder.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
            let mut paths: Vec<_> =
                entries.filter(|path| is_skin(path) || !skins && has_extension(path, "toml")).collect();
            paths.sort();
            paths
                .into_iter()
                .filter_map(move |path| Some((format!("{prefix}{}", path.file_stem()?.to_str()?), path)))
        })
    }

    /// A theme that keeps the terminal's background brings its own to a terminal of the other shade.
    fn with_own_background(&self, mut theme: Theme, name: &str) -> Theme {
        let (background, text) = match (name, self.shade) {
            ("light", Some(Shade::Dark)) => (0xff_ff_ff, 0x1f_23_28),
            ("dark", Some(Shade::Light)) => (0x14_17_1f, 0xdd_e1_e9),
            _ => return theme,
        };
        theme.set(Role::Background, Color::from_u32(background));
        theme.set(Role::Text, Color::from_u32(text));
        theme
    }

    /// `None` is `auto`.
    pub fn load(&self, name: Option<&str>) -> anyhow::Result<Theme> {
        let name = match (name.unwrap_or(AUTO), self.shade) {
            (AUTO, Some(Shade::Dark)) => "dark",
            (AUTO, Some(Shade::Light)) => "light",
            (AUTO, None) => "terminal",
            (name, _) => name,
        };
        if let Some((_, path)) = self.files().find(|(known, _)| known == name) {
            return read(&path);
        }
        match built_in(name) {
            Some(theme) => Ok(self.with_own_background(theme, name)),
            None if name.contains(['/', '.']) => read(Path::new(name)),
            None => {
                let names = self.names();
                let near = text::near(name, names.iter().map(String::as_str)).join(", ");
                Err(anyhow!("there is no theme {name:?}; try {near}, or the path of a theme or a k9s skin"))
            }
        }
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn is_skin(path: &Path) -> bool {
    has_extension(path, "yaml") || has_extension(path, "yml")
}

fn read(path: &Path) -> anyhow::Result<Theme> {
    let source = files::read_text(path)?;
    let fallback = file::parse(TERMINAL, Theme::default())?;
    if !is_skin(path) {
        let located = |mistake| anyhow!("{}", text::printable(&format!("{}, {mistake}", path.display())));
        return file::parse(&source, fallback).map_err(located);
    }
    let skin = files::parse_yaml(path, &source)?.first().and_then(|skin| skin::convert(skin, fallback));
    skin.with_context(|| {
        format!("{}, line 1: a k9s skin keeps its colours under the key `k9s`", path.display())
    })
}
