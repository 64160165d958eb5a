//! Each Service's ready endpoints by node, old and new.

use crate::{
    model::text,
    safety::traffic::{LocalEndpoints, Traffic},
    ui::{
        fit,
        page::Page,
        styled_text::{StyledText, muted, plain, strong, styled},
        theme::Role,
        widgets::Card,
    },
};

const MAX_SHAPES: usize = 4;

pub fn card(services: &[Traffic], width: usize) -> Option<Card> {
    let at_risk = services.iter().flat_map(|service| &service.nodes).filter(|node| node.at_risk).count();
    let remark =
        styled(Role::Warning, if at_risk > 0 { format!("! {at_risk} at risk") } else { String::new() });
    let mut page = Page::new(width);
    for service in services {
        // Only under a Local policy does it matter which node an endpoint is on.
        write_service(&mut page, service, if service.local_policy.is_some() { 12 } else { 0 });
    }
    (!services.is_empty()).then(|| Card::new("Traffic", remark, page.lines))
}

pub fn write(page: &mut Page, services: &[Traffic]) {
    if services.is_empty() {
        page.text(muted("No Service that rollgate can read selects these pods."));
        return;
    }
    for service in services {
        write_service(page, service, usize::MAX);
        page.gap();
    }
    let shapes = styled(Role::Old, "□").muted(" an old endpoint   ").and(Role::New, "■").muted(" a new one");
    page.text(shapes);
    page.text(styled(Role::Warning, "!").muted(" replacing its old pods leaves this node with none"));
}

fn write_service(page: &mut Page, service: &Traffic, most_nodes: usize) {
    let policy = match service.local_policy {
        Some(policy) => styled(Role::Warning, format!("{policy}: Local")),
        None => {
            let endpoints = service.nodes.iter().map(|node| node.old + node.new).sum();
            muted(format!(
                "{} on {}",
                text::count(endpoints, "endpoint"),
                text::count(service.nodes.len(), "node")
            ))
        }
    };
    match strong(Role::Text, format!("{}  ", service.service)) {
        name if name.width() + policy.width() <= page.width => page.text(name.then(policy)),
        name => page.lines.extend([name, policy]),
    }
    let mut nodes: Vec<_> = service.nodes.iter().collect();
    nodes.sort_by_key(|node| !node.at_risk);
    let (shown, hidden) = nodes.split_at(most_nodes.min(nodes.len()));
    let shared = fit::CommonAffixes::among(shown.iter().map(|node| node.node.as_str()));
    let entries: Vec<_> = shown.iter().map(|node| entry(node, shared, page.width)).collect();
    let column = entries.iter().map(StyledText::width).max().unwrap_or(0) + 2;
    for row in entries.chunks(((page.width + 2) / column).max(1)) {
        page.lines.push(StyledText::joined(row.iter().map(|entry| entry.clone().padded(column - 2)), "  "));
    }
    if !shown.is_empty() && !hidden.is_empty() {
        page.text(muted(format!("and {} more; t lists them", hidden.len())));
    }
}

fn entry(node: &LocalEndpoints, shared: fit::CommonAffixes, width: usize) -> StyledText {
    let shapes = |count, shape: &str| {
        if count > MAX_SHAPES { format!("{shape}{count}") } else { shape.repeat(count) }
    };
    let endpoints = styled(Role::Old, shapes(node.old, "□")).and(Role::New, shapes(node.new, "■"));
    let name = shared.cut(&node.node, width.saturating_sub(endpoints.width() + 3));
    strong(Role::Warning, if node.at_risk { "! " } else { "  " })
        .then(plain(format!("{name} ")))
        .then(endpoints)
}
