# The operator picks one address in each of the cluster's subnets, and lists them in egressips.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  annotations:
    egressip-ipam-operator.redhat-cop.io/egressipam: aws
---
# This one gets exactly the addresses that it lists.
apiVersion: v1
kind: Namespace
metadata:
  name: payments
  annotations:
    egressip-ipam-operator.redhat-cop.io/egressipam: aws
    egressip-ipam-operator.redhat-cop.io/egressips: 10.0.1.20
