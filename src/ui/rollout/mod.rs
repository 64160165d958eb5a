//! One rollout's screen.

mod budgets;
mod canary;
mod cards;
mod draw;
pub mod evidence;
mod map;
mod marks;
mod rows;
pub mod status_line;
pub mod traffic;
mod units;

use std::sync::Arc;

use map::Map;
use marks::Marks;
use units::{Extras, Units};

use super::{keys::KeyAction, screen_data::ScreenData};
use crate::{
    engine::RolloutView,
    kinds::Verb,
    model::{Name, Pod},
    rollout::{Ability, Gate, Order, Phase, Rollout, Stage, Target, Unit},
};

#[derive(Debug)]
pub struct RolloutScreen {
    pub target: Target,
    /// `None` until it has loaded, and once it is gone.
    pub shown: Option<RolloutView>,
    pub units: Units,
    pub marks: Marks,
    map: Map,
    seen_live: bool,
}

impl RolloutScreen {
    pub fn new(target: Target) -> Self {
        let mut units = Units::default();
        units.pin_to_top(true);
        Self { target, shown: None, units, marks: Marks::default(), map: Map::default(), seen_live: false }
    }

    pub fn rollout(&self) -> Option<&Rollout> {
        self.shown.as_ref().map(|shown| shown.rollout.as_ref())
    }

    pub fn show(&mut self, view: &RolloutView, data: ScreenData) {
        if self.shown.as_ref().is_none_or(|shown| !Arc::ptr_eq(&shown.rollout, &view.rollout)) {
            self.map = Map::of(&view.rollout);
        }
        // A list that is still loading says nothing about what is missing from it.
        if data.is_live() {
            self.marks.prune(&view.rollout);
        }
        self.shown = Some(view.clone());
        self.rearrange(data);
        if data.is_live() && !std::mem::replace(&mut self.seen_live, true) {
            self.units.pin_to_top(false);
        }
    }

    pub fn rearrange(&mut self, data: ScreenData) {
        if let Some(shown) = &self.shown {
            self.units.refresh(&shown.rollout, &extras(data, &self.target));
        }
    }

    pub fn selected(&self) -> Option<&Unit> {
        self.units.selected(self.rollout()?)
    }

    pub fn selected_pod(&self) -> Option<&Arc<Pod>> {
        self.units.selected_pod(self.rollout()?)
    }

    /// The marked units in the order of marking, or else the selected one.
    pub fn picks(&self) -> Vec<Name> {
        match self.marks.names() {
            [] => self.selected().map(|unit| unit.name.clone()).into_iter().collect(),
            marked => marked.to_vec(),
        }
    }

    pub fn mark_only(&mut self, names: &[Name]) {
        self.marks = self.rollout().map(|rollout| Marks::of(rollout, names)).unwrap_or_default();
    }

    /// Does what concerns only this screen.
    pub fn act(&mut self, action: KeyAction, data: ScreenData) {
        let Some(RolloutView { rollout, .. }) = &self.shown else { return };
        match action {
            KeyAction::Go(motion) => return self.units.go(motion),
            KeyAction::Mark => {
                self.units.pin_to_top(false);
                return self.units.selected(rollout).into_iter().for_each(|unit| self.marks.toggle(unit));
            }
            KeyAction::MarkRange => {
                let range = self.units.range_from(self.marks.names().last(), rollout);
                return range.into_iter().for_each(|unit| self.marks.add(unit));
            }
            KeyAction::Unmark => return self.marks = Marks::default(),
            KeyAction::Open => self.units.toggle_pods(),
            KeyAction::Sort => self.units.sort_by_next(),
            KeyAction::Reverse => self.units.reverse(),
            _ => return,
        }
        if action != KeyAction::Open {
            self.units.pin_to_top(true);
        }
        self.rearrange(data);
        self.units.pin_to_top(false);
    }

    /// The keys that would do something now, most useful first.
    pub fn available_actions(&self, data: ScreenData) -> Vec<KeyAction> {
        let Some(RolloutView { rollout, traffic, .. }) = &self.shown else { return Vec::new() };
        let operation = data.operation(&self.target);
        let unit = self.selected();
        let pool = self.target.kind.can(Ability::Drain);
        let writes = data.is_live() && !data.session.readonly && !self.target.kind.can(Ability::WatchOnly);
        let free = writes && operation.is_none() && rollout.driver.is_none();
        let joins = writes && operation.is_some_and(|operation| operation.verb == Verb::Replace);
        let waiting = rollout.waiting_units().next().is_some();
        let ours = rollout.record.is_some();
        let aborting = rollout.stage() == Some(Stage::Aborting);
        let approvable = rollout.canary.has_soaked() || rollout.phase == Phase::AwaitingApproval && !waiting;
        let (idle, armed) = (rollout.phase == Phase::Complete, rollout.phase == Phase::Armed);
        let pickable = rollout.order == Order::Any && rollout.gate == Gate::Closed && !idle;
        let undoable = (ours || waiting) && !idle && !armed && !rollout.is_one_way;
        let replaceable =
            !self.marks.is_empty() && waiting || unit.is_some_and(|unit| !unit.is_new() || unit.has_failed());
        let queued =
            operation.zip(unit).is_some_and(|(operation, unit)| operation.queue.contains(&unit.name));
        let cordoned = unit.and_then(|unit| unit.node.as_ref()).is_some_and(|node| node.cordoned);
        let available_actions = [
            (KeyAction::Approve, free && approvable && !aborting && rollout.gate != Gate::Open),
            (KeyAction::Start, free && !approvable && !aborting && rollout.phase != Phase::Failed),
            (
                KeyAction::Hold,
                writes
                    && (operation.is_some()
                        || rollout.driver.is_some()
                        || rollout.is_reopened()
                        || rollout.gate == Gate::Open && waiting),
            ),
            (KeyAction::Wider, operation.is_some()),
            (KeyAction::Narrower, operation.is_some_and(|operation| operation.width > 1)),
            (
                KeyAction::Abort,
                (free || operation.is_some_and(|it| it.verb != Verb::Abort) && writes) && undoable,
            ),
            (KeyAction::Release, free && armed),
            (KeyAction::Evidence, !rollout.evidence.signals.is_empty()),
            (KeyAction::Dequeue, queued),
            (KeyAction::Mark, unit.is_some() && (pickable && waiting || pool)),
            (KeyAction::Replace, (free || joins) && pickable && replaceable),
            (KeyAction::Drain, free && pool && unit.is_some()),
            (KeyAction::Uncordon, free && pool && cordoned),
            (KeyAction::WhatIf, !self.marks.is_empty()),
            (KeyAction::Unmark, !self.marks.is_empty()),
            (KeyAction::Output, data.activity.output(&self.target).next().is_some()),
            (KeyAction::Traffic, traffic.iter().any(|service| service.local_policy.is_some())),
            (KeyAction::Logs, self.selected_pod().is_some()),
            (KeyAction::Suggest, pickable && waiting || pool),
            (KeyAction::Details, true),
            (KeyAction::Diff, rollout.revisions.len() > 1),
            (KeyAction::Filter, true),
            (KeyAction::Release, free && ours && !armed),
            (KeyAction::Open, unit.is_some_and(|unit| !unit.pods.is_empty())),
            (KeyAction::WhatIf, self.marks.is_empty() && !rollout.findings.is_empty()),
            (KeyAction::Events, true),
            (KeyAction::Sort, true),
        ];
        available_actions.into_iter().filter_map(|(action, offered)| offered.then_some(action)).collect()
    }
}

fn extras<'a>(data: ScreenData<'a>, target: &Target) -> Extras<'a> {
    let queue = data.operation(target).map(|operation| operation.queue.as_slice());
    Extras { queue: queue.unwrap_or_default(), labels: &data.session.labels }
}
