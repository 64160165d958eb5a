# A control-plane provider, with a version and a plural that only discovery can tell.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lab-planes.controlplane.cluster.x-k8s.io
  labels: {cluster.x-k8s.io/v1beta2: v1alpha4}
spec:
  group: controlplane.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: LabControlPlane, plural: lab-planes}
  versions:
    - name: v1alpha4
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
