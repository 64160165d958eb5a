//! What would stop a surge, or drop traffic, said before it happens.

use std::sync::Arc;

use serde_json::Value;

use super::{counts::Counts, surge, traffic_safe};
use crate::{
    kinds::{Review, Verb, shared::workload},
    model::{DynamicObject, Labels, Node, Placement, Reader, Resource, Selector, Unknown, WatchKey, wire},
    rollout::{Code, Finding, Rollout, Unit},
    safety::{Removal, managers},
};

pub fn review(reader: &Reader, rollout: &Rollout, review: &Review) -> Vec<Finding> {
    let Some(object) = rollout.object().filter(|_| !review.units.is_empty()) else {
        return Vec::new();
    };
    if review.verb == Verb::Abort {
        // `abort` must not need `--accept`.
        let cause = traffic_safe::overruled(review.units)
            .filter(|_| traffic_safe::is_on(object.at("/spec/template")));
        return Vec::from_iter(cause.map(|cause| Finding::note(Code::LocalTraffic, cause)));
    }
    let template = &review.template["template"];
    let opening = review.verb == Verb::Start || !super::counts::is_pinned(object);
    let mut findings = workload::what_if(reader, rollout, &[], Removal::Controller).findings;
    if traffic_safe::is_on(template) {
        let message = "each new pod lands beside an old one, one at a time. The two affinity terms stay in the \
                       template, since removing them would start another rollout";
        findings.push(Finding::note(Code::TrafficSafe, message));
        let cause = traffic_safe::overruled(&leaving(rollout, review));
        findings.extend(cause.map(|cause| Finding::confirm(Code::LocalTraffic, cause)));
    } else if opening {
        let everywhere: Vec<_> = rollout.units.iter().collect();
        let way_out = "Add --traffic-safe, which keeps a pod on each of them";
        findings.extend(workload::review_traffic(reader, rollout, &everywhere, way_out));
    }
    if object.text("/spec/strategy/type") == Some("Recreate") {
        let message = "the strategy is Recreate, so two versions are not meant to run together, and a canary runs \
                       beside the old pods. Recreate is put back at the end";
        findings.push(Finding::confirm(Code::Recreate, message));
    }
    findings.extend(autoscaler(reader, object));
    if opening && !Counts::of(rollout).in_place {
        findings.extend(no_surge(reader, rollout, template, review.units.len()));
        findings.extend(single_node_volume(reader, object, template));
        findings.extend(full_quota(reader, rollout, review.width.min(review.units.len())));
    }
    findings
}

/// The pods that the rest of the rollout removes. An earlier change's canaries just make way for this one's.
fn leaving<'r>(rollout: &'r Rollout, review: &Review) -> Vec<&'r Unit> {
    let counts = Counts::of(rollout);
    let new_ones_too = review.changes_template && counts.new > counts.surplus();
    rollout.units.iter().filter(|unit| new_ones_too || !unit.is_new()).collect()
}

fn unread(what: &str, cause: Unknown, question: &str) -> String {
    format!("{what} cannot be read ({cause}), so rollgate cannot tell {question}")
}

fn autoscaler(reader: &Reader, object: &DynamicObject) -> Option<Finding> {
    let autoscalers =
        reader.list::<DynamicObject>(WatchKey::within(Resource::AUTOSCALERS, object.meta.namespace()));
    let name = managers::autoscaler_of(object, &autoscalers.ok()?)?.meta.name();
    let message = format!(
        "autoscaler {name} may add new pods beyond the approval; they are counted, and it is not widened"
    );
    Some(Finding::note(Code::Autoscaler, message))
}

/// Pods that keep each other off a node cannot surge once every eligible node has one.
fn no_surge(reader: &Reader, rollout: &Rollout, template: &Value, canaries: usize) -> Option<Finding> {
    let spec = &template["spec"];
    let cause = exclusive(template)?;
    let placement = Placement::from_spec(spec);
    let nodes = match reader.list::<Node>(WatchKey::all(Resource::NODES)) {
        Ok(nodes) => nodes,
        Err(unknown) => {
            let question = format!("whether a new pod has room, and {cause}");
            return Some(Finding::confirm(Code::EvidenceMissing, unread("nodes", unknown, &question)));
        }
    };
    let eligible = |node: &&Arc<Node>| {
        node.ready && !node.cordoned && placement.selects(node) && placement.untolerated_taint(node).is_none()
    };
    let taken = |node: &Arc<Node>| rollout.units.iter().any(|unit| unit.nodes.contains(node.meta.name()));
    if !nodes.iter().filter(eligible).all(taken) {
        let message =
            format!("{cause}, so a new pod cannot land beside an old one; leave --traffic-safe out");
        return traffic_safe::is_on(template).then(|| Finding::block(Code::NoSurge, message));
    }
    let message = format!("{cause} and every eligible node has a pod, so a new one has nowhere to go");
    // Once the change is made, every pod is old.
    Some(match surge::affordable(reader, rollout, rollout.units.iter().collect(), canaries) {
        Ok(count) if count >= canaries => Finding::confirm(
            Code::NoSurge,
            format!(
                "{message}. Add a node, or accept this to replace pods in place: each old one goes first, and \
                     scaling or another change while it waits may move pods with no approval"
            ),
        ),
        short => Finding::block(
            Code::NoSurge,
            format!("{message}, and in place {}", short.err().unwrap_or("the budget is too small".into())),
        ),
    })
}

fn exclusive(template: &Value) -> Option<String> {
    let spec = &template["spec"];
    let each = |list: &'_ Value| list.as_array().cloned().unwrap_or_default();
    let port_field = if spec["hostNetwork"] == true { "containerPort" } else { "hostPort" };
    let mut ports = each(&spec["containers"]).into_iter().flat_map(|container| each(&container["ports"]));
    if let Some(port) = ports.find_map(|port| port[port_field].as_u64().filter(|port| *port > 0)) {
        return Some(format!("the pods take hostPort {port}"));
    }
    let labels = Labels::from_json(&template["metadata"]["labels"]);
    let repels_own = |term: &Value| {
        term["topologyKey"] == "kubernetes.io/hostname"
            && term["matchLabelKeys"].is_null()
            && Selector::from_json(&term["labelSelector"]).matches(&labels)
    };
    let required =
        each(&spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]);
    if required.iter().any(repels_own) {
        return Some("required anti-affinity keeps the pods apart".into());
    }
    (spec["hostNetwork"] == true).then(|| "the pods share the host's network and its ports".into())
}

fn single_node_volume(reader: &Reader, object: &DynamicObject, template: &Value) -> Option<Finding> {
    let volumes = template["spec"]["volumes"].as_array()?.iter();
    let mut names = volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str());
    names.find_map(|name| {
        let claims =
            match reader.list::<DynamicObject>(WatchKey::within(Resource::CLAIMS, object.meta.namespace())) {
                Ok(claims) => claims,
                Err(unknown) => {
                    let question = format!("whether two pods can mount {name}");
                    return Some(Finding::confirm(
                        Code::EvidenceMissing,
                        unread("volume claims", unknown, &question),
                    ));
                }
            };
        let modes = claims.get(object.meta.namespace(), name)?.list("/spec/accessModes");
        let mode = modes
            .iter()
            .filter_map(Value::as_str)
            .max()
            .filter(|mode| mode.starts_with("ReadWriteOnce") && modes.len() == 1)?;
        let message = format!(
            "volume claim {name} is {mode}, so a new pod may be unable to mount it while an old one does"
        );
        Some(Finding::confirm(Code::SurgeAtRisk, message))
    })
}

fn full_quota(reader: &Reader, rollout: &Rollout, surge: usize) -> Option<Finding> {
    let quotas = match reader
        .list::<DynamicObject>(WatchKey::within(Resource::QUOTAS, &rollout.target.key.namespace))
    {
        Ok(quotas) => quotas,
        // Any pod could meet a quota, and one that does only waits, so this is not worth a question each time.
        Err(unknown) => {
            let message = unread("ResourceQuotas", unknown, "whether they leave room for new pods");
            return Some(Finding::note(Code::EvidenceMissing, message));
        }
    };
    let each = &rollout.units.iter().flat_map(|unit| &unit.pods).next()?.requests;
    let (cpu, memory) = (each.milli_cpu as f64 / 1000.0, each.memory_bytes as f64);
    let needs = [
        ("pods", 1.0),
        ("count/pods", 1.0),
        ("cpu", cpu),
        ("requests.cpu", cpu),
        ("memory", memory),
        ("requests.memory", memory),
    ];
    // A scoped quota may not apply to these pods. If it does, the ReplicaSet says so.
    let mut general = quotas
        .iter()
        .filter(|quota| quota.at("/spec/scopes").is_null() && quota.at("/spec/scopeSelector").is_null());
    general.find_map(|quota| {
        let amount = |side: &str, name: &str| wire::quantity(quota.at("/status")[side][name].as_str()?);
        let short = |(name, need): &(&str, f64)| {
            amount("used", name)
                .zip(amount("hard", name))
                .is_some_and(|(used, hard)| used + need * surge as f64 > hard)
        };
        let (name, _) = needs.into_iter().find(short)?;
        let message = format!(
            "ResourceQuota {} has no room for the new pods' {name}; raise the quota first",
            quota.meta.name()
        );
        Some(Finding::confirm(Code::SurgeAtRisk, message))
    })
}
