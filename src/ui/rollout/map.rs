//! Every unit at a glance, by zone: a cell for each while they fit, and else a bar for each zone.

use std::collections::BTreeMap;

use ratatui::layout::Rect;
use strum::{EnumCount, IntoEnumIterator};

use super::marks::Marks;
use crate::{
    rollout::Rollout,
    ui::{
        canvas::{Canvas, Hit, cells, take_left, take_right, take_top},
        display::UnitStatus,
        fit,
        styled_text::{StyledText, muted, styled},
        theme::Role,
        widgets::bar,
    },
};

const WIDEST_LABEL: usize = 16;

#[derive(Clone, Debug, Default)]
struct Zone {
    name: String,
    /// Places in `Rollout::units`.
    units: Vec<usize>,
    counts: [usize; UnitStatus::COUNT],
    updated: usize,
}

#[derive(Debug, Default)]
pub struct Map {
    zones: Vec<Zone>,
}

#[derive(Clone, Copy)]
enum Resolution {
    /// Each unit takes this many columns.
    Cells(usize),
    Bars,
}

impl Zone {
    fn absorb(mut self, other: &Self) -> Self {
        self.counts.iter_mut().zip(other.counts).for_each(|(sum, count)| *sum += count);
        self.updated += other.updated;
        self
    }

    fn total(&self) -> usize {
        self.counts.iter().sum()
    }

    fn tally(&self) -> String {
        format!("{}/{}", self.updated, self.total())
    }
}

impl Map {
    pub fn of(rollout: &Rollout) -> Self {
        let mut zones = BTreeMap::<&str, Zone>::new();
        for (at, unit) in rollout.units.iter().enumerate() {
            let zone = zones.entry(&unit.zone).or_default();
            zone.units.push(at);
            zone.updated += usize::from(unit.is_new());
            zone.counts[UnitStatus::of(unit) as usize] += 1;
        }
        let unnamed = if zones.len() > 1 { "no zone" } else { "" };
        let named = |(name, zone): (&str, _)| Zone {
            name: if name.is_empty() { unnamed } else { name }.into(),
            ..zone
        };
        Self { zones: zones.into_iter().map(named).collect() }
    }

    /// The shapes in use, with how many units have each.
    pub fn legend(&self) -> StyledText {
        let all = self.zones.iter().fold(Zone::default(), Zone::absorb);
        let entry = |status: UnitStatus| {
            let (role, symbol, word) = status.indicator();
            let count = all.counts[status as usize];
            (count > 0).then(|| styled(role, symbol).plain(format!(" {count}")).muted(format!(" {word}")))
        };
        StyledText::joined(UnitStatus::iter().filter_map(entry), "  ")
    }

    /// The rows that it takes, when it may have `most`.
    pub fn height(&self, width: u16, most: u16) -> u16 {
        cells(self.plan(width, most).1)
    }

    /// The widths of the labels, the cells and the tallies.
    fn columns(&self, width: u16) -> [usize; 3] {
        let widest = |measure: fn(&Zone) -> usize| self.zones.iter().map(measure).max().unwrap_or(0);
        let label = widest(|zone| fit::width(&zone.name)).min(WIDEST_LABEL).min(usize::from(width) / 3);
        let label = if label == 0 { 0 } else { label + 1 };
        let tally = widest(|zone| zone.total().to_string().len() * 2 + 2);
        [label, usize::from(width).saturating_sub(label + tally).max(1), tally]
    }

    fn plan(&self, width: u16, most: u16) -> (Resolution, usize) {
        let [_, room, _] = self.columns(width);
        let rows = |step: usize| -> usize {
            self.zones.iter().map(|zone| zone.units.len().div_ceil((room / step).max(1))).sum()
        };
        let most = usize::from(most);
        let fitting = [2, 1].into_iter().filter(|step| rows(*step) <= most).min_by_key(|step| rows(*step));
        fitting.map_or((Resolution::Bars, self.zones.len().min(most)), |step| {
            (Resolution::Cells(step), rows(step))
        })
    }

    pub fn draw(
        &self,
        canvas: &mut Canvas,
        mut area: Rect,
        rollout: &Rollout,
        marks: &Marks,
        selected: Option<&str>,
    ) {
        let (resolution, height) = self.plan(area.width, area.height);
        let [label, room, tally] = self.columns(area.width);
        if let Resolution::Cells(step) = resolution {
            let longest = self.zones.iter().map(|zone| zone.units.len() * step).max().unwrap_or(0);
            area.width = area.width.min(cells(label + longest + tally));
        }
        let shared = fit::CommonAffixes::among(self.zones.iter().map(|zone| zone.name.as_str()));
        let apart = if self.zones.len() > height { height.saturating_sub(1) } else { height };
        let (apart, merged) = self.zones.split_at(apart.min(self.zones.len()));
        let rest = Zone { name: format!("{} more", merged.len()), ..Zone::default() };
        let rest = (!merged.is_empty()).then(|| merged.iter().fold(rest, Zone::absorb));
        for zone in apart.iter().chain(&rest) {
            let per_row =
                if let Resolution::Cells(step) = resolution { (room / step).max(1) } else { usize::MAX };
            let mut rows = take_top(&mut area, cells(zone.total().div_ceil(per_row)));
            canvas.line(
                take_left(&mut rows, cells(label)),
                &muted(shared.cut(&zone.name, label.saturating_sub(1))),
            );
            canvas.line_right(&mut take_right(&mut rows, cells(tally)), &muted(zone.tally()));
            let Resolution::Cells(step) = resolution else {
                let part = |status: UnitStatus| {
                    (zone.counts[status as usize], status.indicator().0, status.indicator().1)
                };
                canvas.line(rows, &bar(&UnitStatus::iter().map(part).collect::<Vec<_>>(), room));
                continue;
            };
            for (mut row, units) in rows.rows().zip(zone.units.chunks(per_row)) {
                for unit in units.iter().filter_map(|at| rollout.units.get(*at)) {
                    let (role, symbol, _) = UnitStatus::of(unit).indicator();
                    let place = take_left(&mut row, cells(step));
                    let cell = Rect { width: place.width.min(1), ..place };
                    canvas.line(
                        cell,
                        &if marks.has(&unit.name) { styled(Role::Mark, "◆") } else { styled(role, symbol) },
                    );
                    if selected == Some(&unit.name) {
                        canvas.buffer.set_style(cell, canvas.theme.selection().underlined());
                    }
                    canvas.hits.add(place, Hit::Unit(unit.name.clone()));
                }
            }
        }
    }
}
