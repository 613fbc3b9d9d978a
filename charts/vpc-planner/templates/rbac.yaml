{{- define "vpc-planner.rules" -}}
- apiGroups: [fairlead.dev]
  resources: [clustervpcs]
  verbs: [get, list, watch, patch]
- apiGroups: [fairlead.dev]
  resources: [clustervpcs/status]
  verbs: [update]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# Its UID tells this cluster's networks from another's.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
# To tell a deleted resource from a deleted CRD.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [clustervpcs.fairlead.dev]
  verbs: [get]
{{- end }}

{{- if .Values.rbac.create }}
{{- include "fairlead.grant" (dict "root" . "purpose" "networks" "namespace" "" "rules" (include "vpc-planner.rules" .)) }}
{{- include "fairlead.grant" (dict "root" . "purpose" "lease" "namespace" .Release.Namespace "rules" (include "fairlead.leaseRules" "vpc-planner.fairlead.dev")) }}
{{- end }}
