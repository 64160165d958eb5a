//! A proposal as text.

use super::output::{field, located};
use crate::{
    engine::Handle,
    kinds::Verb,
    model::text,
    plan::Proposal,
    rollout::{Code, Difference, Finding, Line, Severity},
};

const MAX_UNITS: usize = 30;
const MAX_DIFF_LINES: usize = 60;

pub fn describe(proposal: &Proposal, handle: &Handle, accepted: &[Code]) -> String {
    let subject = match proposal.verb {
        Verb::Drain | Verb::Uncordon if proposal.units.is_empty() => "no node".to_owned(),
        Verb::Drain | Verb::Uncordon => text::names(&proposal.units),
        _ => located(&proposal.target),
    };
    let title = format!("{} {subject}, on {} ({})", proposal.verb, handle.context(), handle.server());
    let mut lines = vec![text::printable(&title).into(), field("plan", &proposal.summary)];
    lines.extend(proposal.headline.iter().map(|headline| field("revision", headline)));
    match &proposal.difference {
        Difference::None => {}
        Difference::OrderOnly => lines.push(field("change", "no real change")),
        Difference::Lines(diff) => {
            let line = |(at, line): (usize, &Line)| {
                let shown = match line {
                    Line::Same(text) => format!("  {text}"),
                    Line::Removed(text) => format!("- {text}"),
                    Line::Added(text) => format!("+ {text}"),
                    Line::Gap => "  ...".into(),
                };
                field(if at == 0 { "change" } else { "" }, shown)
            };
            lines.extend(diff.iter().take(MAX_DIFF_LINES).enumerate().map(line));
            lines.extend(
                more(diff.len(), MAX_DIFF_LINES).map(|more| field("", format!("  and {more} more lines"))),
            );
        }
    }
    if !proposal.units.is_empty() {
        let rest =
            more(proposal.units.len(), MAX_UNITS).map(|more| format!(" and {more} more")).unwrap_or_default();
        lines.push(field(
            "order",
            format!("{}{rest}", proposal.units[..proposal.units.len().min(MAX_UNITS)].join(", ")),
        ));
    }
    lines.extend(
        proposal.estimate.map(|estimate| field("estimate", format!("about {}", text::duration(estimate)))),
    );
    lines.extend(
        proposal.calls.iter().enumerate().map(|(at, call)| field(if at == 0 { "calls" } else { "" }, call)),
    );
    lines.extend(proposal.findings.iter().map(|one| finding(one, accepted)));
    lines.join("\n")
}

pub fn finding(finding: &Finding, accepted: &[Code]) -> String {
    let label = match finding.severity {
        Severity::Confirm if accepted.contains(&finding.code) => "accepted".into(),
        Severity::Note => finding.severity.to_string(),
        grave => grave.to_string().to_uppercase(),
    };
    field(&label, format!("{} [{}]", finding.message, finding.code))
}

fn more(total: usize, shown: usize) -> Option<usize> {
    total.checked_sub(shown).filter(|more| *more > 0)
}
