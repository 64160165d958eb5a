//! A workload has a step's change if making it again would change nothing.

use super::{
    Gap, Look, Tried,
    rollouts::{EARLIER_STEP, has_images_like, under_way},
};
use crate::{
    kinds, plan,
    playbook::{Basis, Reading, Standing, WayBack},
    rollout::{Ability, Revision, Rollout, Stage, fingerprint},
};

pub fn read(look: Look) -> Result<Reading, Gap> {
    let Look { reader, leg, target, .. } = look;
    let kind = kinds::of(target);
    let opened = kind.open(reader, target)?;
    let (layout, before) = (kind.layout(&opened), opened.subject.editable());
    let current = Revision::of("", 0, &layout.template(&before));
    let basis = Basis { identity: opened.uid.to_string().into(), state: opened.fingerprint.clone() };
    let (change, version) = (&leg.step.change, current.template["version"].as_str().unwrap_or_default());
    if leg.step.later_versions.iter().any(|later| later == version) {
        return Ok(look.reading(Standing::Done, "A later step has taken it further."));
    }
    if leg.follows_one_to(version) && under_way(&opened).is_some() {
        return Ok(Reading { basis, ..look.reading(Standing::Pending, EARLIER_STEP) });
    }
    let by_dry_run = || {
        // Whatever a patch may touch, which leaves out the gate and the record.
        let patchable = plan::change_between(&Default::default(), &before, layout);
        let tried = look.tried(fingerprint(&format!("{basis:?} {patchable:?}").into()))?;
        Ok(matches!(tried, Tried::DryRun { changes_nothing: true }))
    };
    let has_change = if change.patch.is_some() {
        by_dry_run()?
    } else {
        let mut after = before.clone();
        kind.edit(reader, &opened, change, &mut after).map_err(|cause| Gap::Known(Standing::Unfit, cause))?;
        let images = change.images.iter().map(|(_, image)| image.as_str());
        match plan::change_between(&before, &after, layout).is_empty() {
            false if !change.images.is_empty() && has_images_like(&opened, images) => match by_dry_run() {
                Err(Gap::Known(..)) => false,
                tried => tried?,
            },
            is_same => is_same,
        }
    };
    if !has_change || opened.stage() == Some(Stage::Aborting) {
        return Ok(Reading { basis, ..look.without_change(&[opened], &current.headline(None)) });
    }
    let (reading, rollouts) = look.with_change(&[target])?;
    Ok(Reading { basis, way_back: rollouts.first().and_then(way_back), ..reading })
}

fn way_back(rollout: &Rollout) -> Option<WayBack> {
    let earlier = rollout.revisions.iter().filter(|revision| !revision.is_target && revision.number > 0);
    let mut earlier: Vec<_> = earlier.map(|it| (it.number, it.headline(rollout.target_revision()))).collect();
    earlier.sort_by(|a, b| b.cmp(a));
    (rollout.profile().can(Ability::ToRevision) && !earlier.is_empty()).then_some(WayBack::Revisions(earlier))
}
