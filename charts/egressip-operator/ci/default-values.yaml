# The least that an install needs.
clusterName: testbed
