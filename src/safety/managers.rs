//! Who else manages a workload, and what they would do to a gate.

use std::sync::Arc;

use serde_json::Value;

use super::field_owners;
use crate::{
    model::{DynamicObject, Objects, text},
    rollout::{Code, Finding, Settings, annotation_pointer},
};

const KUBEVIRT: (&str, &str) = ("app.kubernetes.io/managed-by", "virt-operator");
const OPENSHIFT_INGRESS: &str = "ingresscontroller.operator.openshift.io/owning-ingresscontroller";
const ADDON_MODE: &str = "addonmanager.kubernetes.io/mode";
/// Fleet sets it, and so does every Rancher controller that applies manifests.
const RANCHER_OBJECT_SET: &str = "objectset.rio.cattle.io/id";

const FLUX_KUSTOMIZATION: &str = "kustomize.toolkit.fluxcd.io/name";

/// Keeps a Flux Kustomization from applying this one object. It takes no right to Flux's own objects.
pub fn reconciler_hold(object: &DynamicObject) -> Settings {
    let pointer = annotation_pointer("kustomize.toolkit.fluxcd.io/reconcile");
    let is_fluxs = object.meta.labels.has(FLUX_KUSTOMIZATION);
    Settings(is_fluxs.then(|| (pointer, "disabled".into())).into_iter().collect())
}

pub fn is_kubevirts(object: &DynamicObject) -> bool {
    object.meta.labels.get(KUBEVIRT.0) == Some(KUBEVIRT.1)
}

pub fn helm_release(object: &DynamicObject) -> Option<&str> {
    object.meta.annotations.get("meta.helm.sh/release-name")
}

/// Which of these HorizontalPodAutoscalers sets the Deployment's replica count.
pub fn autoscaler_of<'a>(
    deployment: &DynamicObject,
    autoscalers: &Objects<'a, DynamicObject>,
) -> Option<&'a Arc<DynamicObject>> {
    autoscalers.in_namespace(deployment.meta.namespace()).find(|autoscaler| {
        let target = autoscaler.at("/spec/scaleTargetRef");
        target["kind"] == "Deployment" && target["name"] == deployment.meta.name().as_str()
    })
}

/// A controller that may undo the gate, or certainly will.
pub fn foreign_owner(object: &DynamicObject) -> Option<Finding> {
    let meta = &object.meta;
    let certain = |owner: &str| {
        let message =
            format!("{owner} owns this workload and would undo the gate; rollgate can only watch it");
        Some(Finding::block(Code::OperatorOwned, message))
    };
    if is_kubevirts(object) {
        return certain("KubeVirt's virt-operator");
    }
    if meta.labels.has(OPENSHIFT_INGRESS) {
        return certain("OpenShift's ingress operator");
    }
    let (owner, way_out) = match reconciler(object) {
        Some((name, way_out)) => (name.to_owned(), way_out),
        None => {
            let owner = meta.controller.as_ref()?;
            (format!("{} {}", owner.kind, owner.name), "Pause that controller first")
        }
    };
    Some(Finding::confirm(
        Code::ForeignOwner,
        format!("{owner} manages this workload and may undo the gate. {way_out}"),
    ))
}

/// What applies the workload's manifest again and again, and how to keep it from that.
fn reconciler(object: &DynamicObject) -> Option<(&'static str, &'static str)> {
    let (meta, managers) = (&object.meta, field_owners::managers(object));
    let has_key = |prefix: &str| {
        meta.labels.iter().chain(meta.annotations.iter()).any(|(key, _)| key.starts_with(prefix))
    };
    let has_manager = |names: &[&str]| managers.iter().any(|manager| names.contains(&manager.as_str()));
    let is_in_object_set = meta.annotations.has(RANCHER_OBJECT_SET);

    if has_key("argocd.argoproj.io/") || has_manager(&["argocd-controller", "argocd-application-controller"])
    {
        return Some(("Argo CD", "Turn off its automated sync first"));
    }
    if meta.labels.has(FLUX_KUSTOMIZATION) {
        let way_out = "rollgate turns its reconciliation of this object off while a change is under way; \
                       put the change in Git before the end, or Flux takes it back ungated";
        return Some(("Flux", way_out));
    }
    if has_key("helm.toolkit.fluxcd.io/name") || has_manager(&["kustomize-controller", "helm-controller"]) {
        return Some(("Flux", "Suspend its reconciliation first"));
    }
    // Fleet installs everything as a Helm release.
    if has_manager(&["fleetagent"]) || is_in_object_set && helm_release(object).is_some() {
        return Some(("Rancher Fleet", "Pause its GitRepo and turn off correctDrift first"));
    }
    if is_in_object_set {
        return Some(("K3s or Rancher", "Make the change in the manifest that it applies"));
    }
    if has_manager(&["eks"]) {
        return Some(("Amazon EKS", "Do not update the add-on meanwhile, or make it self-managed first"));
    }
    if is_reconciled_addon(object) {
        return Some((
            "the cluster's addon manager",
            "Make the change through the platform that installed it",
        ));
    }
    None
}

fn is_reconciled_addon(DynamicObject { meta, .. }: &DynamicObject) -> bool {
    match meta.labels.get(ADDON_MODE) {
        Some(mode) => mode == "Reconcile",
        // The addon manager still heeds this older label, in its own namespace.
        None => {
            meta.namespace() == "kube-system"
                && meta.labels.get("kubernetes.io/cluster-service") == Some("true")
        }
    }
}

/// Whether the next apply of the manifest would put the field at `pointer` back, and so open the gate.
pub fn manifest_owns(object: &DynamicObject, pointer: &str, way_out: &str) -> Option<Finding> {
    let field = pointer.trim_start_matches('/').replace('/', ".");
    let applied = object.meta.annotations.get("kubectl.kubernetes.io/last-applied-configuration");
    let applied = applied.and_then(|text| serde_json::from_str::<Value>(text).ok());
    let appliers = field_owners::appliers_of(object, pointer);
    let message = if applied
        .is_some_and(|manifest| manifest.pointer(pointer).is_some_and(|value| !value.is_null()))
    {
        format!(
            "the manifest names {field}, so the next `kubectl apply` opens the gate as it makes its change"
        )
    } else if !appliers.is_empty() {
        format!(
            "the manifest of {} names {field}, so its next apply conflicts with the gate",
            text::names(appliers)
        )
    } else {
        // Helm 3 is credited with every defaulted field, so its ownership proves nothing.
        let message = format!(
            "if the chart of release {} names {field}, its next upgrade opens the gate. {way_out}",
            helm_release(object)?
        );
        return Some(Finding::note(Code::ManifestOwnsGate, message));
    };
    Some(Finding::confirm(Code::ManifestOwnsGate, format!("{message}. {way_out}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::wire;

    #[test]
    fn each_platform_that_puts_an_add_on_back_is_named() {
        let managed_by =
            |manager| json!({"managedFields": [{"manager": manager, "operation": "Apply", "fieldsV1": {}}]});
        let cluster_service = "kubernetes.io/cluster-service";
        let cases = [
            (json!({"labels": {ADDON_MODE: "Reconcile"}}), Some("the cluster's addon manager")),
            (
                json!({"namespace": "kube-system", "labels": {cluster_service: "true"}}),
                Some("the cluster's addon manager"),
            ),
            (
                json!({"namespace": "kube-system", "labels": {cluster_service: "true", ADDON_MODE: "EnsureExists"}}),
                None,
            ),
            (json!({"namespace": "logging", "labels": {cluster_service: "true"}}), None),
            (managed_by("eks"), Some("Amazon EKS")),
            (managed_by("eksctl"), None),
            (managed_by("fleetagent"), Some("Rancher Fleet")),
            (
                json!({"annotations": {RANCHER_OBJECT_SET: "a", "meta.helm.sh/release-name": "a"}}),
                Some("Rancher Fleet"),
            ),
            (json!({"annotations": {RANCHER_OBJECT_SET: ""}}), Some("K3s or Rancher")),
            (json!({"annotations": {"meta.helm.sh/release-name": "a"}}), None),
        ];
        for (metadata, expected) in cases {
            let object = wire::document(json!({"metadata": metadata}).to_string().as_bytes()).unwrap();
            let finding = foreign_owner(&object).filter(|finding| finding.code == Code::ForeignOwner);
            let owner = finding.as_ref().and_then(|finding| finding.message.split(" manages ").next());
            assert_eq!(owner, expected, "{metadata}");
        }
    }
}
