//! Keys, the mouse and job control, as one stream.

use std::{
    io::{self, IsTerminal},
    thread,
    time::Duration,
};

use crossterm::event::{self, Event};
use rustix::process::Signal;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
};

use super::background::{Parsed, ReplyParser};
use crate::ui::theme::Shade;

#[derive(Clone, Debug)]
pub enum Input {
    /// What arrived together. Several keys at once were pasted, or typed without looking.
    Events(Vec<Event>),
    Background(Shade),
    /// The process was stopped, and runs again.
    Resumed,
    /// The terminal is gone.
    Closed,
}

pub type Inputs = UnboundedReceiver<Input>;

impl Input {
    pub fn listen() -> io::Result<Inputs> {
        let (sender, inputs) = unbounded_channel();
        let mut resumptions = signal(SignalKind::from_raw(Signal::CONT.as_raw()))?;
        let resumed = sender.clone();
        tokio::spawn(async move {
            while resumptions.recv().await.is_some() && resumed.send(Self::Resumed).is_ok() {}
        });
        thread::Builder::new().name("keys".into()).spawn(move || {
            let mut parser = ReplyParser::default();
            while let Ok(mut events) = read_together() {
                events.retain(|event| match parser.feed(event) {
                    Parsed::Typing => true,
                    Parsed::PartOfAnswer => false,
                    Parsed::Answer(shade) => {
                        let _ = sender.send(Self::Background(shade));
                        false
                    }
                });
                if sender.send(Self::Events(events)).is_err() {
                    return;
                }
            }
            let _ = sender.send(Self::Closed);
        })?;
        Ok(inputs)
    }
}

/// crossterm reads a terminal that is gone in a busy loop, which would last as long as a running `--exec`. This
/// gives it a pipe to block on instead.
pub fn park_reader_if_terminal_is_gone() {
    if !io::stdin().is_terminal()
        && let Ok((reader, writer)) = io::pipe()
    {
        std::mem::forget(writer);
        let _ = rustix::stdio::dup2_stdin(reader);
    }
}

fn read_together() -> io::Result<Vec<Event>> {
    let mut events = vec![event::read()?];
    while event::poll(Duration::ZERO)? {
        events.push(event::read()?);
    }
    Ok(events)
}
