# An existing EPG with its own contracts. Deleting this deletes the Namespace and the EPG.
apiVersion: rmlab.cisco.com/v1
kind: AciNamespace
metadata:
  name: existing-epg-uc6
  namespace: default
spec:
  op_managed: true
