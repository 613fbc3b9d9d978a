apiVersion: operator.nsx.vmware.com/v1
kind: NcpInstall
metadata:
  name: ncp-install
  namespace: nsx-system-operator
spec:
  ncpReplicas: 1
  addNodeTag: true
  nsx-ncp:
    tolerations:
      - {key: node-role.kubernetes.io/master, effect: NoSchedule}
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      - {key: node.kubernetes.io/network-unavailable, effect: NoSchedule}
  nsx-node-agent:
    tolerations:
      - {key: node-role.kubernetes.io/master, effect: NoSchedule}
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      - {key: node.kubernetes.io/not-ready, effect: NoSchedule}
      - {key: node.kubernetes.io/unreachable, effect: NoSchedule}
      - {operator: Exists, effect: NoExecute}
