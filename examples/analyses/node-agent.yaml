# A DaemonSet that other pods depend on, such as a network plugin. It is judged by what it does to its node.
# The queries need node-exporter's series with a label `node`, and the kubelet's cAdvisor series.
version: 1
warmUp: 1m
interval: 15s
metrics:
  - name: retransmits
    query: |
      sum by (node) (rate(node_netstat_Tcp_RetransSegs[1m]))
      / sum by (node) (rate(node_netstat_Tcp_OutSegs[1m]))
    max: 0.05
  - name: node cpu
    query: 1 - avg by (node) (rate(node_cpu_seconds_total{mode="idle"}[1m]))
    max: 0.9
  - name: agent memory
    query: sum by (pod) (container_memory_working_set_bytes{namespace="$namespace", pod=~"$name-.*", container!=""})
    tolerance: 2
  # With no query, a name is a built-in signal. Named here, it fails a unit, and is judged on every new node.
  - name: neighbours
  - name: node
alerts: '{severity="critical"}'
