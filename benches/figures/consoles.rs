//! Launch time, latency, CPU and memory on a large cluster. The programs take turns.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::fleet::{Fleet, in_parallel};
use crate::objects::node_name;
use crate::process::{cpu_during, peak_memory, run_to_end};
use crate::programs::{Program, View};
use crate::table::{Figure, Table};
use crate::terminal::Terminal;

const ROUNDS: usize = 3;
const PROBES: usize = 5;
const SETTLING: Duration = Duration::from_secs(3);
/// Long enough for an idle rollgate to renew a watch.
const WINDOW: Duration = Duration::from_secs(8);
const BETWEEN_UPDATES: Duration = Duration::from_millis(10);

type Samples = Vec<(Figure, f64)>;

struct Bench<'a> {
    fleet: &'a Fleet,
    /// Each update sets a count that no screen has shown before.
    restarts: AtomicUsize,
}

pub fn measure(fleet: &Fleet) -> Result<()> {
    let bench = Bench { fleet, restarts: AtomicUsize::new(700_000) };
    let mut installed: Vec<_> =
        Program::ALL.into_iter().filter_map(|program| Some((program, program.path()?))).collect();
    let mut table = Table::default();
    for round in 1..=ROUNDS {
        for view in [View::DaemonSet, View::Everything, View::Nodes, View::Status] {
            let has_view =
                |(program, _): &&(Program, _)| *program == Program::Rollgate || view.of_peers() == view;
            for (program, path) in installed.iter().filter(has_view) {
                eprintln!("Round {round} of {ROUNDS}: {view}, {program}");
                let samples = match (program, view) {
                    (Program::Kubectl, _) | (_, View::Status) => {
                        bench.command(path, &program.arguments(view))
                    }
                    _ => bench.console(*program, path, view),
                };
                match samples {
                    Ok(samples) => table.add(view, *program, samples),
                    Err(error) if *program == Program::Rollgate => return Err(error),
                    Err(error) => eprintln!("Left out: {error:#}"),
                }
            }
        }
        installed.rotate_left(1);
    }
    println!("\n{table}");
    Ok(())
}

impl Bench<'_> {
    fn command(&self, path: &Path, arguments: &[&str]) -> Result<Samples> {
        let (seconds, memory) = run_to_end(path, arguments, self.fleet)?;
        Ok(vec![(Figure::Launch, seconds), (Figure::Memory, memory)])
    }

    fn console(&self, program: Program, path: &Path, view: View) -> Result<Samples> {
        let mut terminal = Terminal::start(path, &program.arguments(view), &self.fleet.environment)?;
        let (pid, signs) = (terminal.pid()?, program.signs(view, self.fleet));
        let complete = terminal.until(|screen| signs.iter().all(|sign| screen.contains(sign)))?;
        terminal.press(program.keys_for_nodes())?;
        terminal.rest(SETTLING)?;
        let mut samples = vec![
            (Figure::Launch, (complete - terminal.started).as_secs_f64()),
            (Figure::Idle, cpu_during(pid, || thread::sleep(WINDOW))?),
            (Figure::Busy, cpu_during(pid, || self.churn())?),
            (Figure::Memory, peak_memory(pid)?),
        ];
        if view == View::DaemonSet {
            for _ in 0..PROBES {
                samples.extend(self.probe(&mut terminal)?);
            }
        }
        Ok(samples)
    }

    /// Filters for one node, then changes its pod.
    fn probe(&self, terminal: &mut Terminal) -> Result<Samples> {
        let (node, restarts) = self.next_update();
        let name = node_name(node);
        terminal.press("/")?;
        terminal.rest(Duration::from_millis(500))?;
        let typed = Instant::now();
        terminal.press(&format!("{name}\r"))?;
        let filtered = terminal.until(|screen| is_filtered(screen, &name))?;
        // So as to meet a refresh timer at any point.
        terminal.rest(Duration::from_millis(fastrand::u64(200..2200)))?;
        let sent = Instant::now();
        self.fleet.set_restarts(node, restarts);
        let shown = terminal.until(|screen| screen.contains(&restarts.to_string()))?;
        terminal.press("\x1b")?;
        terminal.rest(Duration::from_millis(500))?;
        let millis = |span: Duration| span.as_secs_f64() * 1e3;
        Ok(vec![(Figure::Key, millis(filtered - typed)), (Figure::Change, millis(shown - sent))])
    }

    fn churn(&self) {
        let began = Instant::now();
        in_parallel(WINDOW.div_duration_f64(BETWEEN_UPDATES) as usize, |index| {
            thread::sleep((BETWEEN_UPDATES * index as u32).saturating_sub(began.elapsed()));
            let (node, restarts) = self.next_update();
            self.fleet.set_restarts(node, restarts);
        });
    }

    /// An old pod's node, since a restart of a new one would fail the canary; and a new count.
    fn next_update(&self) -> (usize, usize) {
        (
            fastrand::usize(self.fleet.updated()..self.fleet.nodes),
            self.restarts.fetch_add(1, Ordering::Relaxed),
        )
    }
}

/// Whether the node's row is shown, and few other nodes are named.
fn is_filtered(screen: &str, node: &str) -> bool {
    let named: BTreeSet<_> =
        screen.match_indices("node-").filter_map(|(at, _)| screen.get(at..at + node.len())).collect();
    let is_row = |line: &str| line.contains(node) && (line.contains("ready") || line.contains("running"));
    named.len() <= 5 && screen.lines().any(is_row)
}
