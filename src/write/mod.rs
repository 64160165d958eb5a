//! Writes as data. Each carries a guard, so it can only hit the object as it was seen, and only once.

mod attempts;
mod permission;

use std::sync::Arc;

use serde_json::{Value, json};

pub use attempts::{Attempts, State, WriteError};
pub use permission::Permission;

use crate::{
    model::{ClusterRef, DynamicObject, Key, Meta, Name, Pod, Resource, Uid},
    rollout::{Settings, Unit, annotation_pointer, fingerprint},
};

/// Two writes with one id have the same guard, so at most one of them can succeed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WriteId(String);

impl WriteId {
    pub fn removal(uid: &Uid) -> Self {
        Self(format!("remove {uid}"))
    }

    pub fn patch(meta: &Meta, annotation: &str) -> Self {
        let value = fingerprint(&meta.annotations.get(annotation).into());
        Self(format!("patch {} {} {annotation} {value}", meta.uid, meta.generation))
    }

    pub fn hook(kind: HookKind, unit: &Unit, round: i64) -> Self {
        Self(format!("{kind} {} {} {round}", unit.name, unit.id))
    }
}

#[derive(Clone, Debug)]
pub struct Write {
    pub id: WriteId,
    pub action: Action,
    /// The units that it sets moving.
    pub starts: Vec<Name>,
    /// The pod that it evicts or deletes.
    pub removes: Option<Arc<Pod>>,
    /// "evict pod kube-system/agent-x7k2p on node-17".
    pub summary: String,
    /// Bookkeeping, which goes in the journal and not on the screen.
    pub quiet: bool,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// A JSON patch that begins with its `test`s. `proof` is a pointer and the value that it leaves there.
    Patch {
        side: ClusterRef,
        resource: Resource,
        key: Key,
        operations: Value,
        /// What it changes besides the annotation.
        settings: Settings,
        proof: (String, Value),
    },
    Evict {
        pod: Arc<Pod>,
        grace_seconds: Option<u32>,
    },
    Delete {
        resource: Resource,
        key: Key,
        uid: Uid,
    },
    Run(Hook),
}

/// A command from the operator's own machine. What it is about reaches it only through the environment.
#[derive(Clone, Debug)]
pub struct Hook {
    pub kind: HookKind,
    pub command: String,
    pub unit: Name,
    /// For a `--check`, the identity that its success vouches for.
    pub checks: Option<Uid>,
    pub environment: Vec<(&'static str, String)>,
    pub timeout: jiff::SignedDuration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case", prefix = "--")]
pub enum HookKind {
    Check,
    Exec,
    Surge,
}

impl HookKind {
    /// As a playbook's step has it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Exec => "exec",
            Self::Surge => "surge",
        }
    }
}

impl Action {
    pub fn side(&self) -> &ClusterRef {
        if let Self::Patch { side, .. } = self { side } else { &ClusterRef::Current }
    }
}

impl Write {
    fn new(id: WriteId, action: Action, summary: String) -> Self {
        Self { id, action, starts: Vec::new(), removes: None, summary, quiet: false }
    }

    pub fn evict(pod: &Arc<Pod>, grace_seconds: Option<u32>) -> Self {
        let action = Action::Evict { pod: pod.clone(), grace_seconds };
        Self {
            removes: Some(pod.clone()),
            ..Self::new(WriteId::removal(&pod.meta.uid), action, format!("evict {}", describe(pod)))
        }
    }

    pub fn delete_pod(pod: &Arc<Pod>) -> Self {
        Self {
            removes: Some(pod.clone()),
            summary: format!("delete {}", describe(pod)),
            ..Self::delete(Resource::PODS, &pod.meta)
        }
    }

    pub fn delete(resource: Resource, meta: &Meta) -> Self {
        let action = Action::Delete { resource, key: meta.key.clone(), uid: meta.uid.clone() };
        Self::new(WriteId::removal(&meta.uid), action, format!("delete {} {}", resource.kind, meta.key))
    }

    pub fn run(
        kind: HookKind,
        unit: &Unit,
        round: i64,
        command: &str,
        timeout: jiff::SignedDuration,
    ) -> Self {
        let pod = unit.pods.first().filter(|pod| pod.meta.uid == unit.id).map(|pod| &pod.meta);
        let owner = pod.or(unit.machine.as_ref().map(|machine| &machine.meta));
        let environment = vec![
            ("ROLLGATE_UNIT", unit.name.to_string()),
            ("ROLLGATE_NODE", unit.nodes.first().map(Name::to_string).unwrap_or_default()),
            ("ROLLGATE_POD", pod.map(|pod| pod.name().to_string()).unwrap_or_default()),
            ("ROLLGATE_NAMESPACE", owner.map(|owner| owner.namespace().to_string()).unwrap_or_default()),
        ];
        let checks = (kind == HookKind::Check).then(|| unit.id.clone());
        let hook =
            Hook { kind, command: command.to_owned(), unit: unit.name.clone(), checks, environment, timeout };
        let summary = format!("run {kind} for {}", unit.name);
        Self {
            quiet: kind == HookKind::Check,
            ..Self::new(WriteId::hook(kind, unit, round), Action::Run(hook), summary)
        }
    }

    fn patches(&self) -> Option<(Resource, Key)> {
        if let Action::Patch { resource, key, .. } = &self.action {
            Some((*resource, key.clone()))
        } else {
            None
        }
    }

    /// The unit that a command is run for.
    pub fn unit(&self) -> Option<&str> {
        if let Action::Run(hook) = &self.action { Some(&hook.unit) } else { None }
    }

    pub fn starting<'u>(self, units: impl IntoIterator<Item = &'u Unit>) -> Self {
        Self { starts: units.into_iter().map(|unit| unit.name.clone()).collect(), ..self }
    }
}

fn describe(pod: &Pod) -> String {
    format!("pod {}{}", pod.meta.key, pod.host().map(|node| format!(" on {node}")).unwrap_or_default())
}

/// A patch that changes one of rollgate's annotations, and settings along with it.
pub struct GuardedPatch<'a> {
    side: ClusterRef,
    resource: Resource,
    meta: &'a Meta,
    before: Value,
    annotation: &'static str,
    settings: Settings,
    extra: Vec<Value>,
}

impl<'a> GuardedPatch<'a> {
    pub fn of(resource: Resource, object: &'a DynamicObject, annotation: &'static str) -> Self {
        Self::of_parts(resource, &object.meta, object.editable(), annotation)
    }

    /// `before` holds at least the object's annotations and the settings that will change.
    pub fn of_parts(resource: Resource, meta: &'a Meta, before: Value, annotation: &'static str) -> Self {
        Self {
            side: ClusterRef::Current,
            resource,
            meta,
            before,
            annotation,
            settings: Settings::default(),
            extra: Vec::new(),
        }
    }

    pub fn on(self, side: &ClusterRef) -> Self {
        Self { side: side.clone(), ..self }
    }

    pub fn setting(self, settings: &Settings) -> Self {
        Self { settings: settings.clone().unmet_in(&self.before), ..self }
    }

    /// Raw JSON patch operations, which run before the change.
    pub fn along_with(mut self, operations: Vec<Value>) -> Self {
        self.extra.extend(operations);
        self
    }

    /// `None` removes the annotation.
    pub fn write(self, value: Option<String>) -> Write {
        let (meta, pointer, value) = (self.meta, annotation_pointer(self.annotation), Value::from(value));
        let test = |path: &str, value: Value| json!({"op": "test", "path": path, "value": value});
        let mut operations = vec![test("/metadata/uid", json!(meta.uid))];
        operations
            .extend((meta.generation > 0).then(|| test("/metadata/generation", meta.generation.into())));
        operations.push(match meta.annotations.iter().next() {
            Some(_) => test(&pointer, meta.annotations.get(self.annotation).into()),
            None => test("/metadata/annotations", Value::Null),
        });
        operations.extend(self.extra);

        let mut after = self.before.clone();
        self.settings.clone().with(&pointer, value.clone()).apply_to(&mut after);
        operations.extend(json_patch::diff(&self.before, &after).iter().map(|operation| json!(operation)));

        let what = match (self.settings.is_empty(), value.is_null()) {
            (false, _) => self.settings.to_string(),
            (true, false) => format!("annotation {}", self.annotation),
            (true, true) => format!("annotation {} removed", self.annotation),
        };
        let (resource, key) = (self.resource, meta.key.clone());
        let summary = format!("patch {} {key}: {what}", resource.kind);
        let quiet = self.settings.is_empty();
        let action = Action::Patch {
            side: self.side,
            resource,
            key,
            operations: operations.into(),
            settings: self.settings,
            proof: (pointer, value),
        };
        Write { quiet, ..Write::new(WriteId::patch(meta, self.annotation), action, summary) }
    }
}
