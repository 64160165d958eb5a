//! Takes the terminal over, and gives it back whatever happens.

mod background;
mod input;
#[cfg(test)]
mod tests;

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    panic,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, ensure};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
pub use input::{Input, Inputs};
use ratatui::{Frame, backend::CrosstermBackend};
use rustix::process::{Signal, kill_current_process_group};

use crate::model::text::printable;

/// The alternate screen, cleared; bracketed paste; mouse buttons and wheel. crossterm's mouse capture
/// would also report every movement, and wake us for nothing.
const ENTER: &str = "\x1b[?1049h\x1b[2J\x1b[?2004h\x1b[?1000h\x1b[?1006h";
const LEAVE: &str = "\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[0m\x1b[?25h\x1b[?1049l";

static TAKEN: AtomicBool = AtomicBool::new(false);
static WRITE_FAILED: AtomicBool = AtomicBool::new(false);

type Surface = ratatui::Terminal<CrosstermBackend<BufWriter<Output>>>;

pub struct Terminal(Surface);

impl Terminal {
    pub fn open() -> anyhow::Result<Self> {
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "the console needs a terminal; in a pipe or a script, use `rollgate status`"
        );
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        let mut terminal = Self(surface()?);
        terminal.retake().context("cannot set up the terminal")?;
        send(background::QUERY);
        Ok(terminal)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> anyhow::Result<()> {
        // A panic in another task has given the terminal back, and its report should stay readable.
        ensure!(TAKEN.load(Ordering::SeqCst), "the console stopped after an internal error");
        self.0.draw(draw).context("cannot draw on the terminal")?;
        ensure!(!WRITE_FAILED.load(Ordering::SeqCst), "cannot write to the terminal");
        Ok(())
    }

    /// Stops the job, as `ctrl-z` does in a shell, and returns when it is resumed.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        kill_current_process_group(Signal::TSTP)?;
        self.retake()
    }

    /// Starts from a blank screen, whatever a shell has done to the terminal meanwhile.
    pub fn retake(&mut self) -> io::Result<()> {
        TAKEN.store(true, Ordering::SeqCst);
        disable_raw_mode()?;
        enable_raw_mode()?;
        self.0 = surface()?;
        send(ENTER);
        Ok(())
    }

    pub fn close(&mut self) {
        restore();
        input::park_reader_if_terminal_is_gone();
    }

    /// Leaves lines in the shell's scrollback, if there is still a terminal to take them.
    pub fn print_lines(lines: &[String]) {
        for line in lines {
            let _ = writeln!(io::stderr(), "{}", printable(line));
        }
    }

    /// Rings the bell and raises a desktop notification, in the two dialects that terminals speak.
    pub fn alert(&mut self, message: &str) {
        let message = printable(message).replace(';', ",");
        send(&format!("\x07\x1b]9;rollgate: {message}\x1b\\\x1b]777;notify;rollgate;{message}\x1b\\"));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Stdout, with a failure left for `draw` to report. When ratatui cannot show the cursor as it is dropped, it says
/// so with `eprintln!`, which panics if the terminal is gone.
struct Output;

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut stdout = io::stdout().lock();
        if stdout.write_all(bytes).and_then(|()| stdout.flush()).is_err() {
            WRITE_FAILED.store(true, Ordering::SeqCst);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn surface() -> io::Result<Surface> {
    Surface::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, Output)))
}

fn send(sequence: &str) {
    let _ = Output.write_all(sequence.as_bytes());
}

fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        send(LEAVE);
        leave_raw_mode();
    }
}

/// All that can be restored on a terminal that takes no output. It does nothing unless the console was open.
pub fn leave_raw_mode() {
    // It fails only when the terminal is gone, and then there is nothing to restore.
    let _ = disable_raw_mode();
}
