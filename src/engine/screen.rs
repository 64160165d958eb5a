//! What the focus needs, in three parts that are each computed when their own inputs change.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Focus, OperationView, Overview, RolloutView, Screen, View,
    dependencies::{Dependencies, Pacing},
};
use crate::{
    kinds,
    model::{Freshness, Name, Reader, Scrutiny, Store, WatchKey},
    rollout::{Phase, Rollout},
    safety::{self, WhatIf, traffic::Traffic},
};

const PACING: Pacing =
    Pacing { share: 80, shortest_gap: Duration::from_millis(250), longest_gap: Duration::from_secs(1) };

pub struct Panels {
    focus: Focus,
    scrutiny: Scrutiny,
    marks: Vec<Name>,
    main: Dependencies,
    screen: Screen,
    /// The rollout that was shown before this one. No client holds it by the next change, so its parts can be reused.
    spare: Option<Arc<Rollout>>,
    overview: Overview,
    freshness: Freshness,
    watches: Vec<(WatchKey, Freshness)>,
    traffic: (Dependencies, Arc<[Traffic]>),
    what_if: (Dependencies, Option<Arc<WhatIf>>),
    /// A what-if runs with no marks too until this is so, to have all that it reads by the first one.
    has_loaded_what_if: bool,
}

impl Default for Panels {
    fn default() -> Self {
        Self {
            focus: Focus::Nothing,
            scrutiny: Scrutiny::default(),
            marks: Vec::new(),
            main: Dependencies::new(PACING),
            screen: Screen::Loading,
            spare: None,
            overview: Overview::default(),
            freshness: Freshness::Syncing,
            watches: Vec::new(),
            traffic: (Dependencies::new(PACING), Arc::default()),
            what_if: (Dependencies::new(PACING), None),
            has_loaded_what_if: false,
        }
    }
}

impl Panels {
    pub fn focus(&mut self, focus: Focus) {
        if focus != self.focus {
            *self = Self { focus, scrutiny: self.scrutiny.clone(), ..Self::default() };
        }
    }

    pub fn scrutinise(&mut self, scrutiny: Scrutiny) {
        self.scrutiny = scrutiny;
        self.main.invalidate_now();
    }

    pub fn mark(&mut self, marks: Vec<Name>) {
        self.marks = marks;
        self.what_if.0.invalidate_now();
    }

    pub fn dependencies(&mut self) -> impl Iterator<Item = &mut Dependencies> {
        [&mut self.main, &mut self.traffic.0, &mut self.what_if.0].into_iter()
    }

    pub fn next_due(&self) -> Option<Instant> {
        [&self.main, &self.traffic.0, &self.what_if.0].into_iter().filter_map(Dependencies::next_due).min()
    }

    /// Whether anything was computed.
    pub fn refresh(&mut self, store: &Store, now: Timestamp) -> bool {
        let main = self.main.refresh(store, now, |reader| {
            let spare = self.spare.take().and_then(Arc::into_inner).or_else(|| match &self.screen {
                Screen::Rollout(shown) => Some(Rollout::clone(&shown.rollout)),
                _ => None,
            });
            let screen = reader.with_scrutiny(self.scrutiny.clone(), || {
                read(reader, &self.focus, &mut self.overview, spare)
            });
            (screen, reader.freshness(), reader.required())
        });
        let redrawn = main.is_some();
        if let Some((screen, freshness, watches)) = main {
            // A partly loaded rollout would mislead, so it is not shown. A partly loaded overview is.
            let is_whole = freshness == Freshness::Live
                || matches!(screen, Screen::Overview(_))
                || !is_loading(&watches);
            if is_whole && let Screen::Rollout(before) = std::mem::replace(&mut self.screen, screen) {
                self.spare = Some(before.rollout);
            }
            (self.freshness, self.watches) = (freshness, watches);
            self.schedule_refresh();
            self.traffic.0.invalidate();
            self.what_if.0.invalidate();
        }
        let rollout = if let Screen::Rollout(shown) = &self.screen { Some(&*shown.rollout) } else { None };
        let traffic = self.traffic.0.refresh(store, now, |reader| {
            rollout.map(|rollout| kinds::traffic(reader, rollout)).unwrap_or_default()
        });
        if self.marks.is_empty() && self.what_if.1.is_none() && self.has_loaded_what_if {
            self.what_if.0.pass_over();
        }
        let what_if = self.what_if.0.refresh(store, now, |reader| {
            let what_if = what_if(reader, rollout?, &self.marks);
            self.has_loaded_what_if = reader.freshness() != Freshness::Syncing;
            what_if.filter(|_| self.has_loaded_what_if)
        });
        let traffic = traffic.filter(|traffic| **traffic != *self.traffic.1);
        let what_if = what_if.filter(|what_if| what_if.is_some() || self.what_if.1.is_some());
        let changed = redrawn || traffic.is_some() || what_if.is_some();
        self.traffic.1 = traffic.map_or(self.traffic.1.clone(), Arc::from);
        self.what_if.1 = what_if.unwrap_or(self.what_if.1.take());
        changed
    }

    /// Soaks, deadlines and leases run out with no event to say so.
    fn schedule_refresh(&mut self) {
        let is_timed = |phase| matches!(phase, Phase::Soaking | Phase::Progressing);
        let timed = match &self.screen {
            Screen::Rollout(shown) => is_timed(shown.rollout.phase) || shown.rollout.driver.is_some(),
            Screen::Release(members) => {
                members.iter().any(|member| is_timed(member.phase) || member.driver.is_some())
            }
            Screen::Overview(rows) => rows.iter().any(|row| is_timed(row.phase) && row.situation.is_some()),
            _ => return,
        };
        let share = if timed { PACING.share } else { 4000 };
        self.main.expire_in((self.main.cost * share).clamp(Duration::from_secs(1), Duration::from_secs(30)));
    }

    pub fn view(&self, operations: Vec<OperationView>) -> View {
        let screen = match self.screen.clone() {
            Screen::Rollout(shown) => Screen::Rollout(RolloutView {
                traffic: self.traffic.1.clone(),
                what_if: self.what_if.1.clone(),
                ..shown
            }),
            other => other,
        };
        View {
            focus: self.focus.clone(),
            screen,
            freshness: self.freshness.clone(),
            watches: self.watches.clone(),
            operations,
        }
    }
}

fn is_loading(watches: &[(WatchKey, Freshness)]) -> bool {
    watches.iter().any(|(_, state)| *state == Freshness::Syncing)
}

fn read(reader: &Reader, focus: &Focus, overview: &mut Overview, spare: Option<Rollout>) -> Screen {
    match focus {
        Focus::Nothing => Screen::Loading,
        Focus::Overview(namespace) => Screen::Overview(overview.rows(reader, namespace).into()),
        Focus::Budgets(namespace) => safety::survey_budgets(reader, namespace)
            .map_or_else(Screen::Unavailable, |rows| Screen::Budgets(rows.into())),
        Focus::Rollout(target) if kinds::release::is_release(target) => kinds::release::read(reader, target)
            .map_or_else(
                |cause| Screen::Unavailable(cause.to_string()),
                |members| Screen::Release(members.into()),
            ),
        Focus::Rollout(target) => match kinds::of(target).reread(reader, target, spare) {
            Ok(rollout) => Screen::Rollout(RolloutView {
                rollout: rollout.into(),
                traffic: Arc::default(),
                what_if: None,
            }),
            Err(cause) => Screen::Unavailable(cause.to_string()),
        },
    }
}

fn what_if(reader: &Reader, rollout: &Rollout, marks: &[Name]) -> Option<Arc<WhatIf>> {
    let marks: std::collections::HashSet<_> = marks.iter().collect();
    let units: Vec<_> =
        rollout.units.iter().filter(|unit| !marks.is_empty() && marks.contains(&unit.name)).collect();
    let what_if = kinds::what_if(reader, rollout, &units);
    (!units.is_empty()).then(|| what_if.into())
}
