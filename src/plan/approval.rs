//! An approval, and what it binds.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;

use super::{DrainOptions, Enlistment, Options, ReleaseWork, Request, safeguards};
use crate::{
    kinds::Verb,
    model::{ClusterRef, Freshness, IntOrPercent, Key, Name, Reader, Resource, Uid},
    rollout::{
        Approval, Approvals, Code, Doubt, Finding, Hold, Order, Ownership, Rollout, Settings, Target, Unit,
    },
};

/// The API takes 32-bit counts, and a controller adds this one to the replicas.
pub const MAX_WIDTH: usize = 1_000_000;

#[derive(Clone, Debug)]
pub struct Approved {
    pub(super) plan: Plan,
    pub summary: String,
    /// The findings that the operator had to accept.
    pub raised: Vec<Finding>,
    /// For a Helm release, whose own plan moves no unit.
    pub release: Option<Arc<ReleaseWork>>,
}

impl Approved {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Adds another `replace`'s picks to this one's queue, or hands it back if it would run any differently.
    pub fn absorb(&mut self, other: Self) -> Result<(), Box<Self>> {
        let (ours, theirs) = (&mut self.plan, &other.plan);
        if (ours.verb, theirs.verb) != (Verb::Replace, Verb::Replace)
            || (&ours.uid, &ours.fingerprint) != (&theirs.uid, &theirs.fingerprint)
            || !theirs.options.joins(&ours.options)
        {
            return Err(Box::new(other));
        }
        let queued: HashSet<_> = ours.picks.iter().map(|pick| pick.name.clone()).collect();
        ours.picks.extend(other.plan.picks.into_iter().filter(|pick| !queued.contains(&pick.name)));
        ours.accepted.extend(other.plan.accepted);
        ours.doubts.extend(other.plan.doubts);
        ours.planned = ours.picks.len();
        Ok(())
    }

    pub fn dequeue(&mut self, units: &[Name]) {
        let before = self.plan.picks.len();
        self.plan.picks.retain(|pick| !units.contains(&pick.name));
        self.plan.planned = self.plan.planned.saturating_sub(before - self.plan.picks.len());
    }

    pub fn set_width(&mut self, width: usize) {
        self.plan.width = width;
    }
}

/// What an approval binds.
#[derive(Clone, Debug)]
pub struct Plan {
    pub target: Target,
    pub verb: Verb,
    pub user: String,
    pub options: Options,
    pub accepted: Vec<Code>,
    pub until: Option<Timestamp>,
    pub width: usize,
    pub picks: Vec<Pick>,
    /// How many units it may begin.
    pub planned: usize,
    /// The target revision's images, or its version.
    pub images: Vec<Name>,
    /// What its Events are about: the workload, or a pool's first node.
    pub subject: Option<(Resource, Key, Uid)>,
    /// What the record and the journal keep of it.
    pub approval: Approval,
    /// Those that were on record before it.
    pub earlier: Approvals,
    /// This process, as its Lease names it.
    pub(super) holder: String,
    pub(super) made_at: Timestamp,
    pub(super) goal: Goal,
    pub(super) uid: Uid,
    pub(super) order: Order,
    pub(super) shown: ShownState,
    /// The template once the change is made.
    pub(super) fingerprint: Name,
    /// The revision that the change supersedes.
    pub(super) superseded: Option<Name>,
    pub(super) change: Settings,
    /// What `abort` should put back, and who owned it.
    pub(super) previous: Settings,
    pub(super) owners: Vec<Ownership>,
    pub(super) gates: Option<Vec<IntOrPercent>>,
    /// How many units may be new in all. `None` leaves it to the picks.
    pub(super) reach: Option<usize>,
    /// How many units may begin before a canary has passed its soak.
    pub(super) canaries: usize,
    /// The UIDs of the units that were settled when the plan was made, which this operation did not create.
    pub(super) known: HashSet<Uid>,
    pub(super) waives: Vec<Name>,
    /// Those that were shown. Accepting `canary-unclear` covers no later ones.
    pub(super) doubts: Vec<Doubt>,
    /// Whether the canary had soaked, so that the operator saw its verdict.
    pub(super) rests_on_soak: bool,
    /// Up to when the operator was shown the alerts.
    pub(super) alerts_seen: Option<Timestamp>,
    /// The old units that are in trouble already, with what it is.
    pub(super) troubled: BTreeMap<Name, String>,
    pub(super) in_place: bool,
    pub(super) enlistment: Option<Enlistment>,
}

impl Plan {
    /// A plan that changes nothing yet, bound to the rollout as it stands.
    pub(super) fn blank(request: &Request, rollout: &Rollout, user: &str, now: Timestamp) -> Self {
        let (options, verb) = (&request.options, request.intent.verb());
        let recorded =
            rollout.record.as_ref().and_then(|record| record.width).filter(|_| verb != Verb::Drain);
        let width = options.width.or(recorded).or(options.default_width).unwrap_or(rollout.profile().width);
        Self {
            target: request.target.clone(),
            verb,
            user: user.to_owned(),
            options: safeguards::inherited(options, rollout, verb),
            accepted: Vec::new(),
            until: options.deadline(verb, now),
            width: width.of(rollout.total).clamp(1, MAX_WIDTH),
            picks: Vec::new(),
            planned: 0,
            images: Vec::new(),
            subject: None,
            approval: Approval {
                by: user.to_owned(),
                at: now,
                verb: verb.to_string(),
                origin: options.origin.clone(),
                ..Approval::default()
            },
            earlier: rollout.record.as_ref().map(|record| record.approvals.clone()).unwrap_or_default(),
            holder: String::new(),
            made_at: now,
            goal: Goal::Roll,
            order: rollout.order,
            uid: rollout.uid.clone(),
            shown: ShownState { fingerprint: rollout.fingerprint.clone(), hold: rollout.hold().cloned() },
            fingerprint: rollout.fingerprint.clone(),
            superseded: None,
            change: Settings::default(),
            previous: Settings::default(),
            owners: Vec::new(),
            gates: None,
            reach: None,
            canaries: 0,
            known: rollout.units.iter().filter(|unit| !unit.moving).map(|unit| unit.id.clone()).collect(),
            waives: Vec::new(),
            doubts: Vec::new(),
            rests_on_soak: false,
            alerts_seen: None,
            troubled: BTreeMap::new(),
            in_place: false,
            enlistment: None,
        }
    }

    pub(super) fn changes_template(&self) -> bool {
        self.fingerprint != self.shown.fingerprint
    }

    pub(super) fn is_to_retry(&self, unit: &Unit) -> bool {
        self.picks.iter().any(|pick| pick.name == unit.name && pick.retries.as_ref() == Some(&unit.id))
    }

    pub(super) fn retries(&self, unit: &str) -> bool {
        self.picks.iter().any(|pick| pick.name == unit && pick.retries.is_some())
    }

    /// Whether it takes the new revision further on the strength of the verdict.
    pub(super) fn trusts_verdict(&self) -> bool {
        matches!((&self.goal, self.verb), (Goal::Roll, Verb::Approve | Verb::HandOff | Verb::Replace))
    }

    /// Whether it readies a workload for its release's upgrade, whose pace and safeguards it must keep.
    pub(super) fn enlists_for_upgrade(&self) -> bool {
        self.enlistment.as_ref().is_some_and(|enlistment| !enlistment.membership.aborting)
    }

    pub(super) fn is_canary_only(&self) -> bool {
        self.verb == Verb::Start
    }

    /// Where units cannot be picked, an abort opens the gate and leaves the work to the controller.
    pub(super) fn aborts_by_controller(&self) -> bool {
        self.verb == Verb::Abort && self.order == Order::Counted
    }

    /// A hold writes only to the current cluster, so it does not wait for an unreachable workload cluster.
    pub(super) fn freshness(&self, reader: &Reader) -> Freshness {
        reader.freshness_of(|source| self.verb != Verb::Hold || source.side == ClusterRef::Current)
    }

    /// A hold must work while someone else holds the Lease, and a drain is not a rollout.
    pub fn takes_lease(&self) -> bool {
        !matches!(self.verb, Verb::Hold | Verb::Drain | Verb::Uncordon)
    }

    /// A drain or an uncordon reads a whole pool, and answers only for the nodes that it picked.
    pub(super) fn answers_for(&self, unit: &str) -> bool {
        !matches!(self.goal, Goal::Drain(_) | Goal::Uncordon)
            || self.picks.iter().any(|pick| pick.name == unit)
    }
}

/// The template and the hold as the operator saw them.
#[derive(Clone, Debug)]
pub(super) struct ShownState {
    pub fingerprint: Name,
    pub hold: Option<Hold>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pick {
    pub name: Name,
    /// Set for a failed unit that is tried again, to what filled it then.
    pub(super) retries: Option<Uid>,
}

#[derive(Clone, Debug)]
pub(super) enum Goal {
    /// Close the gate, and no more.
    Arm,
    Hold,
    /// Replace units, and restore the settings if that leaves none old.
    Roll,
    Restore,
    Drain(DrainOptions),
    Uncordon,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        plan::Intent,
        rollout::fixtures::{at, gated},
    };

    fn replacing(unit: &str, exec: &str) -> Approved {
        let rollout = gated(Vec::new());
        let options = Options { exec: Some(exec.into()), ..Options::default() };
        let request =
            Request { target: rollout.target.clone(), intent: Intent::Replace(Vec::new()), options };
        let picks = vec![Pick { name: unit.into(), retries: None }];
        let plan = Plan { picks, ..Plan::blank(&request, &rollout, "operator", at(0)) };
        Approved { plan, summary: String::new(), raised: Vec::new(), release: None }
    }

    #[test]
    fn a_pick_never_runs_under_another_picks_command() {
        let mut queue = replacing("a", "./upgrade");
        assert!(queue.absorb(replacing("b", "./upgrade")).is_ok());
        assert!(queue.absorb(replacing("c", "./reinstall")).is_err());
        assert_eq!(queue.plan.planned, 2);
    }
}
