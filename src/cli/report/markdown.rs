//! The report as Markdown.

use std::{
    collections::HashSet,
    io::{self, Write},
};

use jiff::Timestamp;

use super::{
    ChangeReport,
    operation::{OperationReport, Written},
};
use crate::{
    kinds::Verb,
    model::{Name, Resource, text},
    rollout::{Approval, Reading},
};

/// A ticket names this many units of an operation, and this many of its writes that did not go through.
const MOST_LISTED: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Ticket,
    Full,
}

/// Text from the cluster stays text: no links, images, HTML or table cells of its own.
pub fn escape(text: &str) -> String {
    let escaped = |c: char| "\\`*_[]<>|~#!&".contains(c).then_some('\\').into_iter().chain([c]);
    text::printable(text).chars().flat_map(escaped).collect()
}

pub fn stamp(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

fn title(kind: &str, namespace: &str, name: &str) -> String {
    let parts: Vec<_> = [kind, namespace, name].into_iter().filter(|part| !part.is_empty()).collect();
    escape(&parts.join(" / "))
}

pub(super) fn write(
    out: &mut impl Write,
    report: ChangeReport,
    context: &str,
    detail: Detail,
) -> anyhow::Result<()> {
    writeln!(out, "# Changes to {} since {}\n\n## Left changed\n", escape(context), stamp(report.since))?;
    for left in &report.left_changed {
        let source = if left.live { "" } else { " (from the journal; the cluster could not be read)" };
        for what in &left.what {
            writeln!(out, "- {}: {}{source}", title(&left.kind, &left.namespace, &left.name), escape(what))?;
        }
    }
    if report.left_changed.is_empty() {
        writeln!(out, "Nothing: every borrowed setting is back.")?;
    }
    let mut operations = report.operations.into_inner().peekable();
    if operations.peek().is_none() {
        writeln!(out, "\nThe journal has no operation in that time; --since goes further back.")?;
    }
    for operation in operations {
        write_operation(out, &operation.map_err(anyhow::Error::msg)?, detail)?;
    }
    Ok(())
}

fn write_operation(out: &mut impl Write, operation: &OperationReport, detail: Detail) -> io::Result<()> {
    let OperationReport { verb, kind, namespace, name, replaced, writes, .. } = operation;
    let title = title(kind, namespace, name);
    for approval in &operation.earlier_approvals {
        write_earlier(out, &title, approval)?;
    }
    if operation.omitted_approvals > 0 {
        let omitted = text::count(operation.omitted_approvals, "more approval");
        writeln!(
            out,
            "\nThe rollout's record had no room for {omitted}. Each is in its own operator's journal."
        )?;
    }
    let took = text::duration(jiff::SignedDuration::from_secs(operation.seconds));
    let outcome = match operation.ending {
        Some(ending) => format!("{} [{ending}]", operation.message),
        None => "none recorded: rollgate was killed, or is still running".into(),
    };
    let accepted = operation.accepted.iter().map(|finding| format!("{}: {}", finding.code, finding.message));
    let most = if detail == Detail::Full { usize::MAX } else { MOST_LISTED };
    // A Deployment's controller picks the pods itself, so only their number is known.
    let is_counted = kind == Resource::DEPLOYMENTS.kind && *verb != Verb::Replace && !replaced.is_empty();
    let named = replaced[..replaced.len().min(most)].join(", ");
    let unnamed =
        replaced.len().checked_sub(most).filter(|rest| *rest > 0).map(|rest| format!(" and {rest} more"));
    let (done, others): (Vec<_>, Vec<_>) = writes.iter().partition(|write| write.result == "done");
    let tally = match (done.len(), others.len()) {
        (0, 0) => String::new(),
        (done, 0) => format!("{done} done"),
        (done, others) => format!("{done} done, and {others} refused or unanswered"),
    };
    let facts = [
        ("Who", operation.user.clone()),
        ("When", format!("{}, for {took}", stamp(operation.began))),
        ("Approved", operation.approvals.join(" ")),
        ("Version", versions(&operation.previous_images, &operation.images)),
        ("Evidence", evidence(operation.verdict.as_deref(), &operation.signals)),
        ("Findings accepted", accepted.collect::<Vec<_>>().join("; ")),
        (
            "Replaced",
            if is_counted {
                text::count(replaced.len(), "pod")
            } else {
                named + &unnamed.unwrap_or_default()
            },
        ),
        ("Writes", tally),
        ("Outcome", outcome),
    ];
    write_section(out, &format!("{verb} {title}"), &facts)?;

    // A refusal that was followed by a success is routine: budgets answer so.
    let mut settled: HashSet<_> = done.iter().map(|write| &write.write).collect();
    let mut listed: Vec<_> = match detail {
        Detail::Full => writes.iter().rev().collect(),
        Detail::Ticket => {
            others.into_iter().rev().filter(|write| settled.insert(&write.write)).take(most).collect()
        }
    };
    listed.reverse();
    if !listed.is_empty() {
        writeln!(out, "\n| UTC | Write | Result |\n|---|---|---|")?;
    }
    for Written { at, write, result } in listed {
        writeln!(out, "| {} | {} | {} |", at.strftime("%H:%M:%S"), escape(write), escape(result))?;
    }
    Ok(())
}

fn write_earlier(out: &mut impl Write, title: &str, approval: &Approval) -> io::Result<()> {
    let facts = [
        ("Who", approval.by.clone()),
        ("When", format!("{}, by the rollout's record", stamp(approval.at))),
        ("Approved", approval.summary.clone()),
        ("Version", versions(&approval.from, &approval.to)),
        ("Evidence", evidence(approval.verdict.as_deref(), &approval.signals)),
        ("Findings accepted", approval.accepted.join(", ")),
    ];
    write_section(out, &format!("{} {title}", escape(&approval.verb)), &facts)
}

fn write_section(out: &mut impl Write, heading: &str, facts: &[(&str, String)]) -> io::Result<()> {
    writeln!(out, "\n## {heading}\n")?;
    let mut known = facts.iter().filter(|(_, fact)| !fact.is_empty());
    known.try_for_each(|(label, fact)| writeln!(out, "- **{label}:** {}", escape(fact)))
}

/// Images that the two have in common are left out.
pub fn versions(from: &[Name], to: &[Name]) -> String {
    let only_in = |ours: &[Name], theirs: &[Name]| {
        ours.iter().filter(|image| !theirs.contains(image)).map(Name::as_str).collect::<Vec<_>>().join(", ")
    };
    match (only_in(from, to), only_in(to, from)) {
        (old, new) if old.is_empty() || new.is_empty() => to.join(", "),
        (old, new) => format!("{old} → {new}"),
    }
}

pub fn evidence(verdict: Option<&str>, signals: &[Reading]) -> String {
    let verdict = verdict.map(|verdict| format!("the canary's verdict was {verdict}"));
    verdict.into_iter().chain(signals.iter().map(Reading::to_string)).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_clusters_words_make_no_markup() {
        assert_eq!(super::escape("![x](http://a) <b> |\n# h"), r"\!\[x\](http://a) \<b\> \| \# h");
    }
}
