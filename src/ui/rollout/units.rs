//! The table of units: its order, its filter, and the rows that open into pods.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use ratatui::layout::Rect;
use strum::IntoEnumIterator;

use super::rows::Rows;
use crate::{
    model::{Name, Pod, Uid},
    rollout::{Rollout, Unit},
    ui::{
        canvas::Canvas,
        display::UnitStatus,
        styled_text::{StyledText, muted},
        widgets::{Filter, Motion, Table},
    },
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
    /// What needs a look comes first.
    #[default]
    Attention,
    Name,
    Generation,
    Health,
    Restarts,
    Age,
    Zone,
}

#[derive(Debug, PartialEq, Eq)]
struct RowId {
    unit: Name,
    pod: Option<Uid>,
}

/// What the table shows beside the rollout itself.
pub struct Extras<'a> {
    pub queue: &'a [Name],
    pub labels: &'a [String],
}

#[derive(Debug, Default)]
pub struct Units {
    table: Table<RowId>,
    /// For each row, its place in `Rollout::units`, and in that unit's pods.
    rows: Vec<(usize, Option<usize>)>,
    opened: Vec<Name>,
    sort: Sort,
    reversed: bool,
    pub filter: Filter,
}

impl Units {
    pub fn refresh(&mut self, rollout: &Rollout, extras: &Extras) {
        let units = &rollout.units;
        let mut order: Vec<_> =
            (0..units.len()).filter(|at| self.keeps(rollout, &units[*at], extras)).collect();
        match self.sort {
            Sort::Attention => {
                let queue: HashMap<_, _> = extras.queue.iter().zip(0..).collect();
                order.sort_by_cached_key(|at| attention(rollout, &units[*at], &queue));
            }
            Sort::Name => order.sort_by_key(|at| (units[*at].name.len(), &units[*at].name)),
            Sort::Generation => order.sort_by_key(|at| (units[*at].generation, &units[*at].revision)),
            Sort::Health => order.sort_by_key(|at| units[*at].health),
            Sort::Restarts => order.sort_by_key(|at| Reverse(units[*at].restarts)),
            Sort::Age => order.sort_by_key(|at| Reverse(units[*at].created)),
            Sort::Zone => order.sort_by_key(|at| &units[*at].zone),
        }
        if self.reversed {
            order.reverse();
        }
        self.rows.clear();
        for at in order {
            let pods = if self.opened.contains(&units[at].name) { units[at].pods.len() } else { 0 };
            self.rows.push((at, None));
            self.rows.extend((0..pods).map(|pod| (at, Some(pod))));
        }
        let id = |&(at, pod): &(usize, Option<usize>)| RowId {
            unit: units[at].name.clone(),
            pod: pod.map(|pod| units[at].pods[pod].meta.uid.clone()),
        };
        let unit_before = self.table.cursor.selected().map(|row| row.unit.clone());
        self.table.cursor.follow(self.rows.iter().map(id).collect());
        // A selected pod that has gone leaves the cursor on its unit.
        let strayed = |unit: &Name| self.selected(rollout).is_some_and(|now| now.name != *unit);
        if let Some(unit) = unit_before.filter(|unit| !self.table.cursor.pinned_to_top && strayed(unit)) {
            self.select(unit);
        }
    }

    fn keeps(&self, rollout: &Rollout, unit: &Unit, extras: &Extras) -> bool {
        if self.filter.is_empty() {
            return true;
        }
        let age = if unit.is_new() { "new" } else { "old" };
        let health = if unit.is_ready() { "ready" } else { unit.reason.as_deref().unwrap_or_default() };
        let words = [unit.name.as_str(), &unit.zone, age, health, UnitStatus::of(unit).indicator().2];
        let images = rollout.revision_of(unit).into_iter().flat_map(|revision| &revision.images);
        let names = unit.nodes.iter().chain(&unit.cells).chain(images).map(Name::as_str);
        let pods = unit.pods.iter().map(|pod| pod.meta.name().as_str());
        let labels = extras.labels.iter().filter_map(|key| unit.label(key));
        self.filter.keeps(words.into_iter().chain(names).chain(pods).chain(labels))
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    fn at<'r>(&self, row: usize, rollout: &'r Rollout) -> Option<(&'r Unit, Option<&'r Arc<Pod>>)> {
        let (unit, pod) = *self.rows.get(row)?;
        let unit = rollout.units.get(unit)?;
        Some((unit, pod.and_then(|pod| unit.pods.get(pod))))
    }

    pub fn selected<'r>(&self, rollout: &'r Rollout) -> Option<&'r Unit> {
        Some(self.at(self.table.cursor.index(), rollout)?.0)
    }

    pub fn selected_row_pod<'r>(&self, rollout: &'r Rollout) -> Option<&'r Arc<Pod>> {
        self.at(self.table.cursor.index(), rollout)?.1
    }

    /// The selected pod; or else the selected unit's pod that most needs a look.
    pub fn selected_pod<'r>(&self, rollout: &'r Rollout) -> Option<&'r Arc<Pod>> {
        let (unit, pod) = self.at(self.table.cursor.index(), rollout)?;
        pod.or_else(|| unit.pods.iter().min_by_key(|pod| pod.ready))
    }

    /// The units from the one named to the selected one, in that direction.
    pub fn range_from<'r>(&self, anchor: Option<&Name>, rollout: &'r Rollout) -> Vec<&'r Unit> {
        let here = self.table.cursor.index();
        let from = self.table.cursor.ids().iter().position(|row| Some(&row.unit) == anchor).unwrap_or(here);
        let rows: Vec<_> = if from <= here { (from..=here).collect() } else { (here..=from).rev().collect() };
        rows.into_iter().filter_map(|row| Some(self.at(row, rollout)?.0)).collect()
    }

    pub fn go(&mut self, motion: Motion) {
        self.table.cursor.go(motion);
    }

    pub fn select(&mut self, unit: Name) {
        self.table.cursor.select(&RowId { unit, pod: None });
    }

    /// Returns whether that row was selected already.
    pub fn click(&mut self, row: usize) -> bool {
        self.table.cursor.click(row)
    }

    pub fn toggle_pods(&mut self) {
        let Some(unit) = self.table.cursor.selected().map(|row| row.unit.clone()) else { return };
        match self.opened.iter().position(|name| *name == unit) {
            Some(at) => drop(self.opened.remove(at)),
            None => self.opened.push(unit.clone()),
        }
        self.select(unit);
    }

    /// Keeps the cursor on the top row, which most needs attention, until it is moved.
    pub fn pin_to_top(&mut self, pinned: bool) {
        self.table.cursor.pinned_to_top = pinned;
    }

    pub fn sort_by_next(&mut self) {
        self.sort = Sort::iter().skip_while(|sort| *sort != self.sort).nth(1).unwrap_or_default();
        self.reversed = false;
    }

    pub fn reverse(&mut self) {
        self.reversed = !self.reversed;
    }

    /// The filter and the order, where they are not the usual ones.
    pub fn caption(&self, rollout: &Rollout) -> StyledText {
        let shown = self.rows.iter().filter(|(_, pod)| pod.is_none()).count();
        let order = format!("by {} {}", self.sort, if self.reversed { "▲" } else { "▼" });
        let order =
            if self.sort == Sort::Attention && !self.reversed { StyledText::default() } else { muted(order) };
        StyledText::joined([self.filter.caption(shown, rollout.units.len()), order], "  ")
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, rows: &Rows) {
        let places = &self.rows;
        self.table.draw(canvas, area, &rows.columns(), |row| {
            let (unit, pod) = places[row];
            let unit = &rows.rollout.units[unit];
            pod.map_or_else(|| rows.unit(unit), |pod| rows.pod(unit, &unit.pods[pod]))
        });
        if self.rows.is_empty() {
            let noun = rows.rollout.profile().noun;
            let why = if self.filter.is_empty() { "exists yet" } else { "matches; esc clears the filter" };
            canvas.centred(area, &muted(format!("No {noun} {why}.")));
        }
    }
}

fn attention(rollout: &Rollout, unit: &Unit, queue: &HashMap<&Name, usize>) -> (u8, usize) {
    let status = UnitStatus::of(unit);
    match queue.get(&unit.name) {
        _ if status == UnitStatus::Failing => (0, usize::from(!unit.has_failed())),
        _ if rollout.canary.units.contains(&unit.name) => (1, 0),
        _ if matches!(status, UnitStatus::InFlight | UnitStatus::Mixed) => (2, 0),
        Some(place) => (3, *place),
        None if !unit.is_ready() => (4, 0),
        None => (5, usize::from(unit.is_new())),
    }
}
