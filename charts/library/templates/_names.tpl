{{- define "fairlead.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "fairlead.fullname" -}}
{{- $name := include "fairlead.name" . -}}
{{- $withRelease := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{ .Values.fullnameOverride | default $withRelease | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside the release's namespace, where another release may have the same name. */}}
{{- define "fairlead.uniqueName" -}}
{{ include "fairlead.fullname" . }}-{{ .Release.Namespace }}
{{- end }}

{{- define "fairlead.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "fairlead.fullname" .) }}
{{- else -}}
{{ required "serviceAccount.name is needed when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end -}}
{{- end }}

{{- define "fairlead.selectorLabels" -}}
app.kubernetes.io/name: {{ include "fairlead.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fairlead.labels" -}}
{{ include "fairlead.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/part-of: fairlead
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* With the user's .labels too, where ours win. */}}
{{- define "fairlead.labelledMetadata" -}}
{{- $metadata := include "fairlead.metadata" .root | fromYaml }}
{{- $_ := merge $metadata.labels (.labels | default dict) }}
{{- toYaml $metadata }}
{{- end }}

{{- define "fairlead.metadata" -}}
name: {{ include "fairlead.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "fairlead.labels" . | nindent 2 }}
{{- end }}
