# yaml-language-server: $schema=../../docs/playbook.schema.json
# A node agent and its collector, in staging and then in two production clusters.
version: 1
name: telemetry-2.4
ticket: CHG-1234

steps:
- target: deploy/collector
  namespace: telemetry
  image: {collector: "registry.example/collector:2.4.0"}
  soak: 5m
- target: ds/node-agent
  namespace: telemetry
  image: {agent: "registry.example/node-agent:2.4.0"}
  canary: per-zone
  soak: 10m
  gates: [25%]
  analysis: ../analyses/node-agent.yaml

stages:
- name: staging
  contexts: [staging]
  approve: auto
  bake: 2h
- name: production
  contexts: [prod-eu, prod-us]
  window: {days: [Mon, Tue, Wed, Thu], from: "09:00", to: "16:00", zone: Europe/Berlin}
