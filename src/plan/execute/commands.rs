//! The operator's commands: which are running, and what the checks have shown.

use std::collections::{HashMap, HashSet};

use crate::{
    model::{Name, Uid},
    write::{Hook, WriteError, WriteId},
};

#[derive(Debug, Default)]
pub struct Commands {
    running: HashMap<WriteId, Hook>,
    checked: HashSet<Uid>,
    pub has_check_failed: bool,
}

impl Commands {
    pub fn begin(&mut self, id: &WriteId, hook: &Hook) {
        self.running.insert(id.clone(), hook.clone());
    }

    /// Returns the command's unit. `None` if the write was no command.
    pub fn end(&mut self, id: &WriteId, result: &Result<(), WriteError>) -> Option<Name> {
        let Hook { unit, checks, .. } = self.running.remove(id)?;
        match result {
            Ok(()) => self.checked.extend(checks),
            Err(WriteError::Final(_)) => self.has_check_failed |= checks.is_some(),
            Err(_) => {}
        }
        Some(unit)
    }

    pub fn count_running(&self) -> usize {
        self.running.len()
    }

    pub fn is_running_on(&self, unit: &str) -> bool {
        self.running.values().any(|hook| hook.unit == unit)
    }

    /// An `--exec` or a `--surge` that is running.
    pub fn upgrading(&self) -> Option<&Hook> {
        self.running.values().filter(|hook| hook.checks.is_none()).min_by_key(|hook| &hook.unit)
    }

    pub fn has_passed_check(&self, id: &Uid) -> bool {
        self.checked.contains(id)
    }
}
