//! What each row of the unit table says.

use super::{marks::Marks, units::Extras};
use crate::{
    model::{Name, Pod},
    rollout::{Ability, PodHealth, Revision, RevisionState, Rollout, Unit},
    ui::{
        clock::DisplayClock,
        display, fit,
        styled_text::{StyledText, muted, plain, strong, styled},
        theme::Role,
        widgets::{Column, Row},
    },
};

/// Digests, and what kinds and labels put in their columns, have no bound of their own.
const WIDEST_TAG: usize = 16;
const WIDEST_CELL: usize = 28;

pub struct Rows<'a> {
    pub rollout: &'a Rollout,
    pub marks: &'a Marks,
    pub extras: Extras<'a>,
    pub clock: &'a DisplayClock,
}

/// "#8 1.9.0": a revision's number, and the tag of the image that sets it apart.
fn tag(rollout: &Rollout, revision: &Revision) -> StyledText {
    let other = if revision.is_target { rollout.old_revision() } else { rollout.target_revision() };
    let telling =
        revision.images.iter().find(|image| other.is_none_or(|other| !other.images.contains(image)));
    let image = telling.or(revision.images.first()).map(Name::as_str);
    number(revision).plain(image_tag(image))
}

/// "#8 ", for a revision that has a number.
pub fn number(revision: &Revision) -> StyledText {
    muted(if revision.number > 0 { format!("#{} ", revision.number) } else { String::new() })
}

fn image_tag(image: Option<&str>) -> String {
    fit::end(image.and_then(|image| image.rsplit([':', '/']).next()).unwrap_or_default(), WIDEST_TAG)
        .into_owned()
}

impl Rows<'_> {
    pub fn columns(&self) -> Vec<Column> {
        let profile = self.rollout.profile();
        let own =
            profile.columns.iter().zip((4..12).rev()).map(|(title, spare)| Column::word(*title).spare(spare));
        let label = |key: &String| Column::word(key.rsplit('/').next().unwrap_or(key).to_owned()).spare(1);
        let first = [Column::name(profile.noun), Column::word("generation"), Column::word("health")];
        let then = [Column::number("restarts").spare(1), Column::name("node").spare(2)];
        let last = [
            Column::name("zone").extra(),
            Column::number("age").extra(),
            Column::name("pod").extra(),
            Column::text("note").spare(3),
        ];
        first
            .into_iter()
            .chain(then)
            .chain(self.extras.labels.iter().map(label))
            .chain(own)
            .chain(last)
            .collect()
    }

    pub fn unit(&self, unit: &Unit) -> Row {
        let profile = self.rollout.profile();
        let marked = self.marks.has(&unit.name);
        let name = if marked { strong(Role::Mark, unit.name.as_str()) } else { plain(unit.name.as_str()) };
        // The pods on a Machine or a node belong to other workloads, so their restarts are not shown.
        let restarts =
            if profile.can(Ability::VacatesNodes) { StyledText::default() } else { restarts(unit.restarts) };
        let cell = |text: Option<&str>| plain(fit::middle(text.unwrap_or("-"), WIDEST_CELL));
        let labels = self.extras.labels.iter().map(|key| cell(unit.label(key)));
        let own = (0..profile.columns.len()).map(|at| cell(unit.cells.get(at).map(Name::as_str)));
        let first = [name, self.generation(unit), display::health(unit.health), restarts, nodes(unit)];
        let age = unit.created.map(|created| self.clock.since(created)).unwrap_or_default();
        let own_pod = unit
            .pods
            .first()
            .filter(|pod| pod.meta.uid == unit.id && !pod.meta.name().starts_with(unit.name.as_str()));
        let last = [
            muted(unit.zone.as_str()),
            muted(age),
            muted(own_pod.map_or("", |pod| pod.meta.name())),
            self.note(unit),
        ];
        let mark = styled(Role::Mark, if marked { "◆" } else { "" });
        Row { mark, cells: first.into_iter().chain(labels).chain(own).chain(last).collect() }
    }

    pub fn pod(&self, unit: &Unit, pod: &Pod) -> Row {
        let pod_health = PodHealth::of(pod, &[], self.clock.now, self.rollout.ready_within());
        let last = unit.pods.last().is_some_and(|last| last.meta.uid == pod.meta.uid);
        let is_whole_node = self.rollout.profile().can(Ability::VacatesNodes);
        let name = if is_whole_node { pod.meta.key.to_string() } else { pod.meta.name().to_string() };
        let image =
            pod.containers.iter().find(|container| !container.init).map(|container| container.image.as_str());
        let node = pod.host().filter(|node| !is_whole_node && **node != unit.name).map_or("", Name::as_str);
        let first = [
            styled(Role::Border, if last { "└ " } else { "├ " }).plain(name),
            muted(format!("  {}", image_tag(image))),
            display::health(pod_health.health),
            restarts(pod.restarts()),
            plain(node),
        ];
        let blanks =
            vec![StyledText::default(); self.extras.labels.len() + self.rollout.profile().columns.len() + 1];
        let last = [
            muted(self.clock.since(pod.meta.created)),
            StyledText::default(),
            muted(without_subject(pod_health.reason.as_deref())),
        ];
        first.into_iter().chain(blanks).chain(last).collect::<Vec<_>>().into()
    }

    fn generation(&self, unit: &Unit) -> StyledText {
        let (role, symbol) = display::generation(unit.generation);
        let symbol = styled(role, format!("{symbol} "));
        match (unit.generation, self.rollout.revision_of(unit)) {
            (RevisionState::New | RevisionState::Old, Some(revision)) => {
                symbol.then(tag(self.rollout, revision))
            }
            (other, _) => symbol.and(role, other.to_string()),
        }
    }

    fn note(&self, unit: &Unit) -> StyledText {
        let canary = self.rollout.canary.units.contains(&unit.name).then(|| styled(Role::Accent, "canary"));
        let place = self.extras.queue.iter().position(|name| *name == unit.name);
        let queued = place.map(|place| styled(Role::Busy, format!("queued {}", place + 1)));
        let waived = self.rollout.is_waived(unit).then(|| styled(Role::Warning, "passed over"));
        let reason = match unit.pods.len() {
            1 => without_subject(unit.reason.as_deref()),
            _ => unit.reason.as_deref().unwrap_or_default(),
        };
        let reason = (reason != unit.health.to_string()).then(|| muted(reason));
        StyledText::joined([canary, queued, waived, reason].into_iter().flatten(), " · ")
    }
}

fn restarts(count: u32) -> StyledText {
    styled(if count == 0 { Role::Muted } else { Role::Warning }, count.to_string())
}

fn nodes(unit: &Unit) -> StyledText {
    match unit.nodes.as_slice() {
        [only] if *only == unit.name => StyledText::default(),
        [] => StyledText::default(),
        [only] => plain(only.as_str()),
        [first, rest @ ..] => plain(format!("{first} +{}", rest.len())),
    }
}

/// A row has already said which pod it is about.
pub fn without_subject(reason: Option<&str>) -> &str {
    let reason = reason.unwrap_or_default();
    reason.strip_prefix("pod ").and_then(|rest| rest.split_once(": ")).map_or(reason, |(_, what)| what)
}
