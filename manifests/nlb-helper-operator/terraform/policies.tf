# Written by `cargo xtask generate` from manifests/nlb-helper-operator/iam-policy.json.

locals {
  reads = [
    "elasticloadbalancing:DescribeListenerAttributes",
    "elasticloadbalancing:DescribeListeners",
    "elasticloadbalancing:DescribeLoadBalancerAttributes",
    "elasticloadbalancing:DescribeLoadBalancers",
    "elasticloadbalancing:DescribeTags",
    "elasticloadbalancing:DescribeTargetGroupAttributes",
    "elasticloadbalancing:DescribeTargetGroups",
    "tag:GetResources",
  ]
  writes = [
    "elasticloadbalancing:ModifyListenerAttributes",
    "elasticloadbalancing:ModifyLoadBalancerAttributes",
    "elasticloadbalancing:ModifyTargetGroupAttributes",
  ]
  policies = {
    for kind, actions in { read_only = local.reads, managing = concat(local.reads, local.writes) } :
    kind => jsonencode({
      Version   = "2012-10-17"
      Statement = [{ Effect = "Allow", Action = actions, Resource = "*" }]
    })
  }
}
