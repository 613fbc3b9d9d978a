# The least that an install needs.
ncpImage: nsx-ncp:9.2.0
