{{/* A Service and a ServiceMonitor for the port .portName. */}}
{{- define "fairlead.serviceMonitor" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "fairlead.metadata" .root | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "fairlead.selectorLabels" .root | nindent 4 }}
  ports:
    - name: {{ .portName }}
      port: {{ .root.Values.metrics.port }}
      targetPort: {{ .portName }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "fairlead.labelledMetadata" (dict "root" .root "labels" .root.Values.metrics.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "fairlead.selectorLabels" .root | nindent 6 }}
  endpoints:
    - port: {{ .portName }}
      interval: {{ .interval }}
      # Keeps a metric's own namespace label from being renamed.
      honorLabels: true
{{- end }}
