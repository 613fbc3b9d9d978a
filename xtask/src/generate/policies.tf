locals {
  reads = [
    # reads
  ]
  writes = [
    # writes
  ]
  policies = {
    for kind, actions in { read_only = local.reads, managing = concat(local.reads, local.writes) } :
    kind => jsonencode({
      Version   = "2012-10-17"
      Statement = [{ Effect = "Allow", Action = actions, Resource = "*" }]
    })
  }
}
