"""The names, addresses and permissions that NATS and S3 are set up with."""
