apiVersion: fairlead.dev/v1alpha1
kind: ClusterVpc
metadata:
  name: shop
spec:
  cidr: 10.9.0.0/16
  zones: [a, b]
  nodePrivateNetworking: true
  capacity:
    instanceType: m5.large
    nodes: 100
  # With Delete, deleting this resource deletes the network.
  deletionPolicy: Retain
