//! All that is known of one unit and its rollout.

use crate::{
    model::{Container, ContainerState, Event, Node, Pod, Termination, text},
    rollout::{Ability, Gate, Rollout, Unit},
    ui::{
        clock::DisplayClock,
        display,
        page::Page,
        styled_text::{StyledText, muted, plain, styled},
        theme::Role,
    },
};

pub fn write(
    page: &mut Page,
    rollout: &Rollout,
    unit: Option<&Unit>,
    pod: Option<&Pod>,
    clock: &DisplayClock,
) {
    if let Some(unit) = unit {
        write_unit(page, rollout, unit, clock);
        let own =
            unit.pods.iter().map(AsRef::as_ref).filter(|_| !rollout.profile().can(Ability::VacatesNodes));
        for pod in pod.into_iter().chain(own.filter(|own| pod.is_none_or(|pod| pod.meta.uid != own.meta.uid)))
        {
            write_pod(page, pod, clock);
        }
        if let Some(node) = &unit.node {
            // A node that is itself the unit has its heading already.
            if *node.meta.name() != unit.name
                || pod.is_some()
                || !rollout.profile().can(Ability::VacatesNodes)
            {
                page.heading(&format!("On node {}", node.meta.name()));
            }
            write_node(page, node, clock);
        }
        let about = |event: &&Event| {
            let mut names =
                unit.pods.iter().map(|pod| pod.meta.name()).chain(&unit.nodes).chain([&unit.name]);
            names.any(|name| *name == event.involved_name)
        };
        page.heading("Events");
        let events: Vec<_> = rollout.events.iter().map(AsRef::as_ref).filter(about).collect();
        if events.is_empty() {
            page.text(muted("None that the cluster still keeps."));
        }
        for event in events {
            page.dated(clock.stamp(event.at), display::event(event));
        }
    }
    write_rollout(page, rollout, clock);
}

fn write_unit(page: &mut Page, rollout: &Rollout, unit: &Unit, clock: &DisplayClock) {
    page.heading(&format!("{} {}", display::titled(rollout.profile().noun), unit.name));
    page.fact("health", display::health(unit.health).muted(clock.lasting(unit.ready_since)));
    page.fact("reason", plain(unit.reason.clone().unwrap_or_default()));
    let (role, symbol) = display::generation(unit.generation);
    let images = rollout.revision_of(unit).map(|revision| text::names(&revision.images)).unwrap_or_default();
    page.fact("generation", styled(role, format!("{symbol} {}  ", unit.generation)).plain(images));
    for (title, cell) in rollout.profile().columns.iter().zip(&unit.cells) {
        page.fact(&title.to_lowercase(), plain(cell.as_str()));
    }
    let conditions = unit.machine.iter().filter_map(|machine| machine.at("/status/conditions").as_array());
    for condition in conditions.flatten() {
        let [kind, status, message] =
            ["type", "status", "message"].map(|key| condition[key].as_str().unwrap_or(""));
        page.fact("condition", plain(format!("{kind}={status}  ")).muted(message));
    }
}

fn write_pod(page: &mut Page, pod: &Pod, clock: &DisplayClock) {
    page.heading(&format!("Pod {}", pod.meta.key));
    page.fact(
        "phase",
        plain(pod.phase.to_string()).muted(format!(", {} old", clock.since(pod.meta.created))),
    );
    page.fact("node", plain(pod.host().map_or("not scheduled", |node| node.as_str())));
    page.fact(
        "labels",
        muted(pod.meta.labels.iter().map(|(key, value)| format!("{key}={value} ")).collect::<String>()),
    );
    for container in &pod.containers {
        let name = plain(format!("{}  ", container.name)).muted(container.image.as_str());
        page.fact(if container.init { "init" } else { "container" }, name);
        page.fact(
            "",
            state(container, clock)
                .muted(format!(", {}", text::count(container.restarts as usize, "restart"))),
        );
        if let Some(end) = &container.last_termination {
            page.fact("", muted("before that, ").plain(ending(end, clock)));
        }
    }
}

fn state(container: &Container, clock: &DisplayClock) -> StyledText {
    match &container.state {
        ContainerState::Unreported => muted("not reported yet"),
        ContainerState::Waiting { reason, message } => {
            styled(Role::Warning, format!("{reason} {message}").trim())
        }
        ContainerState::Running { since } => plain(format!("running{}", clock.lasting(*since)))
            .and(Role::Warning, if container.ready { "" } else { ", not ready" }),
        ContainerState::Terminated(end) => plain(ending(end, clock)),
    }
}

fn ending(end: &Termination, clock: &DisplayClock) -> String {
    let when = end.at.map(|at| format!(" {} ago", clock.since(at))).unwrap_or_default();
    format!("ended{when}: {}, exit code {} {}", end.reason, end.exit_code, end.message).trim().to_owned()
}

fn write_node(page: &mut Page, node: &Node, clock: &DisplayClock) {
    let since = clock.lasting(if node.ready && node.network_unavailable {
        node.network_changed
    } else {
        node.ready_changed
    });
    page.fact(
        "node state",
        node.outage().map_or_else(|| plain("Ready"), |outage| styled(Role::Danger, outage)).muted(since),
    );
    if node.cordoned {
        page.fact(
            "cordoned",
            styled(Role::Warning, format!("by {}", node.cordon_manager.as_deref().unwrap_or("someone"))),
        );
    }
    page.fact("zone", plain(node.zone().unwrap_or_default()));
    page.fact("kubelet", plain(format!("{}  ", node.kubelet_version)).muted(node.os_image.as_str()));
    page.fact("taints", plain(text::names(node.taints.iter().map(|taint| &taint.key))));
}

fn write_rollout(page: &mut Page, rollout: &Rollout, clock: &DisplayClock) {
    page.heading(&rollout.target.to_string());
    let gate = match rollout.gate {
        Gate::Open => "open: the controller replaces whatever is old",
        Gate::Lowered => "none: the partition is at 0, and holds nothing",
        Gate::Closed => "closed: nothing is replaced without an approval",
    };
    page.fact("gate", plain(gate));
    page.fact("driver", plain(rollout.driver.as_ref().map_or("", |driver| &driver.user)));
    if let Some(record) = &rollout.record {
        page.fact(
            "started",
            plain(format!("{} ago by {}", clock.since(record.started_at), record.started_by)),
        );
        page.fact(
            "pace",
            plain(format!("{} at a time, after a soak of {}", rollout.width(), text::duration(record.soak))),
        );
        page.fact("stops at", plain(text::names(&record.gates)));
        page.fact("to restore", plain(record.borrowed.to_string()));
    }
}
