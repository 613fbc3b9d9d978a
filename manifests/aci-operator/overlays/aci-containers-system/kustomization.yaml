# For a CNI in aci-containers-system, where the base has it in kube-system.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - target: {name: aci-operator-aci-operator-cni}
    patch: |
      - {op: replace, path: /metadata/namespace, value: aci-containers-system}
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
                  - {name: ACI_NAMESPACE, value: aci-containers-system}
                  - {name: PREDECESSOR, value: aci-containers-system/acins-operator-rmlab}
