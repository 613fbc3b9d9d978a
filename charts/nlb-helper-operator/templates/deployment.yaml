{{- $image := .Values.image }}
{{- $version := ternary (printf ":%s" ($image.tag | default .Chart.AppVersion)) (printf "@%s" $image.digest) (empty $image.digest) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nlb-helper-operator.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "nlb-helper-operator.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "nlb-helper-operator.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "nlb-helper-operator.serviceAccountName" . | quote }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: operator
          image: {{ print $image.repository $version | quote }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args:
            - run
            - --leader-elect
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- $settings := dict
              "API_RATE_LIMIT" (toString .Values.apiRateLimit)
              "AWS_REGION" .Values.aws.region
              "CLUSTER_NAME" .Values.clusterName
              "DRY_RUN" (toString .Values.dryRun)
              "HEALTH_PROBE_BIND_ADDRESS" (printf ":%v" .Values.probes.port)
              "LOG_FORMAT" .Values.logFormat
              "LOG_LEVEL" .Values.logLevel
              "METRICS_BIND_ADDRESS" (printf ":%v" .Values.metrics.port)
              "PREDECESSOR" (printf "%s/%s" .Values.predecessor.namespace .Values.predecessor.name)
              "RESYNC_INTERVAL" .Values.resyncInterval
              "UNSET_SETTINGS" .Values.unsetSettings
              "WATCH_NAMESPACE" (join "," .Values.watchNamespaces)
            }}
            {{- range .Values.extraEnv }}{{ $_ := unset $settings .name }}{{ end }}
            {{- range $name, $value := $settings }}
            {{- if $value }}
            - name: {{ $name }}
              value: {{ $value | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.aws.existingSecret }}
          envFrom:
            - secretRef:
                name: {{ . | quote }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            - name: probes
              containerPort: {{ .Values.probes.port }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: probes
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          {{- with .Values.extraVolumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with .Values.extraVolumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- with $value }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
