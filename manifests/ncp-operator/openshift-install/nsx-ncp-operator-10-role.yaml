# Written by `cargo xtask generate` from charts/ncp-operator.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: ncp-operator
    app.kubernetes.io/name: ncp-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nsx-ncp-operator-nsx-system-operator-lease
  namespace: nsx-system-operator
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - ncp-operator.fairlead.dev
  resources:
  - leases
  verbs:
  - get
  - update
