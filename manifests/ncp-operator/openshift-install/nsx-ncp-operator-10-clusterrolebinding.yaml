# Written by `cargo xtask generate` from charts/ncp-operator.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: ncp-operator
    app.kubernetes.io/name: ncp-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nsx-ncp-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nsx-ncp-operator
subjects:
- kind: ServiceAccount
  name: nsx-ncp-operator
  namespace: nsx-system-operator
