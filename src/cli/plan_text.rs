//! A proposal as text.

use super::output::{field, located, table};
use crate::{
    engine::Handle,
    kinds::{Verb, release::is_release},
    model::text,
    plan::Proposal,
    rollout::{Code, Difference, Finding, Line, Severity, Signal, Trial},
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
    lines.extend(evidence(&proposal.signals));
    lines.extend(details(proposal));
    lines.extend(proposal.findings.iter().map(|one| finding(one, accepted)));
    lines.join("\n")
}

/// The change, its units and its calls.
pub fn details(proposal: &Proposal) -> Vec<String> {
    let mut lines = Vec::new();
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
                    Line::Place(place) => format!("@ {}", place.replace(" › ", " > ")),
                };
                field(if at == 0 { "change" } else { "" }, shown)
            };
            // A release's diff can be had nowhere else.
            let most = if is_release(&proposal.target) { usize::MAX } else { MAX_DIFF_LINES };
            lines.extend(diff.iter().take(most).enumerate().map(line));
            lines.extend(more(diff.len(), most).map(|more| field("", format!("  and {more} more lines"))));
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
    lines.extend(labelled("calls", &proposal.calls));
    lines.extend(labelled("queries", Trial::in_words(&proposal.trials)));
    lines
}

/// A row for each signal.
pub fn evidence(signals: &[Signal]) -> Vec<String> {
    let row = |Signal { reading, remark, .. }: &Signal| {
        let [new, old] = [reading.new, reading.old].map(|value| reading.show(value));
        vec![reading.name.to_string(), reading.verdict.to_string(), new, old, remark.clone()]
    };
    let titles = ["SIGNAL", "VERDICT", "NEW", "OLD", ""].map(String::from).into();
    let rows: Vec<_> = [titles].into_iter().chain(signals.iter().map(row)).collect();
    labelled("evidence", table(&rows).lines().filter(|_| !signals.is_empty()))
}

pub fn labelled(label: &str, lines: impl IntoIterator<Item = impl std::fmt::Display>) -> Vec<String> {
    lines.into_iter().enumerate().map(|(at, line)| field(if at == 0 { label } else { "" }, line)).collect()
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
