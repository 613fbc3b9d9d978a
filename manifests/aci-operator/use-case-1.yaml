# A new EPG that inherits its master's contracts. Deleting this deletes the Namespace and the EPG.
apiVersion: rmlab.cisco.com/v1
kind: AciNamespace
metadata:
  name: new-epg-uc1
  namespace: default
spec:
  # With acc-provision's current naming, this EPG is aci-containers-default.
  epgcontractmaster: kube-default
  op_managed: true
