//! A playbook's preflight, stage by stage.

use crate::{
    conductor::PlaybookPreflight,
    plan,
    playbook::Playbook,
    ui::{
        display,
        page::Page,
        styled_text::{muted, plain, strong},
        theme::Role,
    },
};

pub fn write(page: &mut Page, playbook: &Playbook, report: &PlaybookPreflight) {
    let findings: Vec<_> = report.findings().collect();
    let (role, symbol) =
        if findings.iter().any(|it| it.refuses(&[])) { (Role::Warning, "!") } else { (Role::Good, "✓") };
    page.text(strong(role, format!("{symbol} {}", plan::tally(&findings))));
    page.text(muted("Every step in every context, as the earlier steps will have left it"));
    for (index, (stage, estimate)) in playbook.stages.iter().zip(&report.stages).enumerate() {
        page.heading(&format!("Stage {}", stage.name));
        page.text(plain(format!("{}.", display::titled(&estimate.in_words()))));
        let legs = playbook
            .legs()
            .zip(&report.legs)
            .filter(|(leg, (_, findings))| leg.stage_index == index && !findings.is_empty());
        for (leg, (_, findings)) in legs {
            page.gap();
            page.text(strong(Role::Text, leg.name()));
            for finding in plan::few_of_each(findings.clone()) {
                let text = display::prose(&finding.message).muted(format!("  {}", finding.code));
                page.hanging(plain("  ").then(display::severity(finding.severity)), text);
            }
        }
    }
}
