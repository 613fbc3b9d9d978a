{{- define "nlb-helper-operator.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "nlb-helper-operator.fullname" -}}
{{- $name := include "nlb-helper-operator.name" . -}}
{{- $withRelease := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{ .Values.fullnameOverride | default $withRelease | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside the release's namespace, where another release may have the same name. */}}
{{- define "nlb-helper-operator.uniqueName" -}}
{{ include "nlb-helper-operator.fullname" . }}-{{ .Release.Namespace }}
{{- end }}

{{- define "nlb-helper-operator.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "nlb-helper-operator.fullname" .) }}
{{- else -}}
{{ required "serviceAccount.name is needed when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end -}}
{{- end }}

{{- define "nlb-helper-operator.selectorLabels" -}}
app.kubernetes.io/name: {{ include "nlb-helper-operator.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "nlb-helper-operator.labels" -}}
{{ include "nlb-helper-operator.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/part-of: fairlead
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "nlb-helper-operator.metadata" -}}
name: {{ include "nlb-helper-operator.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "nlb-helper-operator.labels" . | nindent 2 }}
{{- end }}

{{/* A role with .rules, bound to our ServiceAccount: in .namespace, or without one everywhere. */}}
{{- define "nlb-helper-operator.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $name := printf "%s-%s" (include "nlb-helper-operator.uniqueName" .root) .purpose -}}
{{- $metadata := dict "name" $name "labels" (include "nlb-helper-operator.labels" .root | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include .rules .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "nlb-helper-operator.serviceAccountName" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
