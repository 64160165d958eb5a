//! The budgets' card: what each allows, and what the marked units would ask of it.

use crate::{
    model::{Budget, text},
    rollout::{Code, Rollout},
    safety::{Demand, Fit, WhatIf},
    ui::{
        display, fit,
        page::Page,
        styled_text::{StyledText, muted, plain, strong, styled},
        theme::Role,
        widgets::{Card, bar},
    },
};

/// More than a card has room for. The what-if pane has them all.
const MAX_BUDGETS: usize = 20;

pub fn card(rollout: &Rollout, width: usize, brief: bool) -> Card {
    let mut page = Page::new(width);
    let budgets = rollout.budgets.as_deref().unwrap_or_default();
    match &rollout.budgets {
        None => page.text(styled(Role::Warning, "? Unknown: the disruption budgets cannot be read.")),
        Some(none) if none.is_empty() => page.text(muted("No PDB covers these pods.")),
        Some(_) => {}
    }
    for budget in budgets.iter().take(MAX_BUDGETS) {
        page.lines.push(named(budget, display::allowance(budget), width));
        if !brief || budgets.len() == 1 {
            page.lines.push(gauge(budget, 0, width));
        }
    }
    let remark = if budgets.len() > 1 { text::count(budgets.len(), "PDB") } else { String::new() };
    Card::new("Budget", muted(remark), page.lines)
}

/// `what_if` is `None` until the engine has answered for these marks.
pub fn what_if_card(marked: usize, what_if: Option<&WhatIf>, width: usize, brief: bool) -> Card {
    let title = format!("What if: {marked} marked");
    let mut page = Page::new(width);
    let Some(what_if) = what_if else { return Card::new(title, muted("working it out"), Vec::new()) };
    write_what_if(&mut page, what_if, brief);
    Card::new(title, verdict(what_if), page.lines)
}

pub fn write_what_if(page: &mut Page, what_if: &WhatIf, brief: bool) {
    let told_by_demands = [Code::BudgetTight, Code::BudgetNever, Code::BudgetUncomputable];
    let findings = what_if.findings.iter().filter(|finding| !told_by_demands.contains(&finding.code));
    let (grave, notes): (Vec<_>, Vec<_>) = findings.partition(|finding| finding.refuses(&[]));
    let (fitting, tight): (Vec<_>, Vec<_>) =
        what_if.demands.iter().flatten().partition(|demand| matches!(demand.fit, Fit::Fits { .. }));
    tight.into_iter().for_each(|demand| write_demand(page, demand, brief));
    grave.into_iter().for_each(|finding| page.finding(finding));
    fitting.into_iter().for_each(|demand| write_demand(page, demand, brief));
    if what_if.demands.as_ref().is_some_and(Vec::is_empty) {
        page.text(muted("They draw on no disruption budget."));
    }
    notes.into_iter().for_each(|finding| page.finding(finding));
}

fn verdict(what_if: &WhatIf) -> StyledText {
    match what_if.demands.as_ref().map(|demands| demands.first().map(|demand| &demand.fit)) {
        Some(Some(Fit::Never(_))) => strong(Role::Danger, "✗ can never finish"),
        Some(Some(Fit::Spent(_))) => strong(Role::Danger, "✗ budget spent"),
        None | Some(Some(Fit::Unknown)) => styled(Role::Warning, "? unknown"),
        _ if what_if.findings.iter().any(|finding| finding.refuses(&[])) => {
            styled(Role::Warning, "! has risks")
        }
        Some(Some(Fit::Waits { .. })) => styled(Role::Warning, "‖ will wait"),
        Some(Some(Fit::Fits { .. }) | None) => styled(Role::Good, "✓ fits"),
    }
}

fn write_demand(page: &mut Page, demand: &Demand, brief: bool) {
    let takes = demand.pods.len();
    let pods = text::names(&demand.pods);
    let which = if brief { String::new() } else { format!(": {pods}") };
    let because =
        |cause: &str| Some(if brief { cause.to_owned() } else { format!("{cause}. It holds {pods}") });
    let (verdict, detail) = match &demand.fit {
        Fit::Fits { left } => (styled(Role::Good, format!("✓ fits, {left} left")), None),
        Fit::Waits { allowed } => {
            (styled(Role::Warning, "‖ will wait"), Some(format!("takes {takes}, allows {allowed}{which}")))
        }
        Fit::Unknown => (styled(Role::Warning, "? not computed"), Some(pods.clone())),
        Fit::Spent(cause) => (strong(Role::Danger, "✗ spent"), because(cause)),
        Fit::Never(cause) => (strong(Role::Danger, "✗ never"), because(cause)),
    };
    page.lines.push(named(&demand.budget, verdict, page.width.min(60)));
    if !brief {
        page.lines.push(gauge(&demand.budget, takes, page.width.min(60)));
    }
    if let Some(detail) = detail {
        page.hanging(plain("  "), muted(detail));
    }
}

fn named(budget: &Budget, state: StyledText, width: usize) -> StyledText {
    let room = width.saturating_sub(state.width() + 1);
    let (namespace, name) = (format!("{}/", budget.meta.namespace()), budget.meta.name());
    let namespace = if fit::width(&namespace) + fit::width(name) <= room { namespace.as_str() } else { "" };
    muted(namespace).plain(fit::middle(name, room)).padded(room + 1).then(state)
}

/// The pods that must stay, those to spare, those that the marks would take, and those already missing.
fn gauge(budget: &Budget, taken: usize, width: usize) -> StyledText {
    let [healthy, needed, expected] = [budget.current_healthy, budget.desired_healthy, budget.expected_pods]
        .map(|count| usize::try_from(count).unwrap_or(0));
    let taken = taken.min(healthy);
    let words = format!(" {healthy} up, needs {needed}");
    let kept = needed.min(healthy - taken);
    let parts = [
        (kept, Role::Muted, "━"),
        (healthy - taken - kept, Role::Good, "■"),
        (taken, Role::Mark, "◆"),
        (expected.saturating_sub(healthy), Role::Danger, "×"),
    ];
    bar(&parts, width.saturating_sub(words.len())).muted(words)
}
