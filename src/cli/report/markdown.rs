//! The report as Markdown.

use std::io::{self, Write};

use jiff::Timestamp;

use super::{
    ChangeReport,
    operation::{OperationReport, Written},
};
use crate::model::text;

/// Text from the cluster stays text: no links, images, HTML or table cells of its own.
fn escape(text: &str) -> String {
    let escaped = |c: char| "\\`*_[]<>|~#!&".contains(c).then_some('\\').into_iter().chain([c]);
    text::printable(text).chars().flat_map(escaped).collect()
}

fn stamp(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

fn title(kind: &str, namespace: &str, name: &str) -> String {
    let parts: Vec<_> = [kind, namespace, name].into_iter().filter(|part| !part.is_empty()).collect();
    escape(&parts.join(" / "))
}

pub fn write(out: &mut impl Write, report: ChangeReport, context: &str) -> anyhow::Result<()> {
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
        write_operation(out, &operation.map_err(anyhow::Error::msg)?)?;
    }
    Ok(())
}

fn write_operation(out: &mut impl Write, operation: &OperationReport) -> io::Result<()> {
    let OperationReport { verb, kind, namespace, name, .. } = operation;
    writeln!(out, "\n## {verb} {}\n", title(kind, namespace, name))?;
    let took = text::duration(jiff::SignedDuration::from_secs(operation.seconds));
    let outcome = match operation.ending {
        Some(ending) => format!("{} [{ending}]", operation.message),
        None => "none recorded: rollgate was killed, or is still running".into(),
    };
    let accepted = operation.accepted.iter().map(|finding| format!("{}: {}", finding.code, finding.message));
    let facts = [
        ("Who", operation.user.clone()),
        ("When", format!("{}, for {took}", stamp(operation.began))),
        ("Approved", operation.approvals.join(" ")),
        ("Target", operation.images.join(", ")),
        ("Findings accepted", accepted.collect::<Vec<_>>().join("; ")),
        ("Replaced", operation.replaced.join(", ")),
        ("Outcome", outcome),
    ];
    for (label, fact) in facts.iter().filter(|(_, fact)| !fact.is_empty()) {
        writeln!(out, "- **{label}:** {}", escape(fact))?;
    }
    if !operation.writes.is_empty() {
        writeln!(out, "\n| UTC | Write | Result |\n|---|---|---|")?;
    }
    for Written { at, write, result } in &operation.writes {
        writeln!(out, "| {} | {} | {} |", at.strftime("%H:%M:%S"), escape(write), escape(result))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_clusters_words_make_no_markup() {
        assert_eq!(super::escape("![x](http://a) <b> |\n# h"), r"\!\[x\](http://a) \<b\> \| \# h");
    }
}
