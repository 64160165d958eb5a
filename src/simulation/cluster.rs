//! The demo's store and controllers on a clock of our own, with a log of who changed what.

use std::cell::OnceCell;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{millis, one_in, pick};
use crate::{
    demo::embedded::{self, Controller, Json, Object, Pass, Resource, Store, Timers, World, Write},
    model,
};

pub const EPOCH: Timestamp = Timestamp::constant(1_767_225_600, 0);
pub const LONGEST_CONTROLLER_LAG: SignedDuration = SignedDuration::from_millis(700);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    Controller(&'static str),
    /// A workload's owner, an autoscaler, a failing machine: anyone who does not ask rollgate.
    Outsider,
    /// A process, by its number.
    Rollgate(usize),
    Exec,
}

pub struct Change {
    pub at: Timestamp,
    pub by: Actor,
    pub before: Option<Object>,
    /// For a deletion, the object's last state.
    pub after: Object,
    pub deleted: bool,
    /// Shared by every watch that delivers it.
    pub decoded: OnceCell<model::Object>,
}

impl Change {
    pub fn begins_deletion(&self) -> bool {
        self.after.is_terminating() && self.before.as_ref().is_some_and(|before| !before.is_terminating())
    }

    pub fn gains_health(&self) -> bool {
        self.after.is_healthy() && !self.before.as_ref().is_some_and(Object::is_healthy)
    }

    pub fn loses_health(&self) -> bool {
        !self.after.is_healthy() && self.before.as_ref().is_some_and(Object::is_healthy)
    }
}

struct Runner {
    name: &'static str,
    watches: &'static [Resource],
    reconcile: Controller,
    timers: Timers,
    lag: SignedDuration,
    due: Option<Timestamp>,
}

pub struct Cluster {
    pub store: Store,
    /// The change that made resource version N is at N - 1.
    pub log: Vec<Change>,
    runners: Vec<Runner>,
}

impl Cluster {
    pub fn new() -> Self {
        let runner = |(name, watches, reconcile)| Runner {
            name,
            watches,
            reconcile,
            timers: Timers::new(),
            lag: SignedDuration::ZERO,
            due: None,
        };
        let runners = embedded::controllers().into_iter().map(runner).collect();
        let mut cluster = Self { store: Store::default(), log: Vec::new(), runners };
        cluster.set_time(EPOCH - SignedDuration::from_hours(1));
        cluster
    }

    pub fn slow_some_controllers(&mut self, rng: &mut Rng) {
        for runner in &mut self.runners {
            if one_in(rng, 4) {
                runner.lag = pick(rng, &[millis(200), LONGEST_CONTROLLER_LAG]);
            }
        }
    }

    pub fn now(&self) -> Timestamp {
        self.store.now()
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.store.past = Some(now);
    }

    pub fn world(&self) -> &World {
        &self.store.world
    }

    pub fn changes_since(&self, time: Timestamp) -> &[Change] {
        &self.log[self.log.partition_point(|change| change.at < time)..]
    }

    /// A write that the server refuses is dropped, as a controller's would be.
    pub fn write(&mut self, by: Actor, write: Write) {
        drop(self.store.apply(write));
        self.log_changes(by);
    }

    pub fn merge(&mut self, by: Actor, object: &Object, patch: &Value) {
        self.write(by, Write::Update(Object::new(object.resource, object.merged(patch))));
    }

    /// Logs what has been committed to the store, and wakes the controllers that watch it.
    pub fn log_changes(&mut self, by: Actor) {
        let at = self.now();
        for change in self.store.changes_since(self.log.len() as u64).unwrap() {
            let plural = change.after.resource.plural;
            for runner in &mut self.runners {
                if runner.watches.iter().any(|watched| watched.plural == plural) {
                    runner.due = runner.due.into_iter().chain([at + runner.lag]).min();
                }
            }
            let (before, after) = (change.before.clone(), change.after.clone());
            self.log.push(Change {
                at,
                by,
                before,
                after,
                deleted: change.deleted,
                decoded: OnceCell::new(),
            });
        }
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.runners.iter().filter_map(|runner| runner.due).min()
    }

    /// Gives each controller that is due one pass. `after_each` sees the cluster and what that pass changed.
    pub fn run_controllers<E>(
        &mut self,
        mut after_each: impl FnMut(&Self, &[Change]) -> Result<(), E>,
    ) -> Result<(), E> {
        let now = self.now();
        for index in 0..self.runners.len() {
            let runner = &mut self.runners[index];
            if runner.due.is_none_or(|due| due > now) {
                continue;
            }
            let mut pass = Pass::new(&self.store.world, now, std::mem::take(&mut runner.timers));
            (runner.reconcile)(&mut pass);
            let outcome = pass.finish();
            (runner.timers, runner.due) = (outcome.timers, outcome.wake);
            let (by, first) = (Actor::Controller(runner.name), self.log.len());
            outcome.writes.into_iter().for_each(|write| self.write(by, write));
            after_each(self, &self.log[first..])?;
        }
        Ok(())
    }

    /// Runs the controllers until none has more to do.
    pub fn settle(&mut self) {
        while let Some(due) = self.next_due() {
            self.set_time(due);
            let Ok(()) = self.run_controllers(|_, _| Ok::<_, std::convert::Infallible>(()));
        }
    }
}
