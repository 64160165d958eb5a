//! What a step would cost, in budgets, traffic and time. It returns findings and does no I/O.

mod budget_index;
mod budget_survey;
mod drain;
pub mod field_owners;
pub mod group_labels;
mod ledger;
pub mod managers;
pub mod outages;
mod services;
pub mod skew;
pub mod traffic;
mod webhooks;
mod what_if;
pub mod window;

pub use budget_index::{BudgetIndex, tightest_first};
#[cfg(test)]
pub use budget_survey::Blocker;
pub use budget_survey::{BudgetRow, survey_budgets};
pub use drain::{
    Capacity, DrainAction, DrainSnapshot, Drainer, Grouping, is_virtual_machine, loses_data, nodes_of,
};
pub use ledger::{BudgetLedger, Population, Removal, RemovalMethod};
pub use services::Services;
pub use webhooks::Webhooks;
pub use what_if::{Demand, Fit, WhatIf};
