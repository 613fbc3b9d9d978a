# No EPG and no master: this waits until someone creates the EPG, and is then use case 6.
apiVersion: rmlab.cisco.com/v1
kind: AciNamespace
metadata:
  name: new-epg-uc5
  namespace: default
spec:
  op_managed: true
