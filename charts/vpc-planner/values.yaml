# For ClusterVpcs that name no region. If empty: that of the AWS settings, else us-west-2.
awsRegion: ""

image:
  repository: localhost/fairlead/vpc-planner
  # The chart's appVersion if empty.
  tag: ""
  # Wins over the tag, such as sha256:0123…
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""

# One works; the others stand by.
replicaCount: 1

aws:
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty for a role or the instance profile.
  existingSecret: ""

resyncInterval: 60s
# AWS requests per second.
apiRateLimit: 20
# Log what would change and write nothing.
dryRun: false
logLevel: info
logFormat: json

crds:
  # The CRD stays when the release is uninstalled.
  install: true

rbac:
  create: true

serviceAccount:
  create: true
  name: ""
  # For IRSA: eks.amazonaws.com/role-arn
  annotations: {}

metrics:
  port: 8080
  serviceMonitor:
    # Needs the Prometheus operator's CRDs.
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    # A PrometheusRule. It needs the ServiceMonitor.
    enabled: false
    labels: {}
    # Where your readers find the runbook.
    runbookUrl: docs/runbook.md

probes:
  port: 8081

resources:
  requests:
    cpu: 20m
    memory: 32Mi
  limits:
    memory: 256Mi

# No fixed UID, so that OpenShift can assign one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
