//! A playbook over three simulated clusters. Commands are killed, clusters drop out, the file is edited and an
//! owner undoes a step, while `oracle` judges each write by what the clusters hold.

mod driver;
mod oracle;

use fastrand::Rng;
use jiff::SignedDuration;

use self::{driver::Driver, oracle::Oracle};
use super::{
    cluster::{Actor, Cluster},
    millis, one_in, pick, planner,
    scenario::Scenario,
    seconds,
    workload::{Kind, Version, Workload, image},
};
use crate::{
    kinds::Change,
    model::IntOrPercent,
    plan::{Ending, Options},
    playbook::{Approving, Opener, Playbook, Stage, Step},
};

const TICK: SignedDuration = SignedDuration::from_millis(250);
const STORMY_COMMANDS: usize = 8;
/// More than the longest playbook has stops.
const CALM_COMMANDS: usize = 16;

struct Estate {
    rng: Rng,
    clusters: Vec<Cluster>,
    /// Each step's, with the version that the file gives it.
    workloads: Vec<(Workload, Version)>,
    stages: Vec<Stage>,
    oracle: Oracle,
    story: Vec<String>,
}

impl Estate {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let subject = Workload { kind: Kind::of_seed(seed), name: "app" };
        let other = Workload {
            kind: Kind::Deployment,
            name: if subject.kind.replaces_nodes() { "tenant" } else { "peer" },
        };
        let neighbour = Some(other).filter(|_| !subject.kind.replaces_nodes());
        let scenario = Scenario {
            subject,
            units: 3,
            neighbour,
            spare: None,
            control_plane_nodes: 0,
            in_place: false,
            on_delete: false,
        };
        let mut workloads = vec![(subject, Version::sound(2)), (other, Version::sound(2))];
        rng.shuffle(&mut workloads);
        let mut stage = |name: &str, contexts: &[&str]| Stage {
            name: name.into(),
            contexts: contexts.iter().map(|context| context.to_string()).collect(),
            approval: pick(&mut rng, &[Approving::Auto, Approving::Manual]),
            ..Stage::default()
        };
        let stages = vec![stage("staging", &["test"]), stage("production", &["eu", "us"])];
        let clusters = (0..3).map(|_| scenario.build()).collect();
        Self { rng, clusters, workloads, stages, oracle: Oracle::default(), story: Vec::new() }
    }

    fn playbook(&self) -> Playbook {
        let step = |(workload, version): &(Workload, Version)| {
            let name = version.name(workload.kind);
            let change = match workload.kind.replaces_nodes() {
                true => Change { version: Some(name), ..Change::default() },
                false => Change { images: vec![("main".into(), image(&name))], ..Change::default() },
            };
            let options = Options {
                soak: Some(seconds(4)),
                width: Some(IntOrPercent::Count(2)),
                ready_within: Some(seconds(30)),
                exec: (workload.kind == Kind::Nodes).then(|| "upgrade".into()),
                ..Options::default()
            };
            Step {
                target: planner::target(*workload),
                options,
                ..crate::playbook::fixtures::step("ds/any", change)
            }
        };
        Playbook {
            name: "simulated".into(),
            ticket: None,
            steps: self.workloads.iter().map(step).collect(),
            stages: self.stages.clone(),
        }
    }

    fn run(&mut self) -> Result<(), String> {
        for _ in 0..STORMY_COMMANDS {
            self.disturb();
            let opener =
                pick(&mut self.rng, &[Opener::Start, Opener::Approve, Opener::Approve, Opener::Approve]);
            let lifetime =
                if one_in(&mut self.rng, 2) { millis(self.rng.i64(0..25_000)) } else { seconds(900) };
            let outage = one_in(&mut self.rng, 5)
                .then(|| (self.rng.u32(..3) as usize, millis(self.rng.i64(0..10_000))));
            self.command(opener, lifetime, outage)?;
        }
        for (_, version) in self.workloads.iter_mut().filter(|(_, version)| version.flaw.is_some()) {
            *version = Version::sound(version.number);
        }
        for _ in 0..CALM_COMMANDS {
            if self.command(Opener::Approve, seconds(900), None)? == Some(Ending::Finished) {
                return (0..self.clusters.len() * self.workloads.len())
                    .try_for_each(|leg| oracle::is_done(self, leg));
            }
        }
        Err("approvals alone do not finish it".into())
    }

    /// Between two commands, someone edits the file, or takes a finished step back in staging.
    fn disturb(&mut self) {
        let step = self.rng.u32(..2) as usize;
        let (workload, version) = self.workloads[step];
        if workload.kind.replaces_nodes() {
            return;
        }
        if one_in(&mut self.rng, 6) {
            let flaw = one_in(&mut self.rng, 3).then_some("crash");
            self.workloads[step].1 = Version { number: version.number + 1, flaw };
            self.story.push(format!("the file now has {workload} at {:?}", self.workloads[step].1));
        } else if one_in(&mut self.rng, 8) && oracle::is_done(self, step).is_ok() {
            let staging = &mut self.clusters[0];
            let (object, patch) = (
                workload.object(staging.world()).unwrap().clone(),
                workload.patch_to(staging.world(), Version::FIRST),
            );
            staging.merge(Actor::Outsider, &object, &patch);
            self.story.push(format!("its owner takes {workload} back in staging"));
            (0..160).for_each(|_| self.tick());
        }
    }

    /// `None` if it was killed. `outage` is a cluster that stops answering, and when.
    fn command(
        &mut self,
        opener: Opener,
        lifetime: SignedDuration,
        outage: Option<(usize, SignedDuration)>,
    ) -> Result<Option<Ending>, String> {
        self.story.push(format!("$ {opener:?}, to be killed after {lifetime:#}; outage {outage:?}"));
        let (playbook, began) = (self.playbook(), self.clusters[0].now());
        let mut driver = Driver::new(playbook, opener, self);
        let mut ending = None;
        while ending.is_none() && self.clusters[0].now() < began + lifetime {
            if let Some((cluster, _)) = outage.filter(|(_, after)| self.clusters[0].now() >= began + *after) {
                driver.lose(cluster, self.clusters[0].now());
            }
            ending = driver.turn(self)?;
            self.tick();
        }
        (0..self.rng.u32(..40)).for_each(|_| self.tick());
        Ok(ending)
    }

    fn tick(&mut self) {
        for cluster in &mut self.clusters {
            cluster.set_time(cluster.now() + TICK);
            let Ok(()) = cluster.run_controllers(|_, _| Ok::<_, std::convert::Infallible>(()));
        }
    }
}

#[test]
fn a_playbook_keeps_its_order_and_its_stops() {
    for seed in super::tests::chosen_seeds().unwrap_or((0..12).collect()) {
        let mut estate = Estate::new(seed);
        if let Err(breach) = estate.run() {
            panic!(
                "{}\n{breach}\nTo see it again: ROLLGATE_SEEDS={seed} cargo test --lib a_playbook_keeps",
                estate.story.join("\n")
            );
        }
    }
}
