# Written by `cargo xtask generate` from manifests/egressip-operator/iam-policy.json.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 4.0"
    }
  }
}

variable "name" {
  description = "The managing policy's name. The other's ends in -read-only."
  type        = string
  default     = "egressip-operator"
}

resource "aws_iam_policy" "managing" {
  name        = var.name
  description = "What egressip-operator needs to make its changes"
  policy      = local.policies.managing
}

resource "aws_iam_policy" "read_only" {
  name        = "${var.name}-read-only"
  description = "What egressip-operator needs to plan, and for a dry run"
  policy      = local.policies.read_only
}

output "managing_policy_arn" {
  value = aws_iam_policy.managing.arn
}

output "read_only_policy_arn" {
  value = aws_iam_policy.read_only.arn
}
