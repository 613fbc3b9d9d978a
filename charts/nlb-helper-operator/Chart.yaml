apiVersion: v2
name: nlb-helper-operator
description: Sets AWS Network Load Balancer attributes from Service annotations
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.16.0-0"
keywords: [aws, nlb, load-balancer]
annotations:
  artifacthub.io/license: Apache-2.0
dependencies:
  - name: fairlead
    version: 0.1.0
