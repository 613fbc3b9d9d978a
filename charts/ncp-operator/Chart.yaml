apiVersion: v2
name: ncp-operator
description: Installs and runs the NSX Container Plugin
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.17.0-0"
keywords: [vmware, nsx, cni, openshift]
annotations:
  artifacthub.io/license: Apache-2.0
dependencies:
  - name: fairlead
    version: 0.1.0
