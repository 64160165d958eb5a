version: 1
name: spring-upgrade
ticket: CHG-1234
steps:
- target: control-plane
  version: v1.34.3
- target: ds/gpu-plugin
  namespace: inference
  image: {gpu-plugin: "registry.example/gpu-plugin:0.18.0"}
  soak: 5s
  width: 5
- target: nodes
  selector: pool=shop
  version: v1.34.3
  soak: 5s
  width: 2
  accept: [empty-dir, single-replica]
stages:
- name: staging
  contexts: [staging]
  approve: auto
  bake: 1m
- name: production
  contexts: [prod-eu]
