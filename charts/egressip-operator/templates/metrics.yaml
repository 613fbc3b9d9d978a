{{- if or .Values.alert.create .Values.metrics.serviceMonitor.enabled }}
{{ include "fairlead.serviceMonitor" (dict "root" . "portName" "8081-tcp" "interval" .Values.alert.interval.scrape) }}
{{- end }}
{{- if .Values.alert.create }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "fairlead.metadata" . | nindent 2 }}
spec:
  groups:
    - name: egressip-operator
      rules:
        - alert: EgressIPFailure
          expr: egressip_handling_failures > 1
          for: {{ .Values.alert.interval.alert }}
          labels:
            severity: critical
          annotations:
            summary: The egress addresses of namespace {{ "{{ $labels.namespace }}" }} are not as they should be
            description: kubectl get egressaddresses -o wide, and the Events in that namespace, name the cause.
{{- end }}
