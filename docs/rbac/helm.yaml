# Lets an operator take a Helm release through the gate. Helm keeps each revision in a Secret, and RBAC cannot
# choose Secrets by label, so bind it only in the release's namespace. `start` and `abort` run Helm, which also
# needs the right to write whatever the chart holds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollgate-helm
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, update]
  # Helm 3 reads the release's namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
