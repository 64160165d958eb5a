# Opens what is selected in k9s in rollgate. Copy this into k9s's plugins folder, or merge it into plugins.yaml.
# The kubeconfig goes through `env`, since k9s may give a list of files, or none.
plugins:
  rollgate:
    shortCut: Ctrl-O
    description: rollgate
    scopes: [daemonsets, deployments, statefulsets, leaderworkersets, machinedeployments]
    command: env
    args: [KUBECONFIG=$KUBECONFIG, rollgate, $RESOURCE_NAME/$NAME, -n, $NAMESPACE, --context, $CONTEXT]
  rollgate-node:
    shortCut: Ctrl-O
    description: rollgate
    scopes: [nodes]
    command: env
    args: [KUBECONFIG=$KUBECONFIG, rollgate, node/$NAME, --context, $CONTEXT]
