//! Samples, and their medians as a Markdown table.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::programs::{Program, View};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Figure {
    #[strum(to_string = "launch to a complete view, s")]
    Launch,
    #[strum(to_string = "key to screen, ms")]
    Key,
    #[strum(to_string = "change to screen, ms")]
    Change,
    #[strum(to_string = "idle CPU, % of a core")]
    Idle,
    #[strum(to_string = "CPU at 100 pod updates a second, %")]
    Busy,
    #[strum(to_string = "peak memory, MiB")]
    Memory,
}

#[derive(Default)]
pub struct Table(BTreeMap<(View, Figure), BTreeMap<Program, Vec<f64>>>);

impl Table {
    pub fn add(&mut self, view: View, program: Program, samples: Vec<(Figure, f64)>) {
        for (figure, value) in samples {
            self.0.entry((view, figure)).or_default().entry(program).or_default().push(value);
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let programs: BTreeSet<_> = self.0.values().flat_map(BTreeMap::keys).collect();
        let names: String = programs.iter().map(|program| format!(" {program} |")).collect();
        writeln!(f, "| View | Figure |{names} Ratio to the best peer |")?;
        writeln!(f, "|---|---|{}--:|", "--:|".repeat(programs.len()))?;
        for (view, figure) in self.0.keys() {
            let of = |program: &Program| {
                let view = if *program == Program::Rollgate { *view } else { view.of_peers() };
                Some(median(self.0.get(&(view, *figure))?.get(program)?))
            };
            let peers = programs.iter().filter(|program| ***program != Program::Rollgate);
            let best = peers.filter_map(|peer| of(peer)).min_by(f64::total_cmp).filter(|best| *best > 0.0);
            let ratio = of(&Program::Rollgate).zip(best).map(|(ours, best)| ours / best);
            let cells: String = programs.iter().map(|program| of(program)).chain([ratio]).map(cell).collect();
            writeln!(f, "| {view} | {figure} |{cells}")?;
        }
        Ok(())
    }
}

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

fn cell(value: Option<f64>) -> String {
    match value {
        None => " |".into(),
        Some(value @ ..10.0) => format!(" {value:.2} |"),
        Some(value) => format!(" {value:.0} |"),
    }
}
