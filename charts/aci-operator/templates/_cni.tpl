{{- define "aci-operator.cniNamespace" -}}
{{- $isCurrent := or (eq .Values.global.containerPlatform "openshift") (eq .Release.Namespace "aci-containers-system") -}}
{{ .Values.aciNamespace | default (ternary "aci-containers-system" "kube-system" $isCurrent) }}
{{- end }}
