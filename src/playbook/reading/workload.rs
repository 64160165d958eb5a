//! A workload has a step's change if making it again would change nothing.

use super::{Gap, Look, Tried};
use crate::{
    kinds, plan,
    playbook::{Reading, Standing, WayBack},
    rollout::{Ability, Revision, Rollout, Stage, fingerprint},
};

pub fn read(look: Look) -> Result<Reading, Gap> {
    let Look { reader, leg, target, .. } = look;
    let kind = kinds::of(target);
    let opened = kind.open(reader, target)?;
    let (layout, before) = (kind.layout(&opened), opened.subject.editable());
    let current = Revision::of("", 0, &layout.template(&before));
    let basis = format!("{}/{}", opened.uid, opened.fingerprint).into();
    if current.template["version"]
        .as_str()
        .is_some_and(|version| leg.step.later_versions.iter().any(|later| later == version))
    {
        return Ok(look.reading(Standing::Done, "A later step has taken it further."));
    }
    let has_change = if leg.step.change.patch.is_some() {
        // Whatever the patch may touch, which leaves out the gate and the record.
        let patchable = plan::change_between(&Default::default(), &before, layout);
        matches!(look.tried(fingerprint(&format!("{basis} {patchable:?}").into()))?, Tried::Patch(true))
    } else {
        let mut after = before.clone();
        kind.edit(reader, &opened, &leg.step.change, &mut after)
            .map_err(|cause| Gap::Known(Standing::Unfit, cause))?;
        plan::change_between(&before, &after, layout).is_empty()
    };
    if !has_change || opened.stage() == Some(Stage::Aborting) {
        return Ok(Reading { basis, ..look.without_change(&[opened], &current.headline(None)) });
    }
    let (reading, rollouts) = look.with_change(&[target])?;
    Ok(Reading { basis, way_back: rollouts.first().and_then(way_back), ..reading })
}

fn way_back(rollout: &Rollout) -> Option<WayBack> {
    let earlier = rollout.revisions.iter().filter(|revision| !revision.is_target && revision.number > 0);
    let number = earlier.map(|revision| revision.number).max()?;
    rollout.profile().can(Ability::ToRevision).then_some(WayBack::Revision(number))
}
