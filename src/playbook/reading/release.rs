//! A Helm release has a step's change if its latest revision was made from the same chart and values, and its
//! workloads still have that revision's images.

use super::{
    Gap, Look, Tried,
    rollouts::{has_images_like, under_way},
};
use crate::{
    kinds::{
        self, Unavailable,
        release::{self, ChartTrial, RevisionStatus},
    },
    model::{Name, Reader},
    playbook::{Basis, Owner, Reading, Standing, WayBack},
    rollout::{Driver, Rollout, Target, fingerprint},
};

pub fn read(look: Look) -> Result<Reading, Gap> {
    let Look { reader, target, .. } = look;
    let listed = listed(reader, target);
    let driver = Driver::read(reader, target).map(|driver| driver.user);
    let state: Vec<_> = listed.iter().map(|member| (&member.fingerprint, member.stage())).collect();
    let Tried::Chart(trial) = look.tried(fingerprint(&format!("{state:?} {driver:?}").into()))? else {
        return Err(Gap::Untried(Name::default()));
    };
    let ChartTrial { revision, status, chart, inputs, has_chart, workloads } = trial;

    let (mut members, mut has_images) = (Vec::new(), true);
    for (member, images) in workloads {
        match kinds::of(member).open(reader, member) {
            Ok(opened) => {
                has_images &= has_images_like(&opened, images.iter().map(Name::as_str));
                members.push(opened);
            }
            Err(Unavailable::NotFound(_)) => has_images = false,
            Err(unreadable) => return Err(unreadable.into()),
        }
    }
    let membership =
        members.iter().filter_map(Rollout::membership).max_by_key(|membership| membership.aborting);
    let has_run = membership.is_none_or(|membership| membership.base != *revision && !membership.aborting);
    let is_deployed = *status == RevisionStatus::Deployed;
    let reading = if is_deployed && *has_chart && has_images && has_run {
        let way_back = revision.checked_sub(1).filter(|earlier| *earlier > 0).map(WayBack::HelmRevision);
        Reading {
            way_back,
            ..look.with_change(&Vec::from_iter(workloads.iter().map(|(member, _)| member)))?.0
        }
    } else {
        let has = if is_deployed { chart.clone() } else { format!("{chart}, which is {status}") };
        let mut reading = look.without_change(&members, &has);
        let is_ours = reading.owner() == Some(Owner::Playbook)
            || *has_chart && members.iter().any(|it| under_way(it).is_some());
        if is_ours && reading.standing == Standing::Contested && (!is_deployed || !has_run) {
            reading.standing = Standing::Unfinished;
            reading.reason = match is_deployed {
                true => "The gates are closed, and Helm has not run.".into(),
                false => format!("Helm's revision {revision} is {status}, and the gates are closed."),
            };
        }
        reading
    };
    Ok(Reading {
        basis: Basis { identity: inputs.clone(), state: revision.to_string().into() },
        driver: driver.or(reading.driver.clone()),
        ..reading
    })
}

/// Its workloads, as `Kind::open` gives them: those in its own namespace, or else those anywhere.
pub fn listed(reader: &Reader, release: &Target) -> Vec<Rollout> {
    let open = |target: &Target| kinds::of(target).open(reader, target).ok();
    release::listed(reader, release, &[]).iter().filter_map(open).collect()
}
