//! Runs the binary in a terminal.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{Action, LocalModes, tcflow, tcgetattr};

use super::command::BINARY;
use super::{Rollgate, eventually};

pub mod key {
    pub const ENTER: &str = "\r";
    pub const TAB: &str = "\t";
    /// Wait for its effect before the next key, or the two are read as one with Alt.
    pub const ESC: &str = "\x1b";
    pub const CTRL_C: &str = "\x03";
}

impl Rollgate<'_> {
    /// The terminal's background is black, or what `LAB_BACKGROUND` says (`ffff/ffff/ffff`).
    pub fn in_terminal(self, columns: u16, rows: u16) -> Console {
        let environment = self.environment();
        let background = environment.get("LAB_BACKGROUND").and_then(|colour| colour.to_str());
        let background = background.unwrap_or("0000/0000/0000").to_owned();
        let mut command = CommandBuilder::new(BINARY);
        command.args(self.arguments());
        command.cwd(self.lab.folder());
        command.env_clear();
        command.env("TERM", "xterm-256color");
        environment.iter().for_each(|(name, value)| command.env(name, value));

        let pty = native_pty_system().openpty(size(columns, rows)).expect("a terminal");
        let child = pty.slave.spawn_command(command).expect("the binary");
        let terminal = Arc::new(Mutex::new(Terminal {
            parser: vt100::Parser::new(cells(rows), cells(columns), 0),
            keyboard: pty.master.take_writer().expect("a keyboard"),
            received: Vec::new(),
            background,
            is_closed: false,
        }));
        let mut output = pty.master.try_clone_reader().expect("the output");
        let shared = Arc::clone(&terminal);
        let reader = thread::spawn(move || {
            let mut buffer = [0; 16384];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                let mut terminal = shared.lock().unwrap_or_else(PoisonError::into_inner);
                if terminal.is_closed {
                    break;
                }
                terminal.receive(&buffer[..count]);
            }
        });
        Console { terminal, child, reader, pty: Some(pty.master) }
    }
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).expect("at least one cell")
}

struct Terminal {
    parser: vt100::Parser,
    keyboard: Box<dyn Write + Send>,
    received: Vec<u8>,
    background: String,
    is_closed: bool,
}

impl Terminal {
    /// Draws, and answers questions as a real terminal does.
    fn receive(&mut self, bytes: &[u8]) {
        self.parser.process(bytes);
        for &byte in bytes {
            self.received.push(byte);
            let answer = match self.received.as_slice() {
                [.., 0x1b, b'[', b'c'] => "\x1b[?62c".to_owned(),
                [.., 0x1b, b'[', b'6', b'n'] => "\x1b[1;1R".to_owned(),
                [.., 0x1b, b']', b'1', b'0', b';', b'?'] => "\x1b]10;rgb:8080/8080/8080\x07".to_owned(),
                [.., 0x1b, b']', b'1', b'1', b';', b'?'] => format!("\x1b]11;rgb:{}\x07", self.background),
                _ => continue,
            };
            let _ = self.keyboard.write_all(answer.as_bytes());
        }
    }
}

/// Killed when dropped.
pub struct Console {
    terminal: Arc<Mutex<Terminal>>,
    child: Box<dyn Child + Send + Sync>,
    reader: JoinHandle<()>,
    pty: Option<Box<dyn MasterPty + Send>>,
}

impl Console {
    fn terminal(&self) -> MutexGuard<'_, Terminal> {
        self.terminal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Cells, colours and modes.
    pub fn screen(&self) -> vt100::Screen {
        self.terminal().parser.screen().clone()
    }

    /// The screen's text, a line for each row.
    pub fn text(&self) -> String {
        self.terminal().parser.screen().rows(0, u16::MAX).collect::<Vec<_>>().join("\n")
    }

    /// Every byte so far, escape sequences included.
    pub fn received(&self) -> Vec<u8> {
        self.terminal().received.clone()
    }

    /// Waits until the screen's text is `good`, and returns it.
    #[track_caller]
    pub fn until(&self, what: &str, good: impl Fn(&str) -> bool) -> String {
        eventually(what, || {
            let ended = self.reader.is_finished();
            let text = self.text();
            assert!(!ended || good(&text), "it ended while waiting for {what}:\n{text}");
            if good(&text) { Ok(text) } else { Err(text) }
        })
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> &Self {
        self.until(&format!("{text:?} on the screen"), |screen| screen.contains(text));
        self
    }

    #[track_caller]
    pub fn no_longer_sees(&self, text: &str) -> &Self {
        self.until(&format!("{text:?} to leave the screen"), |screen| !screen.contains(text));
        self
    }

    pub fn press(&self, keys: &str) -> &Self {
        self.terminal().keyboard.write_all(keys.as_bytes()).expect("a keyboard");
        self
    }

    pub fn resize(&self, columns: u16, rows: u16) -> &Self {
        self.terminal().parser.set_size(cells(rows), cells(columns));
        self.pty().resize(size(columns, rows)).expect("a resize");
        self
    }

    fn pty(&self) -> &dyn MasterPty {
        self.pty.as_deref().expect("an open terminal")
    }

    /// The program's side of the terminal.
    fn device(&self) -> OwnedFd {
        let path = self.pty().tty_name().expect("a device");
        rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY, Mode::empty()).expect("the device")
    }

    /// From now on every write to the terminal blocks, as over an ssh link that has stalled.
    pub fn stall(&self) {
        tcflow(self.device(), Action::OOff).expect("flow control");
    }

    pub fn is_raw(&self) -> bool {
        !tcgetattr(self.device()).expect("the modes").local_modes.contains(LocalModes::ICANON)
    }

    /// Closes the terminal's window: the kernel sends a hang-up, and every write fails.
    pub fn close(&mut self) {
        self.terminal().is_closed = true;
        // The reader holds the terminal open until some output wakes it.
        rustix::io::write(self.device(), b" ").expect("a write");
        eventually("the reader to end", || self.reader.is_finished().then_some(()).ok_or_else(String::new));
        self.terminal().keyboard = Box::new(std::io::sink());
        self.pty = None;
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn signal(&self, signal: Signal) {
        let pid = self.child.process_id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        kill_process(pid.expect("a process id"), signal).expect("a process to signal");
    }

    /// Waits for the exit code, and for the last output to be drawn.
    #[track_caller]
    pub fn finish(&mut self) -> u32 {
        eventually("the console to end", || match self.child.try_wait() {
            Ok(Some(status)) if self.reader.is_finished() => Ok(status.exit_code()),
            _ => Err(self.text()),
        })
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if self.is_running() {
            self.signal(Signal::KILL);
            let _ = self.child.wait();
        }
        // Captured, and shown only if the test fails.
        eprintln!("the last screen:\n{}", self.text());
    }
}
