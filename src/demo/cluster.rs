//! The store and the controllers that act on it, first in a simulated past and then in real time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;

use super::pass::{Pass, Timers};
use super::store::Store;

pub type Controller = Box<dyn FnMut(&mut Pass) + Send>;

/// More than any chain of controllers needs. It keeps two that disagree from holding the store for ever.
const MAX_ROUNDS: usize = 50;

pub struct Cluster {
    store: Shared,
    controllers: Vec<(Controller, Timers)>,
}

#[derive(Clone, Default)]
pub struct Shared(Arc<Mutex<Store>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cluster {
    pub fn new(controllers: Vec<Controller>) -> Self {
        let controllers = controllers.into_iter().map(|controller| (controller, Timers::new())).collect();
        Self { store: Shared::default(), controllers }
    }

    /// Makes a change at a time in the past, and skips through a minute of what follows from it.
    pub fn happened(&mut self, ago: Duration, mut change: impl FnMut(&mut Pass)) {
        let start = Timestamp::now() - ago;
        self.store.lock().past = Some(start);
        step(&mut self.store.lock(), &mut change, &mut Timers::new());
        while let Some(wake) = self.settle().filter(|&wake| wake < start + Duration::from_secs(60)) {
            self.store.lock().past = Some(wake);
        }
    }

    /// From here on the controllers run whenever something changes or falls due, and sleep otherwise.
    pub fn go_live(mut self) -> Shared {
        let store = self.store.clone();
        store.lock().past = None;
        let mut changes = store.lock().subscribe();
        tokio::spawn(async move {
            let mut patience = Duration::MAX;
            loop {
                let _changed_or_due = tokio::time::timeout(patience, changes.changed()).await;
                let until = |wake| Timestamp::now().duration_until(wake).try_into().unwrap_or_default();
                patience = self.settle().map_or(Duration::MAX, until);
            }
        });
        store
    }

    /// Runs the controllers until none has more to do, and says when one will.
    fn settle(&mut self) -> Option<Timestamp> {
        let mut store = self.store.lock();
        let mut wakes = vec![None; self.controllers.len()];
        let mut idle = 0;
        for turn in (0..wakes.len()).cycle().take(MAX_ROUNDS * wakes.len()) {
            let version = store.version();
            let (controller, timers) = &mut self.controllers[turn];
            wakes[turn] = step(&mut store, controller, timers);
            idle = if store.version() == version { idle + 1 } else { 0 };
            if idle == wakes.len() {
                break;
            }
        }
        wakes.into_iter().flatten().min()
    }
}

fn step(store: &mut Store, controller: &mut dyn FnMut(&mut Pass), timers: &mut Timers) -> Option<Timestamp> {
    let mut pass = Pass::new(&store.world, store.now(), std::mem::take(timers));
    controller(&mut pass);
    let outcome = pass.finish();
    for write in outcome.writes {
        if let Err(refusal) = store.apply(write) {
            tracing::trace!("a demo controller was refused: {}", refusal.message);
        }
    }
    *timers = outcome.timers;
    outcome.wake
}
