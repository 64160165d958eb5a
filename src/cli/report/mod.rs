//! `report`: the journal as a change ticket, and what the cluster says is still changed.
//!
//! The journal only grows, so it is read twice and never held: once to survey it, and once to print each
//! operation as its last entry goes by.

mod left_changed;
pub mod markdown;
mod operation;
mod printer;
mod survey;
#[cfg(test)]
mod tests;

use std::{cell::RefCell, io::Write};

use jiff::Timestamp;
use serde::{Serialize, Serializer, ser::SerializeSeq};

use self::{left_changed::LeftChanged, operation::OperationReport, printer::Printer, survey::Survey};
use super::args::{Global, Report, ReportFormat};
use crate::{
    apply::{Journal, JournalEntry, JournalEvent},
    kinds::release::is_release,
    model::text,
    rollout::Target,
};

type OperationReports = RefCell<Box<dyn Iterator<Item = Result<OperationReport, String>>>>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChangeReport {
    schema: u32,
    since: Timestamp,
    #[serde(serialize_with = "one_at_a_time")]
    operations: OperationReports,
    left_changed: Vec<LeftChanged>,
}

fn one_at_a_time<S: Serializer>(operations: &OperationReports, serializer: S) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(None)?;
    for operation in &mut *operations.borrow_mut() {
        list.serialize_element(&operation.map_err(serde::ser::Error::custom)?)?;
    }
    list.end()
}

pub async fn run(global: &Global, options: Report) -> anyhow::Result<()> {
    global.check_target(options.target.as_deref())?;
    let (handle, _) = global.connect(Default::default()).await?;
    let target = options.target.map(|target| global.target(&target, &handle)).transpose()?;
    let since = handle.now().checked_sub(options.since)?;
    let is_wanted = |entry: &JournalEntry| {
        let is_target = |target: &Target| {
            (target.kind.name, &target.key.namespace, &target.key.name)
                == (&entry.kind, &entry.namespace, &entry.name)
                || is_release(target) && entry.release == Some(target.key.to_string())
        };
        (entry.server == handle.server() || entry.context == handle.context())
            && target.as_ref().is_none_or(is_target)
    };

    let journal = Journal::in_state_folder();
    let survey = read_journal(&journal, 0).and_then(|entries| Survey::of(entries, since, is_wanted));
    let survey = survey.map_err(anyhow::Error::msg)?;
    let left_changed = left_changed::read(&handle, &survey.last_known, target).await;
    let entries = read_journal(&journal, survey.start).map_err(anyhow::Error::msg)?;
    let operations: OperationReports =
        RefCell::new(Box::new(operation::gather(entries, survey.last_offsets)));
    let report = ChangeReport { schema: 1, since, operations, left_changed };

    let mut printer = Printer::default();
    let printed = match options.output {
        ReportFormat::Markdown => markdown::write(
            &mut printer,
            report,
            handle.context(),
            if options.full { markdown::Detail::Full } else { markdown::Detail::Ticket },
        ),
        ReportFormat::Json => write_json(&mut printer, &report),
    };
    let _ = printer.flush();
    if printer.reader_left { Ok(()) } else { printed }
}

/// The entries from byte `start` on, each with its offset.
fn read_journal(
    journal: &Journal,
    start: u64,
) -> Result<impl Iterator<Item = Result<(u64, JournalEntry), String>> + use<>, String> {
    Ok(journal.entries_from(start)?.map(|found| {
        let (offset, mut entry) = found?;
        strip_console_keys(&mut entry.fact);
        Ok((offset, entry))
    }))
}

/// Version 1 journaled commands with their keys, as in "`abort` (U)", which mean nothing outside the console.
fn strip_console_keys(fact: &mut JournalEvent) {
    let strip = |message: &mut String| *message = text::without_keys(message);
    match fact {
        JournalEvent::Approval { summary, accepted, .. } => {
            strip(summary);
            accepted.iter_mut().for_each(|(_, message)| strip(message));
        }
        JournalEvent::Answer { refusal, .. } => refusal.iter_mut().for_each(strip),
        JournalEvent::Outcome { message, left_changed, .. } => {
            strip(message);
            left_changed.iter_mut().for_each(strip);
        }
        JournalEvent::Sending { .. } | JournalEvent::UnitDone { .. } => {}
    }
}

fn write_json(out: &mut impl Write, report: &ChangeReport) -> anyhow::Result<()> {
    serde_json::to_writer_pretty(&mut *out, report)?;
    Ok(writeln!(out)?)
}
