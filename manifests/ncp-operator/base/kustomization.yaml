# Set your image and settings here, or in an overlay of your own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - operator.yaml
images:
  - name: localhost/fairlead/ncp-operator
    # newName: REGISTRY/ncp-operator
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: nsx-ncp-operator, namespace: nsx-system-operator}
      spec:
        template:
          spec:
            containers:
              - name: operator
                env:
                  # NCP's own image.
                  - {name: NCP_IMAGE, value: "nsx-ncp:latest"}
                  # The API server's real address. Its Service address does not work before the network does.
                  # - {name: KUBERNETES_SERVICE_HOST, value: API_SERVER}
                  # - {name: KUBERNETES_SERVICE_PORT, value: "6443"}
