//! A Helm release: no rollout of its own, but its workloads' rollouts, in order.

use std::fmt;

use super::{ALL, Kind, Unavailable, shared::workload};
use crate::{
    model::{Key, Name, Reader, Scrutiny, text},
    rollout::{Ability, MEMBER_KINDS, Member, Membership, Profile, Rollout, Summary, Target},
};

pub static PROFILE: Profile = Profile {
    name: "Helm",
    aliases: &["helm"],
    noun: "workload",
    abilities: &[Ability::Chart, Ability::Restart],
    ..workload::DEFAULT_PROFILE
};

/// The chart and the flags for `helm upgrade`. They may hold passwords, so they are never shown.
#[derive(Clone, Default, PartialEq)]
pub struct HelmArguments(pub Vec<String>);

impl fmt::Debug for HelmArguments {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("HelmArguments")
    }
}

/// How a release's latest revision compares with a chart and its values.
#[derive(Clone, Debug)]
pub struct ChartTrial {
    pub revision: u32,
    pub status: RevisionStatus,
    /// The revision's, as in "cilium 1.19.6 #4".
    pub chart: String,
    /// A digest of the chart and the values that were tried.
    pub inputs: Name,
    /// Whether the revision was made from them.
    pub has_chart: bool,
    /// Those in the revision, each with its images.
    pub workloads: Vec<(Target, Vec<Name>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum RevisionStatus {
    Deployed,
    Pending,
    Failed,
}

pub fn is_release(target: &Target) -> bool {
    target.kind.can(Ability::Chart)
}

pub fn target(Key { namespace, name }: &Key) -> Target {
    Target::new(&PROFILE, namespace, name)
}

pub fn target_with(Membership { namespace, name, .. }: &Membership) -> Target {
    Target::new(&PROFILE, namespace, name)
}

/// `None` for a kind that a release does not gate.
pub fn target_of(Member { kind, namespace, name }: &Member) -> Option<Target> {
    let gated = member_kinds().find(|gated| gated.profile().name == kind)?;
    Some(Target::new(gated.profile(), namespace, name))
}

fn member_kinds() -> impl Iterator<Item = &'static dyn Kind> {
    ALL.into_iter().filter(|kind| MEMBER_KINDS.contains(&kind.profile().name))
}

/// The workloads of every release in a namespace.
pub fn list(reader: &Reader, namespace: &str) -> Vec<Summary> {
    member_kinds().flat_map(|kind| kind.list(reader, namespace)).filter(|row| row.place.is_some()).collect()
}

/// Its workloads in its own namespace, and those `named`. Only where that gives none is every namespace searched.
pub fn listed(reader: &Reader, release: &Target, named: &[Target]) -> Vec<Target> {
    let is_ours = |row: &Summary| row.place.as_ref().is_some_and(|place| place.release == release.key);
    let within = |namespace: &str| list(reader, namespace).into_iter().filter(is_ours).map(|row| row.target);
    let near: Vec<_> = within(&release.key.namespace).chain(named.iter().cloned()).collect();
    if near.is_empty() && reader.has_answers() { within("").collect() } else { near }
}

/// Its workloads, in their order. Those in other namespaces are known from `named`, or from a record.
pub fn members(reader: &Reader, release: &Target, named: &[Target]) -> Result<Vec<Rollout>, Unavailable> {
    let mut wanted = listed(reader, release, named);
    let (mut seen, mut members) = (Vec::new(), Vec::new());
    while let Some(target) = wanted.pop() {
        if seen.contains(&target) {
            continue;
        }
        match super::of(&target).read(reader, &target) {
            Ok(rollout) => {
                wanted
                    .extend(rollout.membership().into_iter().flat_map(|it| &it.order).filter_map(target_of));
                members.push(rollout);
            }
            Err(Unavailable::NotFound(_)) => {}
            Err(unreadable) => return Err(unreadable),
        }
        seen.push(target);
    }
    let order = members.iter().find_map(Rollout::membership).map(|it| it.order.clone()).unwrap_or_default();
    members.sort_by_cached_key(|member| turn(&order, &member.target));
    Ok(members)
}

/// `members`, with no evidence gathered.
pub fn members_at_a_glance(
    reader: &Reader,
    release: &Target,
    named: &[Target],
) -> Result<Vec<Rollout>, Unavailable> {
    reader.with_scrutiny(Scrutiny::Skipped, || members(reader, release, named))
}

/// Sorts those in `order` first, and the rest by kind and name.
pub fn turn(order: &[Member], target: &Target) -> impl Ord + use<> {
    let given = order.iter().position(|member| *member == Member::of(target)).unwrap_or(usize::MAX);
    (given, MEMBER_KINDS.iter().position(|kind| *kind == target.kind.name), target.key.name.clone())
}

/// `members`, for showing: a release with none is not found.
pub fn read(reader: &Reader, release: &Target) -> Result<Vec<Rollout>, Unavailable> {
    let members = members(reader, release, &[])?;
    if members.is_empty() { Err(not_found(reader, release)) } else { Ok(members) }
}

pub fn not_found(reader: &Reader, release: &Target) -> Unavailable {
    let Key { namespace, name } = &release.key;
    let rows = list(reader, namespace);
    let mut known: Vec<_> =
        rows.iter().filter_map(|row| Some(row.place.as_ref()?.release.name.as_str())).collect();
    known.sort_unstable();
    known.dedup();
    let way_out = match text::near(name, known)[..] {
        [] => "check the namespace, or run `helm list -A`".to_owned(),
        ref near => format!("did you mean {}?", text::names(near)),
    };
    Unavailable::NotFound(format!(
        "no workload in namespace {namespace} is of a Helm release {name}; {way_out}"
    ))
}
