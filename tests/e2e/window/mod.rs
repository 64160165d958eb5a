//! A whole maintenance window: deadlines, hooks, colleagues, the record, faults and narrow rights.

mod drivers;
mod faults;
mod hooks;
mod kills;
mod left_changed;
mod record;
mod restarts;
mod rights;
mod signals;
mod time;

use crate::daemon_sets::{ABORT, APPROVE, START, approve_until_midway, start_with, strategy};
use crate::harness::*;
