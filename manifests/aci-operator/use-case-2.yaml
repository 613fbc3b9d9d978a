# An existing EPG, which also inherits its master's contracts. Deleting this deletes the Namespace and the EPG.
apiVersion: rmlab.cisco.com/v1
kind: AciNamespace
metadata:
  name: existing-epg-uc2
  namespace: default
spec:
  # With acc-provision's current naming, this EPG is aci-containers-default.
  epgcontractmaster: kube-default
  op_managed: true
