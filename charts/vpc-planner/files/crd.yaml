---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustervpcs.fairlead.dev
spec:
  group: fairlead.dev
  names:
    categories:
    - fairlead
    kind: ClusterVpc
    plural: clustervpcs
    singular: clustervpc
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.vpc.id
      name: VPC
      type: string
    - jsonPath: .status.vpc.cidr
      name: CIDR
      type: string
    - jsonPath: .status.capacity.nodes
      name: Nodes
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The network of an EKS cluster, which vpc-planner creates, repairs and checks.
        properties:
          spec:
            description: The fields are those of vpc-planner's flags.
            properties:
              autoAllocateIpv6:
                default: false
                description: Give an IPv4 cluster's subnets IPv6 blocks too
                type: boolean
              capacity:
                default:
                  customNetworking: false
                  headroom: null
                  instanceType: null
                  maxPods: null
                  minimumIpTarget: null
                  nodes: null
                  pods: null
                  podsPerNode: null
                  prefixDelegation: false
                  warmEniTarget: null
                  warmIpTarget: null
                  warmPrefixTarget: null
                description: The nodes that have to fit.
                properties:
                  customNetworking:
                    default: false
                    description: Pods do not use a node's first interface
                    type: boolean
                  headroom:
                    description: Addresses to keep free in each subnet for EKS and load balancers; 12 if omitted
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  instanceType:
                    description: The nodes' instance type; m5.large if omitted
                    nullable: true
                    type: string
                  maxPods:
                    description: The kubelet's limit; a managed nodegroup's 110, or 250 from 30 vCPUs, if omitted
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  minimumIpTarget:
                    description: MINIMUM_IP_TARGET
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  nodes:
                    description: Nodes that must fit
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  pods:
                    description: Pods that must fit, in all, without those on the host's network
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  podsPerNode:
                    description: Pods on each node; as many as it can hold if omitted
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  prefixDelegation:
                    default: false
                    description: ENABLE_PREFIX_DELEGATION
                    type: boolean
                  warmEniTarget:
                    description: WARM_ENI_TARGET; 1 if omitted
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  warmIpTarget:
                    description: WARM_IP_TARGET
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  warmPrefixTarget:
                    description: WARM_PREFIX_TARGET; 1 if omitted
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              cidr:
                description: A new VPC's range, from /16 to /24; 192.168.0.0/16 if omitted
                nullable: true
                type: string
              cluster:
                description: The cluster's name, for the tag kubernetes.io/cluster/NAME
                nullable: true
                type: string
              deletionPolicy:
                default: Retain
                description: Whether deleting this resource deletes what was created for it.
                enum:
                - Retain
                - Delete
                type: string
              extraEndpoints:
                default: []
                description: More services for a fully private network, such as logs or autoscaling
                items:
                  type: string
                type: array
              fullyPrivate:
                default: false
                description: Endpoints instead of public subnets, an internet gateway and NAT
                type: boolean
              ipv6Family:
                default: false
                description: Pods and Services use IPv6
                type: boolean
              kopsCluster:
                description: Use the subnets of this kops cluster
                nullable: true
                type: string
              natMode:
                description: Single if omitted
                enum:
                - Single
                - HighlyAvailable
                - Disable
                type: string
              nodePrivateNetworking:
                default: false
                description: Nodes run in the private subnets
                type: boolean
              privateSubnets:
                default: []
                description: Use exactly these as private subnets
                items:
                  type: string
                type: array
              publicSubnets:
                default: []
                description: Use exactly these as public subnets
                items:
                  type: string
                type: array
              region:
                description: The AWS region; that of the zones or of the AWS settings if omitted
                nullable: true
                type: string
              serviceCidr:
                description: The range of Services' addresses; EKS's choice if omitted
                nullable: true
                type: string
              tagSubnets:
                default: false
                description: Add missing role and cluster tags to subnets that are not ours
                type: boolean
              vpcId:
                description: >-
                  Put new subnets into this VPC's free ranges; or "default" for the default VPC
                  and its subnets
                nullable: true
                type: string
              vpcName:
                description: Use the VPC of this name, and its subnets
                nullable: true
                type: string
              zones:
                default: []
                description: Zones by name, id or letter; the region's first three if omitted
                items:
                  type: string
                type: array
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              capacity:
                description: What one node takes, and how many fit.
                nullable: true
                properties:
                  addressesPerNode:
                    description: With those that the CNI keeps warm.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  headroom:
                    description: Addresses kept free in each subnet.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  instanceType:
                    description: The nodes' instance type.
                    type: string
                  maxPods:
                    description: With the two pods on the host's network.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  nodes:
                    description: How many more nodes fit into the subnets where nodes run.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  pods:
                    description: And how many pods on them.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  podsPerNode:
                    description: Without them.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  prefixesPerNode:
                    description: Aligned /28s; 0 without prefix delegation.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  wantedNodes:
                    description: The nodes that have to fit.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - addressesPerNode
                - headroom
                - instanceType
                - maxPods
                - podsPerNode
                - prefixesPerNode
                - wantedNodes
                type: object
              changes:
                default: []
                description: What is to be done, or was.
                items:
                  properties:
                    change:
                      description: What happens to it.
                      type: string
                    id:
                      description: Its id, if it has one yet.
                      nullable: true
                      type: string
                    part:
                      description: Which part of the network.
                      type: string
                  required:
                  - change
                  - part
                  type: object
                type: array
              conditions:
                default: []
                description: Ready, and while that is false, Reconciling or Stalled.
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
              findings:
                default: []
                description: What the checks found.
                items:
                  properties:
                    check:
                      description: The check's name.
                      type: string
                    fix:
                      description: What to do about it.
                      type: string
                    message:
                      description: What was found.
                      type: string
                    resource:
                      description: The id of what it is about.
                      type: string
                    status:
                      description: pass, warn, fail or unknown.
                      enum:
                      - fail
                      - warn
                      - unknown
                      - pass
                      type: string
                  required:
                  - check
                  - fix
                  - message
                  - resource
                  - status
                  type: object
                type: array
              notes:
                default: []
                description: What else is worth knowing.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                nullable: true
                type: integer
              region:
                description: The AWS region.
                nullable: true
                type: string
              securityGroups:
                additionalProperties:
                  type: string
                default: {}
                description: The ids of our security groups, by their purpose.
                type: object
              subnets:
                default: []
                description: The cluster's subnets.
                items:
                  properties:
                    cidr:
                      default: ""
                      description: Its IPv4 range.
                      type: string
                    defaultRoute:
                      default: ""
                      description: "Where 0.0.0.0/0 leads: an id, a part that is yet to be created, \"none\" or \"unknown\"."
                      type: string
                    freeAddresses:
                      description: Without reserved ones.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    freePrefixes:
                      description: Aligned /28s.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    id:
                      description: Absent before it is created.
                      nullable: true
                      type: string
                    ipv6Cidr:
                      description: Its IPv6 range.
                      nullable: true
                      type: string
                    name:
                      description: Its Name tag.
                      nullable: true
                      type: string
                    nodes:
                      description: How many more nodes fit.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    pods:
                      description: And how many pods on them.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    role:
                      description: public or private; absent if its routes cannot be read.
                      enum:
                      - public
                      - private
                      type: string
                    zone:
                      default: ""
                      description: Its zone's name.
                      type: string
                  type: object
                type: array
              vpc:
                default:
                  cidr: ""
                  cidrs: []
                  freeRanges: []
                description: The VPC.
                properties:
                  cidr:
                    default: ""
                    description: Its primary range.
                    type: string
                  cidrs:
                    default: []
                    description: All of its ranges.
                    items:
                      type: string
                    type: array
                  freeRanges:
                    default: []
                    description: What no subnet has.
                    items:
                      type: string
                    type: array
                  id:
                    description: Absent before it is created.
                    nullable: true
                    type: string
                  name:
                    description: Its Name tag.
                    nullable: true
                    type: string
                type: object
            type: object
        required:
        - spec
        title: ClusterVpc
        type: object
    served: true
    storage: true
    subresources:
      status: {}
