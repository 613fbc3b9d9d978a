# The least that an install needs.
awsRegion: eu-west-1
