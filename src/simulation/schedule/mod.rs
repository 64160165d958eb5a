//! One seed's run. The clock jumps to whatever is due next: an event, a controller or a process.

mod story;
mod writes;

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use self::writes::InFlight;
use super::{
    api::Reply,
    cluster::Cluster,
    command::Command,
    faults::{Fault, Outsiders, Sequel},
    one_in,
    operators::Operators,
    planner::{self, Ending, Outcome},
    process::{Process, Turn},
    promises::{Breach, Promises},
    scenario::Scenario,
    seconds,
    transcript::Transcript,
};

/// More than any schedule needs. It makes a livelock a failure rather than a hang.
const MAX_STEPS: usize = 20_000;

enum Event {
    BobTypes,
    Fault(Fault),
    Sequel(Sequel),
    /// A process notices that its watches have been silent since then.
    WatchesGoStale(usize, Timestamp),
    WatchesRecover(usize),
    Arrives(InFlight),
    /// With no reply, it was lost.
    Answered(InFlight, Option<Reply>),
}

pub struct Schedule {
    seed: u64,
    rng: Rng,
    scenario: Scenario,
    cluster: Cluster,
    operators: Operators,
    outsiders: Outsiders,
    promises: Promises,
    transcript: Transcript,
    running: Vec<Process>,
    /// By when each is due, and then in the order in which they were added.
    agenda: BTreeMap<(Timestamp, usize), Event>,
    events_added: usize,
    launches: usize,
    steps: usize,
    /// Whether faults strike.
    is_stormy: bool,
    has_advised_loosening: bool,
    /// How often each kind of thing happened.
    tally: BTreeMap<String, usize>,
}

impl Schedule {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let scenario = Scenario::new(seed, &mut rng);
        let mut cluster = scenario.build();
        cluster.slow_some_controllers(&mut rng);
        Self {
            seed,
            operators: Operators::new(rng.fork()),
            outsiders: Outsiders::new(&scenario),
            promises: Promises::new(scenario.workloads(), &cluster),
            transcript: Transcript::default(),
            running: Vec::new(),
            agenda: BTreeMap::new(),
            events_added: 0,
            launches: 0,
            steps: 0,
            is_stormy: true,
            has_advised_loosening: false,
            tally: BTreeMap::new(),
            rng,
            scenario,
            cluster,
        }
    }

    pub fn run(&mut self) -> Result<(), Breach> {
        let verdict = self.storm().and_then(|()| self.finish());
        let last_words =
            verdict.as_ref().err().map_or("every promise held".into(), |it| format!("BROKEN: {it}"));
        self.note("", last_words);
        verdict
    }

    pub fn transcript(&self) -> String {
        let story = self.transcript.render(&self.cluster, &self.promises.users());
        format!("seed {}: {}\n{story}", self.seed, self.scenario.describe())
    }

    pub fn tally(&self) -> impl Iterator<Item = (String, usize)> {
        let excused =
            self.promises.excused.iter().map(|(exception, count)| (format!("excused {exception:?}"), *count));
        let work =
            (format!("replaced units of {:?}", self.scenario.subject.kind), self.promises.units_replaced);
        self.tally.clone().into_iter().chain(excused).chain([work])
    }

    fn count(&mut self, what: String) {
        *self.tally.entry(what).or_default() += 1;
    }

    fn note(&mut self, who: &'static str, what: impl Into<String>) {
        self.transcript.note(&self.cluster, who, what);
    }

    fn after(&mut self, delay: SignedDuration, event: Event) {
        self.events_added += 1;
        self.agenda.insert((self.cluster.now() + delay, self.events_added), event);
    }

    /// Whether a fault with these odds strikes now.
    fn is_unlucky(&mut self, chances: u32) -> bool {
        self.is_stormy && one_in(&mut self.rng, chances)
    }

    fn process(&mut self, number: usize) -> Option<&mut Process> {
        self.running.iter_mut().find(|process| process.number == number)
    }

    fn launch(&mut self, command: Command) -> usize {
        let number = self.launches;
        self.launches += 1;
        self.note(command.user, format!("$ {command}"));
        self.promises.launched(&command, &self.cluster);
        let has_late_watches = self.is_unlucky(2);
        let mut process =
            Process::launch(number, command, self.rng.fork(), has_late_watches, self.cluster.now());
        process.writes_to_live = self.is_unlucky(6).then(|| self.rng.u32(1..7) as usize);
        self.running.push(process);
        number
    }

    fn wait(&mut self, time: SignedDuration) -> Result<(), Breach> {
        let end = self.cluster.now() + time;
        while let Some(due) = self.next_due().filter(|due| *due <= end) {
            self.step(due)?;
        }
        self.cluster.set_time(end);
        Ok(())
    }

    fn run_while(&mut self, goes_on: impl Fn(&Self) -> bool) -> Result<(), Breach> {
        while let Some(due) = self.next_due().filter(|_| goes_on(self)) {
            self.step(due)?;
        }
        Ok(())
    }

    fn next_due(&mut self) -> Option<Timestamp> {
        let processes = self.running.iter_mut().map(|process| process.next_due(&self.cluster));
        let event = self.agenda.first_key_value().map(|((due, _), _)| *due);
        Some(processes.chain(event).chain(self.cluster.next_due()).min()?.max(self.cluster.now()))
    }

    fn step(&mut self, now: Timestamp) -> Result<(), Breach> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err("the schedule does not come to rest".into());
        }
        self.cluster.set_time(now);
        while let Some(event) = self.agenda.first_entry().filter(|event| event.key().0 <= now) {
            let event = event.remove();
            self.handle(event)?;
        }
        self.cluster.run_controllers(|cluster, changes| self.promises.after_controller(cluster, changes))?;
        // Now and then a process gets a look in between two controllers that follow on each other at once.
        if self.cluster.next_due().is_some_and(|due| due <= now) && !one_in(&mut self.rng, 4) {
            return Ok(());
        }
        let numbers: Vec<_> = self.running.iter().map(|process| process.number).collect();
        numbers.into_iter().try_for_each(|number| self.turn(number))
    }

    fn handle(&mut self, event: Event) -> Result<(), Breach> {
        let now = self.cluster.now();
        match event {
            Event::BobTypes => {
                let command = self.operators.bob(&self.scenario, self.cluster.world());
                self.launch(command);
            }
            Event::Fault(fault) => self.strike(fault),
            Event::Sequel(sequel) => {
                if let Some(what) = self.outsiders.follow(sequel, &self.scenario, &mut self.cluster) {
                    self.note("", what);
                }
            }
            Event::WatchesGoStale(number, since) => {
                if let Some(process) = self.process(number) {
                    process.watches.notice_silence(since);
                    process.wake_up(now);
                }
            }
            Event::WatchesRecover(number) => {
                if let Some(process) = self.running.iter_mut().find(|process| process.number == number) {
                    process.watches.list_again(&self.cluster);
                    process.wake_up(now);
                    self.transcript.note(&self.cluster, process.command.user, "has live watches again");
                }
            }
            Event::Arrives(write) => return self.arrive(write),
            Event::Answered(write, reply) => self.answer(&write, reply),
        }
        Ok(())
    }

    fn turn(&mut self, number: usize) -> Result<(), Breach> {
        let Some(process) = self.running.iter_mut().find(|process| process.number == number) else {
            return Ok(());
        };
        let Command { user, timeout, .. } = process.command;
        if self.cluster.now().duration_since(process.launched) > timeout + seconds(90) {
            let waits = process.operation.as_ref().map(|operation| operation.waits().join("; "));
            return Err(format!(
                "the command has outlived its timeout, waiting for: {}",
                waits.unwrap_or_default()
            ));
        }
        match process.turn(&mut self.cluster) {
            Turn::Idle => {}
            Turn::Approved(shown) => {
                self.count(format!("approved {}", self.promises.command(number).verb.name()));
                self.promises.approved(number, shown);
            }
            Turn::Declined(cause) => {
                self.note(user, cause);
                self.remove(number);
            }
            Turn::Sends(permits) => return self.send(number, permits),
            Turn::Ended(outcome) => return self.end(number, &outcome),
        }
        Ok(())
    }

    fn remove(&mut self, number: usize) -> Process {
        self.promises.ended(number);
        self.running.remove(self.running.iter().position(|process| process.number == number).unwrap())
    }

    fn end(&mut self, number: usize, outcome: &Outcome) -> Result<(), Breach> {
        let mut process = self.remove(number);
        self.note(process.command.user, format!("{}: {}", outcome.ending, outcome.cause));
        self.count(format!("ended {}", outcome.ending));
        if let Some(node) = process.upgrading.first() {
            return Err(format!("the command ended, which kills its --exec on {node}"));
        }
        self.has_advised_loosening |= outcome.cause.contains("loosen the PDB");
        if outcome.cause.contains("stopped itself") {
            return Err("a kind asked for a write that only the last check kept back".into());
        }
        if outcome.ending == Ending::Finished {
            self.promises.check_finished(
                number,
                process.watches.complete_until(&self.cluster),
                &self.cluster,
            )?;
        }
        let holder = process.holder();
        let remedies =
            planner::try_remedies(outcome, &process.command, &holder, &mut process.watches, &self.cluster)?;
        *self.tally.entry("remedies accepted".into()).or_default() += remedies;
        process.release_lease(&mut self.cluster);
        Ok(())
    }
}
