# NCP's own image. Required. Changing it restarts all three workloads.
ncpImage: ""
# openshift, ubuntu or rhel. If empty: what the operator's node runs, read from its /etc/os-release.
flavour: ""

# The API server's real address. Its Service address does not work before the network does.
apiServer:
  host: ""
  port: 6443

image:
  repository: localhost/fairlead/ncp-operator
  # The chart's appVersion if empty.
  tag: ""
  # Wins over the tag, such as sha256:0123…
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
# The name that the predecessor has too.
fullnameOverride: nsx-ncp-operator

# One works; the others stand by.
replicaCount: 1

# session or basic: how a password is shown to NSX.
nsxLogin: session
resyncInterval: 2m
# NSX requests per second.
apiRateLimit: 30
# Log what would change and write nothing.
dryRun: false
logLevel: info
logFormat: json

# Nothing is written while this Deployment has pods other than ours.
predecessor:
  namespace: nsx-system-operator
  name: nsx-ncp-operator

crds:
  # The CRD stays when the release is uninstalled.
  install: true

rbac:
  create: true

serviceAccount:
  create: true
  name: ""
  annotations: {}

metrics:
  port: 8181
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
  port: 8182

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
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations:
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
  # vSphere's cloud provider may itself be waiting for the network.
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
affinity: {}

extraArgs: []
# HTTPS_PROXY, HTTP_PROXY and NO_PROXY are passed on to NCP.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
