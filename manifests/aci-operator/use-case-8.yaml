# An existing EPG with its own contracts. The Namespace and the EPG outlive this.
apiVersion: rmlab.cisco.com/v1
kind: AciNamespace
metadata:
  name: existing-epg-uc8
  namespace: default
spec:
  op_managed: false
