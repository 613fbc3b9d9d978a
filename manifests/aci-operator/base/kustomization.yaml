# Set your image and settings here, or in an overlay of your own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - operator.yaml
images:
  - name: localhost/fairlead/aci-operator
    # newName: REGISTRY/aci-operator
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: aci-operator, namespace: aci-operator}
      spec:
        template:
          spec:
            containers:
              - name: operator
                env:
                  # The SHA-256 of each APIC's certificate, with commas, unless the CNI's configuration names its authority.
                  - {name: APIC_FINGERPRINT, value: ""}
