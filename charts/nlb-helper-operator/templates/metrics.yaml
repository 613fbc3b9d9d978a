{{- if .Values.metrics.serviceMonitor.enabled }}
{{ include "fairlead.serviceMonitor" (dict "root" . "portName" "metrics" "interval" .Values.metrics.serviceMonitor.interval) }}
{{- end }}
{{ include "fairlead.alerts" (dict "root" .) }}
