//! What a change of a MachineDeployment's template or strategy means, before any Machine goes.

use serde_json::Value;

use super::{
    api::{self, Api},
    preflight,
};
use crate::{
    kinds::{Review, Verb},
    model::{IntOrPercent, Reader, text},
    rollout::{Code, Finding, Gate, Rollout, Severity},
};

const REFERENCES: [&str; 2] = ["/infrastructureRef", "/bootstrap/configRef"];

pub fn review(reader: &Reader, rollout: &Rollout, review: &Review) -> Vec<Finding> {
    let mut findings = Vec::from_iter(surge_given_up(rollout).filter(|_| review.verb != Verb::Abort));
    if !review.changes_template || review.verb == Verb::Abort {
        return findings;
    }
    let before = Api::of(rollout).layout.template(&rollout.subject.editable());
    for pointer in REFERENCES {
        let [old, new] =
            [&before, review.template].map(|template| template.pointer(pointer).unwrap_or_default());
        findings.extend((old != new).then(|| missing(reader, rollout, new)).flatten());
    }
    if cannot_return_to(reader, rollout, &before) {
        let message = format!(
            "Cluster API would not create a Machine at {} again, so `abort` cannot take one back once it is replaced",
            before["version"].as_str().unwrap_or_default()
        );
        findings.push(Finding::note(Code::OneWay, message));
    }
    findings
}

pub fn cannot_return_to(reader: &Reader, rollout: &Rollout, template: &Value) -> bool {
    preflight::skew(reader, rollout, template)
        .is_some_and(|it| (it.code, it.severity) == (Code::VersionSkew, Severity::Block))
}

/// Cluster API does nothing at all with a MachineDeployment whose reference it cannot follow.
fn missing(reader: &Reader, rollout: &Rollout, reference: &Value) -> Option<Finding> {
    let (resource, name) = api::referent(reference)?;
    let (kind, namespace) = (resource.kind, &rollout.target.key.namespace);
    let all = match api::beside(reader, rollout, resource) {
        Ok(all) => all,
        Err(cause) => {
            let message = format!("rollgate cannot tell whether {kind} {name} exists: {cause}");
            return Some(Finding::note(Code::EvidenceMissing, message));
        }
    };
    let way_out = match text::near(name, all.iter().map(|other| other.meta.name().as_str()))[..] {
        [] => "create it first".to_owned(),
        ref near => format!("create it first, or did you mean {}?", text::names(near)),
    };
    let message =
        format!("there is no {kind} {name} in namespace {namespace}, so no Machine could be made; {way_out}");
    all.get(namespace, name).is_none().then(|| Finding::block(Code::TemplateMissing, message))
}

fn surge_given_up(rollout: &Rollout) -> Option<Finding> {
    let strategy = rollout.at(Api::of(rollout).layout.borrows.first()?);
    let surge =
        IntOrPercent::from_json(&strategy["rollingUpdate"]["maxSurge"]).unwrap_or(IntOrPercent::Count(1));
    let message = format!(
        "its own strategy adds a Machine first (maxSurge: {surge}). Under OnDelete each is deleted first, so the \
         others carry its pods until the new one is up; scale up beforehand if they cannot"
    );
    (rollout.gate == Gate::Open && surge.of(rollout.total) > 0).then(|| Finding::note(Code::NoSurge, message))
}
