//! A kubelet for every Ready node. No container runs: each one's fate follows its image's tag.
//!
//! | The tag contains | The container |
//! |---|---|
//! | `exit` | exits with code 1, does so again a second later, and is then in `CrashLoopBackOff` |
//! | `oom` | the same, but `OOMKilled` |
//! | `crash` | is in `CrashLoopBackOff` from the first report |
//! | `pull` | is in `ImagePullBackOff`, since its image is not found |
//! | `outage` | is in `ErrImagePull` and then `ImagePullBackOff` while its registry is down, and is ready after 8 s |
//! | `config` | is in `CreateContainerConfigError` |
//! | `flaky` | is ready, and 3 s on is in `CrashLoopBackOff` |
//! | `restart` | is ready, restarts once 3 s on, and is ready again a second later |
//! | `unready` | is ready, and 3 s on no longer |
//! | `slow` | is ready after 8 s |
//! | `never` | runs, and is never ready |
//! | `rejected` | never runs: the kubelet rejects its pod, for a forbidden sysctl |
//! | `fragile` | is ready, and after a reboot does as `exit` |
//! | `linger` | is ready, and once deleted runs until its grace period is over |
//! | anything else | is ready |
//!
//! A Ready node with a new boot ID has rebooted. Its pods' reports stand for a moment, then show the containers
//! ended with code 255, and a second later each story begins again, one restart on.
//!
//! Once a pod's story is told its status is left alone, so a test may write its own.

mod container;
mod fate;
mod status;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use kube::Client;

use self::fate::{Age, Fates};
use super::remote;
use crate::demo::object::{Json, Object};
use crate::demo::pass::{Pass, Write};
use crate::demo::resource::{NODES, PODS};

#[derive(Clone, Debug)]
pub struct Options {
    /// From a pod's binding until its containers run, and from a reboot until the first report.
    pub start: Duration,
    /// From a pod's deletion until it is gone.
    pub stop: Duration,
    /// Serve only this namespace's pods.
    pub namespace: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { start: Duration::from_millis(300), stop: Duration::from_millis(200), namespace: None }
    }
}

/// Serves the cluster until the future is dropped.
pub async fn run(client: Client, options: Options) {
    let sources = [NODES, PODS].map(|resource| (resource, client.clone())).into();
    let namespace = options.namespace.clone();
    let mut kubelet = Kubelet::new(options, &[]);
    remote::run(sources, namespace, |pass| kubelet.reconcile(pass)).await;
}

pub(in crate::demo) struct Kubelet {
    options: Options,
    fates: Fates,
    /// By pod UID, the changes still to come.
    stories: HashMap<String, Vec<Age>>,
    /// By node name, the boot ID that its pods were started under.
    boots: HashMap<String, String>,
}

impl Kubelet {
    /// The `broken` images crash, whatever their tags say.
    pub fn new(options: Options, broken: &'static [&'static str]) -> Self {
        Self { options, fates: Fates { broken }, stories: HashMap::new(), boots: HashMap::new() }
    }

    pub fn reconcile(&mut self, pass: &mut Pass) {
        let rebooted_nodes = self.note_reboots(pass);
        let mut stories = std::mem::take(&mut self.stories);
        for pod in pass.world.all(PODS) {
            let story = stories.remove(pod.uid());
            let started = !pod["status"]["startTime"].is_null();
            let rebooted = started && rebooted_nodes.contains(pod.node_name()) && !has_ended(pod);
            if started && story.is_none() && !rebooted && !pod.is_terminating() {
                continue;
            }
            let node_is_up = pass.world.get(NODES, "", pod.node_name()).is_some_and(Object::is_ready);
            if pod.is_terminating() {
                if node_is_up {
                    self.stop(pass, pod);
                }
                continue;
            }
            let mut story = story.filter(|_| !rebooted).unwrap_or_else(|| self.fates.changes(pod, rebooted));
            if node_is_up {
                self.tell(pass, pod, &mut story);
            }
            if !story.is_empty() {
                self.stories.insert(pod.uid().to_owned(), story);
            }
        }
    }

    /// The nodes that are Ready under another boot ID than when they last were.
    fn note_reboots<'a>(&mut self, pass: &Pass<'a>) -> HashSet<&'a str> {
        let mut rebooted = HashSet::new();
        for node in pass.world.all(NODES) {
            let boot = node["status"]["nodeInfo"]["bootID"].text();
            if self.boots.get(node.name()).is_none_or(|known| known != boot)
                && node.is_ready()
                && self.boots.insert(node.name().to_owned(), boot.to_owned()).is_some()
            {
                rebooted.insert(node.name());
            }
        }
        rebooted
    }

    fn tell(&self, pass: &mut Pass, pod: &Object, story: &mut Vec<Age>) {
        let Some(&next) = story.first() else { return };
        let boot = self.boots.get(pod.node_name()).map_or("", String::as_str);
        if !pass.waited(pod, &format!("bound under {boot}"), self.options.start + next.duration()) {
            return;
        }
        let status = if fate::is_rejected(pod) {
            story.clear();
            status::rejected(pass)
        } else {
            story.remove(0);
            status::at(pass, pod, self.fates, next)
        };
        pass.write(Write::PatchStatus(pod.clone(), status));
    }

    fn stop(&self, pass: &mut Pass, pod: &Object) {
        let only_finalizers_remain = pod["metadata"]["deletionGracePeriodSeconds"] == 0;
        if only_finalizers_remain {
            return;
        }
        if fate::ignores_sigterm(pod) && pod["status"]["phase"] == "Running" {
            let grace = pod["metadata"]["deletionGracePeriodSeconds"].as_u64().unwrap_or_default();
            if pass.waited(pod, "signalled", Duration::from_secs(grace)) {
                pass.write(Write::PatchStatus(pod.clone(), status::killed(pass, pod)));
            }
        } else if pass.waited(pod, "terminating", self.options.stop) {
            pass.write(Write::Remove(pod.clone()));
        }
    }
}

fn has_ended(pod: &Object) -> bool {
    matches!(pod["status"]["phase"].text(), "Succeeded" | "Failed")
}
