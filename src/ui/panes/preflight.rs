//! What would stop an upgrade, by subject and worst first.

use crate::{
    plan::{PreflightReport, Section},
    ui::{
        display,
        page::Page,
        styled_text::{muted, plain, strong},
        theme::Role,
    },
};

pub fn write(page: &mut Page, report: &PreflightReport) {
    let (role, symbol) =
        if report.refusals(&[]).is_empty() { (Role::Good, "✓") } else { (Role::Warning, "!") };
    page.text(strong(role, format!("{symbol} {}", report.tally())));
    page.text(muted(format!("{}, as the cluster stood when this opened", report.scope)));
    let (sections, more) = report.abridged();
    for Section { subject, findings } in sections {
        page.heading(&subject.to_string());
        for finding in findings {
            let text = display::prose(&finding.message).muted(format!("  {}", finding.code));
            page.hanging(plain("  ").then(display::severity(finding.severity)), text);
        }
    }
    if let Some(more) = more {
        page.gap();
        page.text(muted(more));
    }
}
