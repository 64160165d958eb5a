# Everything that rollgate shows and does. It needs no other role beside it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollgate-operator
rules:
  # Reading: the same rules as rollgate-viewer.
  - apiGroups: [""]
    resources:
      - events
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - resourcequotas
      - services
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  # `preflight` reads the API server's metrics for requests to APIs that are to be removed.
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # Keep the next two where the add-ons are not installed: without the right, the server says
  # "forbidden" instead of "no such resource", and rollgate has to show them as unknown.
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinedrainrules, machinepools, machines, machinesets]
    verbs: [list, watch]
  # Each provider has its own kinds. Name yours, such as kubeadmcontrolplanes and awsmachinetemplates.
  - apiGroups: [controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigtemplates]
    verbs: [list, watch]

  # Writing. Each object that is written is also read with `get`, when the reply to a write is lost.
  # Gates, changes and cordons. ReplicaSets are patched only to remove copies of the annotation.
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, patch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  # Replacing units. A pod is deleted only where eviction cannot work, and the plan says so.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, delete]
  # One driver for each rollout, and a record of approvals and failures.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
