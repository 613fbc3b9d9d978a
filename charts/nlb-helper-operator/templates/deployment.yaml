{{- $settings := dict
  "AWS_REGION" .Values.aws.region
  "CLUSTER_NAME" .Values.clusterName
  "UNSET_SETTINGS" .Values.unsetSettings
  "WATCH_NAMESPACE" (join "," .Values.watchNamespaces)
}}
{{- include "fairlead.deployment" (dict "root" . "settings" $settings "portName" "metrics") }}
