//! The plot of every schedule: commands in a storm of faults, and then calm, in which the work must get done.

use super::{Event, Schedule};
use crate::demo::embedded::{BUDGETS, LEASES, Write};
use crate::simulation::{
    census::Census,
    cluster::Actor,
    command::Command,
    faults::Fault,
    millis, one_in, pick,
    promises::Breach,
    seconds,
    watches::LONGEST_SILENCE,
    workload::{Workload, is_flawed},
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Patience {
    UntilATimeout,
    Endless,
}

impl Schedule {
    pub(super) fn storm(&mut self) -> Result<(), Breach> {
        // With a few kinds of fault at a time, each gets deep into a rollout more often than with all at once.
        let faults: Vec<_> = (0..self.rng.u32(1..4)).map(|_| pick(&mut self.rng, &Fault::ALL)).collect();
        let bobs_odds = if self.scenario.neighbour.is_some() { 1 } else { 4 };
        for _ in 0..self.rng.u32(2..6) {
            for _ in 0..pick(&mut self.rng, &[0, 0, 1, 1, 2]) {
                let (delay, fault) = (millis(100 * self.rng.i64(0..100)), pick(&mut self.rng, &faults));
                self.after(delay, Event::Fault(fault));
            }

            if one_in(&mut self.rng, bobs_odds) {
                let delay = millis(100 * pick(&mut self.rng, &[0, 1, 5, 12, 25, 40, 70]));
                self.after(delay, Event::BobTypes);
            }
            let command = self.operators.alice(&self.scenario, self.cluster.world());
            self.run_command(command)?;
            // She usually knows to wait for a dead driver's Lease.
            let has_lease = self.cluster.world().all(LEASES).next().is_some();
            let pause =
                if has_lease && !one_in(&mut self.rng, 5) { 16 } else { pick(&mut self.rng, &[0, 1, 5]) };
            self.wait(seconds(pause))?;
        }
        self.run_while(|schedule| !schedule.running.is_empty() || !schedule.agenda.is_empty())
    }

    pub(super) fn finish(&mut self) -> Result<(), Breach> {
        self.is_stormy = false;
        self.note("", "the faults are over");
        self.wait(seconds(16))?;
        // A neighbour with a broken pod would keep the subject's budget spent, and the other way round.
        let workloads = self.scenario.workloads();
        if let [subject, neighbour] = workloads[..] {
            self.try_to_upgrade(neighbour, Patience::UntilATimeout)?;
            self.try_to_upgrade(subject, Patience::UntilATimeout)?;
        }
        for &workload in workloads.iter().chain(&workloads[..workloads.len() - 1]) {
            self.try_to_upgrade(workload, Patience::Endless)?;
        }
        let world = self.cluster.world();
        let left = workloads.iter().try_for_each(|workload| self.promises.check_upgraded(*workload, world));
        left.map_err(|left| format!("the work cannot be finished: {left}"))
    }

    fn try_to_upgrade(&mut self, workload: Workload, patience: Patience) -> Result<(), Breach> {
        for attempt in 0.. {
            if self.promises.check_upgraded(workload, self.cluster.world()).is_ok() {
                break;
            }
            // The advice is taken only once `approve`, `replace` and `abort` have been tried.
            if attempt == 4 && self.is_stuck_below_partition(workload)
                || attempt == 7 && self.has_advised_loosening
            {
                self.lift_budget();
            }
            let Some(command) = self.operators.finishing(attempt, workload, self.cluster.world()) else {
                break;
            };
            let deadline = self.cluster.now() + command.timeout;
            self.run_command(command)?;
            if patience == Patience::UntilATimeout && self.cluster.now() >= deadline {
                break;
            }
            self.wait(seconds(5))?;
        }
        Ok(())
    }

    /// A broken pod below a partition keeps the budget spent until the healthy ones above it have gone. No
    /// command gets past that, and rollgate says so.
    fn is_stuck_below_partition(&self, workload: Workload) -> bool {
        let census = Census::take(self.cluster.world(), workload);
        workload.kind.has_partition() && census.old().any(|unit| is_flawed(unit.version()))
    }

    fn lift_budget(&mut self) {
        let budget = self.cluster.world().all(BUDGETS).next().cloned();
        if let Some(budget) = budget {
            self.cluster.write(Actor::Outsider, Write::Delete(budget));
            self.note("alice", "deletes the PDB, which broken pods keep spent");
            self.count("budgets lifted".into());
        }
    }

    fn run_command(&mut self, command: Command) -> Result<(), Breach> {
        let number = self.launch(command);
        self.run_while(|schedule| schedule.running.iter().any(|process| process.number == number))
    }

    pub(super) fn strike(&mut self, fault: Fault) {
        let has_struck = match fault {
            Fault::Kill | Fault::Interrupt | Fault::StaleWatches => self.strike_process(fault),
            _ => self.strike_cluster(fault),
        };
        if has_struck.is_some() {
            self.count(format!("fault {fault:?}"));
        }
    }

    fn strike_process(&mut self, fault: Fault) -> Option<()> {
        let now = self.cluster.now();
        let process = self.running.first_mut()?;
        let (number, user) = (process.number, process.command.user);
        match fault {
            Fault::Interrupt => {
                process.operation.as_mut()?.interrupt();
                process.wake_up(now);
                self.note(user, "presses ctrl-c");
            }
            Fault::StaleWatches => {
                process.watches.fall_silent()?;
                self.note(user, "has watches that fall silent");
                let noticed = pick(&mut self.rng, &[seconds(1), LONGEST_SILENCE]);
                let recovered = noticed + seconds(self.rng.i64(1..12));
                self.after(noticed, Event::WatchesGoStale(number, now));
                self.after(recovered, Event::WatchesRecover(number));
            }
            _ => self.kill(number, "is killed"),
        }
        Some(())
    }

    fn strike_cluster(&mut self, fault: Fault) -> Option<()> {
        let kind = self.scenario.subject.kind;

        let version = (fault == Fault::TemplateChange).then(|| self.operators.new_version(kind, true));
        let (what, sequel) =
            self.outsiders.strike(fault, version, &self.scenario, &mut self.cluster, &mut self.rng)?;
        self.note("", what);
        if let Some(sequel) = sequel {
            let delay = seconds(pick(&mut self.rng, &[2, 8, 25]));
            self.after(delay, Event::Sequel(sequel));
        }
        Some(())
    }

    pub(super) fn kill(&mut self, number: usize, how: &str) {
        let process = self.remove(number);
        self.note(process.command.user, how);
    }
}
