//! Where a kind keeps its template and its gate, and how a change is made to it.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    kinds::release::HelmArguments,
    model::{DynamicObject, Labels, text, version::parse_version},
    rollout::{Revision, Rollout, Settings, annotation_pointer},
};

/// What `start` is asked to change. All of it is optional.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    /// (container, image); the container `*` means all of them.
    pub images: Vec<(String, String)>,
    /// As `kubectl patch` takes it, or a whole manifest.
    pub patch: Option<Value>,
    pub restart: bool,
    /// A restart that happens once, however often it is asked for, under this name.
    pub restart_for: Option<String>,
    pub to_revision: Option<i64>,
    pub version: Option<String>,
    pub os_image: Option<String>,
    pub kernel: Option<String>,
    pub traffic_safe: bool,
    pub chart: HelmArguments,
    /// A release's workloads, as they were typed.
    pub order: Vec<String>,
}

#[derive(Debug)]
pub struct Layout {
    /// The object whose `fields` make up a revision.
    pub base: &'static str,
    pub fields: &'static [&'static str],
    /// A field that stored revisions have even where the object lacks it, and its value as JSON.
    pub implied: Option<(&'static str, &'static str)>,
    /// The pod templates within it.
    pub pods: &'static [&'static str],
    /// A field that restarts every unit, where an annotation on the pods does not.
    pub restart: Option<&'static str>,
    /// The field that closes the gate, and how to name it in a manifest so that it stays closed.
    pub gate_field: &'static str,
    pub gate_advice: &'static str,
    /// Its default, as JSON.
    pub gate_default: &'static str,
    /// The other fields that the gate rests on.
    pub limits: &'static [&'static str],
    /// Where the owner's `minReadySeconds` is, if the kind has one.
    pub min_ready: Option<&'static str>,
    /// What the gate may borrow, and so a change may not touch.
    pub borrows: &'static [&'static str],
}

impl Layout {
    /// A workload with one pod template, at `spec.template`. Each kind adds its gate.
    pub const POD_TEMPLATE: Self = Self {
        base: "/spec",
        fields: &["template"],
        pods: &["/spec/template"],
        min_ready: Some("/spec/minReadySeconds"),
        ..Self::BARE
    };

    /// No template and no gate.
    pub const BARE: Self = Self {
        base: "/spec",
        fields: &[],
        implied: None,
        pods: &[],
        restart: None,
        gate_field: "",
        gate_advice: "",
        gate_default: "",
        limits: &[],
        min_ready: None,
        borrows: &[],
    };

    /// The labels of the first pod template that the object has.
    pub fn pod_labels(&self, object: &DynamicObject) -> Labels {
        let template = self.pods.iter().map(|pod| object.at(pod)).find(|template| !template.is_null());
        Labels::from_json(&template.unwrap_or_default()["metadata"]["labels"])
    }

    /// The part of an object that decides its revision.
    pub fn template(&self, object: &Value) -> Value {
        let mut template = self.fields_of(object.pointer(self.base).unwrap_or(&Value::Null));
        if let Some(restart) = self.restart.and_then(|pointer| object.pointer(pointer)) {
            template["restartedAt"] = restart.clone();
        }
        template
    }

    /// The same, from the `base` of a stored revision.
    pub fn fields_of(&self, base: &Value) -> Value {
        let mut template: Value = self.fields.iter().map(|field| (*field, base[field].clone())).collect();
        if let Some((field, value)) = self.implied.filter(|(field, _)| base[field].is_null()) {
            template[field] = serde_json::from_str(value).unwrap_or_default();
        }
        template
    }

    /// The settings that make an earlier revision the target.
    pub fn revert_to(&self, revision: &Revision) -> Settings {
        let set = |settings: Settings, field: &&str| {
            settings.with(&format!("{}/{field}", self.base), revision.template[field].clone())
        };
        self.fields.iter().fold(Settings::default(), set)
    }

    /// Where the fields of a revision are.
    pub fn places(&self) -> Settings {
        let fields = self.revert_to(&Revision::default());
        self.restart.into_iter().fold(fields, |places, pointer| places.with(pointer, Value::Null))
    }

    pub fn edit(
        &self,
        rollout: &Rollout,
        change: &Change,
        object: &mut Value,
        now: Timestamp,
    ) -> Result<(), String> {
        if let Some(number) = change.to_revision {
            let revision =
                rollout.revisions.iter().find(|revision| revision.number == number).ok_or_else(|| {
                    let known = text::names(rollout.revisions.iter().map(|revision| revision.number));
                    format!("{} has no revision {number}; it has {known}", rollout.target)
                })?;
            self.revert_to(revision).apply_to(object);
        }
        for (container, image) in &change.images {
            self.set_image(object, container, image)?;
        }
        let mut settings = Settings::default();
        if let Some(version) = &change.version {
            settings = settings.with(&format!("{}/version", self.base), parse_version(version)?.as_str());
        }
        let restart = change
            .restart
            .then(|| ("kubectl.kubernetes.io/restartedAt", now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()));
        if let Some((annotation, stamp)) =
            restart.or(change.restart_for.clone().map(|name| ("rollgate/restarted-for", name)))
        {
            let annotation = annotation_pointer(annotation);
            let pods = self
                .pods
                .iter()
                .filter(|pod| object.pointer(pod).is_some())
                .map(|pod| format!("{pod}{annotation}"));
            for pointer in pods.chain(self.restart.map(str::to_owned)) {
                settings = settings.with(&pointer, stamp.as_str());
            }
        }
        settings.apply_to(object);
        Ok(())
    }

    fn set_image(&self, object: &mut Value, wanted: &str, image: &str) -> Result<(), String> {
        let mut names = Vec::new();
        let lists = self
            .pods
            .iter()
            .flat_map(|pod| ["containers", "initContainers"].map(|list| format!("{pod}/spec/{list}")));
        for list in lists {
            let containers = object.pointer_mut(&list).and_then(Value::as_array_mut).into_iter().flatten();
            for container in containers.filter(|container| container.is_object()) {
                let name = container["name"].as_str().unwrap_or_default().to_owned();
                if wanted == name || wanted == "*" {
                    container["image"] = image.into();
                }
                names.push(name);
            }
        }
        if wanted == "*" || names.iter().any(|name| name == wanted) {
            return Ok(());
        }
        let near = text::names(text::near(wanted, names.iter().map(String::as_str)));
        Err(format!("there is no container named {wanted:?}; did you mean {near}?"))
    }
}
