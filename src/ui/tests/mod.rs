//! The whole console on ratatui's test backend, fed views by hand.

mod behaviour;
mod dialogs;
mod fixtures;
mod harness;
mod playbook;
mod screens;
mod sweep;
mod tour;
