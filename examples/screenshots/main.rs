//! Makes `screenshots/` from the real program. It needs `resvg` on the path.
//!
//!     cargo run --example screenshots
//!     cargo run --example screenshots -- 80x24 light '[live]' ⏎ rollout.png a dialog.png
//!
//! The second form follows steps of your own; see `Session::step`. A step that ends in `.png` takes a picture,
//! and one that begins with `--` is a flag of `rollgate demo`.

mod animation;
mod picture;
mod session;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use picture::{DARK, LIGHT, Palette};
use session::Session;

const TALL: (u16, u16) = (120, 34);
const SHORT: (u16, u16) = (120, 28);

#[rustfmt::skip]
const SCENES: [((u16, u16), &Palette, &[&str]); 4] = [
    (TALL, &DARK, &[
        "[live]", ":guide⏎", "overview.png",
        ":ds node-agent⏎", "[healthy]", "daemonset.png", "a", "[API calls]", "approve.png", "⎋",
        ":ds log-shipper⏎", "[failed]", "failed-canary.png",
        ":ds dns-cache⏎", "[✗ worse]", "slow-canary.png", "E", "[░░ old]", "evidence.png", "⎋",
        ":nodes pool=shop⏎", "[live]", " j ", "[will wait]", "nodes.png",
        ":deploy edge-proxy⏎", "[Traffic]", "s", "[API calls]", "⇥⇥⇥⇥⇥ ⏎", "[y confirm]", "y", "[Press a]", "traffic.png",
    ]),
    (SHORT, &DARK, &[
        "[live]", ":guide⏎",
        ":lws llm-server⏎", "[live]", "⏎", "groups.png",
        ":helm mesh⏎", "[Every canary]", "release.png",
        ":md search⏎", "[live]", "m", "[fits]", "machines.png",
        ":nodes⏎", "[live]", ":preflight⏎", "[to mend]", "preflight.png",
    ]),
    (SHORT, &DARK, &[
        "--playbook", "[live]", "s", "[y confirm]", "y", "[2 done]", "[all before stage]",
        "a", "[to accept]", " ", "[y confirm]", "y", "[waits at its gate]", "k", "j", "playbook.png",
    ]),
    ((80, 24), &LIGHT, &["[live]", ":guide⏎", ":sts postgres⏎", "[live]", ":label role⏎", "light.png"]),
];

/// Each step of the animation is filmed until its text appears, and then held for so many milliseconds.
const FILM: [(&str, &str, u64); 7] = [
    ("", "Complete", 1500),
    ("s", "API calls", 1200),
    ("⇥\x7f\x7f\x7f9.0", "→", 1200),
    ("⏎", "y confirm", 2500),
    ("y", "Press a", 2500),
    ("a", "API calls", 2500),
    ("y", "Complete", 3000),
];

fn main() -> Result<()> {
    let binary = binary()?;
    let arguments: Vec<_> = env::args().skip(1).collect();
    if let [size, shade, steps @ ..] = arguments.as_slice() {
        let (columns, rows) = size.split_once('x').context("the size is COLUMNSxROWS")?;
        let palette = if shade == "light" { &LIGHT } else { &DARK };
        return photograph(&binary, (columns.parse()?, rows.parse()?), palette, steps, Path::new(""));
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("screenshots");
    fs::create_dir_all(&folder)?;
    for (size, palette, steps) in SCENES {
        photograph(&binary, size, palette, steps, &folder)?;
    }
    Ok(fs::write(folder.join("canary.png"), film(&binary)?)?)
}

/// `$ROLLGATE`, or else a fresh debug build.
fn binary() -> Result<PathBuf> {
    if let Some(named) = env::var_os("ROLLGATE") {
        return Ok(fs::canonicalize(named)?);
    }
    let built = Command::new(env!("CARGO")).arg("build").current_dir(env!("CARGO_MANIFEST_DIR")).status()?;
    ensure!(built.success(), "cannot build rollgate");
    Ok(env::current_exe()?.ancestors().nth(3).context("no target folder")?.join("debug/rollgate"))
}

fn photograph(
    binary: &Path,
    size: (u16, u16),
    palette: &'static Palette,
    steps: &[impl AsRef<str>],
    folder: &Path,
) -> Result<()> {
    let (flags, steps): (Vec<_>, Vec<_>) =
        steps.iter().map(AsRef::as_ref).partition(|step| step.starts_with("--"));
    let mut session = Session::start(binary, &flags, size, palette)?;
    for step in steps {
        if step.ends_with(".png") {
            session.watch(Duration::from_millis(500))?;
            fs::write(folder.join(step), picture::png(session.screen(), None, palette)?)?;
        } else {
            session.step(step)?;
        }
    }
    Ok(())
}

/// A canary rollout from start to finish, with its waits at four times their speed.
fn film(binary: &Path) -> Result<Vec<u8>> {
    const BETWEEN_FRAMES: Duration = Duration::from_millis(1800);
    let mut session = Session::start(binary, &[], (120, 30), &DARK)?;
    // The demo's own canary is undone first, so that the film starts from rest.
    for step in ["[live]", ":guide⏎", ":ds node-agent⏎", "[healthy]", "U", "[y confirm]", "y", "[s start]"]
    {
        session.step(step)?;
    }
    let mut screens = Vec::new();
    for (keys, text, held) in FILM {
        session.step(keys)?;
        while !session.shows(text) {
            ensure!(screens.len() < 100, "{text:?} never appeared:\n{}", session.screen().contents());
            screens.push((session.screen().clone(), BETWEEN_FRAMES / 4));
            session.watch(BETWEEN_FRAMES)?;
        }
        screens.push((session.screen().clone(), Duration::from_millis(held)));
    }
    let befores = [None].into_iter().chain(screens.iter().map(|(screen, _)| Some(screen)));
    let frame =
        |((screen, held), before): (&(_, Duration), _)| Ok((picture::png(screen, before, &DARK)?, *held));
    animation::join(&screens.iter().zip(befores).map(frame).collect::<Result<Vec<_>>>()?)
}
