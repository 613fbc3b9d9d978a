apiVersion: v2
name: vpc-planner
description: Creates, repairs and checks the networks of EKS clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.16.0-0"
keywords: [aws, eks, vpc]
annotations:
  artifacthub.io/license: Apache-2.0
dependencies:
  - name: fairlead
    version: 0.1.0
