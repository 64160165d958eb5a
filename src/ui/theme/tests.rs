use std::fs;

use strum::IntoEnumIterator;

use super::{depth::palette_rgb, *};

const SIGNALS: [Role; 5] = [Role::New, Role::Busy, Role::Good, Role::Warning, Role::Danger];

fn rgb(color: Color) -> Option<[u8; 3]> {
    match color {
        Color::Rgb(r, g, b) => Some([r, g, b]),
        Color::Indexed(index) => Some(palette_rgb(index)),
        _ => None,
    }
}

/// WCAG's ratio.
fn contrast(a: [u8; 3], b: [u8; 3]) -> f32 {
    let [a, b] = [a, b].map(|[r, g, b]| color::OpaqueColor::from_rgb8(r, g, b).relative_luminance() + 0.05);
    a.max(b) / a.min(b)
}

/// The theme's own background, or those of the terminals that it is meant for.
fn backgrounds(name: &str, theme: &Theme) -> Vec<[u8; 3]> {
    match (rgb(theme.color(Role::Background)), name) {
        (Some(own), _) => vec![own],
        (None, "light") => vec![[0xff; 3], [0xfd, 0xf6, 0xe3]],
        (None, _) => vec![[0; 3], [0x28, 0x2c, 0x34], [0x00, 0x2b, 0x36], [0x30, 0x0a, 0x24]],
    }
}

fn load(file: &str, text: &str) -> Result<Theme, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(file);
    fs::write(&path, text).unwrap();
    let folder = format!("{}/", folder.path().display());
    Catalog::default().load(path.to_str()).map_err(|error| error.to_string().replace(&folder, ""))
}

#[test]
fn every_built_in_theme_is_readable_on_its_background_and_its_selection() {
    let inks = Role::iter().filter(|role| {
        !matches!(role, Role::Background | Role::Border | Role::Selection | Role::SelectionText)
    });
    let mut faint = Vec::new();
    for name in catalog::built_in_names() {
        let least = if name == "high-contrast" { 7.0 } else { 4.5 };
        for (depth, least) in [(Depth::Full, least), (Depth::Palette, least * 0.85)] {
            let theme = depth.fit(&catalog::built_in(name).unwrap());
            for role in inks.clone() {
                let Some(text_style) = rgb(theme.color(role)) else { continue };
                let selected = rgb(theme.color(Role::Selection))
                    .map(|behind| (rgb(theme.color(Role::SelectionText)).unwrap_or(text_style), behind));
                let pairs =
                    backgrounds(name, &theme).into_iter().map(|behind| (text_style, behind)).chain(selected);
                let ratios = pairs
                    .map(|(text_style, behind)| contrast(text_style, behind))
                    .filter(|ratio| *ratio < least);
                faint.extend(ratios.map(|ratio| format!("{name} {role} in {depth:?}: {ratio:.1}")));
            }
        }
    }
    assert!(faint.is_empty(), "{faint:#?}");
}

#[test]
fn every_built_in_theme_is_readable_on_a_terminal_of_either_shade() {
    for (shade, own_text, own_background) in
        [(Shade::Dark, [0xee; 3], [0; 3]), (Shade::Light, [0; 3], [0xff; 3])]
    {
        for name in catalog::built_in_names().filter(|name| *name != "terminal") {
            let theme = Catalog { shade: Some(shade), ..Catalog::default() }.load(Some(name)).unwrap();
            let seen = |role, own| rgb(theme.color(role)).unwrap_or(own);
            let text = seen(Role::Text, own_text);
            let background = seen(Role::Background, own_background);
            let selected = contrast(seen(Role::SelectionText, text), seen(Role::Selection, background));
            assert!(
                selected.min(contrast(seen(Role::Muted, text), background)) >= 4.5,
                "{name} on {shade:?}"
            );
        }
    }
}

#[test]
fn the_colorblind_theme_keeps_good_warning_and_danger_apart_without_red_and_green() {
    let theme = catalog::built_in("colorblind").unwrap();
    let seen = [Role::Good, Role::Warning, Role::Danger].map(|role| {
        let [r, g, b] = rgb(theme.color(role)).unwrap().map(f32::from);
        [0.3 * r + 0.7 * g, b]
    });
    for (a, b) in [(0, 1), (0, 2), (1, 2)] {
        assert!((seen[a][0] - seen[b][0]).hypot(seen[a][1] - seen[b][1]) > 90.0, "{seen:?}");
    }
}

#[test]
fn the_default_keeps_the_terminals_own_text_and_background() {
    for shade in [None, Some(Shade::Dark), Some(Shade::Light)] {
        let theme = Catalog { shade, ..Catalog::default() }.load(None).unwrap();
        assert_eq!([Role::Text, Role::Background].map(|role| theme.color(role)), [Color::Reset; 2]);
    }
}

#[test]
fn sixteen_colours_keep_each_signals_hue_and_no_colour_keeps_the_selection() {
    for name in ["dark", "light", "catppuccin"] {
        let theme = catalog::built_in(name).unwrap();
        let hues = SIGNALS.map(|role| Depth::Sixteen.fit(&theme).color(role));
        assert_eq!(
            hues,
            [Color::LightBlue, Color::Magenta, Color::Green, Color::Yellow, Color::Red],
            "{name}"
        );
        assert!(Depth::Monochrome.fit(&theme).selection().has_modifier(Modifier::REVERSED));
    }
}

#[test]
fn a_theme_takes_what_it_leaves_out_from_its_base() {
    let text = "\u{feff}version = 1\r\nbase = 'nord'\r\n[colors]\r\ngood = '#0f0'\r\nnew = 33\r\n";
    let theme = load("mine.toml", text).unwrap();
    let nord = catalog::built_in("nord").unwrap();
    let colors = [Role::Good, Role::New, Role::Danger].map(|role| theme.color(role));
    assert_eq!(colors, [Color::Rgb(0, 255, 0), Color::Indexed(33), nord.color(Role::Danger)]);
}

#[test]
fn a_mistake_is_named_by_file_line_and_key() {
    for (text, start) in [
        (
            "version = 1\n[colors]\n\ndangr = 'red'",
            "line 4: there is no `colors.dangr`; did you mean danger?",
        ),
        ("version = 1\n[colors]\ngood = 'gren'", "line 3: `colors.good` is \"gren\", which is no colour"),
        ("version = 1\nbase = 'solar'", "line 2: `base` is \"solar\", which is not one of dark, light"),
        ("\nversion = 2\n[shapes]", "line 2: `version` is 2; this rollgate reads `version = 1`"),
        ("[colors]", "line 1: `version` is missing"),
        ("version = 1\n[colours]", "line 2: unknown field `colours`"),
    ] {
        let error = load("bad.toml", text).unwrap_err();
        assert!(error.starts_with(&format!("bad.toml, {start}")), "{error}");
    }
    let unquoted = load("bad.toml", "version = 1\n[colors]\ngood = #00ff00").unwrap_err();
    assert!(unquoted.starts_with("bad.toml, line 3") && unquoted.contains("`good = #00ff00`"), "{unquoted}");
}

#[test]
fn a_k9s_skin_is_read_with_its_anchors_web_names_and_mistakes() {
    let skin = "ink: &ink dodgerblue\nk9s:\n  body: {fgColor: *ink, bgColor: '-'}\n  \
                frame: {status: {errorColor: background, newColor: '#fff'}}\n";
    let theme = load("skin.yaml", skin).unwrap();
    let colors = [Role::Text, Role::Background, Role::Danger, Role::New].map(|role| theme.color(role));
    assert_eq!(colors, [Color::Rgb(30, 144, 255), Color::Reset, Color::Red, Color::Rgb(255, 255, 255)]);
    assert!(load("other.yaml", "kind: Pod").unwrap_err().contains("under the key `k9s`"));
}

#[test]
fn the_users_folder_adds_themes_and_overrides_built_in_ones() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["dark.toml", "mine.toml"] {
        fs::write(folder.path().join(name), "version = 1\ncolors.good = 'cyan'").unwrap();
    }
    let catalog =
        Catalog { own_folder: Some(folder.path().into()), shade: Some(Shade::Dark), skin_folder: None };
    assert_eq!(catalog.names()[8..], ["nord", "mine"]);
    assert_eq!(catalog.load(None).unwrap().color(Role::Good), Color::Cyan);
    assert!(catalog.load(Some("mnie")).unwrap_err().to_string().contains("try mine"));
}
