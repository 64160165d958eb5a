//! What the two operators type. Alice drives the rollout, Bob gets in her way, and Alice then finishes it.

use fastrand::Rng;

use super::{
    census::{Census, is_cordoned, is_in_upgrade},
    command::{Command, Verb},
    one_in, pick,
    scenario::Scenario,
    seconds,
    workload::{Kind, Version, Workload},
};
use crate::demo::embedded::{NODES, World};

/// How the stand-in kubelet's pods fail: at once, for ever, after a while, or only for a while.
const FLAWS: [&str; 7] = ["crash", "crash", "pull", "never", "flaky", "restart", "slow"];

pub struct Operators {
    rng: Rng,
    last_version: u32,
}

impl Operators {
    pub fn new(rng: Rng) -> Self {
        Self { rng, last_version: Version::FIRST.number }
    }

    /// One that has not been used before. A pool has just the one.
    pub fn new_version(&mut self, kind: Kind, may_be_flawed: bool) -> Version {
        if kind == Kind::Nodes {
            return Version::sound(2);
        }
        self.last_version += 1;
        let flaw = (may_be_flawed && one_in(&mut self.rng, 3)).then(|| pick(&mut self.rng, &FLAWS));
        Version { number: self.last_version, flaw }
    }

    pub fn alice(&mut self, scenario: &Scenario, world: &World) -> Command {
        let census = Census::take(world, scenario.subject);
        let verb = self.next_step(&census);
        self.command("alice", scenario.subject, verb)
    }

    pub fn bob(&mut self, scenario: &Scenario, world: &World) -> Command {
        if let Some(neighbour) = scenario.neighbour.filter(|_| !one_in(&mut self.rng, 4)) {
            let verb = if Census::take(world, neighbour).record().is_null() {
                self.start(neighbour.kind)
            } else {
                Verb::Approve { to: None }
            };
            return self.command("bob", neighbour, verb);
        }
        let pool = Workload { kind: Kind::Nodes, name: "app" };
        let nodes = Census::take(world, pool).units;
        let cordoned = cordons_to_lift(world);
        // Cluster API lifts no cordon for him, and takes a Machine's node away.
        let may_drain = scenario.subject.kind != Kind::MachineDeployment && !nodes.is_empty();
        let (workload, verb) = match self.rng.u32(..8) {
            0..3 if may_drain && !cordoned.is_empty() => (pool, Verb::Uncordon(cordoned)),
            0..2 if may_drain => (pool, Verb::Drain(pick(&mut self.rng, &nodes).name)),
            0..6 => (scenario.subject, Verb::Hold),
            _ => (scenario.subject, self.next_step(&Census::take(world, scenario.subject))),
        };
        self.command("bob", workload, verb)
    }

    fn next_step(&mut self, census: &Census) -> Verb {
        let kind = census.workload.kind;
        let resume = Verb::Start { version: None, canaries: 1 };
        if census.record().is_null() {
            return if kind != Kind::Nodes && one_in(&mut self.rng, 8) { resume } else { self.start(kind) };
        }
        match self.rng.u32(..20) {
            0..2 if kind == Kind::DaemonSet => Verb::HandOff,
            0..3 => Verb::Approve { to: None },
            5..8 if can_be_picked(kind) => self.replace(census),
            3..8 => {
                Verb::Approve { to: Some(self.rng.u32(2..=census.replicas().max(3) as u32 - 1) as usize) }
            }

            8..11 => self.replace(census),
            11..14 if kind != Kind::Nodes => self.start(kind),
            11..15 => resume,
            15..18 => Verb::Abort,
            18 => Verb::Approve { to: None },

            _ => Verb::Release,
        }
    }

    fn start(&mut self, kind: Kind) -> Verb {
        Verb::Start { version: Some(self.new_version(kind, true)), canaries: pick(&mut self.rng, &[1, 1, 2]) }
    }

    fn start_sound(&mut self, kind: Kind) -> Verb {
        Verb::Start { version: Some(self.new_version(kind, false)), canaries: 1 }
    }

    /// Tries the broken units again, or else picks some old ones.
    fn replace(&mut self, census: &Census) -> Verb {
        let mut names = broken(census);

        if names.is_empty() && (can_be_picked(census.workload.kind) || one_in(&mut self.rng, 3)) {
            names.extend(census.old().filter(|_| !one_in(&mut self.rng, 4)).map(|unit| unit.name.clone()));
        }
        if names.is_empty() { Verb::Approve { to: None } } else { Verb::Replace(names) }
    }

    fn command(&mut self, user: &'static str, workload: Workload, verb: Verb) -> Command {
        let rng = &mut self.rng;
        let has_check = matches!(verb, Verb::Start { .. } | Verb::Approve { .. }) && one_in(rng, 8);
        let timeout = seconds(if one_in(rng, 6) { rng.i64(2..12) } else { 60 });

        let insists = matches!(verb, Verb::Approve { .. } | Verb::Replace(_)) && one_in(rng, 3);
        Command { user, workload, verb, width: pick(rng, &[1, 2, 2, 3]), timeout, has_check, insists }
    }

    /// Alice's way to finish once the faults are over: go on if she can, and else go back and begin again.
    /// `None` when she has tried everything.
    pub fn finishing(&mut self, attempt: usize, workload: Workload, world: &World) -> Option<Command> {
        let census = Census::take(world, workload);
        let cordoned = cordons_to_lift(world);
        let is_under_way = !census.record().is_null();
        let (workload, verb) = match attempt {
            14.. => return None,
            _ if !cordoned.is_empty() && attempt.is_multiple_of(4) => {
                (Workload { kind: Kind::Nodes, name: "app" }, Verb::Uncordon(cordoned))
            }
            0 if is_under_way && census.has_flawed_template() && one_in(&mut self.rng, 2) => {
                (workload, Verb::Abort)
            }
            0 if census.has_flawed_template() => (workload, self.start_sound(workload.kind)),
            2 | 3 if is_under_way && !broken(&census).is_empty() => {
                (workload, Verb::Replace(broken(&census)))
            }
            5 | 6 if is_under_way => (workload, Verb::Abort),
            _ if !is_under_way || attempt == 7 || census.record()["stage"] == "armed" => {
                (workload, self.start_sound(workload.kind))
            }
            _ if census.record()["stage"] == "aborting" => (workload, Verb::Abort),
            _ => (workload, Verb::Approve { to: None }),
        };
        let insists = matches!(verb, Verb::Approve { .. } | Verb::Replace(_));
        Some(Command {
            user: "alice",
            workload,
            verb,
            width: 2,
            timeout: seconds(180),
            has_check: false,
            insists,
        })
    }
}

fn can_be_picked(kind: Kind) -> bool {
    matches!(kind, Kind::DaemonSet | Kind::MachineDeployment | Kind::Nodes)
}

fn broken(census: &Census) -> Vec<String> {
    let units = census.units.iter().filter(|unit| !unit.object.is_terminating());
    let failed = units
        .filter(|unit| is_in_upgrade(&unit.object) || !unit.is_ready && unit.version() == census.version);
    failed.map(|unit| unit.name.clone()).collect()
}

/// Those that a drain, or an upgrade that was given up, has left.
fn cordons_to_lift(world: &World) -> Vec<String> {
    let is_left = |node: &&_| is_cordoned(node) && !is_in_upgrade(node);
    let nodes =
        world.all(NODES).filter(is_left).filter(|node| node["metadata"]["managedFields"][0].is_object());
    nodes.map(|node| node.name().to_owned()).collect()
}
