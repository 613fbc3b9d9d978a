# Written by `cargo xtask generate` from charts/nlb-helper-operator.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: nlb-helper-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator
  namespace: nlb-helper-operator
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlbbindings.fairlead.dev
spec:
  group: fairlead.dev
  names:
    categories:
    - fairlead
    kind: NlbBinding
    plural: nlbbindings
    shortNames:
    - nlbb
    singular: nlbbinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.loadBalancer
      name: Load Balancer
      type: string
    - jsonPath: .status.owner
      name: Owner
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          An NlbBinding shows the state of the Network Load Balancer of a Service that is
          annotated, or whose attributes an NlbPolicy sets. nlb-helper-operator creates,
          updates and deletes it.
        properties:
          spec:
            description: >-
              The spec holds what nlb-helper-operator must remember about the load balancer
              of the Service with the same name. A Gateway's NlbBinding has `.gateway` after
              that name.
            properties:
              appliedAnnotations:
                description: This is a hash of the annotations that the operator last applied in full.
                nullable: true
                type: string
              dormantAnnotations:
                additionalProperties:
                  type: string
                description: >-
                  These annotations were not in force under 3scale's operator. They are held back
                  until they are edited or approved.
                type: object
              earlierValues:
                description: >-
                  These are the values that the attributes had before the operator managed them.
                  An attribute returns to its earlier value when its annotation is removed.
                items:
                  description: An entry holds the earlier values of one AWS resource.
                  properties:
                    arn:
                      description: This ARN identifies the resource.
                      maxLength: 2048
                      pattern: "^arn:"
                      type: string
                    attributes:
                      additionalProperties:
                        type: string
                      description: Each key is an attribute's key in AWS, such as `stickiness.enabled`.
                      type: object
                    kind:
                      description: The resource is a load balancer, a target group or a listener.
                      enum:
                      - LoadBalancer
                      - TargetGroup
                      - Listener
                      type: string
                    namedBy:
                      additionalProperties:
                        description: >-
                          The kind of annotation that last named an attribute. It decides what happens to
                          the attribute when that annotation is removed.
                        enum:
                        - 3scale
                        - list
                        type: string
                      description: "For each of 3scale's four settings, this says what last named it: `3scale` for one of 3scale's annotations, or `list` for an attribute list."
                      nullable: true
                      type: object
                    own:
                      description: >-
                        This is true if the resource belonged to the Service when the operator last saw
                        it.
                      nullable: true
                      type: boolean
                    ports:
                      description: >-
                        The resource served these ports of the Service. The list is absent if the
                        operator did not read the listeners.
                      items:
                        format: int32
                        type: integer
                      type: array
                    unreadAttributes:
                      description: >-
                        The operator could not read the earlier values of these attributes. They stay
                        as they are when their annotation is removed.
                      items:
                        type: string
                      nullable: true
                      type: array
                  required:
                  - arn
                  - attributes
                  - kind
                  type: object
                maxItems: 512
                type: array
              gateway:
                description: >-
                  The Service stands behind this Gateway, given as `<namespace>/<name>`, whose
                  annotations count too. While that Gateway cannot be read, no value is restored.
                maxLength: 317
                nullable: true
                type: string
              governedAttributes:
                description: >-
                  These attributes are governed by NlbPolicies. Each stays as it is while its
                  policy is deleted or cannot be read.
                items:
                  description: An entry notes that one NlbPolicy governs one attribute.
                  properties:
                    admitted:
                      description: >-
                        For an attribute that alters traffic, this value needs no further approval.
                        `release` stands for the policy's letting go of it.
                      nullable: true
                      type: string
                    key:
                      description: This is the attribute's key in AWS.
                      type: string
                    kind:
                      description: The attribute belongs to this kind of resource.
                      enum:
                      - LoadBalancer
                      - TargetGroup
                      - Listener
                      type: string
                    mode:
                      description: The policy had this mode when it last governed the attribute.
                      enum:
                      - Audit
                      - Default
                      - Enforce
                      type: string
                    overridden:
                      description: This is a hash of the annotations' values that the policy overrides.
                      nullable: true
                      type: string
                    policy:
                      description: This is the NlbPolicy's name.
                      type: string
                  required:
                  - key
                  - kind
                  - mode
                  - policy
                  type: object
                type: array
              hostname:
                description: >-
                  The operator keeps the load balancer's hostname here, because a Service loses
                  it when its type changes.
                maxLength: 253
                nullable: true
                type: string
              serviceUID:
                description: The operator read `hostname` from the Service with this UID.
                maxLength: 128
                type: string
              writeUnderWay:
                description: >-
                  This is true while a write to AWS may still take effect. No earlier value is
                  dropped during that time.
                type: boolean
            type: object
          status:
            description: The status shows what the operator last saw.
            nullable: true
            properties:
              conditions:
                description: >-
                  The Ready condition is always present. While it is False, either Reconciling or
                  Stalled is True.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              findings:
                description: >-
                  Each finding names something that is not as the annotations ask, or that
                  deserves attention. Only the 20 most pressing are kept.
                items:
                  description: >-
                    Something that keeps the object from being ready, or that is worth a second
                    look.
                  properties:
                    cause:
                      description: What is wrong.
                      nullable: true
                      type: string
                    fix:
                      description: What to do about it.
                      nullable: true
                      type: string
                    message:
                      description: The cause and the fix in one sentence, as the Event shows them.
                      type: string
                    reason:
                      description: A stable word for the kind of fault.
                      type: string
                    requestId:
                      description: The backend's id of the first request that failed in this way.
                      nullable: true
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
              loadBalancer:
                description: The load balancer has this name in AWS.
                nullable: true
                type: string
              observedGeneration:
                description: The status describes this generation of the NlbBinding.
                format: int64
                nullable: true
                type: integer
              owner:
                description: "This controller created the load balancer: CloudProvider, LoadBalancerController, AutoMode or Unknown."
                nullable: true
                type: string
              resources:
                description: These are the managed attributes, as the operator last read or wrote them.
                items:
                  description: An entry holds the managed attributes of one AWS resource.
                  properties:
                    arn:
                      description: This ARN identifies the resource.
                      maxLength: 2048
                      pattern: "^arn:"
                      type: string
                    attributes:
                      additionalProperties:
                        type: string
                      description: Each key is an attribute's key in AWS, such as `stickiness.enabled`.
                      type: object
                    kind:
                      description: The resource is a load balancer, a target group or a listener.
                      enum:
                      - LoadBalancer
                      - TargetGroup
                      - Listener
                      type: string
                  required:
                  - arn
                  - attributes
                  - kind
                  type: object
                type: array
            type: object
        required:
        - spec
        title: NlbBinding
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlbpolicies.fairlead.dev
spec:
  group: fairlead.dev
  names:
    categories:
    - fairlead
    kind: NlbPolicy
    plural: nlbpolicies
    shortNames:
    - nlbp
    singular: nlbpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.matched
      name: Matched
      type: integer
    - jsonPath: .status.compliant
      name: Compliant
      type: integer
    - jsonPath: .status.differing
      name: Differing
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          An NlbPolicy audits or sets the attributes of the Network Load Balancers of
          many Services. Deleting it changes nothing in AWS.
        properties:
          spec:
            description: >-
              The spec says which load balancers the policy selects, and which attributes
              they should have.
            properties:
              listenerAttributes:
                description: >-
                  These are the attributes of each listener, by their keys in AWS. Every value is
                  a string.
                maxProperties: 64
                nullable: true
                properties:
                  tcp.idle_timeout.seconds:
                    description: Use a whole number from 60 to 6000.
                    pattern: ^([6-9][0-9]|[1-9][0-9][0-9]|[1-5][0-9][0-9][0-9]|6000)$
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              loadBalancerAttributes:
                description: >-
                  These are the attributes of each load balancer, by their keys in AWS. Every
                  value is a string.
                maxProperties: 64
                nullable: true
                properties:
                  access_logs.s3.bucket:
                    description: Use a bucket's bare name.
                    maxLength: 255
                    pattern: ^[-._A-Za-z0-9]*$
                    type: string
                  access_logs.s3.enabled:
                    description: Use true or false.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  access_logs.s3.prefix:
                    description: Use up to 1024 characters.
                    maxLength: 1024
                    type: string
                  deletion_protection.enabled:
                    description: Use true or false.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  dns_record.client_routing_policy:
                    description: >-
                      Use any_availability_zone or availability_zone_affinity or
                      partial_availability_zone_affinity.
                    enum:
                    - any_availability_zone
                    - availability_zone_affinity
                    - partial_availability_zone_affinity
                    type: string
                  ipv6.deny_all_igw_traffic:
                    description: Use true or false.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  load_balancing.cross_zone.enabled:
                    description: Use true or false.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  secondary_ips.auto_assigned.per_subnet:
                    description: Use a whole number from 0 to 7.
                    pattern: ^([0-7])$
                    type: string
                  zonal_shift.config.enabled:
                    description: Use true or false.
                    enum:
                    - "true"
                    - "false"
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              mode:
                default: Audit
                description: "`Audit` only reports what differs. `Default` sets what a Service's annotations do not. `Enforce` wins over them."
                enum:
                - Audit
                - Default
                - Enforce
                type: string
              namespaceSelector:
                anyOf:
                - maxProperties: 1
                  required:
                  - matchLabels
                - maxProperties: 1
                  required:
                  - matchExpressions
                - maxProperties: 2
                  required:
                  - matchExpressions
                  - matchLabels
                - maxProperties: 0
                description: >-
                  This selects Namespaces by their labels. If it is absent or empty, it selects
                  all.
                nullable: true
                properties:
                  matchExpressions:
                    description: The object's labels must meet each of these requirements.
                    items:
                      description: A requirement tests one label.
                      properties:
                        key:
                          description: This is the label's key.
                          maxLength: 317
                          minLength: 1
                          type: string
                        operator:
                          description: "`In` and `NotIn` compare the label with `values`. The other two take no values."
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The label's value is compared with these.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: The object must have each of these labels.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              serviceSelector:
                anyOf:
                - maxProperties: 1
                  required:
                  - matchLabels
                - maxProperties: 1
                  required:
                  - matchExpressions
                - maxProperties: 2
                  required:
                  - matchExpressions
                  - matchLabels
                - maxProperties: 0
                description: >-
                  This selects Services and Gateways in those Namespaces by their labels. If it
                  is absent or empty, it selects all.
                nullable: true
                properties:
                  matchExpressions:
                    description: The object's labels must meet each of these requirements.
                    items:
                      description: A requirement tests one label.
                      properties:
                        key:
                          description: This is the label's key.
                          maxLength: 317
                          minLength: 1
                          type: string
                        operator:
                          description: "`In` and `NotIn` compare the label with `values`. The other two take no values."
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The label's value is compared with these.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: The object must have each of these labels.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              targetGroupAttributes:
                description: >-
                  These are the attributes of each target group, by their keys in AWS. Every
                  value is a string.
                maxProperties: 64
                nullable: true
                properties:
                  deregistration_delay.connection_termination.enabled:
                    description: Use true or false.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  deregistration_delay.timeout_seconds:
                    description: Use a whole number from 0 to 3600.
                    pattern: ^([0-9]|[1-9][0-9]|[1-9][0-9][0-9]|[1-2][0-9][0-9][0-9]|3[0-5][0-9][0-9]|3600)$
                    type: string
                  load_balancing.cross_zone.enabled:
                    description: Use true, false or use_load_balancer_configuration.
                    enum:
                    - "true"
                    - "false"
                    - use_load_balancer_configuration
                    type: string
                  preserve_client_ip.enabled:
                    description: Use true or false.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  proxy_protocol_v2.enabled:
                    description: Use true or false.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  stickiness.enabled:
                    description: Use true or false.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  stickiness.type:
                    description: Use source_ip.
                    enum:
                    - source_ip
                    type: string
                  target_group_health.dns_failover.minimum_healthy_targets.count:
                    description: Use off or a whole number from 1 to 1000000.
                    pattern: >-
                      ^(off|[1-9]|[1-9][0-9]|[1-9][0-9][0-9]|[1-9][0-9][0-9][0-9]|[1-9][0-9][0-9][0-9][0-9]|[1-9][0-9][0-9][0-9][0-9][0-9]|1000000)$
                    type: string
                  target_group_health.dns_failover.minimum_healthy_targets.percentage:
                    description: Use off or a whole number from 1 to 100.
                    pattern: ^(off|[1-9]|[1-9][0-9]|100)$
                    type: string
                  target_group_health.unhealthy_state_routing.minimum_healthy_targets.count:
                    description: Use a whole number from 1 to 1000000.
                    pattern: >-
                      ^([1-9]|[1-9][0-9]|[1-9][0-9][0-9]|[1-9][0-9][0-9][0-9]|[1-9][0-9][0-9][0-9][0-9]|[1-9][0-9][0-9][0-9][0-9][0-9]|1000000)$
                    type: string
                  target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage:
                    description: Use off or a whole number from 1 to 100.
                    pattern: ^(off|[1-9]|[1-9][0-9]|100)$
                    type: string
                  target_health_state.unhealthy.connection_termination.enabled:
                    description: Use true or false.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  target_health_state.unhealthy.draining_interval_seconds:
                    description: Use a whole number from 0 to 360000.
                    pattern: >-
                      ^([0-9]|[1-9][0-9]|[1-9][0-9][0-9]|[1-9][0-9][0-9][0-9]|[1-9][0-9][0-9][0-9][0-9]|[1-2][0-9][0-9][0-9][0-9][0-9]|3[0-5][0-9][0-9][0-9][0-9]|360000)$
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: The status shows how the selected load balancers compare with the policy.
            nullable: true
            properties:
              compliant:
                description: This many are as the policy asks.
                format: int64
                nullable: true
                type: integer
              conditions:
                description: >-
                  The Ready condition is always present. While it is False, either Reconciling or
                  Stalled is True.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              differing:
                description: This many have a value that differs.
                format: int64
                nullable: true
                type: integer
              findings:
                description: Each finding names something that is wrong, or that deserves attention.
                items:
                  description: >-
                    Something that keeps the object from being ready, or that is worth a second
                    look.
                  properties:
                    cause:
                      description: What is wrong.
                      nullable: true
                      type: string
                    fix:
                      description: What to do about it.
                      nullable: true
                      type: string
                    message:
                      description: The cause and the fix in one sentence, as the Event shows them.
                      type: string
                    reason:
                      description: A stable word for the kind of fault.
                      type: string
                    requestId:
                      description: The backend's id of the first request that failed in this way.
                      nullable: true
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
              firstDiffering:
                description: These are the first ten that differ, in the order of their Services' names.
                items:
                  description: An entry names a load balancer, and the first of its values that differs.
                  properties:
                    attribute:
                      description: This is the attribute's key.
                      type: string
                    loadBalancer:
                      description: It has this name in AWS.
                      type: string
                    service:
                      description: The load balancer belongs to this Service.
                      type: string
                    value:
                      description: The attribute has this value in AWS.
                      type: string
                  required:
                  - attribute
                  - loadBalancer
                  - service
                  - value
                  type: object
                type: array
              matched:
                description: >-
                  The policy selects this many load balancers. The counts are absent until all
                  have been checked.
                format: int64
                nullable: true
                type: integer
              observedGeneration:
                description: The status describes this generation of the NlbPolicy.
                format: int64
                nullable: true
                type: integer
              trafficChange:
                description: >-
                  This is present while a change that alters traffic waits for approval, or is
                  being carried out after one.
                nullable: true
                properties:
                  code:
                    description: >-
                      To approve the change, put this code into the annotation
                      `nlb.fairlead.dev/approve-traffic-change`.
                    type: string
                  generation:
                    description: The code holds only for this generation of the NlbPolicy.
                    format: int64
                    type: integer
                required:
                - code
                - generation
                type: object
              unknown:
                description: This many could not be compared.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: NlbPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator-nlb-helper-operator-policies
rules:
- apiGroups:
  - fairlead.dev
  resources:
  - nlbpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - fairlead.dev
  resources:
  - nlbpolicies/status
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator-nlb-helper-operator-services
rules:
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gateways
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gatewayclasses
  verbs:
  - list
- apiGroups:
  - gateway.k8s.aws
  resources:
  - loadbalancerconfigurations
  - targetgroupconfigurations
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - fairlead.dev
  resources:
  - nlbbindings
  verbs:
  - get
  - list
  - create
  - update
  - delete
- apiGroups:
  - fairlead.dev
  resources:
  - nlbbindings/status
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator-nlb-helper-operator-takeover
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - 804187e3.aws-nlb-helper.3scale.net
  resources:
  - leases
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator-nlb-helper-operator-predecessor
rules:
- apiGroups:
  - apps
  resourceNames:
  - aws-nlb-helper-operator-controller-manager
  resources:
  - deployments
  verbs:
  - get
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator-nlb-helper-operator-policies
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nlb-helper-operator-nlb-helper-operator-policies
subjects:
- kind: ServiceAccount
  name: nlb-helper-operator
  namespace: nlb-helper-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator-nlb-helper-operator-services
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nlb-helper-operator-nlb-helper-operator-services
subjects:
- kind: ServiceAccount
  name: nlb-helper-operator
  namespace: nlb-helper-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator-nlb-helper-operator-takeover
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nlb-helper-operator-nlb-helper-operator-takeover
subjects:
- kind: ServiceAccount
  name: nlb-helper-operator
  namespace: nlb-helper-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator-nlb-helper-operator-predecessor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nlb-helper-operator-nlb-helper-operator-predecessor
subjects:
- kind: ServiceAccount
  name: nlb-helper-operator
  namespace: nlb-helper-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator-nlb-helper-operator-lease
  namespace: nlb-helper-operator
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - 804187e3.aws-nlb-helper.3scale.net
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator-nlb-helper-operator-lease
  namespace: nlb-helper-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nlb-helper-operator-nlb-helper-operator-lease
subjects:
- kind: ServiceAccount
  name: nlb-helper-operator
  namespace: nlb-helper-operator
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: nlb-helper-operator
    app.kubernetes.io/name: nlb-helper-operator
    app.kubernetes.io/part-of: fairlead
    app.kubernetes.io/version: "0.1.0"
  name: nlb-helper-operator
  namespace: nlb-helper-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: nlb-helper-operator
      app.kubernetes.io/name: nlb-helper-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: nlb-helper-operator
        app.kubernetes.io/name: nlb-helper-operator
        app.kubernetes.io/part-of: fairlead
        app.kubernetes.io/version: "0.1.0"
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
          value: "5"
        - name: DRY_RUN
          value: "false"
        - name: HEALTH_PROBE_BIND_ADDRESS
          value: ":8081"
        - name: LOG_FORMAT
          value: json
        - name: LOG_LEVEL
          value: info
        - name: METRICS_BIND_ADDRESS
          value: ":8080"
        - name: PREDECESSOR
          value: aws-nlb-helper-operator-system/aws-nlb-helper-operator-controller-manager
        - name: RESYNC_INTERVAL
          value: 60s
        - name: UNSET_SETTINGS
          value: keep
        image: localhost/fairlead/nlb-helper-operator:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: probes
          periodSeconds: 20
          timeoutSeconds: 5
        name: operator
        ports:
        - containerPort: 8080
          name: metrics
          protocol: TCP
        - containerPort: 8081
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
            memory: 128Mi
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: nlb-helper-operator
