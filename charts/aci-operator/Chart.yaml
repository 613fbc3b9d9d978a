apiVersion: v2
name: aci-operator
description: Gives a Kubernetes namespace its own Cisco ACI endpoint group
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.16.0-0"
keywords: [cisco, aci, epg, openshift]
annotations:
  artifacthub.io/license: Apache-2.0
dependencies:
  - name: fairlead
    version: 0.1.0
