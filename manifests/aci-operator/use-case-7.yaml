# No EPG and no master: this waits until someone creates the EPG, and is then use case 8.
apiVersion: rmlab.cisco.com/v1
kind: AciNamespace
metadata:
  name: new-epg-uc7
  namespace: default
spec:
  op_managed: false
