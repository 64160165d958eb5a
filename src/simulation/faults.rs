//! What goes wrong in the cluster, and how each thing comes right again.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    cluster::{Actor, Cluster},
    pick,
    scenario::Scenario,
    workload::{CONTROL_PLANE, Kind, NAMESPACE, Version},
};
use crate::demo::embedded::{Json, NODES, Object, PODS, Pass, Timers, Write, booted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Interrupt,
    StaleWatches,
    PodDies,
    PodUnready,
    Scale,
    TemplateChange,
    GateReopened,
    NodeJoins,
    NodeLeaves,
    NodeDown,
}

impl Fault {
    pub const ALL: [Self; 11] = [
        Self::Kill,
        Self::Interrupt,
        Self::StaleWatches,
        Self::PodDies,
        Self::PodUnready,
        Self::Scale,
        Self::TemplateChange,
        Self::GateReopened,
        Self::NodeJoins,
        Self::NodeLeaves,
        Self::NodeDown,
    ];
}

/// What follows from a fault, or from an `--exec`, a little later.
pub enum Sequel {
    PodRecovers(Object),
    NodeRecovers(String),
    NodeShutsDown(String),
    NodeBootsUpgraded(String),
    NodeJoins,
    ScaleBack,
}

/// What happened, in words, and what will follow.
type Struck = Option<(String, Option<Sequel>)>;

pub struct Outsiders {
    next_node: i64,
}

impl Outsiders {
    pub fn new(scenario: &Scenario) -> Self {
        Self { next_node: scenario.units }
    }

    /// `None` if the fault has nothing to strike in this scenario. `version` is for a change of template.
    pub fn strike(
        &mut self,
        fault: Fault,
        version: Option<Version>,
        scenario: &Scenario,
        cluster: &mut Cluster,
        rng: &mut Rng,
    ) -> Struck {
        let subject = scenario.subject;
        let has_own_nodes = subject.kind != Kind::MachineDeployment;
        match fault {
            Fault::PodDies => {
                let pod = any(rng, cluster.world().all(PODS).filter(|pod| !pod.is_terminating()))?;
                cluster.write(Actor::Outsider, Write::Delete(pod.clone()));
                Some((format!("someone deletes pod {}", pod.name()), None))
            }
            Fault::PodUnready => {
                let pod = any(rng, cluster.world().all(PODS).filter(|pod| pod.is_healthy()))?;
                set_ready(cluster, Actor::Outsider, &pod, false);
                Some((
                    format!("pod {} fails its readiness probe", pod.name()),
                    Some(Sequel::PodRecovers(pod)),
                ))
            }
            Fault::Scale => {
                let object = subject.object(cluster.world())?.clone();
                let replicas = object["spec"]["replicas"].as_i64()? + pick(rng, &[-1, 1, 2]);
                let replicas = replicas.clamp(2, scenario.units + 2);
                cluster.merge(Actor::Outsider, &object, &json!({"spec": {"replicas": replicas}}));
                let sequel = (replicas < scenario.units).then_some(Sequel::ScaleBack);
                Some((format!("someone scales {subject} to {replicas}"), sequel))
            }
            Fault::TemplateChange => {
                let (object, version) = (subject.object(cluster.world())?.clone(), version?);
                cluster.merge(Actor::Outsider, &object, &subject.patch_to(cluster.world(), version));
                Some((format!("someone changes the template to {}", version.name(subject.kind)), None))
            }
            Fault::GateReopened => {
                let object = subject.object(cluster.world())?.clone();
                let mut original =
                    cluster.log.iter().find(|change| subject.is(&change.after))?.after["spec"].clone();
                for field in ["replicas", "template", "leaderWorkerTemplate"] {
                    if let Some(current) = object["spec"].get(field) {
                        original[field] = current.clone();
                    }
                }
                let mut reopened = object.clone();
                reopened.edit()["spec"] = original;
                cluster.write(Actor::Outsider, Write::Update(reopened));
                Some((format!("someone puts back the original settings of {subject}"), None))
            }
            Fault::NodeJoins if has_own_nodes => Some((self.join(scenario, cluster), None)),
            Fault::NodeLeaves if has_own_nodes => {
                let node = any_worker(rng, cluster).filter(|_| cluster.world().all(NODES).count() > 1)?;
                cluster.write(Actor::Outsider, Write::Remove(node.clone()));
                Some((format!("{} is deleted", node.name()), Some(Sequel::NodeJoins)))
            }
            Fault::NodeDown => {
                let name = any_worker(rng, cluster)?.name().to_owned();
                set_node_ready(cluster, Actor::Outsider, &name, false)?;
                Some((format!("{name} stops answering"), Some(Sequel::NodeRecovers(name))))
            }
            _ => None,
        }
    }

    /// Returns what happened, in words.
    pub fn follow(&mut self, sequel: Sequel, scenario: &Scenario, cluster: &mut Cluster) -> Option<String> {
        match sequel {
            Sequel::PodRecovers(pod) => {
                let current = cluster.world().get(PODS, NAMESPACE, pod.name())?.clone();
                if current.uid() == pod.uid() && has_ready_containers(&current) {
                    set_ready(cluster, Actor::Outsider, &current, true);
                }
                None
            }
            Sequel::NodeRecovers(name) => {
                set_node_ready(cluster, Actor::Outsider, &name, true)?;
                Some(format!("{name} answers again"))
            }
            Sequel::NodeShutsDown(name) => {
                set_node_ready(cluster, Actor::Exec, &name, false)?;
                None
            }
            Sequel::NodeBootsUpgraded(name) => {
                let node = cluster.world().get(NODES, "", &name)?.clone();
                let kubelet = scenario.subject.version(cluster.world());
                cluster.write(Actor::Exec, Write::PatchStatus(node, booted(&name, &kubelet, cluster.now())));
                Some(format!("{name} boots with {kubelet}"))
            }
            Sequel::NodeJoins => Some(self.join(scenario, cluster)),
            Sequel::ScaleBack => {
                let object = scenario.subject.object(cluster.world())?.clone();
                cluster.merge(Actor::Outsider, &object, &json!({"spec": {"replicas": scenario.units}}));
                Some(format!("someone scales {} back to {}", scenario.subject, scenario.units))
            }
        }
    }

    fn join(&mut self, scenario: &Scenario, cluster: &mut Cluster) -> String {
        scenario.add_node(cluster, self.next_node);
        self.next_node += 1;
        format!("node-{} joins", self.next_node - 1)
    }
}

fn any<'a>(rng: &mut Rng, objects: impl Iterator<Item = &'a Object>) -> Option<Object> {
    let objects: Vec<_> = objects.collect();
    (!objects.is_empty()).then(|| pick(rng, &objects).clone())
}

fn any_worker(rng: &mut Rng, cluster: &Cluster) -> Option<Object> {
    any(
        rng,
        cluster.world().all(NODES).filter(|node| node.is_ready() && node.labels()[CONTROL_PLANE].is_null()),
    )
}

/// The node controller marks a silent node's pods unready, and its kubelet reports on them when it is back.
fn set_node_ready(cluster: &mut Cluster, by: Actor, name: &str, is_ready: bool) -> Option<()> {
    let node = cluster.world().get(NODES, "", name)?.clone();
    set_ready(cluster, by, &node, is_ready);
    let pods = cluster.world().all(PODS).filter(|pod| pod.node_name() == name && has_ready_containers(pod));
    for pod in pods.cloned().collect::<Vec<_>>() {
        set_ready(cluster, by, &pod, is_ready);
    }
    Some(())
}

fn has_ready_containers(pod: &Object) -> bool {
    pod["status"]["containerStatuses"][0]["ready"] == true
}

fn set_ready(cluster: &mut Cluster, by: Actor, object: &Object, is_ready: bool) {
    let ready = Pass::new(cluster.world(), cluster.now(), Timers::new()).condition(object, "Ready", is_ready);
    let others = object["status"]["conditions"].items().iter().filter(|other| other["type"] != "Ready");
    let conditions: Value = others.cloned().chain([ready]).collect();
    cluster.write(by, Write::PatchStatus(object.clone(), json!({"conditions": conditions})));
}
