# Written by `cargo xtask generate` from charts/ncp-operator.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: ncp-operator
    app.kubernetes.io/name: ncp-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nsx-ncp-operator-nsx-system-operator-lease
  namespace: nsx-system-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nsx-ncp-operator-nsx-system-operator-lease
subjects:
- kind: ServiceAccount
  name: nsx-ncp-operator
  namespace: nsx-system-operator
