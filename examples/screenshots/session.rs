//! `rollgate demo` in a pseudo-terminal.

use std::{
    io::{Read, Write},
    path::Path,
    sync::mpsc::{Receiver, channel},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::picture::Palette;

const PATIENCE: Duration = Duration::from_secs(120);
const BACKGROUND_QUESTION: &[u8] = b"\x1b]11;?";

pub struct Session {
    terminal: vt100::Parser,
    output: Receiver<Vec<u8>>,
    keyboard: Box<dyn Write + Send>,
    palette: &'static Palette,
    child: Box<dyn Child + Send + Sync>,
    _pty: Box<dyn MasterPty + Send>,
    _home: tempfile::TempDir,
}

impl Session {
    pub fn start(
        binary: &Path,
        flags: &[&str],
        (cols, rows): (u16, u16),
        palette: &'static Palette,
    ) -> Result<Self> {
        let pty = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() })?;
        let home = tempfile::tempdir()?;
        let mut command = CommandBuilder::new(binary);
        command.arg("demo");
        command.args(flags);
        command.env_clear();
        command.env("HOME", home.path());
        command.env("TERM", "xterm-256color");
        command.env("COLORTERM", "truecolor");
        let child = pty.slave.spawn_command(command)?;
        let (mut reader, (sender, output)) = (pty.master.try_clone_reader()?, channel());
        thread::spawn(move || {
            let mut chunk = vec![0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut chunk)
                && sender.send(chunk[..length].to_vec()).is_ok()
            {}
        });
        let (terminal, keyboard) =
            (vt100::Parser::new(rows.try_into()?, cols.try_into()?, 0), pty.master.take_writer()?);
        Ok(Self { terminal, output, keyboard, palette, child, _pty: pty.master, _home: home })
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.terminal.screen()
    }

    pub fn shows(&self, text: &str) -> bool {
        self.screen().contents().contains(text)
    }

    /// Lets the program run, and then finish the frame that it is drawing.
    pub fn watch(&mut self, time: Duration) -> Result<()> {
        let end = Instant::now() + time;
        let left = || end.saturating_duration_since(Instant::now()).max(Duration::from_millis(10));
        while let Ok(bytes) = self.output.recv_timeout(left()) {
            if bytes.windows(BACKGROUND_QUESTION.len()).any(|part| part == BACKGROUND_QUESTION) {
                let [r, g, b] = self.palette.background;
                self.keyboard.write_all(format!("\x1b]11;rgb:{r:02x}/{g:02x}/{b:02x}\x07").as_bytes())?;
            }
            self.terminal.process(&bytes);
        }
        Ok(())
    }

    /// A step is `[text to wait for]`, or else keys to type, with `⏎` for enter, `⇥` for tab and `⎋` for escape.
    pub fn step(&mut self, step: &str) -> Result<()> {
        let Some(text) = step.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
            self.keyboard
                .write_all(step.replace('⏎', "\r").replace('⇥', "\t").replace('⎋', "\x1b").as_bytes())?;
            return self.watch(Duration::from_millis(400));
        };
        let began = Instant::now();
        while !self.shows(text) {
            if began.elapsed() > PATIENCE || self.child.try_wait()?.is_some() {
                bail!("{text:?} never appeared on this screen:\n{}", self.screen().contents());
            }
            self.watch(Duration::from_millis(50))?;
        }
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}
