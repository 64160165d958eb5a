//! One run of rollgate: it plans, takes the Lease, and steps its operation until that ends or it is killed.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    cluster::{Actor, Cluster},
    command::Command,
    millis,
    planner::{self, Operation, Outcome, Permit, Planned, Step},
    seconds,
    watches::Watches,
    workload::NAMESPACE,
};
use crate::demo::embedded::{Json, LEASES, Object, Write};

const LEASE_LASTS: SignedDuration = SignedDuration::from_secs(15);
const RENEW_EVERY: SignedDuration = SignedDuration::from_secs(3);
const PLANNING_PATIENCE: SignedDuration = SignedDuration::from_secs(30);

pub enum Turn {
    Idle,
    /// With the units that the operator was shown.
    Approved(Vec<String>),
    /// It ended with no operation.
    Declined(String),
    Sends(Vec<Permit>),
    Ended(Outcome),
}

pub struct Process {
    pub number: usize,
    pub command: Command,
    pub launched: Timestamp,
    pub watches: Watches,
    pub operation: Option<Box<Operation>>,
    /// It is killed as it sends this many more writes.
    pub writes_to_live: Option<usize>,
    /// The nodes that its `--exec` is running on.
    pub upgrading: Vec<String>,
    renewal: Option<Timestamp>,
    wake: Timestamp,
    last_news: Timestamp,
}

impl Process {
    pub fn launch(number: usize, command: Command, rng: Rng, has_late_watches: bool, now: Timestamp) -> Self {
        Self {
            number,
            command,
            launched: now,
            watches: Watches::new(rng, has_late_watches),
            operation: None,
            writes_to_live: None,
            upgrading: Vec::new(),
            renewal: None,
            wake: now,
            last_news: now,
        }
    }

    pub fn holder(&self) -> String {
        format!("{}#{}", self.command.user, self.number)
    }

    pub fn next_due(&mut self, cluster: &Cluster) -> Timestamp {
        self.watches.next_due(cluster).into_iter().chain(self.renewal).fold(self.wake, Timestamp::min)
    }

    pub fn wake_up(&mut self, now: Timestamp) {
        (self.wake, self.last_news) = (now, now);
    }

    pub fn turn(&mut self, cluster: &mut Cluster) -> Turn {
        let now = cluster.now();
        if self.renewal.is_some_and(|renewal| renewal <= now) {
            self.write_lease(cluster);
        }
        if self.watches.deliver(cluster) {
            self.wake_up(now);
        }
        if self.wake > now {
            return Turn::Idle;
        }
        // The planner does not say when its next deadline is, so it is asked ever less often while nothing happens.
        self.wake = now + now.duration_since(self.last_news).clamp(seconds(1), seconds(4));
        match self.operation.as_mut().map(|operation| operation.step(&mut self.watches, cluster)) {
            None => self.plan(cluster),
            Some(Step::Wait) => Turn::Idle,
            Some(Step::Send(permits)) => Turn::Sends(permits),
            Some(Step::End(outcome)) => Turn::Ended(outcome),
        }
    }

    fn plan(&mut self, cluster: &mut Cluster) -> Turn {
        let now = cluster.now();
        let operation = match planner::propose(&self.command, &self.holder(), &mut self.watches, cluster) {
            Planned::Approved(operation) => operation,
            Planned::NothingToDo => return Turn::Declined("nothing to do".into()),
            Planned::Refused(cause) => return Turn::Declined(format!("refused: {cause}")),
            Planned::NotYet if now.duration_since(self.launched) < PLANNING_PATIENCE => return Turn::Idle,
            Planned::NotYet => return Turn::Declined("refused: the controller has not caught up".into()),
        };
        if operation.takes_lease() {
            let renewed = self.lease(cluster).and_then(|lease| lease["spec"]["renewTime"].time());
            if renewed.is_some_and(|renewed| now.duration_since(renewed) < LEASE_LASTS) {
                return Turn::Declined("refused: someone else holds the Lease".into());
            }
            self.write_lease(cluster);
        }
        // The operator takes a moment to read the plan.
        self.wake = now + millis(100);
        let shown = operation.shown.clone();
        self.operation = Some(operation);
        Turn::Approved(shown)
    }

    fn lease(&self, cluster: &Cluster) -> Option<Object> {
        let name = planner::lease_name(self.command.workload);
        cluster.world().get(LEASES, NAMESPACE, &name).cloned()
    }

    fn write_lease(&mut self, cluster: &mut Cluster) {
        let (now, by) = (cluster.now(), Actor::Rollgate(self.number));
        let lease: Value = json!({
            "metadata": {"labels": {"app.kubernetes.io/managed-by": "rollgate"}},
            "spec": {
                "holderIdentity": self.holder(),
                "leaseDurationSeconds": LEASE_LASTS.as_secs(),
                "renewTime": format!("{now:.6}"),
            },
        });
        if let Some(current) = self.lease(cluster) {
            cluster.merge(by, &current, &lease);
        } else {
            let name = planner::lease_name(self.command.workload);
            let draft = Object::draft(LEASES, NAMESPACE, &name, lease);
            cluster.write(by, Write::Create(draft));
        }
        self.renewal = Some(now + RENEW_EVERY);
    }

    pub fn release_lease(&self, cluster: &mut Cluster) {
        if let Some(lease) = self.lease(cluster).filter(|_| self.renewal.is_some()) {
            cluster.write(Actor::Rollgate(self.number), Write::Delete(lease));
        }
    }
}
