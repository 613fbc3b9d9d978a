{{/* A PrometheusRule with the alerts of every operator if they are enabled, and with the rules in .own. */}}
{{- define "fairlead.alerts" -}}
{{- /* After --reuse-values from a chart without alerts, there is no such value. */}}
{{- $alerts := .root.Values.metrics.alerts | default (dict "runbookUrl" "docs/runbook.md") }}
{{- $rules := .own | default list }}
{{- if $alerts.enabled }}
{{- $ours := printf "job=%q,namespace=%q" (include "fairlead.fullname" .root) .root.Release.Namespace }}
{{- $rules = concat $rules (include "fairlead.alertRules" (dict "ours" $ours "name" .root.Chart.Name) | fromYamlArray) }}
{{- end }}
{{- range $rules }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $alerts.runbookUrl (lower .alert)) }}
{{- end }}
{{- with $rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "fairlead.labelledMetadata" (dict "root" $.root "labels" $alerts.labels) | nindent 2 }}
spec:
  groups:
    - name: {{ $.root.Chart.Name }}
      rules:
        {{- toYaml . | nindent 8 }}
{{- end }}
{{- end }}

{{- define "fairlead.alertRules" -}}
{{- $ours := printf "{%s}" .ours }}
{{- $reason := "{{ $labels.reason }}" }}
- alert: FairleadDown
  expr: absent(fairlead_active{{ $ours }} == 1) unless on () fairlead_predecessor_running{{ $ours }} == 1
  for: 10m
  labels: {severity: critical, operator: {{ .name }}}
  annotations:
    summary: No replica of {{ .name }} is at work
- alert: FairleadPredecessorRunning
  expr: max(fairlead_predecessor_running{{ $ours }}) == 1
  for: 1h
  labels: {severity: warning, operator: {{ .name }}}
  annotations:
    summary: {{ .name }} waits for the operator that it replaces
- alert: FairleadObjectsNotReady
  expr: sum by (reason) (fairlead_objects_not_ready{{ printf "{%s,reason!=\"Paused\"}" .ours }}) > 0
  for: 15m
  labels: {severity: warning, operator: {{ .name }}}
  annotations:
    summary: {{ .name }} has objects that are not ready, for the reason {{ $reason }}
- alert: FairleadLeftPaused
  expr: sum(fairlead_objects_not_ready{{ printf "{%s,reason=\"Paused\"}" .ours }}) > 0
  for: 4h
  labels: {severity: info, operator: {{ .name }}}
  annotations:
    summary: {{ .name }} has had paused objects for hours
- alert: FairleadDriftChecksFailing
  expr: sum by (reason) (increase(fairlead_sweep_errors_total{{ $ours }}[5m])) > 0
  for: 15m
  labels: {severity: warning, operator: {{ .name }}}
  annotations:
    summary: {{ .name }} cannot read its backend, for the reason {{ $reason }}
- alert: FairleadThrottled
  expr: >-
    sum(rate(fairlead_backend_calls_total{{ printf "{%s,outcome=\"throttled\"}" .ours }}[5m]))
    / sum(rate(fairlead_backend_calls_total{{ $ours }}[5m])) > 0.1
  for: 15m
  labels: {severity: warning, operator: {{ .name }}}
  annotations:
    summary: The backend throttles more than a tenth of the calls of {{ .name }}
{{- end }}
