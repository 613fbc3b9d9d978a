{{- $settings := dict
  "AWS_REGION" .Values.awsRegion
  "BACKEND" .Values.backend
  "CLUSTER_NAME" (required "clusterName is needed: the NAME in the AWS tag kubernetes.io/cluster/NAME" .Values.clusterName)
  "FAILOVER_AFTER" .Values.failoverAfter
  "HOLD_RELEASED" .Values.holdReleased
  "INSTANCE_TAGS" (join "," .Values.instanceTags | default "none")
}}
{{- include "fairlead.deployment" (dict "root" . "settings" $settings "portName" "8081-tcp") }}
