# Written by `cargo xtask generate` from charts/aci-operator.
groups:
- name: aci-operator
  rules:
  - alert: FairleadDown
    annotations:
      runbook_url: docs/runbook.md#fairleaddown
      summary: No replica of aci-operator is at work
    expr: >-
      absent(fairlead_active{job="aci-operator"} == 1) unless on ()
      fairlead_predecessor_running{job="aci-operator"} == 1
    for: 10m
    labels:
      operator: aci-operator
      severity: critical
  - alert: FairleadPredecessorRunning
    annotations:
      runbook_url: docs/runbook.md#fairleadpredecessorrunning
      summary: aci-operator waits for the operator that it replaces
    expr: max(fairlead_predecessor_running{job="aci-operator"}) == 1
    for: 1h
    labels:
      operator: aci-operator
      severity: warning
  - alert: FairleadObjectsNotReady
    annotations:
      runbook_url: docs/runbook.md#fairleadobjectsnotready
      summary: aci-operator has objects that are not ready, for the reason {{ $labels.reason }}
    expr: >-
      sum by (reason)
      (fairlead_objects_not_ready{job="aci-operator",reason!="Paused"}) > 0
    for: 15m
    labels:
      operator: aci-operator
      severity: warning
  - alert: FairleadLeftPaused
    annotations:
      runbook_url: docs/runbook.md#fairleadleftpaused
      summary: aci-operator has had paused objects for hours
    expr: sum(fairlead_objects_not_ready{job="aci-operator",reason="Paused"}) > 0
    for: 4h
    labels:
      operator: aci-operator
      severity: info
  - alert: FairleadDriftChecksFailing
    annotations:
      runbook_url: docs/runbook.md#fairleaddriftchecksfailing
      summary: aci-operator cannot read its backend, for the reason {{ $labels.reason }}
    expr: >-
      sum by (reason) (increase(fairlead_sweep_errors_total{job="aci-operator"}[5m]))
      > 0
    for: 15m
    labels:
      operator: aci-operator
      severity: warning
  - alert: FairleadThrottled
    annotations:
      runbook_url: docs/runbook.md#fairleadthrottled
      summary: The backend throttles more than a tenth of the calls of aci-operator
    expr: >-
      sum(rate(fairlead_backend_calls_total{job="aci-operator",outcome="throttled"}[5m])) / sum(rate(fairlead_backend_calls_total{job="aci-operator"}[5m])) > 0.1
    for: 15m
    labels:
      operator: aci-operator
      severity: warning
