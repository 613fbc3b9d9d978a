# The least that an install needs.
aws:
  region: eu-west-1
