# Credentials from a role that has iam-policy.json. Set its ARN below.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - patch: |
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: nlb-helper-operator
        namespace: nlb-helper-operator
        annotations:
          eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/nlb-helper-operator
