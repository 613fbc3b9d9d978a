# Also allows creating Projects.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../aci-containers-system
patches:
  - target: {kind: ClusterRole, name: aci-operator-aci-operator-namespaces}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [project.openshift.io], resources: [projects], verbs: [create]}
