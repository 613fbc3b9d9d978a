# Written by `cargo xtask generate` from manifests/egressip-operator/iam-policy.json.

locals {
  reads = [
    "ec2:DescribeInstanceTypes",
    "ec2:DescribeInstances",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSubnets",
    "ec2:GetSubnetCidrReservations",
  ]
  writes = [
    "ec2:AssignPrivateIpAddresses",
    "ec2:UnassignPrivateIpAddresses",
  ]
  policies = {
    for kind, actions in { read_only = local.reads, managing = concat(local.reads, local.writes) } :
    kind => jsonencode({
      Version   = "2012-10-17"
      Statement = [{ Effect = "Allow", Action = actions, Resource = "*" }]
    })
  }
}
