{{- define "nlb-helper-operator.rules" -}}
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways]
  verbs: [get, list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses]
  verbs: [list]
- apiGroups: [gateway.k8s.aws]
  resources: [loadbalancerconfigurations, targetgroupconfigurations]
  verbs: [list]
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

{{- define "nlb-helper-operator.policyRules" -}}
- apiGroups: [fairlead.dev]
  resources: [nlbpolicies]
  verbs: [list, watch]
- apiGroups: [fairlead.dev]
  resources: [nlbpolicies/status]
  verbs: [update]
# To select Namespaces by their labels.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}

{{- define "nlb-helper-operator.lease" }}804187e3.aws-nlb-helper.3scale.net{{ end }}

{{- define "nlb-helper-operator.takeoverRules" -}}
# 3scale's Lease outlives its Deployment, and shows that annotations may be dormant.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "nlb-helper-operator.lease" . | quote }}]
  verbs: [list]
{{- end }}

{{- if .Values.rbac.create }}
{{- if not .Values.watchNamespaces }}
{{- include "fairlead.grant" (dict "root" . "purpose" "policies" "namespace" "" "rules" (include "nlb-helper-operator.policyRules" .)) }}
{{- end }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "fairlead.grant" (dict "root" $ "purpose" "services" "namespace" . "rules" (include "nlb-helper-operator.rules" $)) }}
{{- end }}
{{- include "fairlead.grant" (dict "root" . "purpose" "takeover" "namespace" "" "rules" (include "nlb-helper-operator.takeoverRules" .)) }}
{{- include "fairlead.processRbac" (dict "root" . "lease" (include "nlb-helper-operator.lease" .)) }}
{{- end }}
