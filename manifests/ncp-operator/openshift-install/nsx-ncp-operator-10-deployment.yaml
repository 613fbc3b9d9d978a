# Written by `cargo xtask generate` from charts/ncp-operator.
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: ncp-operator
    app.kubernetes.io/name: ncp-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nsx-ncp-operator
  namespace: nsx-system-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      name: nsx-ncp-operator
  strategy:
    type: Recreate
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: ncp-operator
        app.kubernetes.io/name: ncp-operator
        app.kubernetes.io/part-of: fairlead
        app.kubernetes.io/version: "0.1.0"
        name: nsx-ncp-operator
    spec:
      containers:
      - args:
        - run
        - --leader-elect
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: API_RATE_LIMIT
          value: "30"
        - name: DRY_RUN
          value: "false"
        - name: FLAVOUR
          value: openshift
        - name: HEALTH_PROBE_BIND_ADDRESS
          value: ":8182"
        - name: KUBERNETES_SERVICE_HOST
          value: api-int.CLUSTER.DOMAIN
        - name: KUBERNETES_SERVICE_PORT
          value: "6443"
        - name: LOG_FORMAT
          value: json
        - name: LOG_LEVEL
          value: info
        - name: METRICS_BIND_ADDRESS
          value: ":8181"
        - name: NCP_IMAGE
          value: nsx-ncp:9.2.0
        - name: NSX_LOGIN
          value: session
        - name: PREDECESSOR
          value: nsx-system-operator/nsx-ncp-operator
        - name: RESYNC_INTERVAL
          value: 2m
        - name: WATCH_NAMESPACE
          value: nsx-system-operator
        image: localhost/fairlead/ncp-operator:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: probes
          periodSeconds: 20
          timeoutSeconds: 5
        name: operator
        ports:
        - containerPort: 8181
          name: metrics
          protocol: TCP
        - containerPort: 8182
          name: probes
          protocol: TCP
        readinessProbe:
          httpGet:
            path: /readyz
            port: probes
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 20m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      dnsPolicy: Default
      enableServiceLinks: false
      hostNetwork: true
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: nsx-ncp-operator
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/master
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - effect: NoSchedule
        key: node.kubernetes.io/not-ready
        operator: Exists
      - effect: NoSchedule
        key: node.kubernetes.io/network-unavailable
        operator: Exists
      - effect: NoSchedule
        key: node.cloudprovider.kubernetes.io/uninitialized
        operator: Exists
