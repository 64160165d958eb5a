# yaml-language-server: $schema=../../docs/playbook.schema.json
# A Kubernetes minor: the control plane, what must follow it, and then each pool.
# The two commands are yours. They run in this folder, with $ROLLGATE_CONTEXT set.
version: 1
name: kubernetes-1.34
ticket: CHG-1301

steps:
- target: control-plane
  version: v1.34.3
  exec: ./upgrade-control-plane "$ROLLGATE_VERSION"
  ready-within: 1h
- target: ds/kube-proxy
  namespace: kube-system
  image: {kube-proxy: "registry.k8s.io/kube-proxy:v1.34.3"}
  soak: 5m
- target: helm/cilium
  namespace: kube-system
  helm: [cilium/cilium, --version, 1.19.6, --reset-then-reuse-values]
  soak: 5m
- target: nodes
  selector: pool=batch
  version: v1.34.3
  exec: ./upgrade-node "$ROLLGATE_NODE"
  width: 3
  accept: [empty-dir]
- target: nodes
  selector: pool=web
  version: v1.34.3
  exec: ./upgrade-node "$ROLLGATE_NODE"
  by-zone: true

stages:
- name: staging
  contexts: [staging]
  approve: auto
  bake: 24h
- name: production
  contexts: [prod-eu, prod-us]
  window: {days: [Fri, Sat], from: "23:00", to: "04:30", zone: Europe/Berlin}
