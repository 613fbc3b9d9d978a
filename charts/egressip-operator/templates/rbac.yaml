{{- define "egressip-operator.rules" -}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch, patch]
- apiGroups: [""]
  resources: [namespaces/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [fairlead.dev]
  resources: [egressaddresses]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [fairlead.dev]
  resources: [egressaddresses/status]
  verbs: [patch]
- apiGroups: [network.openshift.io]
  resources: [hostsubnets, netnamespaces]
  verbs: [list, watch, patch]
- apiGroups: [k8s.ovn.org]
  resources: [egressips]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [cloud.network.openshift.io]
  resources: [cloudprivateipconfigs]
  verbs: [list, watch]
- apiGroups: [config.openshift.io, operator.openshift.io]
  resources: [networks]
  verbs: [list, watch]
{{- end }}

{{- if .Values.rbac.create }}
{{- include "fairlead.grant" (dict "root" . "purpose" "addresses" "namespace" "" "rules" (include "egressip-operator.rules" .)) }}
{{- include "fairlead.processRbac" (dict "root" . "lease" "egressip-operator.fairlead.dev") }}
{{- end }}
