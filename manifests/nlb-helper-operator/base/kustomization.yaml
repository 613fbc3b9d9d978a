# Set your image and settings here, or in an overlay of your own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - operator.yaml
images:
  - name: localhost/fairlead/nlb-helper-operator
    # newName: REGISTRY/nlb-helper-operator
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: nlb-helper-operator, namespace: nlb-helper-operator}
      spec:
        template:
          spec:
            containers:
              - name: operator
                env:
                  - {name: LOG_LEVEL, value: info}
                  # Without it: the Secret's, or the region that IRSA or the instance names, else us-east-1.
                  # - {name: AWS_REGION, value: eu-west-1}
