use serde_json::json;

use super::*;
use crate::model::{ContainerState, Effect, IntOrPercent, Placement, Pod, PodPhase, Resources, Threshold};

fn read(resource: Resource, json: Value) -> Object {
    decode(&resource, json.to_string().as_bytes()).unwrap()
}

fn pod(json: Value) -> Arc<Pod> {
    let Object::Pod(pod) = read(Resource::PODS, json) else { panic!("not a pod") };
    pod
}

fn list(bytes: &[u8], chunk: usize) -> Result<Page, DecodeError> {
    let mut decoder = ListDecoder::new(Resource::PODS);
    bytes.chunks(chunk).try_for_each(|chunk| decoder.feed(chunk))?;
    decoder.finish()
}

/// A protobuf field that starts with its length.
fn field(number: u8, body: &[u8]) -> Vec<u8> {
    let mut bytes = vec![number << 3 | 2];
    prost::encode_length_delimiter(body.len(), &mut bytes).unwrap();
    [bytes, body.to_vec()].concat()
}

/// The same list in both encodings: pods `a` and `b`, at version 7.
fn lists() -> [Vec<u8>; 2] {
    let json = r#" {"kind": "PodList", "n": 12345, "metadata": {"resourceVersion": "7", "continue": "more"},
        "items": [{"metadata": {"name": "a"}, "x": "]}\"한"} , {"metadata": {"name": "b"}, "y": -1.5e+3}]}"#;
    let item = |name: &[u8]| field(2, &[field(1, &field(1, name)), field(9, &[0; 200])].concat());
    let items = [field(1, &[field(2, b"7"), field(3, b"more")].concat()), item(b"a"), item(b"b")].concat();
    [json.into(), [MAGIC, &field(1, b"type"), &field(2, &items)].concat()]
}

#[test]
fn a_list_reads_the_same_wherever_its_chunks_end() {
    for bytes in lists() {
        for chunk in 1..=bytes.len() {
            let Page { objects, meta } = list(&bytes, chunk).unwrap();
            let names: Vec<_> = objects.iter().map(|object| object.meta().name().as_str()).collect();
            assert_eq!((names, &*meta.resource_version, &*meta.next), (vec!["a", "b"], "7", "more"));
        }
    }
}

#[test]
fn half_a_list_is_no_list() {
    for bytes in lists() {
        assert!((0..bytes.len()).all(|end| list(&bytes[..end], 16).is_err()));
    }
    assert!(list(b"<html>Sign in</html>", 16).is_err());
    assert!(list(br#"{"message": "welcome"}"#, 16).is_err());
    assert!(
        list(br#"{"items": null, "metadata": {"resourceVersion": "1"}}"#, 16).unwrap().objects.is_empty()
    );
}

#[test]
fn a_damaged_list_fails_or_gives_printable_names() {
    let mut random = fastrand::Rng::with_seed(7);
    for bytes in lists() {
        for _ in 0..3000 {
            let mut damaged = bytes.clone();
            for _ in 0..random.usize(1..4) {
                damaged[random.usize(..bytes.len())] = random.u8(..);
            }
            let objects = list(&damaged, random.usize(1..64)).map(|page| page.objects).unwrap_or_default();
            assert!(objects.iter().all(|object| !object.meta().name().contains(char::is_control)));
        }
    }
}

#[test]
fn nulls_odd_times_and_unknown_words_are_tolerated() {
    let odd = pod(json!({
        "metadata": {"name": "a", "labels": null, "creationTimestamp": null, "deletionTimestamp": "soon"},
        "spec": {"containers": [null, {"name": "main", "resources": null}], "affinity": {"nodeAffinity": null}},
        "status": {"phase": "Dozing", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": 5}]},
    }));
    assert_eq!((odd.phase, odd.ready, odd.ready_changed), (PodPhase::Unknown, true, None));
    assert!(odd.meta.is_deleting());
    assert_eq!(odd.containers[0].state, ContainerState::Unreported);
}

#[test]
fn deletion_dates_from_when_it_was_asked_for() {
    let going = pod(
        json!({"metadata": {"deletionTimestamp": "2030-01-01T00:01:00Z", "deletionGracePeriodSeconds": 45}}),
    );
    assert_eq!(going.meta.deleting_since, "2030-01-01T00:00:15Z".parse().ok());
}

#[test]
fn free_text_is_printable_and_a_template_stays_exact() {
    let state = json!({"waiting": {"reason": "Odd\u{7}", "message": "a\u{1b}\nb"}});
    let waiting = pod(json!({"spec": {"containers": [{"name": "main", "image": "i\u{9b}"}]},
        "status": {"containerStatuses": [{"name": "main", "state": state}]}}));
    assert_eq!(waiting.containers[0].image, "i");
    assert_eq!(
        waiting.containers[0].state,
        ContainerState::Waiting { reason: "Odd".into(), message: "a b".into() }
    );

    let json = json!({"kind": "X", "metadata": {"managedFields": [{"manager": "m"}]}, "spec": ["a\nb"], "status": ["a\nb"]});
    let kept = document(json.to_string().as_bytes()).unwrap();
    assert_eq!(kept.body, json!({"spec": ["a\nb"], "status": ["a b"]}));
    assert_eq!(&*kept.managed_fields, r#"[{"manager":"m"}]"#);
}

#[test]
fn a_daemon_sets_pods_share_one_placement() {
    let pinned = |node| {
        let terms = json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]);
        let required =
            json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
        pod(
            json!({"spec": {"affinity": {"nodeAffinity": required}, "tolerations": [{"operator": "Exists"}]}}),
        )
    };
    let (a, b) = (pinned("a"), pinned("b"));
    assert_eq!((a.host().unwrap().as_str(), b.host().unwrap().as_str()), ("a", "b"));
    assert!(Arc::ptr_eq(&a.placement, &b.placement) && a.placement.terms.is_empty());
}

#[test]
fn a_pod_is_placed_as_its_template_is() {
    let terms = json!([{"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["a", "b"]}]}]);
    let spec = json!({
        "nodeSelector": {"pool": "1"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
        "tolerations": [{"key": "k", "value": "v", "effect": "NoExecute"}, {"operator": "Exists"}],
    });
    assert_eq!(*pod(json!({"spec": spec})).placement, Placement::from_spec(&spec));
}

#[test]
fn requests_are_the_most_that_runs_at_once() {
    let asks = |cpu: Value, memory| json!({"requests": {"cpu": cpu, "memory": memory}});
    let spec = json!({
        "initContainers": [
            {"restartPolicy": "Always", "resources": asks(json!("100m"), "1Mi")},
            {"resources": asks(json!(2), "1Mi")},
        ],
        "containers": [{"resources": asks(json!("0.5"), "4Mi")}, {"resources": asks(json!("250m"), "1Mi")}],
        "overhead": {"cpu": "10m"},
    });
    assert_eq!(
        pod(json!({"spec": spec})).requests,
        Resources { milli_cpu: 2110, memory_bytes: 6 << 20, pods: 1, others: Vec::new() }
    );
}

#[test]
fn quantities_take_every_suffix() {
    let read = ["250m", "1.5Gi", "2k", "1e3", "2E", "", "lots", "inf"].map(quantity);
    assert_eq!(read, [Some(0.25), Some(1_610_612_736.0), Some(2e3), Some(1e3), Some(2e18), None, None, None]);
}

#[test]
fn a_node_names_who_cordoned_it_and_why_it_is_down() {
    let owners = json!([
        {"manager": "kubelet", "fieldsV1": {"f:spec": {"f:providerID": {}}}},
        {"manager": "kured", "fieldsV1": {"f:spec": {"f:unschedulable": {}}}},
    ]);
    let json = json!({
        "metadata": {"name": "n", "managedFields": owners},
        "spec": {"unschedulable": true, "taints": [{"key": "k", "effect": "NoExecute"}]},
        "status": {"conditions": [{"type": "Ready", "status": "Unknown", "message": "no heartbeat"}]},
    });
    let Object::Node(node) = read(Resource::NODES, json) else { panic!("not a node") };
    assert_eq!((node.cordon_manager.as_deref(), node.taints[0].effect), (Some("kured"), Effect::NoExecute));
    assert_eq!(node.outage().unwrap(), "node n is NotReady: no heartbeat");
}

#[test]
fn a_budget_that_failed_to_sync_allows_an_unknown_number() {
    let failed = json!([{"type": "DisruptionAllowed", "reason": "SyncFailed", "message": "no scale"}]);
    let json = json!({"spec": {"maxUnavailable": "10%"}, "status": {"conditions": failed, "disruptedPods": {"a": null}}});
    let Object::Budget(budget) = read(Resource::BUDGETS, json) else { panic!("not a budget") };
    assert_eq!((budget.allowed(), budget.sync_failure.as_deref()), (None, Some("no scale")));
    assert_eq!(budget.threshold, Some(Threshold::MaxUnavailable(IntOrPercent::Percent(10))));
    assert_eq!((&budget.selector, budget.disrupted_pods.as_slice()), (&None, [Name::from("a")].as_slice()));
}

#[test]
fn an_event_dates_from_its_last_sighting() {
    let json = json!({"type": "Warning", "lastTimestamp": null, "eventTime": "2030-01-01T00:00:00.000000Z",
        "series": {"lastObservedTime": "2030-01-01T00:05:00.000000Z"}});
    let Object::Event(event) = read(Resource::EVENTS, json) else { panic!("not an event") };
    assert_eq!((event.warning, event.at.to_string().as_str()), (true, "2030-01-01T00:05:00Z"));
}

#[test]
fn an_error_quotes_nothing_of_the_object() {
    let error = document(br#"{"metadata": {"generation": "hunter2"}}"#).unwrap_err();
    assert!(!error.to_string().contains("hunter2"), "{error}");
}
