# Lets `--analysis` query Prometheus through the API server. It is not needed with a URL.
# Set the namespace and the name to your Prometheus's: the right reaches every path of that Service.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollgate-prometheus
  namespace: monitoring
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["prometheus-operated:9090"]
    verbs: [get]
