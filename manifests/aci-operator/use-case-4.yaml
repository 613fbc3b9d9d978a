# An existing EPG, which also inherits its master's contracts. The Namespace and the EPG outlive this.
apiVersion: rmlab.cisco.com/v1
kind: AciNamespace
metadata:
  name: existing-epg-uc4
  namespace: default
spec:
  # With acc-provision's current naming, this EPG is aci-containers-default.
  epgcontractmaster: kube-default
  op_managed: false
