//! The real planner against a simulated cluster, under faults that a seed decides. `docs/testing.md` says
//! how to run it.
//!
//! A seed makes a `scenario`. In it `operators` give commands, each of which is a `process` with its own
//! `watches` and the real `planner`, while `faults` strike. `schedule` keeps the clock, and has `promises`
//! judge each step from a `census` of the cluster. `playbook` runs a playbook over several such clusters.

mod api;
mod census;
mod cluster;
mod command;
mod faults;
mod operators;
mod planner;
mod playbook;
mod process;
mod promises;
mod scenario;
mod schedule;
mod tests;
mod transcript;
mod watches;
mod workload;

fn millis(count: i64) -> jiff::SignedDuration {
    jiff::SignedDuration::from_millis(count)
}

fn seconds(count: i64) -> jiff::SignedDuration {
    jiff::SignedDuration::from_secs(count)
}

fn one_in(rng: &mut fastrand::Rng, chances: u32) -> bool {
    rng.u32(..chances) == 0
}

/// Draws 32 bits, so that a seed means the same on every platform.
fn pick<T: Clone>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize].clone()
}
