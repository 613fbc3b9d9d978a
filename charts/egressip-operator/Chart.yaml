apiVersion: v2
name: egressip-operator
description: Gives OpenShift namespaces on AWS egress IP addresses that never change
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.11.0-0"
keywords: [aws, openshift, egress]
annotations:
  artifacthub.io/license: Apache-2.0
dependencies:
  - name: fairlead
    version: 0.1.0
