//! All that the commands print goes through here: it stays text, and a closed pipe is no error.

use std::{io::Write, os::fd::AsFd};

use tokio::{io::Interest, net::unix::pipe::Sender};
use unicode_width::UnicodeWidthStr;

use crate::{model::text::printable, rollout::Target};

/// To stdout. Returns whether anyone is still reading.
pub fn say(text: &str) -> bool {
    write(std::io::stdout().lock(), text)
}

/// To stderr.
pub fn warn(text: &str) {
    write(std::io::stderr().lock(), text);
}

/// To stdout, for rollgate's own scripts and markup.
pub fn verbatim(bytes: &[u8]) {
    let _ = std::io::stdout().write_all(bytes);
}

/// Returns once stdout is a pipe that no one reads any more, and never if it is anything else.
pub async fn reader_left() {
    // The checked form would make stdout non-blocking, for every process that shares it.
    let stdout = std::io::stdout().as_fd().try_clone_to_owned().and_then(Sender::from_owned_fd_unchecked);
    if let Ok(stdout) = stdout
        && stdout.ready(Interest::ERROR).await.is_ok()
    {
        return;
    }
    std::future::pending().await
}

fn write(mut stream: impl Write, text: &str) -> bool {
    let lines: Vec<_> = text.split('\n').map(printable).collect();
    writeln!(stream, "{}", lines.join("\n")).is_ok()
}

/// Aligned columns. A cell cannot break its line.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let widest = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(widest).collect();
    let line = |row: &Vec<std::borrow::Cow<str>>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width())));
        cells.collect::<Vec<_>>().join("   ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// "  label    text", with the text on one line.
pub fn field(label: &str, text: impl std::fmt::Display) -> String {
    format!("  {label:<9} {}", printable(&text.to_string()))
}

/// "DaemonSet/agent in kube-system".
pub fn located(target: &Target) -> String {
    match target.key.namespace.as_str() {
        "" => target.to_string(),
        namespace => format!("{target} in {namespace}"),
    }
}
