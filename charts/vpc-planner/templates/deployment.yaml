{{ include "fairlead.deployment" (dict "root" . "settings" (dict "AWS_REGION" .Values.awsRegion) "portName" "metrics") }}
