//! What becomes of a container, and when.

use std::time::Duration;

use serde_json::Value;

use self::Moment::{BackOff, Late, Recovery, Retry, Start, Trouble};
use self::State::{CrashLoopBackOff, Terminated, Waiting};
use crate::demo::object::Json;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    /// The kubelet is back after a reboot, and has not yet started the pod again.
    Boot,
    Start,
    Retry,
    BackOff,
    Trouble,
    Recovery,
    Late,
}

/// A moment, counted from the pod's first start or from its node's last reboot.
#[derive(Clone, Copy)]
pub struct Age {
    pub moment: Moment,
    pub rebooted: bool,
}

impl Age {
    pub fn duration(self) -> Duration {
        let after_start = match self.moment {
            Moment::Boot => return Duration::ZERO,
            Start => 0,
            Retry => 1,
            BackOff => 2,
            Trouble => 3,
            Recovery => 4,
            Late => 8,
        };
        Duration::from_secs(after_start + u64::from(self.rebooted))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running {
        ready: bool,
    },
    /// It exited, and was running again before the kubelet next reported.
    Restarted,
    Terminated(Exit),
    CrashLoopBackOff(Exit),
    Waiting(Obstacle),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Completed,
    Error,
    OutOfMemory,
    /// Its grace period ran out.
    Killed,
    /// The node lost power under it.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    InitContainer,
    NoSuchImage,
    RegistryDown { backing_off: bool },
    NoSuchSecret,
}

impl State {
    pub fn is_ready(self) -> bool {
        matches!(self, READY | Terminated(Exit::Completed))
    }

    pub fn is_running(self) -> bool {
        matches!(self, Self::Running { .. } | Self::Restarted)
    }
}

const READY: State = State::Running { ready: true };
const UNREADY: State = State::Running { ready: false };

/// A container's state from each moment on.
type Story = &'static [(Moment, State)];

const fn exiting(exit: Exit) -> [(Moment, State); 3] {
    [(Start, Terminated(exit)), (Retry, Terminated(exit)), (BackOff, CrashLoopBackOff(exit))]
}

const HEALTHY: Story = &[(Start, READY)];
const EXITING: Story = &exiting(Exit::Error);
const CRASHING: Story = &[(Start, CrashLoopBackOff(Exit::Error))];
const OUTAGE: Story = &[
    (Start, Waiting(Obstacle::RegistryDown { backing_off: false })),
    (Trouble, Waiting(Obstacle::RegistryDown { backing_off: true })),
    (Late, READY),
];
const BY_TAG: [(&str, Story); 11] = [
    ("exit", EXITING),
    ("oom", &exiting(Exit::OutOfMemory)),
    ("crash", CRASHING),
    ("pull", &[(Start, Waiting(Obstacle::NoSuchImage))]),
    ("outage", OUTAGE),
    ("config", &[(Start, Waiting(Obstacle::NoSuchSecret))]),
    ("flaky", &[(Start, READY), (Trouble, CrashLoopBackOff(Exit::Error))]),
    ("restart", &[(Start, READY), (Trouble, State::Restarted), (Recovery, READY)]),
    ("unready", &[(Start, READY), (Trouble, UNREADY)]),
    ("slow", &[(Start, UNREADY), (Late, READY)]),
    ("never", &[(Start, UNREADY)]),
];

#[derive(Clone, Copy)]
pub struct Fates {
    pub broken: &'static [&'static str],
}

impl Fates {
    pub fn state(self, container: &Value, age: Age) -> State {
        let story = self.story(container, age.rebooted);
        match (story.iter().rfind(|(from, _)| *from <= age.moment), story[0]) {
            (Some(&(_, state)), _) | (None, (_, state @ Waiting(_))) => state,
            (None, _) => Terminated(Exit::Unknown),
        }
    }

    /// The ages at which any of the pod's containers changes.
    pub fn changes(self, pod: &Value, rebooted: bool) -> Vec<Age> {
        let stories = containers(pod).flat_map(|container| self.story(container, rebooted));
        let mut moments: Vec<_> = stories.map(|&(moment, _)| moment).collect();
        moments.extend(rebooted.then_some(Moment::Boot));
        moments.sort();
        moments.dedup();
        moments.into_iter().map(|moment| Age { moment, rebooted }).collect()
    }

    fn story(self, container: &Value, rebooted: bool) -> Story {
        if self.broken.contains(&container["image"].text()) {
            return CRASHING;
        }
        if rebooted && is_tagged(container, "fragile") {
            return EXITING;
        }
        BY_TAG.iter().find(|(word, _)| is_tagged(container, word)).map_or(HEALTHY, |&(_, story)| story)
    }
}

pub fn is_rejected(pod: &Value) -> bool {
    containers(pod).any(|container| is_tagged(container, "rejected"))
}

pub fn ignores_sigterm(pod: &Value) -> bool {
    containers(pod).any(|container| is_tagged(container, "linger"))
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers"].into_iter().flat_map(|list| pod["spec"][list].items())
}

fn is_tagged(container: &Value, word: &str) -> bool {
    container["image"].text().rsplit_once(':').is_some_and(|(_, tag)| tag.contains(word))
}
