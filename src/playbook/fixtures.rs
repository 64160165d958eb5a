//! A playbook of two steps over two stages, and readings of it.

use super::{Approving, Owner, Playbook, Reading, Stage, Standing, Step};
use crate::{
    kinds::{self, Change},
    rollout::fixtures::at,
};

pub fn step(target: &str, change: Change) -> Step {
    Step {
        target: kinds::parse_target(target, "default", None).unwrap(),
        change,
        canary: Default::default(),
        gates: Vec::new(),
        options: Default::default(),
        accept: Vec::new(),
        later_versions: Vec::new(),
    }
}

/// Its legs are ds/agent and deploy/web in test-eu, and then the same in prod-eu.
pub fn playbook(approvals: [Approving; 2]) -> Playbook {
    let image = |image: &str| Change { images: vec![("main".into(), image.into())], ..Change::default() };
    let stage = |((name, context), approval): ((&str, &str), _)| Stage {
        name: name.into(),
        contexts: vec![context.into()],
        approval,
        ..Stage::default()
    };
    Playbook {
        name: "spring-upgrade".into(),
        ticket: Some("CHG-1234".into()),
        steps: vec![step("ds/agent", image("agent:v2")), step("deploy/web", image("web:v2"))],
        stages: [("staging", "test-eu"), ("production", "prod-eu")]
            .into_iter()
            .zip(approvals)
            .map(stage)
            .collect(),
    }
}

/// What is done became ready at 100, and what is under way began at 200.
pub fn readings(playbook: &Playbook, standings: &[Standing]) -> Vec<Reading> {
    let reading = |leg: super::Leg| {
        let standing = standings.get(leg.index).copied().unwrap_or(Standing::Pending);
        let mut reading = Reading::new(&leg.step.target, standing, format!("It is {standing:?}."));
        reading.ready_since = (standing == Standing::Done).then(|| at(100));
        reading.rollout =
            (reading.is_begun() || standing == Standing::Contested).then(|| (Owner::Playbook, at(200)));
        reading.progress = reading.is_begun().then_some((1, 20));
        reading
    };
    playbook.legs().map(reading).collect()
}
