//! Prints a long text in pieces of whole lines.

use std::io::{self, Write};

use crate::cli::output::say;

const PIECE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Printer {
    unprinted: Vec<u8>,
    pub reader_left: bool,
}

impl Write for Printer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unprinted.extend_from_slice(bytes);
        if self.unprinted.len() >= PIECE_BYTES && bytes.contains(&b'\n') {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    /// A line that has not ended is kept.
    fn flush(&mut self) -> io::Result<()> {
        let Some(end) = memchr::memrchr(b'\n', &self.unprinted) else { return Ok(()) };
        self.reader_left |= !say(&String::from_utf8_lossy(&self.unprinted[..end]));
        self.unprinted.drain(..=end);
        if self.reader_left { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    }
}
