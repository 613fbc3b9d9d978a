{{- define "nlb-helper-operator.serviceRules" -}}
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [fairlead.dev]
  resources: [nlbbindings]
  verbs: [get, list, create, update, delete]
- apiGroups: [fairlead.dev]
  resources: [nlbbindings/status]
  verbs: [update]
{{- end }}

{{- define "nlb-helper-operator.leaseRules" -}}
# Kubernetes cannot limit a create by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [804187e3.aws-nlb-helper.3scale.net]
  verbs: [get, update]
{{- end }}

{{/* Granted cluster-wide, since a Role needs its namespace to exist. */}}
{{- define "nlb-helper-operator.predecessorRules" -}}
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [{{ .Values.predecessor.name | quote }}]
  verbs: [get]
{{- end }}

{{- if .Values.rbac.create }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "nlb-helper-operator.grant" (dict "root" $ "purpose" "services" "namespace" . "rules" "nlb-helper-operator.serviceRules") }}
{{- end }}
{{- include "nlb-helper-operator.grant" (dict "root" . "purpose" "lease" "namespace" .Release.Namespace "rules" "nlb-helper-operator.leaseRules") }}
{{- include "nlb-helper-operator.grant" (dict "root" . "purpose" "predecessor" "namespace" "" "rules" "nlb-helper-operator.predecessorRules") }}
{{- end }}
