//! One `start` or `approve` of the playbook. It does what the conductor does around the pure parts.

use jiff::Timestamp;
use serde_json::json;

use super::{Estate, oracle};
use crate::{
    demo::embedded::{NODES, booted},
    plan::{Ending, Outcome, Request},
    playbook::{
        Course, Move, Opener, Playbook, Reading, Standing, Stretch, Turn,
        reading::{self, Depth},
    },
    rollout::Severity,
    simulation::{
        api::{self, Call},
        cluster::Actor,
        planner::{self, Operation, Planned, Step},
        watches::Watches,
        workload::NAMESPACE,
    },
};

pub struct Driver {
    playbook: Playbook,
    opener: Opener,
    watches: Vec<Watches>,
    course: Option<Course>,
    operation: Option<(Move, Box<Operation>)>,
    waiting_since: Option<Timestamp>,
}

impl Driver {
    pub fn new(playbook: Playbook, opener: Opener, estate: &mut Estate) -> Self {
        let watches = (0..estate.clusters.len()).map(|_| Watches::new(estate.rng.fork(), false)).collect();
        Self { playbook, opener, watches, course: None, operation: None, waiting_since: None }
    }

    pub fn lose(&mut self, cluster: usize, now: Timestamp) {
        self.watches[cluster].notice_silence(now);
    }

    /// Returns how it ended, once it has. The error is a broken promise.
    pub fn turn(&mut self, estate: &mut Estate) -> Result<Option<Ending>, String> {
        for (watches, cluster) in self.watches.iter_mut().zip(&estate.clusters) {
            watches.deliver(cluster);
        }
        let outcome = match (&self.course, &self.operation) {
            (None, _) => self.plan(estate)?,
            (_, None) => self.choose(estate)?,
            (_, Some(_)) => self.operate(estate)?,
        };
        estate
            .story
            .extend(outcome.iter().map(|outcome| format!("  {:?}: {}", outcome.ending, outcome.message())));
        Ok(outcome.map(|outcome| outcome.ending))
    }

    fn read(&mut self, estate: &Estate, depth: Depth) -> Result<Vec<Reading>, String> {
        let mut readings = Vec::new();
        for leg in self.playbook.legs() {
            let (watches, cluster) =
                (&mut self.watches[leg.context_index], &estate.clusters[leg.context_index]);
            let reading = loop {
                if let (reading, false) =
                    watches.read(cluster, |reader| reading::read(reader, leg, NAMESPACE, depth, None))
                {
                    break reading.unwrap();
                }
            };
            if reading.standing == Standing::Done {
                oracle::is_done(estate, leg.index)
                    .map_err(|cause| format!("it is read as done, and {cause}"))?;
            }
            readings.push(reading);
        }
        Ok(readings)
    }

    fn plan(&mut self, estate: &mut Estate) -> Result<Option<Outcome>, String> {
        let readings = self.read(estate, Depth::Pods)?;
        let stretch = Stretch::plan(&self.playbook, &readings, self.opener, estate.clusters[0].now());
        estate.story.push(format!(
            "  at {:?}, it {}",
            Vec::from_iter(readings.iter().map(|it| it.standing)),
            stretch.in_words(&self.playbook)
        ));
        if let Some(block) =
            stretch.findings.iter().find(|it| it.severity == Severity::Block || !stretch.waived.is_empty())
        {
            return Ok(Some(Outcome::new(Ending::Refused, &block.message)));
        }
        estate.oracle = oracle::Oracle::approving(estate, self.opener, &stretch);
        self.course = Some(Course::new(stretch, readings));
        Ok(None)
    }

    fn choose(&mut self, estate: &mut Estate) -> Result<Option<Outcome>, String> {
        let (readings, now) = (self.read(estate, Depth::Status)?, estate.clusters[0].now());
        let step = match self.course.as_mut().unwrap().next(&self.playbook, &readings) {
            Turn::Make(step) => step,
            Turn::End(outcome) => return Ok(Some(outcome)),
            Turn::Wait { cause, patience, .. } => {
                return Ok((now.duration_since(*self.waiting_since.get_or_insert(now)) > patience)
                    .then(|| Outcome::halted(cause)));
            }
        };
        self.waiting_since = None;
        let leg = self.playbook.leg(step.leg).unwrap();
        let intent = leg.intent(step.action).unwrap();
        let request =
            Request { target: leg.step.target.clone(), options: leg.options(intent.verb()), intent };
        let (watches, cluster) = (&mut self.watches[leg.context_index], &estate.clusters[leg.context_index]);
        Ok(match planner::propose_request(&request, &[], "alice", "alice#1", watches, cluster) {
            Planned::Approved(operation) => {
                oracle::may_begin(estate, step.leg)?;
                self.operation = Some((step, operation));
                None
            }
            Planned::NotYet => None,
            Planned::NothingToDo => self.ended(step, Outcome::new(Ending::Finished, "nothing to do")),
            Planned::Refused(cause) => self.ended(step, Outcome::new(Ending::Refused, cause)),
        })
    }

    fn operate(&mut self, estate: &mut Estate) -> Result<Option<Outcome>, String> {
        let Some((step, operation)) = &mut self.operation else { return Ok(None) };
        let (step, leg) = (*step, self.playbook.leg(step.leg).unwrap());
        let (watches, cluster) =
            (&mut self.watches[leg.context_index], &mut estate.clusters[leg.context_index]);
        if watches.is_stale() {
            operation.interrupt();
        }
        match operation.step(watches, cluster) {
            Step::Wait => {}
            Step::End(outcome) => return Ok(self.ended(step, outcome)),
            Step::Send(permits) => {
                for permit in permits {
                    let call = planner::call(&permit);
                    if let Call::Exec { node } = &call {
                        let node = cluster.world().get(NODES, "", node).unwrap().clone();
                        let status =
                            booted(node.name(), leg.step.change.version.as_deref().unwrap(), cluster.now());
                        cluster.merge(Actor::Exec, &node, &json!({"status": status}));
                    }
                    let reply = api::send(cluster, Actor::Rollgate(0), &call);
                    operation.answer(&permit, &reply, cluster.now());
                }
            }
        }
        oracle::is_within_approval(estate, step.leg).map(|()| None)
    }

    fn ended(&mut self, step: Move, outcome: Outcome) -> Option<Outcome> {
        self.operation = None;
        self.course.as_mut()?.after(self.playbook.leg(step.leg)?, outcome, false)
    }
}
