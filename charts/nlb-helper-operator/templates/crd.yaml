{{- /* files/crd.yaml is what `nlb-helper-operator crds` prints. */}}
{{- if .Values.crds.install }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ = set $crd.metadata "labels" (include "nlb-helper-operator.labels" . | fromYaml) }}
{{ toYaml $crd }}
{{- end }}
