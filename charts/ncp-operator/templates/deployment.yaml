{{- $settings := dict
  "FLAVOUR" .Values.flavour
  "KUBERNETES_SERVICE_HOST" .Values.apiServer.host
  "KUBERNETES_SERVICE_PORT" (ternary "" (toString .Values.apiServer.port) (empty .Values.apiServer.host))
  "NCP_IMAGE" (required "ncpImage is needed: the image of the NSX Container Plugin" .Values.ncpImage)
  "NSX_LOGIN" .Values.nsxLogin
  "WATCH_NAMESPACE" .Release.Namespace
}}
{{- /* The selector is the predecessor's, so that its Deployment can be changed into ours. */}}
{{- $host := dict "selector" (dict "name" (include "fairlead.fullname" .)) }}
{{- if not .Values.flavour }}
{{- $_ := set $host "volumes" (list (dict "name" "os-release" "hostPath" (dict "path" "/etc/os-release" "type" "File"))) }}
{{- $_ = set $host "mounts" (list (dict "name" "os-release" "mountPath" "/host/etc/os-release" "readOnly" true)) }}
{{- end }}
{{- include "fairlead.deployment" (dict "root" . "settings" $settings "host" $host "portName" "metrics") }}
