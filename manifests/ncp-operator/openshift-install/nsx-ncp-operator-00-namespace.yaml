apiVersion: v1
kind: Namespace
metadata:
  name: nsx-system-operator
  labels:
    # Pods start here before OpenShift's own admission can run.
    openshift.io/run-level: "0"
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    openshift.io/node-selector: ""
