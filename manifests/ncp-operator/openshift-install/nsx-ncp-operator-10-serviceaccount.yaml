# Written by `cargo xtask generate` from charts/ncp-operator.
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: ncp-operator
    app.kubernetes.io/name: ncp-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nsx-ncp-operator
  namespace: nsx-system-operator
