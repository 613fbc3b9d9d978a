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
            description: >-
              The network to create or use. The fields mean the same as the flags of
              vpc-planner.
            properties:
              attachInternetGateway:
                default: false
                description: Attach an internet gateway to an existing VPC that has none.
                type: boolean
              autoAllocateIpv6:
                default: false
                description: Give the subnets of an IPv4 cluster IPv6 blocks too.
                type: boolean
              avoid:
                default: []
                description: >-
                  These ranges are in use elsewhere. The ranges of the VPC, the pods and the
                  Services must not overlap them.
                items:
                  type: string
                type: array
              capacity:
                default:
                  customNetworking: null
                  externalSnat: null
                  headroom: null
                  instanceType: null
                  maxEni: null
                  maxPods: null
                  minimumIpTarget: null
                  nodes: null
                  podSubnets: []
                  pods: null
                  podsPerNode: null
                  prefixDelegation: null
                  subnetDiscovery: null
                  warmEniTarget: null
                  warmIpTarget: null
                  warmPrefixTarget: null
                description: The nodes that have to fit, and the VPC CNI's settings.
                properties:
                  customNetworking:
                    description: The VPC CNI uses custom networking, so pods do not use a node's first interface.
                    nullable: true
                    type: boolean
                  externalSnat:
                    description: >-
                      Pods leave the VPC by their own subnet's routes, not by their node's
                      (AWS_VPC_K8S_CNI_EXTERNALSNAT).
                    nullable: true
                    type: boolean
                  headroom:
                    description: >-
                      Keep this many addresses free in each subnet, for EKS and load balancers. The
                      default is 12.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  instanceType:
                    description: The instance type of the nodes. The default is m5.large.
                    nullable: true
                    type: string
                  maxEni:
                    description: A node has at most this many interfaces (MAX_ENI).
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxPods:
                    description: >-
                      The kubelet's limit on the pods of one node. In a managed nodegroup, the
                      default is at most 110, or 250 from 30 vCPUs.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  minimumIpTarget:
                    description: Each node holds at least this many addresses (MINIMUM_IP_TARGET).
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  nodes:
                    description: >-
                      This many nodes must fit in all. Several groups share them in proportion to
                      their sizes.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  podSubnets:
                    default: []
                    description: >-
                      Custom networking puts pods into these subnets. The default is those tagged
                      kubernetes.io/role/cni, or else those in 100.64.0.0/10.
                    items:
                      type: string
                    type: array
                  pods:
                    description: This many pods must fit in all, not counting those on the host's network.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  podsPerNode:
                    description: Each node runs this many pods. By default it runs as many as it can hold.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  prefixDelegation:
                    description: >-
                      The VPC CNI gives nodes /28 prefixes instead of single addresses
                      (ENABLE_PREFIX_DELEGATION).
                    nullable: true
                    type: boolean
                  subnetDiscovery:
                    description: >-
                      Pods also use the subnets tagged kubernetes.io/role/cni
                      (ENABLE_SUBNET_DISCOVERY). The default is true.
                    nullable: true
                    type: boolean
                  warmEniTarget:
                    description: Each node keeps this many spare interfaces (WARM_ENI_TARGET). The default is 1.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  warmIpTarget:
                    description: Each node keeps this many spare addresses (WARM_IP_TARGET).
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  warmPrefixTarget:
                    description: Each node keeps this many spare prefixes (WARM_PREFIX_TARGET). The default is 1.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              cidr:
                description: >-
                  The range of a new VPC, from /16 to /24. The default is 192.168.0.0/16. The
                  value "auto" chooses the lowest free private range that holds the cluster.
                nullable: true
                type: string
              cluster:
                description: >-
                  The cluster's name. It is used in the tag kubernetes.io/cluster/NAME, and to
                  recognise running nodes.
                nullable: true
                type: string
              controlPlaneOnOutpost:
                description: The control plane runs on an Outpost.
                nullable: true
                type: boolean
              controlPlaneOnPrivateSubnets:
                description: The control plane uses only the private subnets.
                nullable: true
                type: boolean
              controlPlaneSecurityGroups:
                default: []
                description: >-
                  The control plane uses these existing security groups. By default one is
                  created.
                items:
                  type: string
                type: array
              controlPlaneSubnets:
                default: []
                description: >-
                  The control plane puts its interfaces into these subnets. By default it uses
                  all of the cluster's.
                items:
                  type: string
                type: array
              deletionPolicy:
                default: Retain
                description: >-
                  With Delete, deleting this resource also deletes what was created for it. With
                  Retain, the network stays.
                enum:
                - Retain
                - Delete
                type: string
              egress:
                description: >-
                  Attach the VPC to this transit gateway and route to it, instead of creating
                  public subnets, an internet gateway and NAT gateways.
                nullable: true
                type: string
              endpoints:
                default: []
                description: >-
                  Create VPC endpoints for these services, such as s3 or ecr.api, whichever way
                  out the network has.
                items:
                  type: string
                type: array
              extraEndpoints:
                default: []
                description: >-
                  Give a fully private network endpoints for these services too, such as logs or
                  autoscaling.
                items:
                  type: string
                type: array
              fullyPrivate:
                default: false
                description: >-
                  Create VPC endpoints instead of public subnets, an internet gateway and NAT
                  gateways.
                type: boolean
              ignoreChecks:
                default: []
                description: >-
                  Create the network even if these checks fail. For example, ignore egress if you
                  add the routes later.
                items:
                  type: string
                type: array
              ipv6Family:
                default: false
                description: Pods and Services use IPv6.
                type: boolean
              kopsCluster:
                description: Use the subnets of this kops cluster.
                nullable: true
                type: string
              manageSharedNodeSecurityGroupRules:
                description: >-
                  Add rules so that the shared security group and the one that EKS creates admit
                  each other. The default is true.
                nullable: true
                type: boolean
              natMode:
                description: >-
                  Create one NAT gateway, one in each zone, or none. A new network gets Single by
                  default.
                enum:
                - Single
                - HighlyAvailable
                - Disable
                type: string
              nodeGroups:
                default: []
                description: >-
                  The cluster's groups of nodes. A group takes the values that it omits from
                  capacity and nodePrivateNetworking.
                items:
                  properties:
                    customImage:
                      description: The nodes run a custom image, so EKS does not lower the kubelet's limit on pods.
                      nullable: true
                      type: boolean
                    instanceTypes:
                      default: []
                      description: >-
                        The instance types that may run. The one that takes the most addresses is
                        planned for. The default is m5.large.
                      items:
                        type: string
                      type: array
                    kind:
                      default: Managed
                      description: The kind of compute that runs the nodes. The default is Managed.
                      enum:
                      - Managed
                      - SelfManaged
                      - Fargate
                      - AutoMode
                      - Karpenter
                      type: string
                    maxPods:
                      description: The kubelet's limit on the pods of one node.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    name:
                      default: ""
                      description: The group's name, by which its running nodes are recognised.
                      type: string
                    nodes:
                      description: The most nodes that the group may have.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    pool:
                      description: >-
                        The group is a NodePool of Karpenter or Auto Mode, which chooses its instance
                        types, its subnets and its size.
                      nullable: true
                      properties:
                        ipPrefixCount:
                          description: Each node starts with this many prefixes.
                          format: uint16
                          maximum: 65535.0
                          minimum: 0.0
                          nullable: true
                          type: integer
                        limits:
                          default:
                            cpu: null
                            gpus: null
                            memoryMib: null
                            nodes: null
                          description: The most that all of the pool's nodes may have together.
                          properties:
                            cpu:
                              description: The most vCPUs.
                              format: uint32
                              minimum: 0.0
                              nullable: true
                              type: integer
                            gpus:
                              description: The most GPUs.
                              format: uint32
                              minimum: 0.0
                              nullable: true
                              type: integer
                            memoryMib:
                              description: The most memory, in MiB.
                              format: uint32
                              minimum: 0.0
                              nullable: true
                              type: integer
                            nodes:
                              description: The most nodes.
                              format: uint32
                              minimum: 0.0
                              nullable: true
                              type: integer
                          type: object
                        podSubnetSelectorTerms:
                          default: []
                          description: Auto Mode puts pods into the subnets that match any of these terms.
                          items:
                            properties:
                              id:
                                description: The subnet has this id.
                                nullable: true
                                type: string
                              tags:
                                additionalProperties:
                                  type: string
                                default: {}
                                description: >-
                                  The subnet has all of these tags. In a value, * stands for any text and ? for
                                  one character.
                                type: object
                            type: object
                          type: array
                        podsPerCore:
                          description: The kubelet's limit on the pods for each vCPU.
                          format: uint32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        requirements:
                          default: []
                          description: The NodePool's requirements on instance types and zones.
                          items:
                            properties:
                              key:
                                description: The node label that is constrained.
                                type: string
                              operator:
                                description: How the label is compared with the values.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                - Gt
                                - Lt
                                - Gte
                                - Lte
                                type: string
                              values:
                                default: []
                                description: The values to compare with.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        singleAddresses:
                          description: Auto Mode gives nodes single addresses instead of prefixes.
                          nullable: true
                          type: boolean
                        subnetSelectorTerms:
                          default: []
                          description: >-
                            The nodes run in the subnets that match any of these terms. By default they run
                            in the cluster's subnets.
                          items:
                            properties:
                              id:
                                description: The subnet has this id.
                                nullable: true
                                type: string
                              tags:
                                additionalProperties:
                                  type: string
                                default: {}
                                description: >-
                                  The subnet has all of these tags. In a value, * stands for any text and ? for
                                  one character.
                                type: object
                            type: object
                          type: array
                      type: object
                    private:
                      description: The nodes run in the private subnets.
                      nullable: true
                      type: boolean
                    securityGroups:
                      default: []
                      description: The nodes carry these security groups in addition to the cluster's own.
                      items:
                        type: string
                      type: array
                    ssh:
                      description: The group's own security group admits SSH from the VPC.
                      nullable: true
                      type: boolean
                    subnets:
                      default: []
                      description: >-
                        The nodes run only in these subnets, each given by its id, its range or its
                        zone.
                      items:
                        type: string
                      type: array
                    unknownType:
                      description: The instance type is unknown, for example because a launch template chooses it.
                      nullable: true
                      type: boolean
                    vcpus:
                      description: If no instance types are listed, any type with this many vCPUs may run.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    windows:
                      description: The nodes run Windows, whose pods use only the first interface.
                      nullable: true
                      type: boolean
                    withOwnGroup:
                      description: Self-managed nodes get a security group of their own. The default is true.
                      nullable: true
                      type: boolean
                    withSharedGroup:
                      description: Self-managed nodes carry the shared security group. The default is true.
                      nullable: true
                      type: boolean
                    zones:
                      default: []
                      description: The nodes run only in these zones.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              nodePrivateNetworking:
                description: Nodes run in the private subnets.
                nullable: true
                type: boolean
              nodeSecurityGroups:
                default: []
                description: The nodes carry these security groups in addition to the cluster's own.
                items:
                  type: string
                type: array
              podCidr:
                description: >-
                  Add this range to the VPC, with a subnet for pods in each zone, such as
                  100.64.0.0/16. It implies custom networking.
                nullable: true
                type: string
              privateAccess:
                description: >-
                  The Kubernetes API has a private endpoint. This is the default in a fully
                  private network.
                nullable: true
                type: boolean
              privateSubnets:
                default: []
                description: Use exactly these existing subnets as the private ones.
                items:
                  type: string
                type: array
              publicAccessCidrs:
                default: []
                description: >-
                  Only these ranges may reach the public endpoint of the Kubernetes API. By
                  default all may.
                items:
                  type: string
                type: array
              publicSubnets:
                default: []
                description: Use exactly these existing subnets as the public ones.
                items:
                  type: string
                type: array
              region:
                description: >-
                  The AWS region. By default it comes from the names of the zones, or else from
                  the AWS settings.
                nullable: true
                type: string
              releaseAddresses:
                default: false
                description: >-
                  Allow a change of NAT mode to delete the gateways that it no longer needs, and
                  to release their Elastic IPs.
                type: boolean
              remoteGateway:
                description: >-
                  The transit or virtual private gateway that leads to the hybrid nodes. New
                  subnets get routes to it.
                nullable: true
                type: string
              remoteNodeNetworks:
                default: []
                description: Hybrid nodes, which run outside AWS, have addresses in these ranges.
                items:
                  type: string
                type: array
              remotePodNetworks:
                default: []
                description: The pods on hybrid nodes have addresses in these ranges.
                items:
                  type: string
                type: array
              serviceCidr:
                description: The range from which Services get their addresses. By default EKS chooses it.
                nullable: true
                type: string
              sharedNodeSecurityGroup:
                description: >-
                  Self-managed nodes share this existing security group. By default one is
                  created.
                nullable: true
                type: string
              tagSubnets:
                default: false
                description: Add missing role and cluster tags to existing subnets.
                type: boolean
              tags:
                additionalProperties:
                  type: string
                default: {}
                description: These tags are put on everything that is created.
                type: object
              vpcId:
                description: >-
                  Create subnets in the free ranges of this VPC. The value "default" uses the
                  default VPC and its subnets instead.
                nullable: true
                type: string
              vpcName:
                description: Use the VPC of this name, and its subnets.
                nullable: true
                type: string
              zones:
                default: []
                description: >-
                  The zones for new subnets, each given by its name, id or letter. The default is
                  the first three that offer EKS and the instance types, or two in us-east-1.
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
                description: What the nodes need, and how many fit.
                nullable: true
                properties:
                  addressesPerNode:
                    default: 0
                    description: The addresses that one node takes, including those that the CNI keeps warm.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  groups:
                    default: []
                    description: The groups that were described.
                    items:
                      properties:
                        addressesPerNode:
                          description: The addresses that one node takes, including those that the CNI keeps warm.
                          format: uint32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        fittingNodes:
                          description: How many of the wanted nodes fit while the other groups grow too.
                          format: uint32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        instanceType:
                          description: >-
                            The group's instance type that takes the most addresses. It is absent if that
                            is unknown.
                          nullable: true
                          type: string
                        kind:
                          default: Managed
                          description: The kind of compute that runs the nodes.
                          enum:
                          - Managed
                          - SelfManaged
                          - Fargate
                          - AutoMode
                          - Karpenter
                          type: string
                        maxPods:
                          description: The most pods on one node, including the two on the host's network.
                          format: uint32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        name:
                          default: ""
                          description: The group's name.
                          type: string
                        neededAddresses:
                          default: 0
                          description: The addresses that all wanted nodes take.
                          format: uint64
                          minimum: 0.0
                          type: integer
                        runningNodes:
                          default: 0
                          description: How many of the wanted nodes run already.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        wantedNodes:
                          description: The group's largest size. It is absent if the workload decides the size.
                          format: uint32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        zones:
                          default: []
                          description: The zones that the group runs in.
                          items:
                            properties:
                              freeAddresses:
                                default: 0
                                description: >-
                                  The room in the group's subnets there, less the headroom. Other groups may
                                  share it.
                                format: uint64
                                minimum: 0.0
                                type: integer
                              neededAddresses:
                                default: 0
                                description: The addresses that those nodes do not hold yet.
                                format: uint64
                                minimum: 0.0
                                type: integer
                              nodes:
                                default: 0
                                description: How many of the group's nodes belong in this zone.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              zone:
                                default: ""
                                description: The zone's name.
                                type: string
                            type: object
                          type: array
                      type: object
                    type: array
                  headroom:
                    default: 0
                    description: This many addresses are kept free in each subnet.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  instanceType:
                    default: ""
                    description: >-
                      The instance type of the largest group. maxPods, podsPerNode, addressesPerNode
                      and prefixesPerNode describe this type.
                    type: string
                  maxPods:
                    default: 0
                    description: The most pods on one node, including the two on the host's network.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  neededAddresses:
                    default: 0
                    description: The addresses that all wanted nodes take.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  nodes:
                    description: How many nodes fit beside those that run, in the groups' proportions.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  pods:
                    description: How many pods those nodes can run.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  podsPerNode:
                    default: 0
                    description: The pods on one node, not counting those on the host's network.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  prefixesPerNode:
                    default: 0
                    description: The /28 prefixes that one node takes. This is 0 without prefix delegation.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  runningNodes:
                    default: 0
                    description: How many of the wanted nodes run already.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  wantedNodes:
                    default: 0
                    description: The nodes that have to fit, in all groups.
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
              changes:
                default: []
                description: The changes that are planned, or that the command has made.
                items:
                  properties:
                    change:
                      description: What happens to that part.
                      type: string
                    id:
                      description: The id of that part, if it exists already.
                      nullable: true
                      type: string
                    part:
                      description: The part of the network that changes.
                      type: string
                  required:
                  - change
                  - part
                  type: object
                type: array
              conditions:
                default: []
                description: >-
                  The condition Ready is always present. While it is false, either Reconciling or
                  Stalled is true.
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
                description: The results of the checks.
                items:
                  properties:
                    check:
                      description: The name of the check.
                      type: string
                    fix:
                      description: What to do about it.
                      type: string
                    message:
                      description: What the check found.
                      type: string
                    resource:
                      description: The id of the resource that was checked.
                      type: string
                    status:
                      description: The result is pass, warn, fail or unknown.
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
                description: Remarks that are neither changes nor results of checks.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                nullable: true
                type: integer
              problems:
                description: Why the network is not ready, with the cause and the fix as separate fields.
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
              region:
                description: The AWS region that the network is in.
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
                      description: The subnet's IPv4 range.
                      type: string
                    defaultRoute:
                      default: ""
                      description: "Where 0.0.0.0/0 leads: an id, a part that is yet to be created, \"none\" or \"unknown\"."
                      type: string
                    freeAddresses:
                      description: The number of free addresses, not counting reserved ones.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    freePrefixes:
                      description: The number of free, aligned /28 prefixes.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    id:
                      description: The id, which is absent until the resource is created.
                      nullable: true
                      type: string
                    ipv6Cidr:
                      description: The subnet's IPv6 range.
                      nullable: true
                      type: string
                    name:
                      description: The value of the Name tag.
                      nullable: true
                      type: string
                    nodes:
                      description: How many more nodes of the largest group fit.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    pods:
                      description: How many pods those nodes can run.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    role:
                      description: >-
                        The subnet is public, private or for pods. The role is absent if its routes
                        cannot be read.
                      enum:
                      - public
                      - private
                      - pods
                      type: string
                    unused:
                      description: Why the cluster would not use this subnet.
                      nullable: true
                      type: string
                    usedBy:
                      default: []
                      description: The control plane, the groups of nodes and the pods that run here.
                      items:
                        type: string
                      type: array
                    zone:
                      default: ""
                      description: The name of the subnet's zone.
                      type: string
                  type: object
                type: array
              vpc:
                default:
                  cidr: ""
                  cidrs: []
                  freeRanges: []
                description: The VPC that holds the network.
                properties:
                  cidr:
                    default: ""
                    description: The primary IPv4 range of the VPC.
                    type: string
                  cidrs:
                    default: []
                    description: All IPv4 ranges of the VPC.
                    items:
                      type: string
                    type: array
                  freeRanges:
                    default: []
                    description: The ranges that no subnet uses.
                    items:
                      type: string
                    type: array
                  id:
                    description: The id, which is absent until the resource is created.
                    nullable: true
                    type: string
                  name:
                    description: The value of the Name tag.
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
