# The least that an install needs: everything comes from the CNI's configuration.
{}
