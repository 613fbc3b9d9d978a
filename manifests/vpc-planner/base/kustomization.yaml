# Set your image and settings here, or in an overlay of your own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - operator.yaml
images:
  - name: localhost/fairlead/vpc-planner
    # newName: REGISTRY/vpc-planner
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: vpc-planner, namespace: vpc-planner}
      spec:
        template:
          spec:
            containers:
              - name: operator
                env:
                  # For ClusterVpcs that name no region.
                  - {name: AWS_REGION, value: ""}
